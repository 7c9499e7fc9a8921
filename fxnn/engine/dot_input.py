"""Where a dot's windows and taps lie in its padded input, as cpp/kernels/dot_input.h arranges it."""

import math

import numpy as np

from fxnn._support.geometry import Window
from fxnn.graph.primitives import Dot


class Windows:
    """Places are counted in elements of one padded sample."""

    def __init__(self, dot: Dot) -> None:
        source = dot.sources[0]
        channels = source.shape[-1]
        spatial = source.shape[:-1] if dot.window else (source.size // channels,)
        window = dot.window or Window.whole((1,))
        places = np.arange(math.prod(window.padded(spatial))).reshape(window.padded(spatial)) * channels
        corners = (slice(0, count * stride, stride) for count, stride in zip(window.positions(spatial), window.strides))
        pixels = places[tuple(slice(0, span, gap) for span, gap in zip(window.spans, window.dilation))].reshape(-1)

        self.padded_size = places.size * channels
        self.origins = places[tuple(corners)].reshape(-1)
        if window.is_padded:
            inside = places[tuple(slice(before, before + n) for n, (before, _) in zip(spatial, window.padding))]
            self.placement = inside[..., 0].reshape(-1)
            self.run = spatial[-1] * channels
        else:
            self.placement = np.zeros(1, int)
            self.run = source.size

        self.is_depthwise = 1 < dot.groups == channels == dot.result.shape[-1]
        # From each input of an output channel to the next one that can share its tap.
        self.neighbour = window.dilation[-1] * channels if self.is_depthwise else 1
        self._offsets = (pixels[:, None] + np.arange(channels // dot.groups)).reshape(-1)

    def taps(self, together: int) -> tuple[np.ndarray, np.ndarray]:
        """Each tap's place, and each row of weights' slot among all taps' inputs. Slots left over get zero weights."""
        index = np.arange(len(self._offsets))
        starts_run = np.diff(self._offsets, prepend=-2 * self.neighbour) != self.neighbour
        place = (index - np.maximum.accumulate(np.where(starts_run, index, 0))) % together
        return self._offsets[place == 0], together * (np.cumsum(place == 0) - 1) + place
