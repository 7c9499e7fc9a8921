"""Floating point with any number of exponent and fraction bits."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from fxnn import _core
from fxnn._support.errors import FxnnError
from fxnn.formats.cpu import current_path
from fxnn.formats.fixed import Fixed, checked_codes, exact_array
from fxnn.formats.integers import narrowest_dtype

_OPERATIONS = ("round", "add", "multiply", "divide")  # In the order of cpp/learning/learning.h.


@dataclass(frozen=True)
class SmallFloat:
    """A format like IEEE 754's, with subnormals, infinities and NaN. Results are rounded to nearest, ties to even.

    Codes are bit patterns. The arithmetic takes and gives values, as float64.

    >>> SmallFloat(5, 2).add(1.0, 0.375).item(), hex(SmallFloat(7, 16).encode(-1.5))
    (1.5, '0xbf8000')
    """

    exponent_bits: int
    frac_bits: int

    def __post_init__(self) -> None:
        if self.exponent_bits not in range(2, 12) or self.frac_bits not in range(1, 53):
            raise FxnnError("a small float has 2 to 11 exponent bits, and 1 to 52 fraction bits.")

    def __str__(self) -> str:
        return f"e{self.exponent_bits}m{self.frac_bits}"

    @property
    def width(self) -> int:
        """Returns the number of bits, the sign included."""
        return 1 + self.exponent_bits + self.frac_bits

    @property
    def _top_field(self) -> int:
        """The exponent's field in infinity and NaN."""
        return (1 << self.exponent_bits) - 1

    @property
    def _least_exponent(self) -> int:
        return 2 - (1 << self.exponent_bits - 1)

    def round(self, values: ArrayLike) -> np.ndarray:
        """Returns the nearest of this format to the `values`."""
        array = exact_array(values).astype(np.float64)
        return self._compute("round", array, array)

    def add(self, a: ArrayLike, b: ArrayLike) -> np.ndarray:
        """Rounds `a` and `b`, and returns their correctly rounded sum."""
        return self._compute("add", self.round(a), self.round(b))

    def multiply(self, a: ArrayLike, b: ArrayLike) -> np.ndarray:
        """Rounds `a` and `b`, and returns their correctly rounded product."""
        return self._compute("multiply", self.round(a), self.round(b))

    def divide(self, a: ArrayLike, b: ArrayLike) -> np.ndarray:
        """Rounds `a` and `b`, and returns their correctly rounded quotient."""
        return self._compute("divide", self.round(a), self.round(b))

    def encode(self, values: ArrayLike) -> np.ndarray:
        """Rounds `values` to bit patterns. Every NaN gets the same one."""
        x = self.round(values)
        size = np.where(np.isfinite(x), np.abs(x), 0)
        exponents = np.where(size, np.frexp(size)[1] - 1, self._least_exponent)
        exponents = np.maximum(exponents, self._least_exponent)
        mantissas = np.ldexp(size, self.frac_bits - exponents).astype(np.int64)
        # A normal number's leading bit carries into the exponent's field, which so counts from 1.
        finite = ((exponents - self._least_exponent).astype(np.int64) << self.frac_bits) + mantissas
        infinity = self._top_field << self.frac_bits
        not_finite = np.where(np.isnan(x), infinity + (1 << (self.frac_bits - 1)), infinity)
        codes = np.where(np.isfinite(x), finite, not_finite).astype(np.uint64)
        signs = (np.signbit(x) & ~np.isnan(x)).astype(np.uint64) << np.uint64(self.width - 1)
        return np.asarray(codes | signs, narrowest_dtype(self.width, signed=False))

    def decode(self, codes: ArrayLike) -> np.ndarray:
        """Returns the values of the bit patterns `codes`."""
        patterns = checked_codes(codes, Fixed(self.width, 0, False)).astype(np.uint64)
        top = self._top_field
        fields, fractions = (part.astype(np.int64) for part in np.divmod(patterns, np.uint64(1 << self.frac_bits)))
        exponents = fields & top
        mantissas = (fractions + (np.minimum(exponents, 1) << self.frac_bits)).astype(np.float64)
        sizes = np.ldexp(mantissas, np.clip(exponents, 1, top - 1) - 1 + self._least_exponent - self.frac_bits)
        sizes = np.where(exponents == top, np.where(fractions, np.nan, np.inf), sizes)
        return np.where(fields > top, -sizes, sizes)

    def _compute(self, operation: str, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        try:
            a, b = np.broadcast_arrays(a, b)
        except ValueError:
            raise FxnnError(f"the operands of {operation} differ in shape.") from None
        sizes = self.exponent_bits, self.frac_bits
        return _core.small_floats(current_path(), *sizes, _OPERATIONS.index(operation), a, b).reshape(a.shape)
