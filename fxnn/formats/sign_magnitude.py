"""The number formats of shift-add arithmetic, after Skrbek, "Fast neural network implementation" (1999)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from fxnn import _core
from fxnn._support.errors import FxnnError
from fxnn.formats.fixed import Fixed, checked_codes, exact_array
from fxnn.formats.integers import narrowest_dtype

MAX_LOG_FRAC_BITS = 23  # The engine holds a logarithm as a float32.


@dataclass(frozen=True)
class SignMagnitude:
    """A format whose codes are bit patterns: a sign on top, and a magnitude with `frac_bits` fraction bits.

    The `kind` "fv" lies in (-1, 1), and "sv" has integer bits too. In "lv" the magnitude is LOG(2^grid * abs(x)).

    >>> hex(lv20.encode(-0.75)), lv20.decode(0xBE000).item()
    ('0xbe000', -0.75)
    """

    kind: str
    width: int
    frac_bits: int

    def __post_init__(self) -> None:
        most = {"fv": self.width - 1, "sv": self.width - 1, "lv": min(self.width - 2, MAX_LOG_FRAC_BITS)}[self.kind]
        widest = 32 if self.kind == "lv" else 64
        if not 2 <= self.width <= widest or not (most if self.kind == "fv" else 0) <= self.frac_bits <= most:
            raise FxnnError(f"{self.kind} has 2 to {widest} bits, and at this width at most {most} of them fraction.")

    @classmethod
    def of(cls, kind: str, width: int, frac_bits: int | None = None) -> "SignMagnitude":
        """Returns the format of this `kind` and `width`. The default `frac_bits` give fv16, lv20, sv19 and sv24."""
        log_int_bits = 5 if width >= 20 else 4 if width >= 10 else 3 if width >= 6 else min(2, width - 1)
        defaults = {
            "fv": width - 1,
            "lv": min(width - 1 - log_int_bits, MAX_LOG_FRAC_BITS),
            "sv": max(min(width - 5, 15), width - 9, 0),
        }
        return cls(kind, width, defaults[kind] if frac_bits is None else frac_bits)

    def __str__(self) -> str:
        return f"{self.kind}{self.width}" + (f"/{self.frac_bits}" if self != self.of(self.kind, self.width) else "")

    @property
    def grid(self) -> int:
        """Returns g, where an lv format resolves magnitudes down to 2^-g."""
        return min(1 << (self.width - 1 - self.frac_bits), max(16, self.frac_bits + 2))

    @property
    def dtype(self) -> np.dtype:
        """Returns the narrowest numpy type that holds the codes."""
        return narrowest_dtype(self.width, signed=False)

    def encode(self, values: ArrayLike) -> np.ndarray:
        """Rounds real `values` to the nearest codes, and saturates."""
        if self.kind != "lv":
            return self._patterns(Fixed(self.width, self.frac_bits, overflow="symmetric").encode(values))
        reals = exact_array(values).astype(np.float64)
        grid = self.grid
        if np.isnan(reals).any():
            raise FxnnError(f"cannot encode NaN to {self}. Remove or replace such values.")
        magnitudes = np.ldexp(np.minimum(abs(reals), 1), grid)
        if self.frac_bits >= grid - 2:  # It is then the exact logarithm of an fv number, as in the paper.
            magnitudes = np.minimum(2 * np.rint(magnitudes / 2), 2.0**grid - 2)
        logarithms = np.minimum(_core.encode_logarithms(magnitudes, self.frac_bits), (grid << self.frac_bits) - 1)
        return self._patterns(np.where(reals < 0, -1, 1) * logarithms.reshape(reals.shape))

    def decode(self, codes: ArrayLike) -> np.ndarray:
        """Returns the values of `codes` as float64."""
        integers = self._integers(checked_codes(codes, Fixed(self.width, 0, signed=False)))
        if self.kind != "lv":
            return np.ldexp(integers.astype(np.float64), -self.frac_bits)
        whole, fraction = np.divmod(abs(integers), 1 << self.frac_bits)
        return np.sign(integers) * np.ldexp(1 + np.ldexp(fraction, -self.frac_bits), whole - self.grid)

    def _patterns(self, integers: np.ndarray) -> np.ndarray:
        magnitudes = abs(integers.astype(np.int64)).astype(np.uint64)
        return np.asarray(magnitudes | (integers < 0).astype(np.uint64) << np.uint64(self.width - 1), self.dtype)

    def _integers(self, codes: np.ndarray) -> np.ndarray:
        magnitudes = (codes.astype(np.uint64) & np.uint64((1 << self.width - 1) - 1)).astype(np.int64)
        return np.where(codes >> self.width - 1, -magnitudes, magnitudes)


lv20 = SignMagnitude.of("lv", 20)
sv24 = SignMagnitude.of("sv", 24)
