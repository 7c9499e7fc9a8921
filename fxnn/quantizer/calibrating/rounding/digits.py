"""Codes with few signed digits, each of which takes an adder where weights are wired in."""

from functools import cache

import numpy as np

from fxnn.formats.integers import signed_digits

MAX_PRICED_BITS = 16


def cheapest_codes(values: np.ndarray, charges: np.ndarray, limits: tuple[int, int]) -> np.ndarray:
    """For each value, the code with the least squared distance from it plus a charge for each digit."""
    nearest = np.stack([codes[np.searchsorted(midpoints, values)] for codes, midpoints in _by_digits(*limits)])
    digits = np.arange(len(nearest)).reshape(-1, *[1] * values.ndim)
    costs = np.square(nearest - values) + digits * charges
    return np.take_along_axis(nearest, costs.argmin(axis=0)[None], 0)[0]


@cache
def _by_digits(low: int, high: int) -> list[tuple[np.ndarray, np.ndarray]]:
    return by_digits(np.arange(low, high + 1))


def by_digits(codes: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Those of up to no digit, one, two and so on, with the points halfway between them."""
    digits = signed_digits(codes)
    allowed = [codes[digits <= most] for most in range(digits.max() + 1)]
    return [(each, (each[1:] + each[:-1]) / 2) for each in allowed]
