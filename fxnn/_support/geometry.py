"""Sliding windows and rearrangements, shared by the float network and the integer graph.

Shapes leave out the batch axis and have channels last; arrays have the batch axis first.
"""

import functools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fxnn._support.errors import FxnnError

Shape = tuple[int, ...]
MAX_TENSOR_SIZE = 1 << 27
_MOST_PATCH_VALUES = 1 << 23


def shape_text(shape: Sequence[object]) -> str:
    return "×".join(map(str, shape)) or "scalar"


def check_shape(shape: Shape) -> None:
    if not shape or min(shape) < 1:
        raise FxnnError(f"a tensor of shape {shape} is empty. Check the model's input size.")
    if math.prod(shape) > MAX_TENSOR_SIZE:
        raise FxnnError(
            f"a tensor of {shape_text(shape)} is past the limit of {MAX_TENSOR_SIZE:,} values a sample. "
            "Use a smaller input."
        )


@dataclass(frozen=True)
class Window:
    size: Shape
    strides: Shape
    dilation: Shape
    padding: tuple[tuple[int, int], ...]

    def __post_init__(self) -> None:
        if min(self.size + self.strides + self.dilation) < 1 or min(map(min, self.padding)) < 0:
            raise FxnnError("window sizes, strides and dilations must be positive. Check the model file.")

    @classmethod
    def whole(cls, spatial: Shape) -> "Window":
        ones = (1,) * len(spatial)
        return cls(spatial, ones, ones, ((0, 0),) * len(spatial))

    @classmethod
    def with_mode(cls, mode: str, spatial: Shape, size: Shape, strides: Shape, dilation: Shape) -> "Window":
        """Padding by Keras's name for it: `valid`, `same`, `causal` or Theano's `full`."""
        padding = []
        for length, taps, stride, gap in zip(spatial, size, strides, dilation, strict=True):
            reach = (taps - 1) * gap
            needed = max(0, (length - 1) // stride * stride + reach + 1 - length)
            same = (needed // 2, needed - needed // 2)
            padding.append({"valid": (0, 0), "same": same, "causal": (reach, 0), "full": (reach, reach)}[mode])
        return cls(size, strides, dilation, tuple(padding))

    @property
    def spans(self) -> Shape:
        return tuple((taps - 1) * gap + 1 for taps, gap in zip(self.size, self.dilation, strict=True))

    @property
    def is_padded(self) -> bool:
        return any(map(any, self.padding))

    def padded(self, spatial: Shape) -> Shape:
        if len(spatial) != len(self.size):
            raise FxnnError(f"a {len(self.size)}-D window cannot slide over {shape_text(spatial)} positions.")
        return tuple(length + sum(pads) for length, pads in zip(spatial, self.padding))

    def positions(self, spatial: Shape) -> Shape:
        padded = self.padded(spatial)
        check_shape(padded)
        if any(span > length for span, length in zip(self.spans, padded)):
            raise FxnnError(
                f"its {shape_text(self.spans)} window is larger than its {shape_text(spatial)} input. "
                "Check the model's input size."
            )
        return tuple((n - span) // stride + 1 for n, span, stride in zip(padded, self.spans, self.strides, strict=True))

    def with_padding(self, x: np.ndarray, fill: object = 0) -> np.ndarray:
        if not self.is_padded:
            return x
        spatial = x.shape[1:-1]
        inside = [slice(before, before + n) for n, (before, _) in zip(spatial, self.padding)]
        padded = np.full((len(x), *self.padded(spatial), x.shape[-1]), fill, x.dtype)
        padded[(slice(None), *inside)] = x
        return padded

    def patches(self, x: np.ndarray, fill: object = 0) -> np.ndarray:
        """A view with the axes (batch, *positions, *taps, channels)."""
        rank = len(self.size)
        view = sliding_window_view(self.with_padding(x, fill), self.spans, axis=tuple(range(1, rank + 1)))
        steps = (1, *self.strides, 1, *self.dilation)
        return np.moveaxis(view[tuple(slice(None, None, step) for step in steps)], rank + 1, -1)

    def taps(self, x: np.ndarray, fill: object = 0) -> Iterator[np.ndarray]:
        """What each tap sees, as (batch, *positions, channels)."""
        patches = self.patches(x, fill)
        for tap in np.ndindex(*self.size):
            yield patches[(..., *tap, slice(None))]

    def maximum(self, x: np.ndarray, fill: object) -> np.ndarray:
        """Of each window. Taking one axis at a time needs fewer comparisons."""
        x = self.with_padding(x, fill)
        for axis, (span, stride, gap) in enumerate(zip(self.spans, self.strides, self.dilation), start=1):
            lines = np.moveaxis(x, axis, 0)
            taps = (lines[first : len(lines) - span + first + 1 : stride] for first in range(0, span, gap))
            x = np.moveaxis(functools.reduce(np.maximum, taps), 0, axis)
        return np.ascontiguousarray(x)

    def taps_inside(self, spatial: Shape) -> list[np.ndarray]:
        """For each axis, how many taps of each position lie off the padding."""
        counts = []
        for axis, positions in enumerate(self.positions(spatial)):
            starts = np.arange(positions) * self.strides[axis] - self.padding[axis][0]
            places = starts[:, None] + np.arange(self.size[axis]) * self.dilation[axis]
            counts.append(np.sum((places >= 0) & (places < spatial[axis]), axis=1))
        return counts

    def members(self, spatial: Shape) -> np.ndarray:
        """For each position and tap, the flat index of the input position there, or -1 on padding."""
        indices = np.arange(math.prod(spatial), dtype=np.int32).reshape(1, *spatial, 1)
        return self.patches(indices, -1).reshape(-1, math.prod(self.size))


def dot_shape(shape: Shape, matrix_shape: Shape, window: Window | None, groups: int) -> Shape:
    rows, channels = matrix_shape
    taps = math.prod(window.size) if window else 1
    if groups < 1 or channels % groups or shape[-1] % groups or rows * groups != taps * shape[-1]:
        raise FxnnError(
            f"its weights take {rows * groups // taps} channels, but its input is {shape_text(shape)}. "
            "Check that the weights belong to this model."
        )
    return (*(window.positions(shape[:-1]) if window else shape[:-1]), channels)


def matmul_shape(left: Shape, right: Shape) -> Shape:
    """For each row of one matrix times each row of another."""
    if min(len(left), len(right)) < 2 or (left[:-2], left[-1]) != (right[:-2], right[-1]):
        raise FxnnError(f"rows of {shape_text(left)} cannot be multiplied by rows of {shape_text(right)}.")
    return (*left[:-1], right[-2])


def grouped_rows(patches: np.ndarray, taps: int, groups: int) -> np.ndarray:
    """Patches as (groups, rows, inputs), with inputs in the order of a weight matrix's rows."""
    channels = patches.shape[-1] // groups
    split = patches.reshape(-1, taps, groups, channels)
    return np.moveaxis(split, 2, 0).reshape(groups, -1, taps * channels)


def dot(
    x: np.ndarray,
    matrix: np.ndarray,
    window: Window | None,
    groups: int,
    product: Callable[..., np.ndarray] | None = None,
) -> np.ndarray:
    """A dense layer on the last axis, or a convolution, in the arrays' own type, or with another `product`."""
    shape = (len(x), *dot_shape(x.shape[1:], matrix.shape, window, groups))
    if groups == x.shape[-1] == shape[-1] and not product:
        taps = window.taps(x) if window else iter([x])
        sums = next(taps) * matrix[0]
        for tap, weights in zip(taps, matrix[1:]):
            sums += tap * weights
        return sums
    by_group = matrix.reshape(len(matrix), groups, -1).swapaxes(0, 1)

    def sums_of(patches: np.ndarray) -> np.ndarray:
        rows = grouped_rows(patches, math.prod(window.size) if window else 1, groups)
        if product:
            terms = (product(rows[..., [index]], by_group[:, [index]]) for index in range(len(matrix)))
            return functools.reduce(np.add, terms).swapaxes(0, 1)
        return (rows @ by_group).swapaxes(0, 1)

    patches = window.patches(x) if window else x
    if not window or patches.size <= _MOST_PATCH_VALUES * len(x):
        return sums_of(patches).reshape(shape)
    # The patches of a whole frame would take many times its own memory.
    strips = np.array_split(patches, min(4 * patches.size // len(x) // _MOST_PATCH_VALUES, shape[1]), axis=1)
    return np.concatenate([sums_of(strip).reshape(len(x), -1, *shape[2:]) for strip in strips], axis=1)


def kernel_matrix(kernel: np.ndarray, channels: int, transposed: bool) -> np.ndarray:
    """A kernel in Keras's shape as (inputs, output channels)."""
    if transposed:
        kernel = np.flip(kernel, tuple(range(kernel.ndim - 2))).swapaxes(-1, -2)
    return kernel.reshape(-1, channels)


def matrix_kernel(matrix: np.ndarray, shape: Shape, transposed: bool) -> np.ndarray:
    """The inverse of kernel_matrix."""
    if not transposed:
        return matrix.reshape(shape)
    flipped = matrix.reshape(*shape[:-2], shape[-1], shape[-2]).swapaxes(-1, -2)
    return np.ascontiguousarray(np.flip(flipped, tuple(range(len(shape) - 2))))


@dataclass(frozen=True)
class Selection:
    """Reorders axes, then picks indices along each; -1 picks a zero.

    That covers transposing, padding, cropping, repeating and broadcasting.
    """

    order: Shape
    picks: tuple[Shape, ...]

    @classmethod
    def transposing(cls, shape: Shape, order: Sequence[int]) -> "Selection":
        return cls(tuple(order), tuple(tuple(range(shape[axis])) for axis in order))

    @classmethod
    def picking(cls, shape: Shape, picks: Mapping[int, Sequence[int]]) -> "Selection":
        axes = tuple(range(len(shape)))
        return cls(axes, tuple(tuple(map(int, picks.get(axis, range(shape[axis])))) for axis in axes))

    def output_shape(self, shape: Shape) -> Shape:
        fits = sorted(self.order) == list(range(len(shape))) and all(
            -1 <= index < shape[axis] for axis, picks in zip(self.order, self.picks, strict=True) for index in picks
        )
        if not fits:
            raise FxnnError(f"it rearranges axes that its {shape_text(shape)} input lacks. Check the model file.")
        return tuple(map(len, self.picks))

    def keeps_channels(self, shape: Shape) -> bool:
        return self.order[-1] == len(shape) - 1 and self.picks[-1] == tuple(range(shape[-1]))

    def apply(self, x: np.ndarray, fill: int = 0) -> np.ndarray:
        x = x.transpose(0, *(axis + 1 for axis in self.order))
        for axis, picks in enumerate(self.picks, start=1):
            if picks != tuple(range(x.shape[axis])):
                x = x.take(picks, axis)
                x[(slice(None),) * axis + (np.array(picks) < 0,)] = fill
        return x
