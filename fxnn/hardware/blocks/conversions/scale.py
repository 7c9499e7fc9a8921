"""fxnn_scale: each channel's multiplier. With fxnn_requantize and fxnn_offset after it, it rescales."""

import math
from dataclasses import replace

import numpy as np

from fxnn.formats.fixed import Fixed
from fxnn.formats.integers import extremes, least_width, trailing_zeros
from fxnn.graph import primitives as p
from fxnn.hardware.blocks.arithmetic.requantize import requantize
from fxnn.hardware.blocks.conversions.constants import words
from fxnn.hardware.blocks.conversions.offset import offset
from fxnn.hardware.blocks.conversions.slow_scale import slow_foldings, slow_scale
from fxnn.hardware.blocks.entity import Entity, Folding, lane_foldings, lanewise
from fxnn.hardware.blocks.logic import are_powers, counted_by_dsps, power_codes, products, shifted_products
from fxnn.hardware.design import Block, Logic, Stream
from fxnn.hardware.targets.target import Target


def _foldings(node: p.Rescale, target: Target) -> list[Folding]:
    """A product that takes several DSP blocks counts as so many multipliers."""
    factors = _constants(node)[0]
    if are_powers(factors):
        return lane_foldings(node)
    dsps = target.family.dsps_for(node.sources[0].signed_width, least_width(*extremes(factors)))
    whole = lane_foldings(node, multipliers_each=max(math.ceil(dsps), 1))
    return whole + slow_foldings(node, factors, whole[0].multipliers, target)


def _constants(node: p.Rescale) -> tuple[np.ndarray, np.ndarray, int]:
    """The factors, the addends and the bits dropped, without the zeros that all end in."""
    zeros = trailing_zeros(np.array([*node.multipliers, *node.addends, 1 << node.product_shift]))
    return node.multipliers >> zeros, node.addends >> zeros, node.product_shift - zeros


def _blocks(node: p.Rescale, folding: Folding, target: Target, source: Stream) -> list[Block]:
    only_shifts = (node.multipliers == 1).all() and not (node.addends.any() or node.product_shift)
    blocks = []
    if folding.digit_width:
        blocks = [slow_scale(node, *_constants(node), folding, source, target)]
    elif not only_shifts:
        blocks = [_scale(node, source, target)]
    low, high = node.low - node.zero_point, node.high - node.zero_point
    holding = Fixed(least_width(low, high, signed=low < 0), 0, low < 0, node.format.rounding)
    rounding = p.Requantize(node.layer, (node.before_rounding,), holding)
    blocks.append(requantize(rounding, blocks[-1].output if blocks else source, target.is_deep))
    limits = None if (low, high) == (holding.min_code, holding.max_code) else (low, high)
    if limits or node.zero_point or (holding.width, holding.signed) != (node.result.width, node.result.signed):
        blocks.append(offset(node, blocks[-1].output, node.zero_point, limits))
    return blocks


def _scale(node: p.Rescale, source: Stream, target: Target) -> Block:
    multipliers, added, dropped = _constants(node)
    is_shift = are_powers(multipliers)
    input_bits = source.signed_width
    factors = words(power_codes(multipliers) if is_shift else multipliers, source.lanes, "each channel's multiplier")
    addends = words(added, source.lanes, "added to each channel's product", "ADDEND_STYLE")
    around = Logic(flops=source.bits + source.lanes * factors.width)
    if is_shift:
        made = shifted_products(source.lanes, input_bits, factors.constant.rows, around)
        made = made._replace(multipliers=made.multipliers._replace(number=0))
    else:
        made = counted_by_dsps(products(source.lanes, input_bits, factors.width, target, around), target)

    result = replace(source, width=node.before_rounding.width, signed=True)
    generics = {"DROPPED": dropped, "BEATS": factors.beats, "FACTOR_WIDTH": factors.width, "FACTORS": factors.constant}
    generics |= {"ADDEND_WIDTH": addends.width, "ADDENDS": addends.constant} | made.generics
    stages = 3 + made.stages
    logic = made.logic + factors.logic + addends.logic
    logic += Logic(adders=result.bits * bool(node.addends.any()), flops=source.bits + result.bits)
    about, memories = "to the scale of the result", [factors.memory, addends.memory]
    return lanewise("scale", node.layer, about, generics, source, result, stages, logic, memories, made.multipliers)


ENTITY = Entity(p.Rescale, _foldings, _blocks)
