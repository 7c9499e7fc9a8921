"""A convolution of few channels leaves a kernel's lanes or its multipliers idle. Two pixels at once keep them busy."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fxnn._support.geometry import Window
from fxnn.graph.primitives import Dot
from fxnn.graph.tensor import Parameter

_MOST_INPUTS_FOR_POOLS = 5  # In a line of a window. With more, the wider window takes more taps.


class Paired(NamedTuple):
    dot: Dot  # Each of its pixels has the channels of two neighbours.
    pool: Window | None  # What is left of the pool, once the kernel has kept the greater of those two.


def paired(dot: Dot, pool: Window | None, lanes: int) -> Paired | None:
    """None where it would gain nothing."""
    window, source, channels = dot.window, dot.sources[0], dot.result.shape[-1]
    if not window or dot.groups > 1 or dot.transposed or window.dilation[-1] > 1 or dot.result.shape[-2] % 2:
        return None
    if (
        max(source.signed_width, dot.weights.signed_width + int(dot.sum_shifts.max())) > 16
        or dot.result.signed_width > 32
    ):
        return None
    if not pool:
        return Paired(_two_pixels(dot, window, channels), None) if 2 * channels <= lanes else None
    is_of_two = (pool.size[-1], pool.strides[-1], pool.dilation[-1]) == (2, 2, 1)
    if not is_of_two or channels > lanes or window.size[-1] * source.shape[-1] > _MOST_INPUTS_FOR_POOLS:
        return None
    rest = replace(pool, size=(*pool.size[:-1], 1), strides=(*pool.strides[:-1], 1))
    return Paired(_two_pixels(dot, window, lanes), rest)


def _two_pixels(dot: Dot, window: Window, columns: int) -> Dot:
    """Each pixel's channels are repeated to fill so many columns."""
    stride, channels = window.strides[-1], np.arange(columns) % dot.result.shape[-1]
    kernel = dot.matrix.reshape(-1, window.size[-1], dot.sources[0].shape[-1], dot.result.shape[-1])[..., channels]
    both = [np.pad(kernel, [(0, 0), padding, (0, 0), (0, 0)]) for padding in ((0, stride), (stride, 0))]

    def twice(codes: np.ndarray, frac_bits: tuple[int, ...]) -> Parameter:
        points = np.broadcast_to(frac_bits, dot.result.shape[-1])[channels]
        return Parameter.narrowest(codes, 2 * tuple(points.tolist()))

    weights = twice(np.concatenate(both, axis=-1), dot.weights.frac_bits)
    bias = dot.bias and twice(np.tile(dot.bias.integers[channels], 2), dot.bias.frac_bits)
    size, strides = (*window.size[:-1], window.size[-1] + stride), (*window.strides[:-1], 2 * stride)
    return replace(dot, weights=weights, bias=bias, window=replace(window, size=size, strides=strides))
