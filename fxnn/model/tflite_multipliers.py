"""tflite-micro's multipliers: 31 bits and a shift, which round one after the other."""

import math

import numpy as np

from fxnn._support.errors import FxnnError
from fxnn.formats.reference import shift_and_round


def multiplier_of(ratio: float) -> tuple[int, int]:
    """The ratio is the multiplier times 2^(exponent - 31)."""
    fraction, exponent = math.frexp(ratio)
    multiplier = math.floor(fraction * 2**31 + 0.5)
    if exponent > 30:
        raise FxnnError("its result's scale is too small beside those of its operands. Check the model file.")
    if multiplier == 2**31:
        multiplier, exponent = 2**30, exponent + 1
    return (multiplier, exponent) if exponent >= -31 else (0, 0)


def short_multiplier_of(ratio: float) -> tuple[int, int]:
    """The ratio is the multiplier times 2^(exponent - 15)."""
    multiplier, exponent = multiplier_of(ratio)
    return min(multiplier + (1 << 15) >> 16, (1 << 15) - 1), exponent


def times(x: np.ndarray, ratio: float, left: int = 0) -> np.ndarray:
    multiplier, exponent = multiplier_of(ratio)
    high_half = (x.astype(object) << left + max(exponent, 0)) * multiplier + (1 << 30) >> 31
    return shift_and_round(high_half, max(-exponent, 0), "half_away").astype(np.int64)
