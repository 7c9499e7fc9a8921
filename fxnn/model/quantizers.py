"""What a model that came quantized does to a layer's result."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from fxnn._support.errors import FxnnError, check_choice
from fxnn.formats.fixed import ROUNDINGS
from fxnn.formats.integers import code_range
from fxnn.formats.reference import round_reals

MAX_BITS = 32
# Whose arithmetic leads to a grid. The first two are exact, and the model was trained with the first in place.
# TFLite has a rule of its own for a mean of raw codes, for sums of 64 bits, and for a difference that is squared.
RULES = ("trained", "onnx", "tflite", "tflite_average", "tflite_wide", "tflite_difference")


def check_bits(bits: float) -> int:
    if bits not in range(1, MAX_BITS + 1):
        raise FxnnError(f"a quantizer of {bits} bits is not supported. Use a whole number from 1 to {MAX_BITS}.")
    return int(bits)


@dataclass(frozen=True)
class Grid:
    """Evenly spaced values: (code - zero_point) * scale, for the codes from low to high."""

    scale: float
    width: int
    signed: bool
    low: int
    high: int
    zero_point: int = 0
    rounding: str = "half_even"
    rule: str = "trained"
    term_scale: float | None = None  # Of the constant that a TFLite layer adds.

    def __post_init__(self) -> None:
        check_choice("rounding", self.rounding, ROUNDINGS)
        check_choice("rule", self.rule, RULES)
        least, greatest = code_range(check_bits(self.width), self.signed)
        if not 1e-37 < self.scale < 1e37:
            raise FxnnError(f"its scale is {self.scale:g}, not a positive number. Check the model file.")
        if not (least <= self.zero_point <= greatest and least <= self.low <= self.high <= greatest):
            raise FxnnError(f"its zero point or its limits lie outside its {self.width} bits. Check the model file.")

    @classmethod
    def whole(
        cls,
        scale: float,
        width: int,
        signed: bool,
        zero_point: int = 0,
        rounding: str = "half_even",
        rule: str = "trained",
    ) -> "Grid":
        """With every code of its width."""
        low, high = code_range(check_bits(width), signed)
        return cls(float(scale), int(width), bool(signed), low, high, int(zero_point), rounding, rule)

    @property
    def count(self) -> int:
        return self.high - self.low + 1

    @property
    def ends(self) -> tuple[float, float]:
        return (self.low - self.zero_point) * self.scale, (self.high - self.zero_point) * self.scale

    @property
    def values(self) -> np.ndarray:
        return (np.arange(self.low, self.high + 1) - self.zero_point) * self.scale

    def within(self, low: float, high: float) -> "Grid":
        """For values that were clipped to these limits. Rounding never reorders values, so it may come first."""
        least, greatest = self.codes(np.array([low, high]))
        return replace(self, low=int(least), high=int(greatest))

    def codes(self, x: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            return np.clip(round_reals(x / self.scale, self.rounding) + self.zero_point, self.low, self.high)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return (self.codes(x) - self.zero_point) * self.scale

    def clips(self, x: np.ndarray) -> np.ndarray:
        """A grid that ends at zero serves as a ReLU, and loses nothing there."""
        low, high = self.ends
        return (x > high + self.scale) | (x < (low - self.scale if low else -math.inf))


@dataclass(frozen=True, eq=False)
class Staircase:
    """values[n], where x is at least n of the edges. Both rise."""

    edges: np.ndarray
    values: np.ndarray

    def __post_init__(self) -> None:
        if not (np.isfinite(self.values).all() and (np.diff(self.values) > 0).all()):
            raise FxnnError("its quantizer's scale is not a positive number. Check the model file.")

    @classmethod
    def signs(cls, scale: float) -> "Staircase":
        return cls(np.zeros(1), np.array([-scale, scale], np.float64))

    @property
    def count(self) -> int:
        return len(self.values)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            return self.values[np.searchsorted(self.edges, x, "right")].astype(x.dtype)

    def clips(self, x: np.ndarray) -> np.ndarray:
        return np.zeros(x.shape, bool)


@dataclass(frozen=True, eq=False)
class ElementFormats:
    """A fixed-point format for each element. The arrays broadcast against a sample; an element with no bits is zero."""

    signed: np.ndarray
    integer_bits: np.ndarray  # Without the sign.
    frac_bits: np.ndarray
    rounding: str
    overflow: str  # wrap, saturate or symmetric

    def mapped(self, rearrange: Callable[[np.ndarray], np.ndarray]) -> "ElementFormats":
        signed, integer_bits, frac_bits = map(rearrange, (self.signed, self.integer_bits, self.frac_bits))
        return replace(self, signed=signed, integer_bits=integer_bits, frac_bits=frac_bits)

    @property
    def is_alive(self) -> np.ndarray:
        return self.signed + self.integer_bits + self.frac_bits > 0

    @property
    def ends(self) -> tuple[np.ndarray, np.ndarray]:
        high = np.ldexp(1.0, self.integer_bits) - np.ldexp(1.0, -self.frac_bits)
        low = -high if self.overflow == "symmetric" else -np.ldexp(1.0, self.integer_bits)
        return np.where(self.is_alive, low * self.signed, 0), np.where(self.is_alive, high, 0)

    def rounded(self, x: np.ndarray) -> np.ndarray:
        return np.ldexp(round_reals(np.ldexp(x, self.frac_bits), self.rounding), -self.frac_bits)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        low, high = self.ends
        rounded = self.rounded(x.astype(np.float64))
        if self.overflow == "wrap":
            rounded = (rounded - low) % np.ldexp(1.0, self.integer_bits + self.signed) + low
        return np.clip(rounded, low, high).astype(x.dtype)

    def clips(self, x: np.ndarray) -> np.ndarray:
        low, high = self.ends
        rounded = self.rounded(x)
        return self.is_alive & ((rounded < low) | (rounded > high))


Quantizer = Grid | Staircase | ElementFormats
