"""From a constant matrix to an adder graph of a given depth."""

import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from fxnn.formats.integers import least_width, signed_digits
from fxnn.hardware.adders.graph import AdderGraph, Term
from fxnn.hardware.adders.sharing import shared

# Pairs are sought among so many weights of each neuron at a time, since their number grows with the square.
_ROWS_AT_ONCE = 64
_SAMPLED_DIGITS, _SAMPLED_NEURONS = 4096, 64


class Problem(NamedTuple):
    """Neuron n is bias[n] + sum(weights[:, n] * x[inputs[:, n]]), where each x runs from zero to its top."""

    weights: np.ndarray
    inputs: np.ndarray
    tops: list[int]
    bias: list[int]


@cache
def digits(weight: int) -> tuple[tuple[int, int], ...]:
    """The shift and the sign of the fewest powers of two that add up to it."""
    if not weight:
        return ()
    if weight % 2 == 0:
        return tuple((shift + 1, sign) for shift, sign in digits(weight // 2))
    sign = 2 - weight % 4
    return ((0, sign), *digits(weight - sign))


def least_depth(problem: Problem) -> int:
    """Of a tree that adds a neuron's digits and its bias."""
    return int(signed_digits(problem.weights).sum(axis=0).max()).bit_length()


def sampled(problem: Problem) -> tuple[Problem, float]:
    """A part that is quick to solve, and how many times as many digits the whole has."""
    counts = signed_digits(problem.weights)
    if counts.sum() <= _SAMPLED_DIGITS:
        return problem, 1
    random = np.random.default_rng(0)
    neurons = random.permutation(np.flatnonzero(counts.any(axis=0)))[:_SAMPLED_NEURONS]
    rows = random.permutation(len(counts))
    rows = rows[: np.searchsorted(counts[np.ix_(rows, neurons)].sum(axis=1).cumsum(), _SAMPLED_DIGITS) + 1]
    some = np.ix_(rows, neurons)
    part = Problem(problem.weights[some], problem.inputs[some], problem.tops, [problem.bias[n] for n in neurons])
    return part, float(counts.sum() / counts[some].sum())


def solve(problem: Problem, depth: int, progress: Callable[[float], None] | None = None) -> AdderGraph:
    """No path has more than `depth` adders, the bias's among them."""
    graph = AdderGraph(problem.tops)
    rows, neurons = problem.weights.shape
    spare = (1 << depth) - signed_digits(problem.weights).sum(axis=0)
    # The later the bias comes in, the fewer adders have the full width.
    spare -= np.clip(1 << np.log2(spare).astype(int), 1, max((1 << depth) // 8, 1))
    sums: list[list[Term]] = [[] for _ in range(neurons)]
    blocks = np.array_split(np.arange(rows), math.ceil(rows / _ROWS_AT_ONCE))
    room = np.zeros(neurons, np.int64)
    for index, block in enumerate(blocks):
        share = spare // (len(blocks) - index)
        room, spare = room + share, spare - share
        for terms, more in zip(sums, shared(graph, _terms(problem, block), room)):
            terms += more
        if progress:
            progress((index + 1) / len(blocks))
    for neuron, terms in enumerate(sums):
        _add_up(graph, terms, depth, problem.bias[neuron], _sum_width(problem, neuron))
    return graph


def _terms(problem: Problem, rows: np.ndarray) -> list[list[Term]]:
    sums = []
    for weights, inputs in zip(problem.weights[rows].T.tolist(), problem.inputs[rows].T.tolist()):
        sums.append([Term(x, shift, sign) for weight, x in zip(weights, inputs) for shift, sign in digits(weight)])
    return sums


def _sum_width(problem: Problem, neuron: int) -> int:
    pairs = zip(problem.weights[:, neuron].tolist(), problem.inputs[:, neuron].tolist())
    reaches = [weight * problem.tops[x] for weight, x in pairs]
    low = problem.bias[neuron] + sum(reach for reach in reaches if reach < 0)
    return least_width(low, low + sum(map(abs, reaches)))


def _add_up(graph: AdderGraph, terms: list[Term], depth: int, bias: int, width: int) -> None:
    """Level by level, terms of like size are paired, which keeps the sums narrow."""
    spare = (1 << depth) - sum(1 << graph.values[term.value].depth for term in terms)
    width = max([width, *(term.shift + 1 for term in terms)])
    constant = graph.open_sum(width, spare.bit_length() - 1)
    terms = [constant, *terms]

    def size(term: Term) -> tuple[bool, int, int]:
        value = graph.values[term.value]
        return not value.wraps, 2 * term.shift + value.width, term.shift

    for level in range(depth):
        ready = sorted((term for term in terms if graph.values[term.value].depth <= level), key=size)
        terms = [term for term in terms if graph.values[term.value].depth > level]
        terms += [graph.add(first, second) for first, second in zip(ready[::2], ready[1::2])]
        if len(ready) % 2:
            terms.append(ready[-1])
    (total,) = terms
    graph.close_sum(constant, total, bias)
