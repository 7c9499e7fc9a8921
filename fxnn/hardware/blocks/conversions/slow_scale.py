"""fxnn_slow_scale: each channel's multiplier, a digit at a time, for a layer that gives its results slowly."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from fxnn.graph import primitives as p
from fxnn.hardware.blocks.conversions.constants import words
from fxnn.hardware.blocks.entity import Folding
from fxnn.hardware.blocks.logic import Products, counted_by_dsps, counters, pipeline, products
from fxnn.hardware.blocks.products.packing import Factors, logic_stages, product_in_logic
from fxnn.hardware.design import Block, Logic, Multipliers, Stream, Timing, repeated
from fxnn.hardware.targets.target import Target

# Digits of these widths are multiplied in logic. Two bits only choose what to add, so that counts as no multiplier.
_DIGITS_IN_LOGIC = {2: 0, 4: 1, 8: 1}


def signed_digits_of(factors: np.ndarray, width: int) -> np.ndarray:
    """Returns a row for each factor, with the highest digit first."""
    rest, columns, half = factors.astype(object), [], 1 << width - 1
    while rest.any():
        columns.append((rest + half) % (2 * half) - half)
        rest = (rest - columns[-1]) >> width
    return np.array(columns[::-1], np.int64).T


def slow_foldings(node: p.Rescale, factors: np.ndarray, whole_multipliers: int, target: Target) -> list[Folding]:
    counts = dict(_DIGITS_IN_LOGIC)
    if whole_multipliers > 1 and target.family.dsp_bits:
        width = min(target.family.dsp_bits)
        counts[width] = math.ceil(target.family.dsps_for(node.sources[0].signed_width, width))
    steps = {width: signed_digits_of(factors, width).shape[1] for width in counts}
    worthwhile = (width for width in counts if steps[width] > 1 and counts[width] <= whole_multipliers)
    return [Folding(counts[width], 1, node.result.size * steps[width], digit_width=width) for width in worthwhile]


def slow_scale(
    node: p.Rescale,
    factors: np.ndarray,
    added: np.ndarray,
    dropped: int,
    folding: Folding,
    source: Stream,
    target: Target,
) -> Block:
    rows = signed_digits_of(factors, folding.digit_width)
    beats, steps = rows.shape
    digits = words(rows.reshape(-1), 1, f"{steps} digits of each channel's multiplier", width=folding.digit_width)
    addends = words(added, 1, "added to each channel's product", "ADDEND_STYLE")
    made = _multiplier(source, folding, target)
    result = replace(source, width=node.before_rounding.width, signed=True)

    generics: dict[str, Any] = {"IN_WIDTH": source.width, "IN_SIGNED": source.signed, "OUT_WIDTH": result.width}
    generics |= {"DROPPED": dropped, "BEATS": beats, "STEPS": steps}
    generics |= {"DIGIT_WIDTH": digits.width, "DIGITS": digits.constant}
    generics |= {"ADDEND_WIDTH": addends.width, "ADDENDS": addends.constant} | made.generics
    # The digit is fetched, and the operands, the accumulator and the addend's sum take a stage each.
    stages = made.stages + 4
    gives, needs = repeated(steps - 1, source.beats, steps), repeated(0, source.beats, steps)
    timing = Timing(source.beats * steps, stages, gives, (needs,), working=steps - 1)
    total = result.width + dropped
    logic = made.logic + digits.logic + addends.logic + counters(steps) + counters(steps) + pipeline(stages)
    logic += Logic(
        adders=total + result.width * bool(added.any()), gates=total, flops=total + source.bits + result.bits
    )
    about, memories = f"to the scale of the result, in {steps} steps", [digits.memory, addends.memory]
    return Block(
        "slow_scale", node.layer, about, generics, [source], result, timing, memories, made.multipliers, logic=logic
    )


def _multiplier(source: Stream, folding: Folding, target: Target) -> Products:
    width = folding.digit_width
    if width not in _DIGITS_IN_LOGIC:
        around = Logic(flops=source.bits + width)
        return counted_by_dsps(products(1, source.signed_width, width, target, around), target)
    multiples = 1 + (width > 2)
    logic = product_in_logic(Factors(source.width, source.signed, width), target.family)
    logic += Logic(adders=multiples * source.width, flops=(1 + multiples) * source.width)
    multipliers = Multipliers(folding.multipliers, source.width, width, in_logic=True)
    return Products(logic_stages(width) - 1, {"IN_LOGIC": True}, multipliers, logic)
