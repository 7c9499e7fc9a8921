"""Winograd's F(2 × 2, 3 × 3) convolves with 16 products for four results, in place of 36 (Lavin and Gray, 2016).

The transforms of the inputs and of the products only add and subtract. That of the weights has halves, so it is
doubled along both axes, and every result comes out exactly four times too large.
"""

from dataclasses import replace

import numpy as np

from fxnn._support.geometry import Shape, Window

PLACES = 16
_DOUBLED_G = np.array([[2, 0, 0], [1, 1, 1], [1, -1, 1], [0, 0, 2]], np.float32)
_IN_EVERY_RESULT = 5  # The place whose product each of a patch's four results adds once.
_FEWEST_CHANNELS, _FEWEST_PIXELS = 32, 4  # With fewer, the transforms take as long as the products that they save.
_MOST_WEIGHTS = 1 << 24  # Transformed, they are 1.8 times as many.


def saves_time(window: Window, shape: Shape, matrix: np.ndarray) -> bool:
    """For a convolution of one group, whose input has that shape."""
    if (window.size, window.strides, window.dilation) != ((3, 3), (1, 1), (1, 1)):
        return False
    is_wide = min(shape[-1], matrix.shape[1]) >= _FEWEST_CHANNELS
    return is_wide and min(window.positions(shape[:-1])) >= _FEWEST_PIXELS and matrix.size <= _MOST_WEIGHTS


def patch_window(window: Window, shape: Shape) -> Window:
    """An odd number of results takes one more pixel of padding."""
    sizes = zip(window.padding, window.positions(shape[:-1]))
    padding = tuple((before, after + size % 2) for (before, after), size in sizes)
    return replace(window, size=(4, 4), strides=(2, 2), padding=padding)


def transformed_weights(matrix: np.ndarray) -> np.ndarray:
    """As (places, inputs, channels)."""
    return np.asarray(np.kron(_DOUBLED_G, _DOUBLED_G) @ matrix.reshape(9, -1)).reshape(PLACES, -1, matrix.shape[1])


def transformed_bias(bias: np.ndarray) -> np.ndarray:
    """What the products of each place start from."""
    starts = np.zeros((PLACES, len(bias)), bias.dtype)
    starts[_IN_EVERY_RESULT] = 4 * bias
    return starts
