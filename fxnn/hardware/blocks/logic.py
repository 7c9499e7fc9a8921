"""The logic and the stages of the parts that many entities have."""

import math
from typing import Any, NamedTuple

import numpy as np

from fxnn.hardware.design import Logic, Multipliers, Word, ceil_log, pieces
from fxnn.hardware.targets.target import Target


def counters(*limits: int) -> Logic:
    """Each counts to its limit, and round again."""
    bits = sum(map(ceil_log, limits))
    return Logic(adders=bits, gates=bits / 2, flops=bits)


def pipeline(stages: int) -> Logic:
    return Logic(gates=2.5 * stages, flops=stages)


def adder_tree(terms: int, width: int, sum_width: int, radix: int) -> Logic:
    logic = Logic()
    while terms > 1:
        sums = math.ceil(terms / radix)
        width = min(width + ceil_log(radix), sum_width)
        # A sum of over two terms passes through layers of gates, before one carry chain.
        chains = min(sums, terms - sums)
        logic += Logic(adders=chains * width, gates=2 * (terms - sums - chains) * width, flops=sums * width)
        terms = sums
    return logic


class Products(NamedTuple):
    """An instance of fxnn_products, or of fxnn_shared_products."""

    stages: int  # After the operands' registers.
    generics: dict[str, Any]
    multipliers: Multipliers
    logic: Logic  # That adds up the pieces,
    adders: int = 0  # and its carry chains.
    placing: str = ""  # Where the products are made, to end a comment with.


def products(count: int, a_bits: int, b_bits: int, target: Target, around: Logic | None = None) -> Products:
    """`around` are the registers before the multipliers."""
    limits = target.operand_limits(a_bits, b_bits)
    parts = pieces(a_bits, limits[0]) * pieces(b_bits, limits[1]) if limits else 1
    width = a_bits + b_bits
    registers = Logic(flops=count * (parts * min(width, sum(limits)) if limits else width)) + (around or Logic())
    multipliers = Multipliers(count, a_bits, b_bits, around=registers)
    generics = {"LIMITS": limits} if limits else {}
    return Products(1 + ceil_log(parts), generics, multipliers, 0.7 * count * adder_tree(parts, width, width, 2))


def counted_by_dsps(made: Products, target: Target) -> Products:
    """Returns the products with each DSP block that they take as a multiplier of its own."""
    whole, family = made.multipliers, target.family
    dsps = math.ceil(family.dsps_for(whole.left_bits, whole.right_bits))
    if dsps <= 1 or not family.dsp_bits:
        return made
    wide, narrow = family.dsp_bits
    return made._replace(multipliers=whole._replace(number=whole.number * dsps, left_bits=wide, right_bits=narrow))


def are_powers(factors: np.ndarray) -> bool:
    """Whether each is zero or, but for its sign, a power of two."""
    return factors.dtype != object and bool((np.bitwise_count(factors) <= 1).all())


def power_codes(powers: np.ndarray) -> np.ndarray:
    """As the rule `powers` in fxnn_pkg takes them."""
    return np.sign(powers).astype(np.int64) * np.frexp(powers.astype(np.float64))[1]


def shifted_products(count: int, a_bits: int, codes: np.ndarray, around: Logic) -> Products:
    """By powers of two. Each has a choice among shifts, and a negation."""
    most = int(np.abs(codes).max(initial=1))
    width = a_bits + most
    each = Logic(adders=width * (codes.min() < 0), gates=a_bits * most / 2, flops=width)
    multipliers = Multipliers(count, a_bits, most + 1, True, around)
    return Products(1, {"SHIFT_ADD": Word(f"powers({most})")}, multipliers, count * each)


def odd_products(count: int, a_bits: int, weight_bits: int, around: Logic) -> Products:
    """By binary or odd2 weights. Each has a choice of x or 3x, and a negation."""
    width = a_bits + weight_bits
    rule = "BINARY_WEIGHTS" if weight_bits == 1 else "ODD2_WEIGHTS"
    each = Logic(adders=width, gates=width * weight_bits / 2, flops=width)
    return Products(1, {"SHIFT_ADD": Word(rule)}, Multipliers(count, a_bits, weight_bits, True, around), count * each)
