"""The fixed-point format."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fxnn import _core
from fxnn._support.errors import FxnnError, check_choice
from fxnn.formats import fxp, reference
from fxnn.formats.cpu import current_path, plain_array
from fxnn.formats.integers import code_range, extremes, narrowest_dtype

# In the order of the enumerations in cpp/core/format.h.
ROUNDINGS = ("floor", "ceil", "to_zero", "half_up", "half_down", "half_even", "half_away", "half_to_zero")
OVERFLOWS = ("saturate", "wrap", "symmetric", "zero")
# Past a format's end, the first two give that end, and the others a value far from it.
SATURATING, WRAPPING = ("saturate", "symmetric"), ("wrap", "zero")
AP_ROUNDINGS = {
    "trn": "floor",
    "trn_zero": "to_zero",
    "rnd": "half_up",
    "rnd_min_inf": "half_down",
    "rnd_zero": "half_to_zero",
    "rnd_inf": "half_away",
    "rnd_conv": "half_even",
}
MAX_WIDTH = 64
MAX_FRAC_BITS = 512  # Every value of such a format is a normal float64.


@dataclass(frozen=True)
class Fixed:
    """A fixed-point format, in which the integer code c stands for c / 2**frac_bits.

    Args:
        width: The number of bits, the sign included, from 1 to 64.
        frac_bits: How many of them lie after the binary point. It may be negative, or exceed the width.
        signed: Whether the codes are two's complement.
        rounding: "half_even", "half_up", "half_down", "half_away", "half_to_zero", "floor", "ceil" or "to_zero".
        overflow: "saturate", "symmetric", "wrap" or "zero".

    Example:
        >>> fmt = Fixed(8, 4)
        >>> fmt.encode([0.5, -1.25, 100.0])
        array([  8, -20, 127], dtype=int8)
        >>> fmt.decode([8, -20]).tolist()
        [0.5, -1.25]
    """

    width: int
    frac_bits: int
    signed: bool = True
    rounding: str = "half_even"
    overflow: str = "saturate"

    def __post_init__(self) -> None:
        for name, low, high in (("width", 1, MAX_WIDTH), ("frac_bits", -MAX_FRAC_BITS, MAX_FRAC_BITS)):
            value = getattr(self, name)
            if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
                raise FxnnError(f"a format's {name} is a whole number from {low} to {high}, not {value!r}.")
            object.__setattr__(self, name, int(value))
        if self.signed not in (True, False):
            raise FxnnError(f"a format's signed is True or False, not {self.signed!r}.")
        object.__setattr__(self, "signed", bool(self.signed))
        check_choice("rounding", self.rounding, ROUNDINGS)
        check_choice("overflow rule", self.overflow, OVERFLOWS)
        if self.min_code == self.max_code and not isinstance(self, AlwaysZero):
            raise FxnnError("one signed bit with symmetric overflow holds only 0. Use 2 bits, or saturate.")

    def __str__(self) -> str:
        rules = [rule for rule in (self.rounding, self.overflow) if rule not in ("half_even", "saturate")]
        return ":".join([notation(self.width, self.frac_bits, self.signed), *rules])

    @property
    def min_code(self) -> int:
        """Returns the least code that `encode` gives."""
        return code_range(self.width, self.signed)[0] + (self.signed and self.overflow == "symmetric")

    @property
    def max_code(self) -> int:
        """Returns the greatest code."""
        return code_range(self.width, self.signed)[1]

    @property
    def dtype(self) -> np.dtype:
        """Returns the narrowest numpy type that holds the codes."""
        return narrowest_dtype(self.width, self.signed)

    def encode(self, values: ArrayLike) -> np.ndarray:
        """Rounds real `values` to codes, and then applies the overflow rule."""
        array = exact_array(values)
        try:
            if array.dtype == object or array.itemsize > 8:
                return reference.encode(array, self)
            codes = np.empty(array.shape, self.dtype)
            _core.encode_array(current_path(), plain_array(array), core_format(self), codes)
        except ValueError as error:
            raise FxnnError(f"cannot encode to {self}: {error}. Remove or replace such values.") from None
        return codes

    def decode(self, codes: ArrayLike) -> np.ndarray:
        """Returns the values of `codes` as float64, which is exact up to 53 bits."""
        return decode(checked_codes(codes, self), self.frac_bits)

    def requantize(self, codes: ArrayLike, source: Fixed) -> np.ndarray:
        """Converts `codes` of the format `source` to this one, without passing through a float.

        >>> Fixed(8, 4).requantize([3], Fixed(8, 2)).tolist()
        [12]
        """
        array = checked_codes(codes, source)
        results = np.empty(array.shape, self.dtype)
        _core.requantize_array(current_path(), array, source.frac_bits, core_format(self), results)
        return results

    def to_fxp(self, codes: ArrayLike) -> Any:
        """Returns the `codes` as an `fxpmath.Fxp` of this format."""
        return fxp.to_fxp(checked_codes(codes, self), self)

    @staticmethod
    def from_fxp(value: Any) -> tuple[Fixed, np.ndarray]:
        """Returns the format and the codes of a `value` of the type `fxpmath.Fxp`."""
        format = Fixed(*fxp.format_of(value))
        return format, np.asarray(value.val).astype(format.dtype)


class AlwaysZero(Fixed):
    """One signed bit with symmetric overflow. It is of no use, but Xilinx's types allow it."""

    def __str__(self) -> str:
        rounding = next(name for name, rule in AP_ROUNDINGS.items() if rule == self.rounding)
        return f"ap_fixed<1,{1 - self.frac_bits},AP_{rounding.upper()},AP_SAT_SYM>"


def notation(width: int, frac_bits: object, signed: bool) -> str:
    return f"{'s' if signed else 'u'}{width}/{frac_bits}"


def core_format(format: Fixed) -> _core.Format:
    rules = ROUNDINGS.index(format.rounding), OVERFLOWS.index(format.overflow)
    return _core.Format(format.width, format.frac_bits, format.signed, *rules)


def decode(codes: np.ndarray, frac_bits: int) -> np.ndarray:
    values = np.empty(codes.shape, np.float64)
    _core.decode_array(current_path(), plain_array(codes), frac_bits, values)
    return values


def exact_array(values: ArrayLike) -> np.ndarray:
    """An array of real numbers in which no Python integer was rounded to a float."""
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise FxnnError(f"the values do not form an array ({error}).") from None
    if isinstance(values, list | tuple) and array.dtype.kind == "f" and (np.abs(array) >= 2**53).any():
        array = np.asarray(values, dtype=object)
    if array.dtype == object:
        real = all(hasattr(item, "as_integer_ratio") or isinstance(item, Integral) for item in array.flat)
    else:
        real = array.dtype.kind in "iufb"
    if not real:
        raise FxnnError(f"expected real numbers, not values of type {array.dtype}. Convert them first.")
    return array


def checked_codes(codes: ArrayLike, format: Fixed) -> np.ndarray:
    array = exact_array(codes)
    whole = array.dtype == object and all(isinstance(item, Integral) for item in array.flat)
    if array.size and array.dtype.kind not in "iub" and not whole:
        raise FxnnError(f"codes are integers, not {array.dtype}. Use encode to turn real numbers into codes.")
    low, high = code_range(format.width, format.signed)
    holds_only_codes = array.dtype == format.dtype and 8 * array.itemsize == format.width
    for code in () if holds_only_codes else extremes(array):
        if not low <= code <= high:
            raise FxnnError(f"{code} is no code of {format}, whose codes run from {low} to {high}.")
    return plain_array(array.astype(format.dtype, copy=False))
