"""What is known of one layer's float values."""

import math
from dataclasses import dataclass, replace

import numpy as np

from fxnn._support.errors import FxnnError
from fxnn.formats.fixed import Fixed
from fxnn.model.layer import Layer

_PIXELS_IN_A_ROW = 2**6 * 3 * 5  # Or a divisor of it.
# Rounding errors differ from pixel to pixel, so a mean cancels most of them. Clipping always errs the same way.
_CLIPPING_WEIGHT, _LEAST_BITS_TO_AVERAGE = 4, 4


def squared_errors(values: np.ndarray, steps: np.ndarray | float, format: Fixed, clipping_weight: int) -> np.ndarray:
    """The mean squared error of each column, rounded to multiples of its step within the format's codes."""
    scaled = values * np.asarray(1 / steps, np.float32 if format.width < 20 else np.float64)
    errors = np.clip(np.rint(scaled), format.min_code, format.max_code) - scaled
    totals = np.einsum("rc,rc->c", errors, errors)
    if clipping_weight > 1:
        beyond = np.maximum(np.abs(errors) - 0.5, 0)
        totals += (clipping_weight - 1) * np.einsum("rc,rc->c", beyond, beyond)
    return np.asarray(totals * np.square(steps) / len(values))


@dataclass(frozen=True, eq=False)
class Spread:
    """The extremes of each channel and, where there was data, some rows of values."""

    low: np.ndarray
    high: np.ndarray
    sample: np.ndarray | None = None
    count: int = 0  # The rows that the sample was drawn from.
    shortfall: float = 1  # How many times too few the samples were.
    has_room: bool = False
    is_binding: bool = False  # The extremes come from a range that the user stated, and may not be clipped.
    is_averaged: bool = False  # A mean over all positions comes later.

    def with_room(self, width: int) -> "Spread":
        """With room for the extremes that the samples missed: the more, the fewer they were.

        Room makes the steps coarser, which costs the more, the fewer bits there are. At 4 bits it does not pay. From
        8 to 12 it grows by a whole bit, a quarter at a time, so that a wider format is both finer and roomier.
        """
        if self.has_room or self.sample is None:
            return self
        room = self.shortfall ** (0.04 * np.clip(width - 4, 0, 4)) * 2 ** (np.clip(width - 8, 0, 4) / 4)
        low, high = np.minimum(self.low, self.low * room), np.maximum(self.high, self.high * room)
        return replace(self, low=low, high=high, has_room=True)

    def squared_errors(self, steps: np.ndarray | float, format: Fixed) -> np.ndarray:
        """Each channel's mean squared error. The extremes count too, since the sample may have missed them."""
        assert self.sample is not None
        ends = np.array([self.low, self.high])
        weight = _CLIPPING_WEIGHT if self.is_averaged and format.width >= _LEAST_BITS_TO_AVERAGE else 1
        errors = squared_errors(self.sample, steps, format, weight)
        errors += squared_errors(ends, steps, format, weight) * 2 / self.count
        clips = (self.low < (format.min_code - 0.5) * steps) | (self.high > (format.max_code + 0.5) * steps)
        return np.where(clips & self.is_binding, np.inf, errors)

    def reaching(self, other: "Spread") -> "Spread":
        return replace(self, low=np.minimum(self.low, other.low), high=np.maximum(self.high, other.high))

    def scaled(self, factors: np.ndarray | None) -> "Spread":
        if factors is None:
            return self
        sample = None if self.sample is None else self.sample * factors.astype(np.float32)
        return replace(self, low=self.low * factors, high=self.high * factors, sample=sample)


@dataclass(frozen=True, eq=False)
class Observed:
    before: Spread  # Before the activation.
    after: Spread
    rows: np.ndarray | None = None  # Where `before.sample` was taken, counting positions across samples.


def extremes_of(values: np.ndarray, layer: Layer) -> Spread:
    # Long rows keep numpy's inner loop long, so the channels' own axis is reduced last.
    channels = values.shape[-1]
    rows = values.reshape(-1, math.gcd(values.size // channels, _PIXELS_IN_A_ROW) * channels)
    low, high = (end(end(rows, axis=0).reshape(-1, channels), axis=0) for end in (np.min, np.max))
    if not (np.isfinite(low).all() and np.isfinite(high).all()):
        raise FxnnError(f"layer {layer.name!r} overflows float32 on this data. Check the data's scale.")
    return Spread(low.astype(np.float64), high.astype(np.float64))
