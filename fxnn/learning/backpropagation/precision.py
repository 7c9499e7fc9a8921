"""The number formats that the machine learns in."""

from typing import Any, NamedTuple

import numpy as np

from fxnn._support.errors import FxnnError
from fxnn.formats.fixed import Fixed
from fxnn.formats.notations import parse_format
from fxnn.formats.small_float import SmallFloat

Format = SmallFloat | Fixed
EXTRA_FRAC_BITS = 8  # As in fxnn_number_pkg.vhd.
_STOCHASTIC = ":stochastic"
_NAMED_FLOATS = {"float16": "e5m10", "float32": "e8m23", "float64": "e11m52"}


class Precision(NamedTuple):
    format: Format
    is_stochastic: bool = False  # Updates are rounded at random, so that even the smallest count on average.

    @classmethod
    def of(cls, given: Any) -> "Precision":
        if isinstance(given, Precision):
            return given
        is_stochastic = isinstance(given, str) and given.lower().endswith(_STOCHASTIC)
        name = given[: -len(_STOCHASTIC)] if is_stochastic else given
        format = parse_format(_NAMED_FLOATS.get(name, name))
        if isinstance(format, SmallFloat):
            if is_stochastic:
                raise FxnnError(f"only fixed point is rounded at random. Give {name}, or s16/11{_STOCHASTIC}.")
            return cls(format)
        is_plain = isinstance(format, Fixed) and format == Fixed(format.width, format.frac_bits)
        if not is_plain or not 1 <= format.frac_bits <= format.width - 3 or format.width > 32:
            raise FxnnError(
                f"the machine cannot learn in {given}. Give a small float such as e7m16, or a signed format "
                f"of up to 32 bits, with at least 3 integer bits, such as s16/11 or s16/11{_STOCHASTIC}."
            )
        return cls(format, is_stochastic)

    def __str__(self) -> str:
        return f"{self.format}{_STOCHASTIC * self.is_stochastic}"

    @property
    def wide_width(self) -> int:
        """Of the sigmoid's denominator. In fixed point it grows until its reciprocal rounds to zero."""
        if isinstance(self.format, SmallFloat):
            return self.format.width
        # With more fraction bits than 63 bits allow for, the sums are too small for it to grow so far.
        return min(max(self.format.width, 2 * self.format.frac_bits + EXTRA_FRAC_BITS + 3), 63)

    def rounded(self, values: Any) -> np.ndarray:
        format = self.format
        return format.round(values) if isinstance(format, SmallFloat) else format.decode(format.encode(values))

    def wide_codes(self, coefficients: Any) -> list[int]:
        """In the denominator's format."""
        if isinstance(self.format, SmallFloat):
            return self.format.encode(coefficients).tolist()
        return [round(value * 2 ** (self.format.frac_bits + EXTRA_FRAC_BITS)) for value in coefficients]
