"""The columns that a set of rules was learnt on, and how another table's rows become numbers in them."""

from dataclasses import dataclass

import numpy as np

from fxnn._support.errors import FxnnError, first_few
from fxnn.data.dataset import Dataset
from fxnn.data.examples import Examples

UNSEEN = -1


@dataclass(frozen=True)
class Columns:
    names: tuple[str, ...]
    # For each column of words, those that it has, in the order of their numbers.
    words: tuple[tuple[str, ...] | None, ...]

    def numbered(self, examples: Examples) -> np.ndarray:
        """The values in our order of columns, with our numbers for words, and NaN where one is missing."""
        ours, theirs = ([name.lower() for name in names] for names in (self.names, examples.names))
        by_name = len(set(ours)) == len(ours) and set(ours) <= set(theirs)
        is_unnamed = any(names[:1] == ["x0"] for names in (ours, theirs))
        if not by_name and (len(theirs) != len(ours) or not (is_unnamed or ours == theirs)):
            raise FxnnError(f"the rules need the columns {first_few(self.names, 12)}. Check the data's header.")
        order = list(map(theirs.index, ours)) if by_name else list(range(len(ours)))
        values = examples.values[:, order].astype(np.float64)
        for column, (source, our_words) in enumerate(zip(order, self.words)):
            words = examples.categories.get(source)
            known = ~np.isnan(values[:, column])
            if our_words is not None:
                numbers = {word: number for number, word in enumerate(our_words)}
                seen = (words[int(value)] if words else f"{value:g}" for value in values[known, column])
                values[known, column] = [numbers.get(word, UNSEEN) for word in seen]
            elif words:
                raise FxnnError(f"column {self.names[column]!r} has words, where the rules compare numbers.")
        return values

    def dataset(self, examples: Examples) -> Dataset:
        labels = None if examples.labels is None else (examples.labels,)
        return Dataset((self.numbered(examples),), ((len(self.names),),), labels)
