"""Large float convolutions in C++. numpy would first copy every patch."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from fxnn import _core
from fxnn._support import winograd
from fxnn._support.geometry import Shape, Window
from fxnn.formats.cpu import current_path, usable_cores

_LEAST_PRODUCTS, _LEAST_CHANNELS = 1 << 20, 32  # Of one sample. Fewer channels would leave most lanes idle.
_PRODUCTS_A_THREAD = 1 << 24  # Fewer take hardly longer than starting the thread.
_MOST_BYTES = 1 << 31  # The kernel's offsets have 32 bits.


def is_worth_convolving(x: np.ndarray, matrix: np.ndarray, window: Window) -> bool:
    spatial = x.shape[1:-1]
    products = math.prod(window.positions(spatial)) * matrix.size
    padded_bytes = len(x) * math.prod(window.padded(spatial)) * x.shape[-1] * x.itemsize
    is_large = products >= _LEAST_PRODUCTS and matrix.shape[1] >= _LEAST_CHANNELS
    return x.dtype == matrix.dtype == np.float32 and is_large and 0 < padded_bytes < _MOST_BYTES


class Convolution:
    """Of one group, with its weights packed for the processor's path as it is chosen now."""

    def __init__(self, matrix: np.ndarray, bias: np.ndarray | None, window: Window) -> None:
        self._path, self._matrix, self._window = current_path(), matrix, window
        self._bias = np.zeros(matrix.shape[1], np.float32) if bias is None else bias.astype(np.float32)
        self._places: dict[Shape, tuple[np.ndarray, np.ndarray]] = {}

    def __call__(self, x: np.ndarray) -> np.ndarray:
        positions = self._window.positions(x.shape[1:-1])
        products = len(x) * math.prod(positions) * self._matrix.size
        threads = max(min(products // _PRODUCTS_A_THREAD, usable_cores()), 1)
        if winograd.saves_time(self._window, x.shape[1:], self._matrix):
            return self._by_winograd(x, positions, threads)
        padded = np.ascontiguousarray(self._window.with_padding(x))
        origins, taps = self._places.get(padded.shape) or self._origins_and_taps(padded)
        self._places = {padded.shape: (origins, taps)}  # The next batch is most likely of this shape too.
        sums = np.empty((*origins.shape, len(self._bias)), np.float32)
        _core.convolve(self._path, threads, self._plain_weights, origins, taps, padded, sums)
        return sums

    def _by_winograd(self, x: np.ndarray, positions: Shape, threads: int) -> np.ndarray:
        height, width = positions
        padded = winograd.patch_window(self._window, x.shape[1:]).with_padding(x)
        sums = np.empty((len(x), height + height % 2, width + width % 2, len(self._bias)), np.float32)
        _core.convolve_by_winograd(self._path, threads, self._transformed_weights, padded, sums)
        return np.ascontiguousarray(sums[:, :height, :width])

    @cached_property
    def _plain_weights(self) -> _core.FloatWeights:
        return self._packed(self._matrix[None], self._bias[None])

    @cached_property
    def _transformed_weights(self) -> _core.FloatWeights:
        return self._packed(winograd.transformed_weights(self._matrix), winograd.transformed_bias(self._bias))

    def _packed(self, matrices: np.ndarray, biases: np.ndarray) -> _core.FloatWeights:
        kernels = _core.Kernels(self._path)
        columns = kernels.lanes * kernels.most_vectors
        if spare := -len(self._bias) % columns:
            matrices, biases = np.pad(matrices, [(0, 0), (0, 0), (0, spare)]), np.pad(biases, [(0, 0), (0, spare)])
        panels = matrices.reshape(*matrices.shape[:2], -1, columns).swapaxes(1, 2)
        return _core.FloatWeights(panels.reshape(-1).view(np.int32), biases.reshape(-1).view(np.int32))

    def _origins_and_taps(self, padded: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """In bytes: where each window starts, and how far from there each of its inputs lies."""
        window = replace(self._window, padding=((0, 0),) * len(self._window.size))
        patches = window.patches(padded)
        leading = 1 + len(window.size)
        places = (
            np.tensordot(patches.strides[part], np.indices(patches.shape[part]), 1).astype(np.int32)
            for part in (slice(leading), slice(leading, None))
        )
        return next(places), next(places)
