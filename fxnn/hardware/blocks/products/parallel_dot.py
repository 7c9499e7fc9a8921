"""fxnn_parallel_dot: sums of products with a multiplier for every weight. Narrow weights take an adder graph."""

import math

import numpy as np

from fxnn.graph import primitives as p
from fxnn.hardware.blocks.entity import Entity, Folding, result_stream
from fxnn.hardware.blocks.logic import pipeline
from fxnn.hardware.blocks.movement.line_buffer import line_buffer
from fxnn.hardware.blocks.movement.plane import Plane
from fxnn.hardware.blocks.movement.regroup import regroup
from fxnn.hardware.blocks.movement.window import can_be_walked, whole_windows
from fxnn.hardware.blocks.products.dot_foldings import product_area
from fxnn.hardware.blocks.products.operands import Operands, operands_of
from fxnn.hardware.blocks.products.reloadable import Reloadable
from fxnn.hardware.design import Block, Constant, Logic, Stream, Timing, ceil_log
from fxnn.hardware.targets.target import Target


def _foldings(dot: p.WeightedSum, target: Target) -> list[Folding]:
    if isinstance(dot, Reloadable) or (isinstance(dot, p.Dot) and dot.is_filter_bank):
        return []
    source = dot.sources[0]
    channels = source.shape[-1]
    cycles = math.prod(dot.result.shape[:-1])
    plane = Plane.needed(dot.window, source.shape)
    if plane and can_be_walked(plane):
        cycles = math.prod(plane.window.padded(plane.spatial))
    elif plane:
        cycles = max(cycles * math.prod(plane.window.size), source.size // channels)
    count = int(np.count_nonzero(dot.matrix))
    return [Folding(count, channels, cycles, parallel=True, area=count * product_area(dot, target))]


def _blocks(dot: p.WeightedSum, folding: Folding, target: Target, source: Stream) -> list[Block]:
    buffers = window_buffers(dot, source, target)
    return [*buffers, parallel_dot(dot, buffers[-1].output if buffers else source, target)]


def window_buffers(dot: p.WeightedSum, source: Stream, target: Target) -> list[Block]:
    """They bring all the inputs of a sum into one beat."""
    plane = Plane.needed(dot.window, dot.sources[0].shape)
    if not plane:
        return []
    if can_be_walked(plane):
        return [whole_windows(dot.layer, source, plane)]
    lines = line_buffer(dot.layer, source, plane, target)
    taps = math.prod(plane.window.size)
    return [lines, regroup(dot.layer, lines.output, taps * source.lanes)] if taps > 1 else [lines]


def parallel_dot(dot: p.WeightedSum, source: Stream, target: Target) -> Block:
    inputs, neurons = dot.matrix.shape
    channels = dot.sources[0].shape[-1]
    operands = operands_of(dot)
    result = result_stream(dot, neurons)
    weights = Constant(operands.weights.T, operands.weight_width, f"{inputs} weights for each of {neurons} neurons")
    generics = {"NEURONS": neurons, "TAPS": source.lanes // channels, "CHANNELS": channels, "GROUPS": dot.groups}
    generics |= operands.generics(source, result, neurons) | {"WEIGHTS": weights} | target.generics
    count = int(np.count_nonzero(operands.weights))
    made = operands.products(count, source, target, Logic())
    stages = made.stages + max(ceil_log(inputs, target.radix), 1)
    generics |= made.generics
    logic = made.logic + _trees(operands, source, result, target) + pipeline(stages)
    about = f"{count:,} products by constants, all at once"
    timing = Timing(source.beats, stages)
    return Block(
        "parallel_dot",
        dot.layer,
        about,
        generics,
        [source],
        result,
        timing,
        multipliers=made.multipliers,
        logic=logic,
        adders=count,
    )


def _trees(operands: Operands, source: Stream, result: Stream, target: Target) -> Logic:
    """Terms that are zero drop out of each stage."""
    width = source.width + operands.weight_width - 1
    logic = Logic()
    present = operands.weights != 0
    while len(present) > 1:
        counts = np.add.reduceat(present, np.arange(0, len(present), target.radix), dtype=int)
        width = min(width + ceil_log(target.radix), result.width)
        present = counts > 0
        gates = 2 * np.maximum(counts - 2, 0).sum()
        logic += width * Logic(float(np.sum(counts > 1)), float(gates), float(present.sum()))
    return logic + Logic(adders=result.bits)


ENTITY = Entity(p.WeightedSum, _foldings, _blocks, parallel=True)
