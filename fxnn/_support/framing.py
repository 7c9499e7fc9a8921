"""Cuts a signal into frames that overlap. A signal has the axes (batch, time, channels)."""

from dataclasses import dataclass

import numpy as np

from fxnn._support.errors import FxnnError
from fxnn._support.geometry import Selection, Shape


@dataclass(frozen=True)
class Framing:
    size: int
    stride: int
    count: int
    before: int = 0  # The first frame starts so many steps before the signal.
    reflects: bool = False  # Beyond its ends the signal is mirrored, and not zero.

    def __post_init__(self) -> None:
        if not 1 <= self.stride <= self.size:
            raise FxnnError(f"frames of {self.size:,} steps cannot lie {self.stride:,} apart. Use a shorter step.")
        if self.count < 1:
            raise FxnnError(f"its input is shorter than a frame of {self.size:,} steps. Use a longer clip.")

    @property
    def span(self) -> int:
        """From the first frame's first step to the last frame's last."""
        return (self.count - 1) * self.stride + self.size

    def output_shape(self, shape: Shape) -> Shape:
        steps, channels = shape
        if self.reflects and max(self.before, self.span - self.before - steps) >= steps:
            raise FxnnError(f"its input of {steps:,} steps is too short to mirror at its ends. Use a longer clip.")
        return self.count, self.size * channels

    def padding(self, shape: Shape) -> Selection | None:
        """What gives the signal its margins, if the frames need any."""
        steps = shape[0]
        if not self.before and self.span <= steps:
            return None
        places = np.arange(self.span) - self.before
        mirrored = np.where(places < 0, -places, 2 * (steps - 1) - places) if self.reflects else -1
        picks = np.where((places >= 0) & (places < steps), places, mirrored)
        return Selection.picking(shape, {0: picks.tolist()})

    def apply(self, x: np.ndarray, fill: int = 0) -> np.ndarray:
        padding = self.padding(x.shape[1:])
        signal = padding.apply(x, fill) if padding else x
        places = self.stride * np.arange(self.count)[:, None] + np.arange(self.size)
        return signal[:, places].reshape(len(x), *self.output_shape(x.shape[1:]))
