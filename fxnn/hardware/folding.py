"""How parallel each primitive is, within a budget of multipliers."""

import bisect
import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from fxnn.graph import primitives as p
from fxnn.graph.graph import Graph
from fxnn.hardware.buffers import Plane
from fxnn.hardware.reloading import ReloadableDot

FULL = "full"
SOFTMAX_TABLE_STEPS = 4  # To fetch a value and look up its exponential.


class Folding(NamedTuple):
    """One way to build a primitive. The lesser of two is the cheaper."""

    multipliers: int
    lanes: int  # Of its input.
    cycles: int
    parallel: bool = False  # A block of another kind, which takes a whole pixel or window in each beat.
    at_once: int = 1  # Sums that a dot works on together,
    groups: int = 1  # and the groups that they span.
    out_lanes: int = 1


def divisors(number: int) -> list[int]:
    small = [n for n in range(1, math.isqrt(number) + 1) if number % n == 0]
    return sorted({*small, *(number // n for n in small)})


def has_window(node: p.Dot | p.Reduce) -> bool:
    """False where the input already comes in the order that the node reads it."""
    window, spatial = node.window, node.sources[0].shape[:-1]
    if window is None or window.is_padded:
        return window is not None
    is_whole = isinstance(node, p.Reduce) and window.size == spatial
    return not (is_whole or max(window.size + window.strides) == 1)


def foldings_of(node: p.Primitive) -> list[Folding]:
    if isinstance(node, p.Input | p.Reshape):
        return [Folding(0, 1, 1)]
    source, result = node.sources[0], node.result
    channels, values, each = source.shape[-1], max(source.size, result.size), 0
    match node:
        case p.Dot():
            return list(_dot_foldings(node))
        case p.Softmax():
            steps = softmax_steps(node.table.frac_bits[0])
            return [Folding(0, 1, source.size * steps), Folding(channels, channels, source.size // channels, True)]
        case p.Reduce():
            values = max(values, result.size * math.prod(node.window.size))
        case p.Rearrange():
            keeps_channels = node.selection.order[-1] == len(source.shape) - 1
            channels = channels if keeps_channels and node.selection.picks[-1] == tuple(range(channels)) else 1
        case p.Multiply():
            each = 1
        case p.Rectify():
            each = int(needs_multiplier(node))
        case p.Concatenate():
            channels = math.gcd(*(part.shape[-1] for part in node.sources))
    foldings = [Folding(each * lanes, lanes, values // lanes) for lanes in divisors(channels)]
    if isinstance(node, p.Concatenate) and node.axis == len(source.shape) - 1:
        foldings.append(Folding(0, result.shape[-1], result.size // result.shape[-1], True))
    return foldings


def softmax_steps(frac_bits: int) -> int:
    """For each value: one to load it, a pass to sum, and a pass to divide bit by bit."""
    return 1 + (SOFTMAX_TABLE_STEPS + 1) + (SOFTMAX_TABLE_STEPS + frac_bits + 3)


def needs_multiplier(node: p.Rectify) -> bool:
    return node.slopes.codes.size > 1 or int(node.slopes.codes.item()) not in (0, 1)


def _dot_foldings(dot: p.Dot) -> Iterator[Folding]:
    source, (inputs, neurons) = dot.sources[0], dot.matrix.shape
    channels, positions = source.shape[-1], dot.result.size // neurons
    group_channels, group_neurons = channels // dot.groups, neurons // dot.groups
    widths = divisors(group_neurons) if dot.groups > 1 else {-(-neurons // n) for n in range(1, neurons + 1)}
    shapes = [(terms, at_once, 1) for terms in divisors(group_channels) for at_once in widths]
    shapes += [(group_channels, group_neurons * groups, groups) for groups in divisors(dot.groups)[1:]]
    for terms, at_once, groups in shapes:
        steps, lanes = inputs // terms, terms * groups
        # One pass's sums must have left before the next's are complete.
        out_lanes = next((n for n in divisors(math.gcd(at_once, neurons)) if at_once <= steps * n), None)
        cycles = max(positions * -(-neurons // at_once) * steps, source.size // lanes)
        if out_lanes:
            yield Folding(terms * at_once, lanes, cycles, False, at_once, groups, out_lanes)
    if not isinstance(dot, ReloadableDot):
        cycles = positions
        if dot.window and has_window(dot):
            plane = Plane.of(dot.window, source.shape)
            tap_by_tap = max(positions * math.prod(dot.window.size), source.size // channels)
            cycles = math.prod(plane.window.padded(plane.spatial)) if plane.can_be_walked else tap_by_tap
        yield Folding(int(np.count_nonzero(dot.matrix)), channels, cycles, True)


def choose_foldings(
    graph: Graph, budget: int | None, by_layer: Mapping[str, int | str], settled: Mapping[p.Primitive, Folding]
) -> tuple[dict[p.Primitive, Folding], int]:
    """The cheapest foldings for the shortest interval that the budget allows, and that interval.

    The dots of the layers in `by_layer` are as fast as their own number allows, and count toward the budget.
    """
    options = {node: [settled[node]] if node in settled else sorted(foldings_of(node)) for node in graph.nodes}
    for node, foldings in options.items():
        if isinstance(node, p.Dot) and node not in settled and (own := by_layer.get(node.layer)):
            parallel = [folding for folding in foldings if folding.parallel and own == FULL]
            allowed = parallel or [item for item in foldings if own == FULL or item.multipliers <= int(own)]
            options[node] = [min(allowed, key=lambda folding: folding.cycles)]

    def cheapest(interval: int) -> dict[p.Primitive, Folding]:
        return {node: next(item for item in items if item.cycles <= interval) for node, items in options.items()}

    def cost(interval: int) -> int:
        return sum(folding.multipliers for folding in cheapest(interval).values())

    shortest = max(min(folding.cycles for folding in foldings) for foldings in options.values())
    intervals = sorted({max(folding.cycles, shortest) for foldings in options.values() for folding in foldings})
    limit = math.inf if budget is None else max(budget, cost(intervals[-1]))
    interval = intervals[bisect.bisect_left(intervals, True, key=lambda interval: cost(interval) <= limit)]
    return cheapest(interval), interval
