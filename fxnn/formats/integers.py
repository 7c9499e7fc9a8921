"""Widths and array types for integer codes."""

import numpy as np


def least_width(low: int, high: int, signed: bool = True) -> int:
    """The fewest bits that hold every code from low to high."""
    magnitude_bits = max(max(int(high), 0).bit_length(), max(~int(low), 0).bit_length())
    return max(1, magnitude_bits + signed)


def code_range(width: int, signed: bool) -> tuple[int, int]:
    return (-(1 << (width - 1)), (1 << (width - 1)) - 1) if signed else (0, (1 << width) - 1)


def narrowest_dtype(width: int, signed: bool) -> np.dtype:
    for size in (1, 2, 4, 8):
        if width <= 8 * size:
            return np.dtype(f"{'i' if signed else 'u'}{size}")
    return np.dtype(object)


def exact_dtype(bits: int) -> np.dtype:
    """A type in which arithmetic on so many bits, the sign included, cannot overflow."""
    return np.dtype(np.int64 if bits <= 64 else object)


def extremes(codes: np.ndarray) -> tuple[int, int]:
    """The least and greatest code, widened to include zero."""
    return int(codes.min(initial=0)), int(codes.max(initial=0))


def trailing_zeros(codes: np.ndarray) -> int:
    """How often 2 divides all of them. One of them is not zero."""
    common = int(np.bitwise_or.reduce(codes, axis=None))
    return (common & -common).bit_length() - 1


def signed_digits(numbers: np.ndarray) -> np.ndarray:
    """For each, the fewest powers of two that give it when added or subtracted."""
    sizes = np.abs(numbers.astype(np.int64))
    return np.bitwise_count((3 * sizes ^ sizes) >> 1).astype(np.int64)
