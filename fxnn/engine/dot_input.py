"""Where a dot's windows and taps lie in its padded input, as cpp/kernels/dot_input.h arranges it."""

import math

import numpy as np

from fxnn._support.geometry import Shape, Window
from fxnn.graph.primitives import Dot


def is_depthwise(dot: Dot) -> bool:
    return 1 < dot.groups == dot.sources[0].shape[-1] == dot.result.shape[-1]


def slides_down(dot: Dot) -> bool:
    """Whether it is depthwise, and its window has three short lines, two of which the window below has too."""
    if not (window := dot.window) or len(window.size) != 2 or not is_depthwise(dot):
        return False
    return (window.size[0], window.strides[0], window.dilation[0]) == (3, 1, 1) and window.size[1] <= 4


class Windows:
    """Places are counted in elements of one padded sample.

    With `whole_lines`, the kernel's rows are lines of results along the last spatial axis, and not single pixels.
    Neighbouring windows must then start at neighbouring places, so a stride deals a line's pixels into as many piles.
    """

    def __init__(self, shape: Shape, window: Window | None, groups: int = 1, whole_lines: bool = False) -> None:
        channels, size = shape[-1], math.prod(shape)
        spatial = shape[:-1] if window else (size // channels,)
        window = window or Window.whole((1,))
        padded, piles = window.padded(spatial), window.strides[-1] if whole_lines else 1
        pile = math.ceil(padded[-1] / piles)
        columns = np.arange(padded[-1])
        lines = np.arange(math.prod(padded[:-1])).reshape(*padded[:-1], 1)
        places = ((lines * piles + columns % piles) * pile + columns // piles) * channels
        corners = (slice(0, count * stride, stride) for count, stride in zip(window.positions(spatial), window.strides))
        origins = places[tuple(corners)]
        pixels = places[tuple(slice(0, span, gap) for span, gap in zip(window.spans, window.dilation))].reshape(-1)

        self.padded_size = lines.size * piles * pile * channels
        self.origins = (origins[..., 0] if whole_lines else origins).reshape(-1)
        inside = places[tuple(slice(before, before + n) for n, (before, _) in zip(spatial, window.padding))]
        if piles > 1:
            self.placement, self.run = inside.reshape(-1), channels
        elif window.is_padded:
            self.placement, self.run = inside[..., 0].reshape(-1), spatial[-1] * channels
        else:
            self.placement, self.run = np.zeros(1, int), size
        self._offsets = (pixels[:, None] + np.arange(channels // groups)).reshape(-1)

    def taps(self, together: int) -> tuple[np.ndarray, np.ndarray]:
        """Each tap's place, and each row of weights' slot among all taps' inputs. Slots left over get zero weights."""
        index = np.arange(len(self._offsets))
        starts_run = np.diff(self._offsets, prepend=-2) != 1
        place = (index - np.maximum.accumulate(np.where(starts_run, index, 0))) % together
        return self._offsets[place == 0], together * (np.cumsum(place == 0) - 1) + place

    def depthwise_taps(self, together: int, lines: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """The same, with a place for each of a tap's inputs. Those are any pixels within one of the `lines`."""
        offsets = self._offsets.reshape(lines, -1)
        places = np.pad(offsets, [(0, 0), (0, -offsets.shape[1] % together)], "edge")
        slots = np.arange(places.size).reshape(lines, -1)[:, : offsets.shape[1]]
        return places.reshape(-1, together), slots.reshape(-1)
