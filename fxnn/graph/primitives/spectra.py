"""The steps of a sound front end that no other primitive can do."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fxnn.formats.integers import least_width
from fxnn.graph.primitives.base import Primitive, require
from fxnn.graph.tensor import MAX_OPERAND_WIDTH, Parameter, Tensor

__all__ = ["Compress", "Spectrum"]


@dataclass(frozen=True, eq=False)
class Spectrum(Primitive):
    """The real FFT of each frame under a window: each bin's power, or its real and imaginary parts.

    It is a fast Hartley transform, whose words H are all real. Bin k is (H[k] + H[-k]) / 2 + i (H[-k] - H[k]) / 2.
    Each stage joins `radix` transforms of n words into one, and rounds each word once. No word can overflow.
    """

    op = "spectrum"

    taper: Parameter  # The window. Its codes are at most the cosines' 1.0. Zeros fill it up to the `length`.
    cosines: Parameter  # Of one turn, in a multiple of four steps, so that they give the sines too.
    length: int
    guard_bits: int  # The words have so many more fraction bits than the input.
    gives_power: bool
    dropped_bits: int = 0  # Of the result.

    @cached_property
    def radices(self) -> list[int]:
        """The length's prime factors."""
        factors, rest = [], self.length
        for factor in range(2, self.length + 1):
            while rest % factor == 0:
                factors.append(factor)
                rest //= factor
        return factors

    @property
    def bins(self) -> int:
        return self.length // 2 + 1

    @property
    def coefficient_bits(self) -> int:
        """The bits that each rounding of a word drops."""
        return self.cosines.frac_bits[0]

    @cached_property
    def greatest_magnitude(self) -> int:
        """Of any bin, in the words' codes, with the most that the roundings and the cosines' errors can add."""
        source = self.sources[0]
        loudest = max(-source.low, source.high) << self.guard_bits
        exact = loudest * int(np.abs(self.taper.codes, dtype=np.int64).sum()) >> self.coefficient_bits
        return exact + (4 * len(self.radices) * exact >> self.coefficient_bits) + 2 * self.length

    @property
    def greatest_word(self) -> int:
        return math.isqrt(2 * self.greatest_magnitude**2) + 1

    @property
    def word_bits(self) -> int:
        return least_width(-self.greatest_word, self.greatest_word)

    def infer(self, *sources: Tensor) -> Tensor:
        (source,) = sources
        require(self.taper.codes.shape == source.shape[-1:] and source.shape[-1] <= self.length, "a frame fits")
        require(self.cosines.codes.shape == (math.lcm(self.length, 4),), "the cosines have a step for each word")
        require(self.taper.width == self.cosines.width == self.coefficient_bits + 2, "coefficients reach 1.0")
        require(8 <= self.coefficient_bits <= 22 and self.word_bits <= MAX_OPERAND_WIDTH, "operands are too wide")
        require(min(self.guard_bits, self.dropped_bits) >= 0 and self.length > 1, "a transform has words and bits")
        point = source.point + self.guard_bits + self.taper.frac_bits[0] - self.coefficient_bits
        shape = (*source.shape[:-1], self.bins)
        if self.gives_power:
            high = _rounded(2 * self.greatest_magnitude**2, self.dropped_bits)
            return Tensor(shape, high.bit_length(), False, (2 * point + 1 - self.dropped_bits,), 0, high)
        high = _rounded(2 * self.greatest_magnitude, self.dropped_bits)
        return Tensor.exact((*shape, 2), (point + 1 - self.dropped_bits,), -high, high)

    def twiddles(self, part: int, words: int) -> tuple[np.ndarray, np.ndarray]:
        """The cosines and the sines by which one part counts toward each word of a transform of so many."""
        turn = self.cosines.codes.astype(np.int64)
        angles = part * np.arange(words) * (len(turn) // words)
        return turn[angles % len(turn)], turn[(angles - len(turn) // 4) % len(turn)]

    def run(self, *codes: np.ndarray) -> np.ndarray:
        frames = codes[0].astype(np.int64).reshape(-1, len(self.taper.codes)) << self.guard_bits
        words = np.zeros((len(frames), self.length), np.int64)
        words[:, : frames.shape[1]] = _rounded(frames * self.taper.codes, self.coefficient_bits)
        done = 1
        for radix in self.radices:
            parts = words.reshape(len(frames), radix, self.length // radix // done, done)
            places = np.arange(done * radix)
            sums = 0
            for part in range(radix):
                cosines, sines = self.twiddles(part, done * radix)
                sums = sums + parts[:, part][..., places % done] * cosines + parts[:, part][..., -places % done] * sines
            words = _rounded(sums, self.coefficient_bits).reshape(words.shape)
            done *= radix
        ahead, behind = words[:, : self.bins], words[:, -np.arange(self.bins)]
        result = ahead**2 + behind**2 if self.gives_power else np.stack([behind + ahead, behind - ahead], axis=-1)
        return _rounded(result, self.dropped_bits).reshape(len(codes[0]), *self.result.shape)

    def constants(self) -> dict[str, Parameter]:
        return {"window": self.taper, "cosines": self.cosines}

    def attributes(self) -> dict[str, Any]:
        return self.numbers() | {"gives_power": self.gives_power}

    def numbers(self) -> dict[str, int]:
        return {"fft_length": self.length, "guard_bits": self.guard_bits, "dropped_bits": self.dropped_bits}


def _rounded(codes: Any, bits: int) -> Any:
    return (codes + (1 << bits >> 1)) >> bits


@dataclass(frozen=True, eq=False)
class Compress(Primitive):
    """A number from zero up as the bits of a small float, rounded down. A short table can then serve a wide range."""

    op = "compress"

    mantissa_bits: int  # After the leading one.

    def infer(self, *sources: Tensor) -> Tensor:
        (source,) = sources
        require(source.low == 0 < source.high < 1 << 63 and len(source.frac_bits) == 1, "it takes numbers from zero up")
        require(1 <= self.mantissa_bits <= 16, "a mantissa has 1 to 16 bits")
        high = int(self.run(np.array([source.high]))[0])
        return Tensor(source.shape, high.bit_length(), False, (0,), 0, high)

    def run(self, *codes: np.ndarray) -> np.ndarray:
        x = codes[0].astype(np.int64)
        exponents = np.searchsorted(1 << np.arange(self.mantissa_bits + 1, 63), x, "right")
        return (exponents << self.mantissa_bits) + (x >> exponents)

    def sources_of(self, results: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The least and the greatest code that give each of these results, as floats."""
        exponents = np.maximum((results >> self.mantissa_bits) - 1, 0)
        least = np.ldexp(results - (exponents << self.mantissa_bits), exponents)
        return least, least + np.ldexp(1.0, exponents) - 1

    def attributes(self) -> dict[str, Any]:
        return dict(self.numbers())

    def numbers(self) -> dict[str, int]:
        return {"mantissa_bits": self.mantissa_bits}
