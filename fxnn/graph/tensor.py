"""What flows along the graph, and the constants that it holds."""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace

import numpy as np

from fxnn._support.errors import FxnnError
from fxnn._support.geometry import Shape, check_shape
from fxnn.formats.fixed import MAX_FRAC_BITS, MAX_WIDTH, Fixed, notation
from fxnn.formats.integers import code_range, extremes, least_width, narrowest_dtype
from fxnn.formats.sign_magnitude import SignMagnitude
from fxnn.formats.small_float import SmallFloat
from fxnn.formats.symmetric import SYMMETRIC, without_low_bit

MAX_OPERAND_WIDTH = 32
MAX_TENSOR_WIDTH = 120  # With room to round, this fits the engine's 128 bits.


def _points_text(frac_bits: Shape) -> str:
    low, high = min(frac_bits), max(frac_bits)
    return str(low) if low == high else f"{low}..{high}"


def _format_text(width: int, frac_bits: Shape, signed: bool) -> str:
    return notation(width, _points_text(frac_bits), signed)


@dataclass(frozen=True)
class Meaning:
    """In a model that came quantized, a code may stand for (code - zero_point) * scale."""

    scale: float
    zero_point: float = 0

    def __post_init__(self) -> None:
        if not (0 < self.scale < math.inf and math.isfinite(self.zero_point)):
            raise FxnnError(f"a scale of {self.scale} is not a positive number. Check the model file.")

    def __str__(self) -> str:
        return f"scale {self.scale:.6g}" + (f", zero point {self.zero_point:.6g}" if self.zero_point else "")


@dataclass(frozen=True, eq=False)
class Tensor:
    """Codes known to lie from low to high, a range that includes zero."""

    shape: Shape
    width: int
    signed: bool
    frac_bits: Shape  # One for the whole tensor, or one for each channel.
    low: int
    high: int
    meaning: Meaning | None = None  # Only a tensor with no fraction bits has one.

    def __post_init__(self) -> None:
        check_shape(self.shape)
        if len(set(self.frac_bits)) == 1:
            object.__setattr__(self, "frac_bits", self.frac_bits[:1])
        if self.width > MAX_TENSOR_WIDTH:
            raise FxnnError(
                f"an exact result needs {self.width} bits, past the limit of {MAX_TENSOR_WIDTH}. "
                "Use narrower formats, or binary points that lie closer together."
            )

    @classmethod
    def in_format(cls, shape: Shape, format: Fixed) -> "Tensor":
        return cls(shape, format.width, format.signed, (format.frac_bits,), *code_range(format.width, format.signed))

    @classmethod
    def exact(cls, shape: Shape, frac_bits: Shape, low: int, high: int) -> "Tensor":
        """The narrowest signed tensor that holds the range."""
        return cls(shape, least_width(low, high), True, frac_bits, min(low, 0), max(high, 0))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def signed_width(self) -> int:
        return self.width + (not self.signed)

    @property
    def dtype(self) -> np.dtype:
        return narrowest_dtype(self.width, self.signed)

    @property
    def point(self) -> int:
        """The fraction bits of a tensor whose channels share them."""
        if len(self.frac_bits) > 1:
            raise FxnnError("a tensor with a scale for each channel must be requantized first.")
        return self.frac_bits[0]

    @property
    def format(self) -> Fixed:
        return Fixed(self.width, self.point, self.signed)

    @property
    def format_text(self) -> str:
        return _format_text(self.width, self.frac_bits, self.signed)

    @property
    def described(self) -> str:
        """Its format, with its meaning."""
        if not self.meaning:
            return self.format_text
        return f"{'s' if self.signed else 'u'}{self.width} ({self.meaning})"

    @property
    def meaning_entry(self) -> dict[str, float]:
        """For a manifest."""
        return asdict(self.meaning) if self.meaning else {}

    @property
    def zero_point(self) -> float:
        return self.meaning.zero_point if self.meaning else 0

    @property
    def step(self) -> float:
        """Between the values of two neighbouring codes."""
        return self.meaning.scale if self.meaning else 2.0**-self.point

    def values(self, codes: np.ndarray, dtype: type = np.float64) -> np.ndarray:
        if self.meaning:
            return ((codes.astype(np.float64) - self.zero_point) * self.step).astype(dtype)
        return codes.astype(dtype) * np.ldexp(1.0, -np.array(self.frac_bits)).astype(dtype)


@dataclass(frozen=True, eq=False)
class Parameter:
    """Constant codes, in the shape that Keras gives them."""

    codes: np.ndarray
    width: int
    signed: bool
    frac_bits: Shape  # One for each output channel.
    floats: np.ndarray | None = None  # Exported in place of the codes, if the user asked for a float type.
    system: SignMagnitude | None = None  # If set, the codes are its bit patterns, and `frac_bits` their scale.
    small_float: SmallFloat | None = None  # The format of `floats`, unless it is their numpy type.
    levels: str | None = None  # The symmetric kind that the codes keep to, which may be stored in fewer bits.

    def __post_init__(self) -> None:
        if not 1 <= self.width <= MAX_WIDTH or max(map(abs, self.frac_bits)) > 2 * MAX_FRAC_BITS:
            raise FxnnError(f"parameters cannot have the format {self.format_text}.")
        low, high = code_range(self.width, self.signed)
        least, greatest = extremes(self.codes)
        if self.codes.dtype.kind not in "iuO" or least < low or greatest > high:
            raise FxnnError(f"parameter codes lie outside their format {self.format_text}.")
        if self.levels and (SYMMETRIC[self.levels].nearest(self.codes) != self.codes).any():
            raise FxnnError(f"parameter codes are not all {self.levels}.")
        codes = self.codes.astype(narrowest_dtype(self.width, self.signed), copy=False)
        codes.flags.writeable = False
        object.__setattr__(self, "codes", codes)

    @classmethod
    def in_format(cls, codes: np.ndarray, format: Fixed) -> "Parameter":
        return cls(codes, format.width, format.signed, (format.frac_bits,))

    @classmethod
    def narrowest(cls, codes: np.ndarray, frac_bits: Shape) -> "Parameter":
        return cls(codes, least_width(*extremes(codes)), True, frac_bits)

    @classmethod
    def symmetric(cls, codes: np.ndarray, levels: str, frac_bits: Shape) -> "Parameter":
        codebook = SYMMETRIC[levels]
        return cls(codes, least_width(codebook.low, codebook.high), True, frac_bits, levels=levels)

    def mapped(self, rearrange: Callable[[np.ndarray], np.ndarray]) -> "Parameter":
        floats = None if self.floats is None else rearrange(self.floats)
        return replace(self, codes=rearrange(self.codes), floats=floats)

    def reshaped(self, shape: Shape) -> "Parameter":
        return self.mapped(lambda array: array.reshape(shape))

    @property
    def integers(self) -> np.ndarray:
        """The codes as numbers with a sign: for lv, signed logarithms."""
        return self.system._integers(self.codes) if self.system else self.codes

    @property
    def unscaled(self) -> np.ndarray:
        """The real values times 2^frac_bits."""
        if self.system and self.system.kind == "lv":
            return self.system.decode(self.codes)
        return self.integers.astype(np.float64)

    @property
    def values(self) -> np.ndarray:
        """The real values, if the last axis is that of the channels."""
        return np.ldexp(self.unscaled, -np.array(self.frac_bits))

    @property
    def signed_width(self) -> int:
        return self.width + (not self.signed)

    @property
    def is_odd(self) -> bool:
        return bool(self.levels and SYMMETRIC[self.levels].is_odd)

    @property
    def stored_width(self) -> int:
        return self.width - self.is_odd

    @property
    def stored_codes(self) -> np.ndarray:
        return without_low_bit(self.codes) if self.is_odd else self.codes

    @property
    def bits(self) -> int:
        if self.small_float:
            return self.codes.size * self.small_float.width
        return self.codes.size * self.stored_width if self.floats is None else 8 * self.floats.nbytes

    @property
    def format_text(self) -> str:
        if self.system or self.small_float:
            return str(self.system or self.small_float)
        if self.levels:
            return f"{self.levels}/{_points_text(self.frac_bits)}"
        return _format_text(self.width, self.frac_bits, self.signed) if self.floats is None else self.floats.dtype.name
