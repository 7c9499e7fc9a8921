"""A table of labels alone: a column or a row of them, perhaps after the samples' numbers or file names."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fxnn._support.errors import FxnnError
from fxnn.data.files.cells import LABEL_HEADERS, Cells
from fxnn.data.files.table_columns import called, counts_up, labels_in, useful_columns

_KEY_HEADER = re.compile(r"|.*id|index|unnamed: 0|.*name|file|.*path|image|sample")


def read_label_table(
    cells: Cells, count: int | None = None, files: Sequence[Path] = ()
) -> tuple[np.ndarray, tuple[str, ...]]:
    """The labels and their headers. `count` is that of the samples, and `files` are theirs if they are a folder's."""
    if len(cells.lines) == 1 and cells.numbers.size == count:
        return np.array([labels_in(cells, [column])[0] for column in range(cells.numbers.size)]), ()
    columns = useful_columns(cells, cells.numbers.shape[1])
    named = called(cells, columns, LABEL_HEADERS)
    keys = [
        column
        for column in (columns if cells.header else columns[:1])
        if column not in named and _holds_keys(cells, column)
    ]
    if len(columns) > 1 and keys:
        chosen = named if len(named) == 1 else [column for column in columns if column != keys[0]]
        key = max(keys, key=cells.is_text)
        labels = labels_in(cells, chosen)[_rows_of(cells, key, files)]
    else:
        chosen = useful_columns(cells, 1)
        if called(cells, chosen, ("id", "index")) == chosen and counts_up(cells.numbers[:, chosen[0]]):
            raise FxnnError(f"its column {cells.name(chosen[0])} only numbers the rows. Add a column of labels.")
        labels = labels_in(cells, chosen)
        # A header can look like one more label: a word that occurs only there, or the 0 that pandas writes.
        is_word = labels.dtype.kind == "U" and labels[0] not in labels[1:] and len(labels) != count
        is_zero = len(labels) - 1 == count and labels[0].tolist() == [0]
        labels = labels[1:] if not cells.header and (is_word or is_zero) else labels
    return labels[:, 0] if labels.shape[1:] == (1,) else labels, cells.names(chosen)


def _holds_keys(cells: Cells, column: int) -> bool:
    """Whether it says which sample each row is for."""
    numbers = cells.numbers[:, column]
    if cells.is_text(column):
        return len(set(cells.text[column].values())) == len(numbers)
    if cells.header:
        return bool(_KEY_HEADER.fullmatch(cells.header[column].lower())) and not (numbers % 1).any()
    return len(numbers) > 2 and counts_up(numbers)


def _rows_of(cells: Cells, column: int, files: Sequence[Path]) -> list[int]:
    """Files are found by name. Other samples have none, and so take the rows in order."""
    words = cells.text.get(column, {})
    keys = [words.get(row, f"{number:.0f}") for row, number in enumerate(cells.numbers[:, column])]
    if not files or (cells.header and not cells.header[column]):
        return list(range(len(keys)))
    paths = [Path(key.replace("\\", "/")) for key in keys]
    for name_of in (lambda path: path.parts[-2:], lambda path: path.name, lambda path: path.stem.lstrip("0")):
        names, wanted = list(map(name_of, paths)), list(map(name_of, files))
        rows = {name: row for row, name in enumerate(names)}
        if len(rows) == len(names) and max(Counter(wanted).values()) == 1 and set(wanted) <= set(rows):
            return [rows[name] for name in wanted]
    raise FxnnError(
        f"its column {cells.name(column)} does not name each file just once, as in {files[0].name}. List them all."
    )
