"""The float operations of a sound front end. None has weights that are trained."""

from dataclasses import dataclass

import numpy as np

from fxnn._support import geometry
from fxnn._support.errors import FxnnError
from fxnn._support.geometry import Shape, Window
from fxnn.model.operations import Interval, Operation

LONGEST_FFT = 1 << 14


@dataclass(frozen=True, eq=False)
class Spectrum(Operation):
    """The FFT of each row under a window: each bin's power, or its real and imaginary parts."""

    window_values: np.ndarray
    length: int  # Zeros fill a row up to it.
    gives_power: bool

    def output_shape(self, *shapes: Shape) -> Shape:
        if not max(len(self.window_values), 2) <= self.length <= LONGEST_FFT:
            raise FxnnError(f"its FFT of {self.length:,} points must hold a frame, and have 2 to {LONGEST_FFT:,}.")
        if not self.window_values.any():
            raise FxnnError("its window is all zeros. Use a longer frame.")
        bins = (*shapes[0][:-1], self.length // 2 + 1)
        return bins if self.gives_power else (*bins, 2)

    def __call__(self, *x: np.ndarray) -> np.ndarray:
        bins = np.fft.rfft(x[0] * self.window_values.astype(np.float64), self.length)
        result = bins.real**2 + bins.imag**2 if self.gives_power else np.stack([bins.real, bins.imag], axis=-1)
        return result.astype(x[0].dtype)

    def bounds(self, *intervals: Interval) -> Interval:
        low, high = intervals[0]
        reach = np.maximum(-low, high) @ np.abs(self.window_values)[:, None] * np.ones(self.length // 2 + 1)
        if self.gives_power:
            return np.zeros_like(reach), reach**2
        return np.stack([-reach] * 2, axis=-1), np.stack([reach] * 2, axis=-1)


@dataclass(frozen=True, eq=False)
class Transform(Operation):
    """A fixed matrix on the channels or, with a window, a fixed filter: a mel bank, a DCT or a pre-emphasis."""

    matrix: np.ndarray
    window: Window | None = None

    def output_shape(self, *shapes: Shape) -> Shape:
        return geometry.dot_shape(shapes[0], self.matrix.shape, self.window, 1)

    def __call__(self, *x: np.ndarray) -> np.ndarray:
        return geometry.dot(x[0], self.matrix, self.window, 1)

    def bounds(self, *intervals: Interval) -> Interval:
        low, high = intervals[0]
        centre, radius = self((low + high) / 2), geometry.dot((high - low) / 2, np.abs(self.matrix), self.window, 1)
        return centre - radius, centre + radius
