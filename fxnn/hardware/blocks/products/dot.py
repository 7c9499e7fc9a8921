"""fxnn_dot: sums of products on shared multipliers."""

import math

import numpy as np

from fxnn.graph import primitives as p
from fxnn.hardware.blocks.entity import Entity, Folding, result_stream
from fxnn.hardware.blocks.logic import Products, adder_tree, counters, pipeline
from fxnn.hardware.blocks.movement.fifo import fifo
from fxnn.hardware.blocks.movement.line_buffer import line_buffer
from fxnn.hardware.blocks.movement.plane import Plane
from fxnn.hardware.blocks.movement.regroup import regroup, serializer_logic
from fxnn.hardware.blocks.movement.window import whole_windows
from fxnn.hardware.blocks.products.dot_foldings import foldings, gathered_lanes
from fxnn.hardware.blocks.products.operands import Operands, multiplier_words, stored_operands
from fxnn.hardware.blocks.products.packing import Factors, SharedProducts
from fxnn.hardware.blocks.products.reloadable import Reloadable
from fxnn.hardware.blocks.sound.filter_bank import bank_foldings, filter_bank
from fxnn.hardware.design import Block, Constant, Logic, Memory, Stream, Timing, Trait, ceil_log, repeated
from fxnn.hardware.targets.target import Target


def _blocks(dot: p.WeightedSum, folding: Folding, target: Target, source: Stream) -> list[Block]:
    if folding.digit_width:
        assert isinstance(dot, p.Dot)
        return [filter_bank(dot, folding, target, source)]
    shape = dot.sources[0].shape
    groups = dot.groups // folding.groups
    plane = Plane.needed(dot.window, shape)
    passes = math.ceil(dot.matrix.shape[1] // groups / folding.at_once)
    feeders = []
    if folding.terms:
        feeders = _regrouping(dot, source, folding, plane, target)
        if passes > 1:
            steps = math.ceil(len(dot.matrix) / folding.terms)
            feeders.append(fifo(dot.layer, feeders[-1].output, target, steps, passes))
        if plane:  # The chain spreads an image out into windows.
            first, *others = feeders
            feeders = [first.with_trait(Trait.STARTS_LATE), *(each.with_trait(Trait.MAY_RUN_LATE) for each in others)]
    elif plane:
        feeders = [line_buffer(dot.layer, source, plane, target, groups, passes, pixels=folding.pixels)]
    elif passes > 1:
        feeders = [fifo(dot.layer, source, target, shape[-1] // groups // source.lanes, passes)]
    return [*feeders, _dot(dot, feeders[-1].output if feeders else source, folding, target)]


def _regrouping(
    dot: p.WeightedSum, source: Stream, folding: Folding, plane: Plane | None, target: Target
) -> list[Block]:
    """Sends the inputs of each sum once, so many terms at a time."""
    blocks, inputs = [], len(dot.matrix)
    if plane and folding.whole_windows:
        blocks.append(whole_windows(dot.layer, source, plane))
    elif plane:
        blocks.append(line_buffer(dot.layer, source, plane, target))
    source = blocks[-1].output if blocks else source
    for lanes in (gathered_lanes(source.lanes, folding.terms, inputs), folding.terms):
        if lanes != source.lanes:
            blocks.append(regroup(dot.layer, source, lanes, inputs))
            source = blocks[-1].output
    return blocks


def _dot(dot: p.WeightedSum, source: Stream, folding: Folding, target: Target) -> Block:
    operands = stored_operands(dot)
    result = result_stream(dot, folding.out_lanes)
    (inputs, neurons), at_once, out_lanes = dot.matrix.shape, folding.at_once, folding.out_lanes
    terms = source.lanes // folding.groups // folding.pixels
    passes = math.ceil(neurons / at_once)
    steps = math.ceil(inputs / terms)
    reloadable = isinstance(dot, Reloadable)

    words = multiplier_words(operands.weights, terms, at_once)
    order = f"{passes} x {steps} words (pass, step) of {at_once} x {terms} weights (neuron, input)"

    made, logic = _arithmetic(dot, operands, source, result, folding, target)
    generics = {"NEURONS": neurons, "AT_ONCE": at_once, "STEPS": steps, "GROUPS": folding.groups}
    if folding.pixels > 1:
        generics |= {"PIXELS": folding.pixels, "COLUMNS": _columns(dot)}
    generics |= {"IN_LANES": source.lanes, "OUT_LANES": out_lanes} | operands.generics(source, result, out_lanes)
    if reloadable:
        generics["RELOADABLE"] = True
    generics |= made.generics | target.generics
    biases = generics.pop("BIAS") if reloadable else None

    # The weights and the bias are each fetched. Operands, accumulator, serializer and the bias's sum take a stage each.
    stages = 2 * (1 + target.is_deep) + made.stages + ceil_log(terms, target.radix) + 4
    columns = _columns(dot)
    rows = result.size // neurons // columns
    column, neuron = np.divmod(np.arange(0, columns * neurons, out_lanes), neurons)
    move, pixel = np.divmod(column, folding.pixels)
    gives = repeated((move * passes + neuron // at_once + 1) * steps - 1, rows, source.beats // rows)
    lags = repeated((pixel * at_once + neuron % at_once) // out_lanes, rows, 0)
    timing = Timing(source.beats, stages, gives, lags=lags)
    memories = [
        Memory(len(words), terms * at_once * operands.weight_width, reloadable, None),
        Memory(neurons // out_lanes, out_lanes * operands.bias_width, reloadable, "BIAS_STYLE"),
    ]
    stored_bits = sum(memory.width for memory in memories)
    logic += pipeline(stages) + counters(len(words), steps, neurons // out_lanes)
    logic += reloadable * Logic(gates=80 + stored_bits, flops=24 + 2 * stored_bits)
    about = f"{inputs} products for each of {neurons} neurons, {folding.multipliers} at a time{made.placing}"
    weights = Constant(words, operands.weight_width, order)
    return Block(
        "dot",
        dot.layer,
        about,
        generics,
        [source],
        result,
        timing,
        memories,
        made.multipliers,
        logic=logic,
        weights=weights,
        biases=biases,
        traits=Trait.READS_FILES,
        adders=folding.multipliers + made.adders,
    )


def _columns(dot: p.WeightedSum) -> int:
    """The pixels in a row of its results."""
    plane = Plane.needed(dot.window, dot.sources[0].shape)
    return plane.window.positions(plane.spatial)[1] if plane else 1


def shared_products_of(dot: p.WeightedSum, folding: Folding, target: Target) -> SharedProducts | None:
    """None if its products are no multiplications, or if each takes several DSP blocks."""
    operands, source = stored_operands(dot), dot.sources[0]
    factors = Factors(source.width, source.signed, operands.weight_width)
    if not operands.need_multipliers or target.family.dsps_for(source.signed_width, operands.weight_width) > 1:
        return None
    sharers = folding.at_once // folding.groups
    return SharedProducts(factors, folding.multipliers // sharers, sharers, target.family)


def _arithmetic(
    dot: p.WeightedSum, operands: Operands, source: Stream, result: Stream, folding: Folding, target: Target
) -> tuple[Products, Logic]:
    count = folding.at_once * folding.pixels
    terms = folding.multipliers // count
    sums = count * result.width
    fetching = 1 + target.is_deep
    accumulators = Logic(flops=sums) + (terms < len(dot.matrix)) * Logic(adders=sums, gates=sums)
    shared = shared_products_of(dot, folding, target)
    if shared and (shared.packing.products > 1 or shared.in_logic(folding.given_up)):
        made = shared.products(folding.given_up)
    else:
        around = Logic(flops=source.bits + terms * folding.at_once * operands.weight_width)
        made = operands.products(folding.multipliers, source, target, around)
    made = made._replace(multipliers=made.multipliers._replace(after=(terms == 1) * accumulators))
    tree = adder_tree(terms, source.width + operands.weight_width, result.width, target.radix)
    logic = made.logic + count * tree + (terms > 1) * accumulators + Logic(flops=fetching * source.bits)
    logic += serializer_logic(sums, count // result.lanes)
    held_biases = target.is_deep * result.lanes * operands.bias_width
    return made, logic + Logic(adders=result.bits, gates=result.bits, flops=(fetching + 2) * result.bits + held_biases)


def _foldings(dot: p.WeightedSum, target: Target) -> list[Folding]:
    """Most of a filter bank's weights are zeros, which fxnn_dot would store and multiply by."""
    return bank_foldings(dot, target) or list(foldings(dot, target))


ENTITY = Entity(p.WeightedSum, _foldings, _blocks)
