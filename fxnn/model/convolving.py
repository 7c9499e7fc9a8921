"""Large float convolutions in C++. numpy would first copy every patch."""

import math
from dataclasses import replace

import numpy as np

from fxnn import _core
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
        self._path, self._window = current_path(), window
        self._inputs, self._channels = matrix.shape
        kernels = _core.Kernels(self._path)
        columns = kernels.lanes * kernels.most_vectors
        spare = -self._channels % columns
        panels = np.pad(matrix, [(0, 0), (0, spare)]).reshape(self._inputs, -1, columns).swapaxes(0, 1)
        biases = np.pad(np.zeros(self._channels) if bias is None else bias, (0, spare))
        self._weights = _core.FloatWeights(panels.reshape(-1).view(np.int32), biases.astype(np.float32).view(np.int32))
        self._places: dict[Shape, tuple[np.ndarray, np.ndarray]] = {}

    def __call__(self, x: np.ndarray) -> np.ndarray:
        padded = np.ascontiguousarray(self._window.with_padding(x))
        origins, taps = self._places.get(padded.shape) or self._origins_and_taps(padded)
        self._places = {padded.shape: (origins, taps)}  # The next batch is most likely of this shape too.
        sums = np.empty((*origins.shape, self._channels), np.float32)
        threads = int(np.clip(sums.size * self._inputs // _PRODUCTS_A_THREAD, 1, usable_cores()))
        _core.convolve(self._path, threads, self._weights, origins, taps, padded, sums)
        return sums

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
