"""The shift-add functions on arrays.

Arguments and results are signed integers with `frac_bits` fraction bits, from 1 to 30; 15 is that of fv16 and sv24.
Results are cut toward zero.

>>> product([24576], [-24576]).tolist()  # 0.75 * -0.75 gives -0.5
[-16384]
"""

import numpy as np
from numpy.typing import ArrayLike

from fxnn import _core
from fxnn._support.errors import FxnnError
from fxnn.formats.cpu import current_path, plain_array
from fxnn.formats.fixed import Fixed, checked_codes

__all__ = ["exp", "g", "log", "product", "s", "sqrt", "square"]

_NAMES = ("exp", "log", "product", "square", "sqrt", "s", "g")  # In the order of cpp/core/shift_add.h.


def _apply(name: str, frac_bits: int, *operands: ArrayLike) -> np.ndarray:
    if not isinstance(frac_bits, int | np.integer) or not 1 <= frac_bits <= 30:
        raise FxnnError(f"frac_bits is a whole number from 1 to 30, not {frac_bits!r}.")
    frac_bits, one = int(frac_bits), 1 << int(frac_bits)
    fraction = (1 - one, one - 1)
    anything = (1 - 2**62, 2**62 - 1)
    ranges = {"exp": (-(2**62), (62 - frac_bits) * one - 1), "product": fraction, "square": fraction}
    low, high = (ranges | {"sqrt": (0, one - 1)}).get(name, anything)
    try:
        arrays = np.broadcast_arrays(*(checked_codes(x, Fixed(64, 0)) for x in operands))
    except ValueError:
        raise FxnnError(f"the arguments of {name} differ in shape.") from None
    if any(array.min(initial=0) < low or array.max(initial=0) > high for array in arrays):
        raise FxnnError(f"with {frac_bits} fraction bits, {name} takes codes from {low} to {high}. Scale them first.")
    x, y = plain_array(arrays[0]), plain_array(arrays[-1])
    return _core.shift_add(current_path(), _NAMES.index(name), x, y, frac_bits).reshape(arrays[0].shape)


def exp(x: ArrayLike, frac_bits: int = 15) -> np.ndarray:
    """Approximates 2^x by 2^i * (1 + f), where i and f are the integer and the fractional part of `x`."""
    return _apply("exp", frac_bits, x)


def log(x: ArrayLike, frac_bits: int = 15) -> np.ndarray:
    """Returns the inverse of `exp`, and 0 where `x` is below 1."""
    return _apply("log", frac_bits, x)


def product(x: ArrayLike, y: ArrayLike, frac_bits: int = 15) -> np.ndarray:
    """Multiplies `x` and `y` in (-1, 1) by adding their logarithms. The result is at most a ninth too small."""
    return _apply("product", frac_bits, x, y)


def square(x: ArrayLike, frac_bits: int = 15) -> np.ndarray:
    """Returns the `product` of `x` with itself."""
    return _apply("square", frac_bits, x)


def sqrt(x: ArrayLike, frac_bits: int = 15) -> np.ndarray:
    """Approximates the square root of `x` in [0, 1) by halving its logarithm."""
    return _apply("sqrt", frac_bits, x)


def g(x: ArrayLike, frac_bits: int = 15) -> np.ndarray:
    """Approximates 2^-abs(x) by 2^-i * (1 - f/2), where i and f are the parts of abs(`x`)."""
    return _apply("g", frac_bits, x)


def s(x: ArrayLike, frac_bits: int = 15) -> np.ndarray:
    """Approximates tanh(x/2) by sign(`x`) * (1 - g(`x`))."""
    return _apply("s", frac_bits, x)
