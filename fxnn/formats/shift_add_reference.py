"""The shift-add functions in plain numpy. Arguments and results are signed int64 codes with one binary point."""

import numpy as np


def floor_log2(x: np.ndarray) -> np.ndarray:
    guess = np.frexp(np.maximum(x, 1))[1].astype(np.int64) - 1
    return guess - (np.maximum(x, 1) >> guess == 0)  # A float may have rounded up to a power of two.


def exp(x: np.ndarray, frac_bits: int) -> np.ndarray:
    whole = x >> frac_bits
    mantissa = (1 << frac_bits) + x % (1 << frac_bits)
    return mantissa << np.maximum(whole, 0) >> np.clip(-whole, 0, 63)


def log(x: np.ndarray, frac_bits: int) -> np.ndarray:
    whole = np.maximum(floor_log2(x) - frac_bits, 0)
    return np.where(x >> frac_bits > 0, ((whole - 1) << frac_bits) + (x >> whole), 0)


def product(x: np.ndarray, y: np.ndarray, frac_bits: int) -> np.ndarray:
    grid = frac_bits + 1
    total = log(np.abs(x) << grid, frac_bits) + log(np.abs(y) << grid, frac_bits)
    return np.sign(x) * np.sign(y) * exp(total - (2 * grid << frac_bits), frac_bits)


def square(x: np.ndarray, frac_bits: int) -> np.ndarray:
    return product(x, x, frac_bits)


def sqrt(x: np.ndarray, frac_bits: int) -> np.ndarray:
    grid = (frac_bits + 2) // 2 * 2  # Even, so that dividing by its root is a shift.
    return np.where(x, exp(log(np.abs(x) << grid, frac_bits) // 2 - (grid // 2 << frac_bits), frac_bits), 0)


def g(x: np.ndarray, frac_bits: int) -> np.ndarray:
    return ((2 << frac_bits) - np.abs(x) % (1 << frac_bits)) >> np.minimum((np.abs(x) >> frac_bits) + 1, 63)


def s(x: np.ndarray, frac_bits: int) -> np.ndarray:
    return np.sign(x) * np.minimum((1 << frac_bits) - g(x, frac_bits), (1 << frac_bits) - 1)


def weighted(x: np.ndarray, weights: np.ndarray, frac_bits: int, shift: int) -> np.ndarray:
    """Whole numbers times signed logarithms: EXP(LOG(|x|) + |weight|) / 2^shift, toward zero. Zero gives zero."""
    whole = floor_log2(np.abs(x))
    total = ((whole - 1) << frac_bits) + (np.abs(x) << frac_bits >> whole) + np.abs(weights)
    places = (total >> frac_bits) - frac_bits - shift
    mantissa = (1 << frac_bits) + total % (1 << frac_bits)
    return np.sign(x) * np.sign(weights) * (mantissa << np.maximum(places, 0) >> np.clip(-places, 0, 63))
