"""fxnn_adder_graph: narrow weights wired in as shifts and shared adders, with what follows them in the last stage."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, TypeGuard

import numpy as np

from fxnn.formats.integers import extremes, least_width, signed_digits
from fxnn.graph import primitives as p
from fxnn.graph.graph import Graph
from fxnn.graph.ranges import Ranges, channel_ranges
from fxnn.hardware.adders.graph import AdderGraph
from fxnn.hardware.adders.solving import Problem, least_depth, sampled, solve
from fxnn.hardware.adders.stages import Staged, staged
from fxnn.hardware.adders.tables import tables
from fxnn.hardware.blocks.arithmetic.requantize import requantize
from fxnn.hardware.blocks.logic import pipeline
from fxnn.hardware.design import Block, Logic, Multipliers, Stream, Timing, Trait, table
from fxnn.hardware.targets.target import Target

_MOST_WEIGHT_BITS = 8  # Without trailing zeros. Wider weights are left to multipliers.
_MOST_SUM_BITS = 56
_MOST_EXTRA_DEPTH = 1  # More lets hardly any more adders be shared, and takes registers.

Wired = p.Dot | p.ChannelMultiply


@dataclass(frozen=True)
class Effort:
    """How adder graphs are found."""

    is_rough: bool = False  # Only for an estimate: a large layer is judged by some of its inputs.
    progress: Callable[[str, float], None] | None = None  # Told the layer, and the share of it that is done.
    found: dict[Hashable, AdderGraph] = field(default_factory=dict)  # A design is built many times, at several sizes.

    def graph_of(self, dot: Wired, problem: Problem, depth: int) -> AdderGraph:
        key = dot.layer, depth, problem.weights.tobytes(), problem.inputs.tobytes(), *map(tuple, problem[2:])
        if key not in self.found:
            self.found[key] = solve(problem, depth, self.progress and partial(self.progress, dot.layer))
        return self.found[key]


class _Stages(NamedTuple):
    of_level: list[int]  # From 0, for each level of adders. The inputs are level 0.
    registered: int  # How many end in a register of this block.


class _Factors(NamedTuple):
    matrix: np.ndarray
    groups: int
    shifts: np.ndarray | int
    bias: np.ndarray


def _factors(node: Wired) -> _Factors:
    """A channel's multiplier is a sum of one product."""
    if isinstance(node, p.Dot):
        return _Factors(node.matrix, node.groups, node.sum_shifts, node.aligned_bias)
    codes = node.multipliers.codes
    return _Factors(codes[None], len(codes), 0, np.zeros(len(codes), object))


def has_adder_graph(node: p.Primitive) -> TypeGuard[Wired]:
    """If it is fully parallel."""
    if not isinstance(node, Wired):
        return False
    widest = max(node.result.width, node.sources[0].signed_width)
    weights = _factors(node).matrix.astype(np.int64)
    odd_parts = weights // np.maximum(weights & -weights, 1)
    return least_width(*extremes(odd_parts)) <= _MOST_WEIGHT_BITS and widest <= _MOST_SUM_BITS


def folded_requantize(graph: Graph, dot: Wired, target: Target) -> p.Requantize | None:
    """The node that narrows the sums, if it can share a stage with the last adders."""
    readers = graph.consumers[dot.result]
    node = readers[0] if len(readers) == 1 else None
    if not isinstance(node, p.Requantize) or node.layer != dot.layer:
        return None
    return node if _finishing_levels(node) <= _adders_in_a_stage(dot, target) else None


def adder_graph(graph: Graph, dot: Wired, source: Stream, target: Target, effort: Effort) -> list[Block]:
    """With the block of its `folded_requantize`."""
    last = folded_requantize(graph, dot, target)
    halves = _halves(last) if last else 0
    problem, lanes = _problem(dot, channel_ranges(graph, dot.sources[0]), source.lanes, halves)
    stages = _stages(least_depth(problem), _finishing_levels(last) if last else 0, _adders_in_a_stage(dot, target))
    depth = min(len(stages.of_level) - 1, least_depth(problem) + _MOST_EXTRA_DEPTH)
    part, scale = sampled(problem) if effort.is_rough else (problem, 1)
    adders = effort.graph_of(dot, part, depth)
    timed = staged(adders, stages.of_level, stages.registered)

    width = max(value.width for value in adders.values[source.lanes :])
    result = Stream(dot.result.size, len(problem.bias), width if last else dot.result.width, True)
    generics: dict[str, Any] = {
        "LANES": source.lanes,
        "NEURONS": result.lanes,
        "IN_WIDTH": source.width,
        "OUT_WIDTH": result.width,
        "WIDEST": width,
    }
    generics |= {"STAGES": stages.registered, "INPUTS": table(lanes, "for each lane: lowest bit, width, sign", 0)}
    if not effort.is_rough:
        generics |= tables(adders, timed, stages.registered, max(source.width, width) + 1)
    products = int(np.count_nonzero(problem.weights))
    count = round(scale * len(adders.adders))
    block = Block(
        "adder_graph",
        dot.layer,
        f"{products:,} products by constants, all at once, from {count:,} adders",
        generics,
        [source],
        result,
        Timing(source.beats, stages.registered),
        multipliers=Multipliers(products * isinstance(dot, p.Dot), source.width, _MOST_WEIGHT_BITS, in_logic=True),
        logic=scale * _logic(adders, timed, target) + pipeline(stages.registered),
        traits=Trait.SHARES_SKID,
        adders=count,
    )
    if not last:
        return [block]
    kept = _kept_share(graph, last)
    if _rounds_by_bias(last):
        last = replace(last, format=replace(last.format, rounding="floor"))
    finishing = requantize(last, result, is_deep=False).with_trait(Trait.JOINS_STAGE)
    return [block, replace(finishing, logic=kept * finishing.logic)]


def _kept_share(graph: Graph, node: p.Requantize) -> float:
    """Synthesis removes the logic of the bits that a truncation then clears. To saturate takes that of about two."""
    readers = graph.consumers[node.result]
    if len(readers) != 1 or not isinstance(readers[0], p.Truncate):
        return 1
    kept = node.result.width - np.array(readers[0].dropped_bits)
    return float(np.mean(np.where(kept > 0, kept + 2, 0)) / (node.result.width + 2))


def _rounds_by_bias(node: p.Requantize) -> bool:
    """To round half up is to add a half, and drop the bits."""
    return node.format.rounding == "half_up" and node.shifts.max() <= node.sources[0].width


def _halves(node: p.Requantize) -> np.ndarray | int:
    return (1 << np.maximum(node.shifts, 0)) // 2 if _rounds_by_bias(node) else 0


def _finishing_levels(node: p.Requantize) -> int:
    """As many adders take as long: one to saturate, two to round, and one to compare with a cap."""
    rounds = node.shifts.max() > 0 and node.format.rounding != "floor" and not _rounds_by_bias(node)
    return 1 + 2 * int(rounds) + (node.high is not None)


def _adders_in_a_stage(dot: Wired, target: Target) -> int:
    return target.adders_in_a_stage(dot.result.width, int(signed_digits(_factors(dot).matrix).sum()))


def _stages(depth: int, finishing: int, each: int) -> _Stages:
    """The fewest that the clock allows."""
    count = max(math.ceil((depth + finishing) / each), 1)
    logic_levels = min(count * each - finishing, depth + each)
    return _Stages([0, *(level // each for level in range(logic_levels))], count - bool(finishing))


def _problem(
    dot: Wired, ranges: Ranges, lanes: int, halves: np.ndarray | int
) -> tuple[Problem, list[tuple[int, int, int]]]:
    """In terms of the bits that count in each lane; and for each lane the lowest of those, their number and sign."""
    low, high, zeros = (np.resize(part, lanes).astype(np.int64) for part in ranges)
    zeros[low == high] = 0  # A lane that is always zero has no bits that count, and no weights below.
    low, high = low >> zeros, high >> zeros
    widths = np.array([least_width(*ends, signed=ends[0] < 0) for ends in zip(low, high)])
    offsets = (low < 0) << widths - 1

    matrix, groups, shifts, bias = _factors(dot)
    rows, neurons = matrix.shape
    channels = dot.sources[0].shape[-1]
    group_channels = channels // groups
    taps, within_group = np.divmod(np.arange(rows), group_channels)
    inputs = (taps * channels + within_group)[:, None] + np.arange(neurons) // (neurons // groups) * group_channels
    weights = np.where((low < high)[inputs], matrix, 0).astype(np.int64) << zeros[inputs] + shifts
    bias = bias + halves - (weights * offsets[inputs]).sum(axis=0)
    problem = Problem(weights, inputs, np.maximum(high + offsets, 1).tolist(), list(map(int, bias)))
    return problem, list(zip(zeros.tolist(), widths.tolist(), (low < 0).astype(int).tolist()))


def _logic(graph: AdderGraph, timed: Staged, target: Target) -> Logic:
    luts = 0.0
    for number, adder in graph.adders:
        if not (graph.overlap(adder) or adder.subtracts):
            continue  # Its operands only stand side by side.
        if target.family.lut_inputs < 6:  # Every place of a carry chain takes a LUT.
            luts += graph.values[number].width - adder.shift
        elif adder.left in graph.constants:
            luts += graph.values[adder.right].width / 2
        else:
            luts += graph.values[adder.right].width if adder.subtracts else graph.overlap(adder)
    flops = sum(value.width * max(last - made, 0) for value, (made, last) in zip(graph.values, timed.spans))
    return Logic(flops=flops, luts=luts)
