"""Dense layers and convolutions as blocks."""

import math
from typing import Any

import numpy as np

from fxnn.formats.integers import exact_dtype, extremes, least_width
from fxnn.graph.primitives import Dot
from fxnn.hardware import buffers
from fxnn.hardware.design import Block, Constant, Memory, Multipliers, Stream, Timing, Word, levels
from fxnn.hardware.folding import Folding, has_window
from fxnn.hardware.reloading import ReloadableDot

# Beside its adder tree: fetch, operands, products, accumulator, serializer, bias and its sum.
_FOLDED_STAGES = 7


def dot_blocks(dot: Dot, source: Stream, folding: Folding) -> list[Block]:
    plane = buffers.Plane.of(dot.window, dot.sources[0].shape) if dot.window and has_window(dot) else None
    blocks = []
    if not folding.parallel:
        groups = dot.groups // folding.groups
        passes = math.ceil(dot.matrix.shape[1] // groups / folding.at_once)
        if plane:
            blocks.append(buffers.line_buffer(dot.layer, source, plane, groups, passes))
        elif passes > 1:
            blocks.append(buffers.fifo(dot.layer, source, dot.sources[0].shape[-1] // groups // source.lanes, passes))
    elif plane and plane.can_be_walked:
        blocks.append(buffers.whole_windows(dot.layer, source, plane))
    elif plane:
        blocks.append(buffers.line_buffer(dot.layer, source, plane))
        if (taps := math.prod(plane.window.size)) > 1:
            blocks.append(buffers.regroup(dot.layer, blocks[0].output, taps * source.lanes))
    source = blocks[-1].output if blocks else source
    return [*blocks, _parallel(dot, source) if folding.parallel else _folded(dot, source, folding)]


def _parameters(dot: Dot) -> tuple[np.ndarray, int, np.ndarray, int]:
    """Weights and bias at the sum's binary point, each with its signed width."""
    width = dot.weights.width + (not dot.weights.signed) + int(dot.sum_shifts.max())
    weights, bias = dot.matrix, dot.aligned_bias
    if dot.logarithms:
        patterns = np.where(weights < 0, (1 << dot.weights.width - 1) - weights, weights)
        return patterns, dot.weights.width, bias, least_width(*extremes(bias))
    if dot.sum_shifts.any():
        weights = weights.astype(exact_dtype(width)) << dot.sum_shifts.astype(exact_dtype(width))
    if isinstance(dot, ReloadableDot):
        return weights, width, bias, dot.bias_width
    return weights, least_width(*extremes(weights)), bias, least_width(*extremes(bias))


def _operands(dot: Dot, source: Stream) -> dict[str, Any]:
    generics: dict[str, Any] = {"IN_WIDTH": source.width, "IN_SIGNED": source.signed, "OUT_WIDTH": dot.result.width}
    if format := dot.logarithms:
        generics["SHIFT_ADD"] = Word(
            f"(frac_bits => {format.frac_bits}, shift => {dot.log_shift}, width => {dot.product_bits + 2})"
        )
    return generics


def _parallel(dot: Dot, source: Stream) -> Block:
    weights, weight_width, bias, bias_width = _parameters(dot)
    (inputs, neurons), channels = weights.shape, dot.sources[0].shape[-1]
    generics = {"NEURONS": neurons, "TAPS": source.lanes // channels, "CHANNELS": channels, "GROUPS": dot.groups}
    generics |= _operands(dot, source) | {
        "WEIGHT_WIDTH": weight_width,
        "WEIGHTS": Constant(weights.T, weight_width, f"{inputs} weights for each of {neurons} neurons"),
        "BIAS_WIDTH": bias_width,
        "BIAS": Constant(bias[None], bias_width, "at the binary point of each neuron's sum"),
    }
    result = Stream(dot.result.size, neurons, dot.result.width, True)
    timing = Timing(source.beats, 1 + max(levels(inputs, 4), 1))
    count = int(np.count_nonzero(weights))
    multipliers = Multipliers(count, source.width + (not source.signed), weight_width, True, bool(dot.logarithms))
    about = f"{count:,} products by constants, all at once"
    return Block("parallel_dot", dot.layer, about, generics, [source], result, timing, [], multipliers)


def _folded(dot: Dot, source: Stream, folding: Folding) -> Block:
    weights, weight_width, bias, bias_width = _parameters(dot)
    (inputs, neurons), at_once, out_lanes = weights.shape, folding.at_once, folding.out_lanes
    terms, passes = source.lanes // folding.groups, math.ceil(neurons / at_once)
    steps, reloadable = inputs // terms, isinstance(dot, ReloadableDot)
    padded = np.zeros((inputs, passes * at_once), weights.dtype)
    padded[:, :neurons] = weights
    words = padded.reshape(steps, terms, passes, at_once).transpose(2, 0, 3, 1).reshape(passes * steps, -1)
    generics = {"NEURONS": neurons, "AT_ONCE": at_once, "STEPS": steps, "GROUPS": folding.groups}
    generics |= {"IN_LANES": source.lanes, "OUT_LANES": out_lanes} | _operands(dot, source)
    order = f"{passes} x {steps} words (pass, step) of {at_once} x {terms} weights (neuron, input)"
    generics |= {
        "WEIGHT_WIDTH": weight_width,
        "WEIGHTS": Constant(words, weight_width, order),
        "BIAS_WIDTH": bias_width,
        "BIAS": Constant(bias.reshape(-1, out_lanes), bias_width, "at the binary point of each neuron's sum"),
    }
    generics |= {"RELOADABLE": True} if reloadable else {}

    result = Stream(dot.result.size, out_lanes, dot.result.width, True)
    position, neuron = np.divmod(np.arange(0, result.size, out_lanes), neurons)
    gives = (position * passes + neuron // at_once + 1) * steps - 1
    timing = Timing(source.beats, _FOLDED_STAGES + levels(terms, 4) + neuron % at_once // out_lanes, gives)
    memories = [
        Memory(len(words), folding.multipliers * weight_width, reloadable),
        Memory(neurons // out_lanes, out_lanes * bias_width, reloadable),
    ]
    multipliers = Multipliers(
        folding.multipliers, source.width + (not source.signed), weight_width, False, bool(dot.logarithms)
    )
    about = f"{inputs} products for each of {neurons} neurons, {folding.multipliers} at a time"
    return Block("dot", dot.layer, about, generics, [source], result, timing, memories, multipliers)
