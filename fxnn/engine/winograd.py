"""Plans a 3 × 3 convolution by Winograd's method, for cpp/kernels/winograd.h."""

import math

import numpy as np

from fxnn import _core
from fxnn._support import winograd
from fxnn.engine.dot_input import Windows
from fxnn.engine.scalings import Scaling
from fxnn.formats.integers import least_width
from fxnn.graph.primitives import Dot

_MOST_BITS_IN_BURSTS = 13  # Of an input and a weight together. AVX2 makes such products twice as fast.


def suits_winograd(dot: Dot, path: _core.Path) -> bool:
    """Its transformed inputs and weights are words, so it gains nothing where bytes are much faster."""
    source, window = dot.sources[0], dot.window
    if not (window and dot.groups == 1 and winograd.saves_time(window, source.shape, dot.matrix)):
        return False
    weight_bits = dot.weights.signed_width + int(dot.sum_shifts.max())
    input_bits = least_width(0, source.high - source.low, signed=False)
    kind = _core.Kernels(path).bytes
    has_fast_bytes = kind != _core.Bytes.none and max(input_bits, weight_bits) <= 8
    if has_fast_bytes and (kind != _core.Bytes.unsigned_pairs or input_bits + weight_bits <= _MOST_BITS_IN_BURSTS):
        return False
    # A transformed input is a sum of four, and a weight one of nine. A result needs a bit for the rounding's addend.
    return source.signed_width + 3 <= 16 and weight_bits + 4 <= 16 and dot.result.signed_width + 3 <= 32


class WinogradPlan:
    """It takes the place of a `DotPlan`."""

    reads_words = True
    sum_bits = 32

    def __init__(self, dot: Dot, path: _core.Path, offset: int, scaling: Scaling | None) -> None:
        self._dot, self._offset = dot, offset
        kernels = _core.Kernels(path)
        self._columns = kernels.most_vectors * kernels.lanes
        self._scaling = scaling if scaling and scaling.takes(dot.result.low, dot.result.high) else None

    @property
    def converts(self) -> bool:
        return self._scaling is not None

    def step(self, source: _core.Buffer, result: _core.Buffer, tile_samples: int) -> _core.Step:
        dot, scaling = self._dot, self._scaling
        height, width, channels = dot.result.shape
        assert dot.window
        shape = dot.sources[0].shape
        window = winograd.patch_window(dot.window, shape)
        patches = Windows(shape, window)
        digits = _core.DotInput(patches.placement, patches.run, patches.padded_size, 2, 1, self._offset, -self._offset)
        line = window.padded(shape[:-1])[-1] * shape[-1]
        bias = np.zeros(channels, np.int64) + dot.aligned_bias
        if scaling and scaling.only_shifts and scaling.addends.max() < 1 << 28:
            bias, scaling = bias + scaling.addends, scaling.without_addends()
        starts = winograd.transformed_bias(bias).astype(np.int32)
        return _core.winograd(
            source, result, digits, patches.origins, line, shape[-1], channels, height, width,
            self._packed().reshape(-1).view(np.int32), self._in_whole_panels(starts).reshape(-1),
            scaling.converter(channels) if scaling else None,
        )  # fmt: skip

    def _packed(self) -> np.ndarray:
        """[place][panel][tap][column][input]. Float32 holds these integers exactly."""
        dot = self._dot
        inputs, channels = len(dot.matrix) // 9, dot.matrix.shape[1]
        kernel = np.ldexp(dot.matrix, dot.sum_shifts.astype(np.int32), dtype=np.float32)
        weights = np.zeros((winograd.PLACES, inputs + inputs % 2, channels), np.int16)
        weights[:, :inputs] = winograd.transformed_weights(kernel)
        panels = self._in_whole_panels(weights).reshape(winograd.PLACES, math.ceil(inputs / 2), 2, -1, self._columns)
        return np.ascontiguousarray(panels.transpose(0, 3, 1, 4, 2))

    def _in_whole_panels(self, array: np.ndarray) -> np.ndarray:
        return np.pad(array, [(0, 0)] * (array.ndim - 1) + [(0, -array.shape[-1] % self._columns)])
