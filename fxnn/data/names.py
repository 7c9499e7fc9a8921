"""Matches the names of columns, arrays and classes, whatever their letter case and spaces."""

import unicodedata
from collections import Counter
from collections.abc import Sequence

import numpy as np

from fxnn._support.errors import FxnnError, first_few


def plain(name: str) -> str:
    """
    >>> plain(" Petal Width")
    'petalwidth'
    """
    return "".join(unicodedata.normalize("NFKC", name).casefold().split())


def folded(word: str) -> str:
    """The same for all the ways in which people type one word."""
    return unicodedata.normalize("NFKC", word).strip().lower().removesuffix(".")


def in_commonest_spelling(labels: np.ndarray) -> np.ndarray:
    words = labels.astype(str).ravel().tolist()
    counts = Counter(words)
    commonest = {folded(word): word for word, _ in reversed(counts.most_common())}
    spelling = {word: commonest[folded(word)] for word in counts}
    return np.array([spelling[word] for word in words], str).reshape(labels.shape)


def places_of(wanted: Sequence[str], names: Sequence[str]) -> list[int | None]:
    """Where each wanted name stands among the names, or None. Those that repeat are paired in their order.

    >>> places_of(["t", "T", "a b", "z"], ["AB", "T", "t"])
    [2, 1, 0, None]
    """
    places: list[int | None] = [None] * len(wanted)
    for spelt in (str, plain):
        taken = set(places)
        free: dict[str, list[int]] = {}
        for place, name in enumerate(names):
            if place not in taken:
                free.setdefault(spelt(name), []).append(place)
        for index, name in enumerate(wanted):
            if places[index] is None and free.get(spelt(name)):
                places[index] = free[spelt(name)].pop(0)
    return places


def all_places(wanted: Sequence[str], names: Sequence[str]) -> list[int]:
    """The same if none is missing, and otherwise no places."""
    places = [place for place in places_of(wanted, names) if place is not None]
    return places if len(places) == len(wanted) else []


def column_order(wanted: Sequence[str], names: Sequence[str], what: str = "column") -> list[int]:
    """The places of the wanted columns. There are none if either side has no names, so that their order counts."""
    if order := all_places(wanted, names):
        spare = set(names) - {""} if len(names) > len(order) else set()
        for name in spare.intersection(wanted):
            if names.count(name) > wanted.count(name):
                raise FxnnError(f"it has more than one {what} called {name!r}. Rename or remove the other.")
        return order
    if _only_count(wanted) or _only_count(names):
        return []
    places = places_of(wanted, names)
    missing = [repr(name) for name, place in zip(wanted, places) if place is None]
    others = [repr(name) for place, name in enumerate(names) if place not in places]
    raise FxnnError(
        f"it lacks the {what}{'s' * (len(missing) > 1)} {first_few(missing, 12)}"
        f"{f', and has {first_few(others, 6)} instead' if others else ''}. Add what is missing, or correct the names."
    )


def _only_count(names: Sequence[str]) -> bool:
    """pandas numbers the columns that have no names."""
    numbers = [name for name in names if name.isdecimal()]
    return len(numbers) >= len(names) - 2 * (len(numbers) > 1) and numbers == list(map(str, range(len(numbers))))
