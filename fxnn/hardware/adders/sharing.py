"""Finds pairs of terms that recur among the neurons, so that one adder serves them all.

It takes the pair that saves the most bits of adders, again and again: Hartley's elimination of common
subexpressions (1996), across a whole matrix, with the bound on depth of Hosangadi, Fallah and Kastner (2005).
"""

import heapq
from typing import Any, NamedTuple

import numpy as np

from fxnn.hardware.adders.graph import AdderGraph, Term

_EMPTY = 1 << 30
_MOST_SHIFT = 64
_BITS_AN_ADDER = 4  # What an adder costs besides its overlap: the ends of its carry chain, and registers.


class _Pair(NamedTuple):
    """The `later` value, and `earlier` at this distance to the left of it."""

    later: int
    earlier: int
    distance: int
    sign: int


def shared(graph: AdderGraph, sums: list[list[Term]], room: np.ndarray) -> list[list[Term]]:
    """The same sums, in fewer terms. New values join the graph.

    Terms can be added up within n levels if their 2^depth add up to at most 2^n. `room` says by how much that
    total may grow for each sum, and is lowered by what was taken.
    """
    table = _Table(graph, sums, room)
    # A pair is listed under its later value. What a value's pairs save can only fall, so old entries are bounds.
    queue = [(-table.best_pair(value)[0], value) for value in table.places]
    heapq.heapify(queue)
    while queue:
        _, value = heapq.heappop(queue)
        saving, pair = table.best_pair(value)
        if not pair:
            continue
        if not queue or saving >= -queue[0][0]:
            heapq.heappush(queue, (-saving, table.replace(pair)))
        heapq.heappush(queue, (-saving, value))
    return table.sums()


class _Table:
    """A row of terms for each sum."""

    def __init__(self, graph: AdderGraph, sums: list[list[Term]], room: np.ndarray) -> None:
        self._graph, self._room = graph, room
        terms = np.full((len(sums), max(map(len, sums)), 3), _EMPTY, np.int32)
        for row, own in enumerate(sums):
            terms[row, : len(own)] = np.reshape(own, (-1, 3))
        # The table has its own numbers for values, which keeps its arrays small.
        self._numbers = np.unique(terms[..., 0][terms[..., 0] != _EMPTY]).tolist()
        self._values = np.where(terms[..., 0] == _EMPTY, _EMPTY, np.searchsorted(self._numbers, terms[..., 0]))
        self._shifts, self._signs = terms[..., 1].copy(), terms[..., 2].copy()
        self._widths, self._loads = np.zeros((2, len(self._numbers) + self._values.size), np.int64)
        self.places: dict[int, tuple[np.ndarray, ...]] = {}
        for value in range(len(self._numbers)):
            self._list(value, np.nonzero(self._values == value))

    def sums(self) -> list[list[Term]]:
        rows = np.stack([self._values, self._shifts, self._signs], axis=-1).tolist()
        return [[Term(self._numbers[v], shift, sign) for v, shift, sign in row if v != _EMPTY] for row in rows]

    def best_pair(self, value: int) -> tuple[int, _Pair | None]:
        _, _, _, keys = self._pairs_of(value)
        keys, counts = np.unique(keys, return_counts=True)
        keys, counts = keys[counts > 1], counts[counts > 1]
        if not len(keys):
            return 0, None
        others = keys // (4 * _MOST_SHIFT)
        distances = keys // 2 % (2 * _MOST_SHIFT) - _MOST_SHIFT
        overlaps = np.minimum(self._widths[others] + distances, self._widths[value]) - np.maximum(distances, 0)
        savings = (counts - 1) * np.maximum(overlaps + _BITS_AN_ADDER, 0)
        best = savings.argmax()
        if not savings[best]:
            return 0, None
        return int(savings[best]), _Pair(value, int(others[best]), int(distances[best]), -1 if keys[best] % 2 else 1)

    def replace(self, pair: _Pair) -> int:
        """Adds the pair's adder, and puts its sum in place of the pair wherever that stands."""
        later, earlier = self._numbers[pair.later], self._numbers[pair.earlier]
        total = self._graph.add(Term(later, 0, 1), Term(earlier, pair.distance, pair.sign))
        value = len(self._numbers)
        growth = abs(self._loads[pair.later] - self._loads[pair.earlier])
        self._numbers.append(total.value)
        rows, slots, other_slots, keys = self._pairs_of(pair.later)
        found = keys == _key(pair.earlier, pair.distance, pair.sign < 0)
        for row, slot, other in zip(rows[found].tolist(), slots[found].tolist(), other_slots[found].tolist()):
            # One term can be in two pairs, as the 4 of 1 + 4 + 16 is.
            is_whole = self._values[row, slot] == pair.later and self._values[row, other] == pair.earlier
            if is_whole and growth <= self._room[row]:
                self._values[row, slot], self._values[row, other] = value, _EMPTY
                self._shifts[row, slot] += total.shift
                self._signs[row, slot] *= total.sign
                self._room[row] -= growth
        self._list(value, (rows[found], slots[found]))
        return value

    def _list(self, value: int, places: tuple[np.ndarray, ...]) -> None:
        facts = self._graph.values[self._numbers[value]]
        self.places[value] = places
        self._widths[value] = facts.width
        self._loads[value] = 1 << facts.depth

    def _pairs_of(self, value: int) -> tuple[np.ndarray, ...]:
        """For each pair that has room: its row, its two slots, and a key that equal pairs share."""
        rows, slots = self.places[value]
        still_there = self._values[rows, slots] == value
        rows, slots = self.places[value] = rows[still_there], slots[still_there]
        which, other_slots = np.nonzero(self._values[rows] <= value)
        rows, slots = rows[which], slots[which]
        others = self._values[rows, other_slots]
        distances = self._shifts[rows, other_slots] - self._shifts[rows, slots]
        keys = _key(others, distances, self._signs[rows, other_slots] != self._signs[rows, slots])
        has_room = np.abs(self._loads[others] - self._loads[value]) <= self._room[rows]
        counts = has_room & ((others < value) | (distances > 0))
        return rows[counts], slots[counts], other_slots[counts], keys[counts]


def _key(earlier: Any, distance: Any, differs_in_sign: Any) -> Any:
    """Of numbers, or of arrays."""
    return (earlier * 2 * _MOST_SHIFT + distance + _MOST_SHIFT) * 2 + differs_in_sign
