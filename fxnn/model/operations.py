"""What a float layer computes before its activation."""

import functools
import math
from dataclasses import dataclass, replace
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from fxnn._support import geometry
from fxnn._support.errors import FxnnError
from fxnn._support.framing import Framing
from fxnn._support.geometry import Selection, Shape, Window, shape_text
from fxnn.model.convolving import Convolution, is_worth_convolving

Interval = tuple[np.ndarray, np.ndarray]
# Packed weights suit only this processor, so they stay out of the operations, which sweeps send to other machines.
_CONVOLUTIONS: WeakKeyDictionary["Linear", Convolution] = WeakKeyDictionary()


class Operation:
    def output_shape(self, *shapes: Shape) -> Shape:
        if len(set(shapes)) > 1:
            raise FxnnError(f"its inputs differ in shape: {', '.join(map(shape_text, shapes))}.")
        return shapes[0]

    def __call__(self, *x: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def bounds(self, *intervals: Interval) -> Interval:
        """Holds as it stands for operations that never fall when an input rises."""
        lows, highs = zip(*intervals)
        return self(*lows), self(*highs)


@dataclass(frozen=True, eq=False)
class Identity(Operation):
    """An input, or an activation that stands alone."""

    def __call__(self, *x: np.ndarray) -> np.ndarray:
        return x[0]


@dataclass(frozen=True, eq=False)
class Linear(Operation):
    """Dense layers and all convolutions. The kernel keeps Keras's shape."""

    kernel: np.ndarray
    bias: np.ndarray | None
    channels: int
    window: Window | None = None
    groups: int = 1
    spread: Selection | None = None  # The zeros that a transposed convolution puts between its inputs.
    # If it came quantized, each channel's weights are whole multiples of its step, in codes of so many bits.
    steps: np.ndarray | None = None
    width: int = 0

    @cached_property
    def matrix(self) -> np.ndarray:
        return self.as_matrix(self.kernel)

    def as_matrix(self, kernel: np.ndarray) -> np.ndarray:
        return geometry.kernel_matrix(kernel, self.channels, self.spread is not None)

    def as_kernel(self, matrix: np.ndarray) -> np.ndarray:
        return geometry.matrix_kernel(matrix, self.kernel.shape, self.spread is not None)

    def quantized(self, steps: np.ndarray, width: int) -> "Linear":
        """`steps` broadcasts against the kernel. Within a channel they may differ only by powers of two."""
        each = np.abs(self.as_matrix(np.broadcast_to(steps, self.kernel.shape)).astype(np.float64))
        # A weight that is zero lies on every grid, and one far below the largest is lost in float32 too.
        finest = np.where(self.matrix != 0, each, each.max(axis=0)).min(axis=0)
        largest = np.abs(self.matrix).max(axis=0)
        if not np.isfinite(each).all() or (largest[finest == 0] > 0).any():
            raise FxnnError("its weights' scale is zero or not finite. Check the model file.")
        finest = np.where(finest > 0, finest, 1)
        if ((np.frexp(each / finest)[0] != 0.5) & (self.matrix != 0)).any():
            raise FxnnError("its weights have several scales for one output. Quantize them by output channel.")
        excess = np.maximum(np.frexp(largest / finest)[1] - 31, 0)
        return replace(self, steps=np.ldexp(finest, excess), width=width)

    def spread_over_matrix(self, per_input_channel: np.ndarray) -> np.ndarray:
        """Gives each weight the value of the input channel that it reads, as an array that broadcasts."""
        by_group = per_input_channel.reshape(self.groups, -1).T
        rows = np.tile(by_group, (len(self.matrix) // len(by_group), 1))
        return rows if self.groups == 1 else np.repeat(rows, self.channels // self.groups, axis=1)

    @property
    def sees_zeros(self) -> bool:
        """Whether it pads or spreads its input. An offset would not reach those zeros."""
        return self.spread is not None or (self.window is not None and self.window.is_padded)

    def after_scaling(self, factors: np.ndarray, terms: np.ndarray | None) -> "Linear":
        """The layer that gives for x what this one gives for x * factors + terms."""
        bias = self.bias
        if terms is not None:
            sums = (self.matrix * self.spread_over_matrix(terms)).sum(axis=0)
            bias = (sums if bias is None else bias + sums).astype(np.float32)
        kernel = self.as_kernel(self.matrix * self.spread_over_matrix(factors))
        return replace(self, kernel=kernel.astype(np.float32, copy=False), bias=bias)

    def output_shape(self, *shapes: Shape) -> Shape:
        if self.bias is not None and self.bias.shape != (self.channels,):
            raise FxnnError(
                f"it has {self.channels} outputs but {self.bias.size} biases. "
                "Check that the weights belong to this model."
            )
        shape = self.spread.output_shape(shapes[0]) if self.spread else shapes[0]
        return geometry.dot_shape(shape, self.matrix.shape, self.window, self.groups)

    def _products(self, x: np.ndarray, matrix: np.ndarray) -> np.ndarray:
        return geometry.dot(self.spread.apply(x) if self.spread else x, matrix, self.window, self.groups)

    def __call__(self, *x: np.ndarray) -> np.ndarray:
        if self.window and self.groups == 1 and not self.spread and is_worth_convolving(x[0], self.matrix, self.window):
            if self not in _CONVOLUTIONS:
                _CONVOLUTIONS[self] = Convolution(self.matrix, self.bias, self.window)
            return _CONVOLUTIONS[self](x[0])
        sums = self._products(x[0], self.matrix)
        if self.bias is not None:
            sums += self.bias
        return sums

    def bounds(self, *intervals: Interval) -> Interval:
        low, high = intervals[0]
        centre = self((low + high) / 2)
        radius = self._products((high - low) / 2, np.abs(self.matrix))
        return centre - radius, centre + radius


@dataclass(frozen=True, eq=False)
class Scale(Linear):
    """A factor and an offset for each channel: normalization of any kind."""

    @classmethod
    def of(cls, factors: np.ndarray, offsets: np.ndarray) -> "Scale":
        bias = offsets.astype(np.float32) if offsets.any() else None
        return cls(factors.astype(np.float32), bias, channels=len(factors), groups=len(factors))


@dataclass(frozen=True, eq=False)
class Pool(Operation):
    """The maximum or the mean of each window. Padding is not counted."""

    window: Window
    maximum: bool

    def counts(self, shape: Shape) -> np.ndarray:
        """How many inputs each window covers, as (*positions, 1)."""
        if not self.window.is_padded:
            return np.broadcast_to(math.prod(self.window.size), (*self.window.positions(shape[:-1]), 1))
        return functools.reduce(np.multiply.outer, self.window.taps_inside(shape[:-1]))[..., None]

    def output_shape(self, *shapes: Shape) -> Shape:
        positions = self.window.positions(shapes[0][:-1])
        geometry.check_shape((*positions, *self.window.size))
        if not all(map(np.all, self.window.taps_inside(shapes[0][:-1]))):
            raise FxnnError("a pooling window covers only padding. Use less padding.")
        return (*positions, shapes[0][-1])

    def __call__(self, *x: np.ndarray) -> np.ndarray:
        if self.maximum:
            return self.window.maximum(x[0], fill=-np.inf)
        return functools.reduce(np.add, self.window.taps(x[0])) / self.counts(x[0].shape[1:]).astype(x[0].dtype)


@dataclass(frozen=True, eq=False)
class Sum(Operation):
    signs: Shape
    divisor: int = 1

    def __call__(self, *x: np.ndarray) -> np.ndarray:
        total = functools.reduce(np.add, (term if sign == 1 else sign * term for sign, term in zip(self.signs, x)))
        return total if self.divisor == 1 and len(x) > 1 else total / self.divisor

    def bounds(self, *intervals: Interval) -> Interval:
        return super().bounds(*((a, b) if sign > 0 else (b, a) for sign, (a, b) in zip(self.signs, intervals)))


@dataclass(frozen=True, eq=False)
class Product(Operation):
    """Of two tensors."""

    def __call__(self, *x: np.ndarray) -> np.ndarray:
        return x[0] * x[1]

    def bounds(self, *intervals: Interval) -> Interval:
        corners = [a * b for a in intervals[0] for b in intervals[1]]
        return np.min(corners, axis=0), np.max(corners, axis=0)


@dataclass(frozen=True, eq=False)
class Softmax(Operation):
    def __call__(self, *x: np.ndarray) -> np.ndarray:
        powers = np.exp(x[0] - x[0].max(axis=-1, keepdims=True))
        return powers / powers.sum(axis=-1, keepdims=True)

    def bounds(self, *intervals: Interval) -> Interval:
        return np.zeros_like(intervals[0][0]), np.ones_like(intervals[0][0])


@dataclass(frozen=True, eq=False)
class Concatenate(Operation):
    axis: int

    def output_shape(self, *shapes: Shape) -> Shape:
        axis = self.axis
        if len({(len(shape), shape[:axis], shape[axis + 1 :]) for shape in shapes}) > 1:
            raise FxnnError(f"its inputs cannot be joined: {', '.join(map(shape_text, shapes))}.")
        return (*shapes[0][:axis], sum(shape[axis] for shape in shapes), *shapes[0][axis + 1 :])

    def __call__(self, *x: np.ndarray) -> np.ndarray:
        return np.concatenate(x, axis=self.axis + 1)


@dataclass(frozen=True, eq=False)
class Reshape(Operation):
    shape: Shape

    def output_shape(self, *shapes: Shape) -> Shape:
        if math.prod(self.shape) != math.prod(shapes[0]):
            raise FxnnError(f"it cannot reshape {shape_text(shapes[0])} to {shape_text(self.shape)}.")
        return self.shape

    def __call__(self, *x: np.ndarray) -> np.ndarray:
        return x[0].reshape(len(x[0]), *self.shape)


@dataclass(frozen=True, eq=False)
class Rearrange(Operation):
    selection: Selection

    def output_shape(self, *shapes: Shape) -> Shape:
        return self.selection.output_shape(shapes[0])

    def __call__(self, *x: np.ndarray) -> np.ndarray:
        return self.selection.apply(x[0])


@dataclass(frozen=True, eq=False)
class Frames(Operation):
    framing: Framing

    def output_shape(self, *shapes: Shape) -> Shape:
        return self.framing.output_shape(shapes[0])

    def __call__(self, *x: np.ndarray) -> np.ndarray:
        return self.framing.apply(x[0])


@dataclass(frozen=True, eq=False)
class Slice(Operation):
    """A run of channels."""

    start: int
    stop: int

    def output_shape(self, *shapes: Shape) -> Shape:
        if not 0 <= self.start < self.stop <= shapes[0][-1]:
            raise FxnnError(f"it takes channels that its {shape_text(shapes[0])} input lacks. Check the model file.")
        return (*shapes[0][:-1], self.stop - self.start)

    def __call__(self, *x: np.ndarray) -> np.ndarray:
        return x[0][..., self.start : self.stop]


@dataclass(frozen=True, eq=False)
class State(Operation):
    """What a later layer gave one step earlier; see fxnn.model.loops. Its input only says how many steps there are."""

    of: str
    channels: int

    def output_shape(self, *shapes: Shape) -> Shape:
        return (*shapes[0][:-1], self.channels)

    def __call__(self, *x: np.ndarray) -> np.ndarray:
        """Before the first step."""
        return np.zeros((*x[0].shape[:-1], self.channels), x[0].dtype)


@dataclass(frozen=True, eq=False)
class Mean(Operation):
    """Of the channels."""

    def output_shape(self, *shapes: Shape) -> Shape:
        return (*shapes[0][:-1], 1)

    def __call__(self, *x: np.ndarray) -> np.ndarray:
        return x[0].mean(axis=-1, keepdims=True)


@dataclass(frozen=True, eq=False)
class MatMul(Operation):
    """Each row of one matrix times each row of another. Any axes before the last two count pairs of matrices."""

    def output_shape(self, *shapes: Shape) -> Shape:
        return geometry.matmul_shape(*shapes)

    def __call__(self, *x: np.ndarray) -> np.ndarray:
        return x[0] @ x[1].mT

    def bounds(self, *intervals: Interval) -> Interval:
        reach = self(*(np.maximum(-low, high) for low, high in intervals))
        return -reach, reach


@dataclass(frozen=True, eq=False)
class Embed(Operation):
    """The row of a table that each token names."""

    table: np.ndarray

    def output_shape(self, *shapes: Shape) -> Shape:
        return (*shapes[0], self.table.shape[1])

    def __call__(self, *x: np.ndarray) -> np.ndarray:
        if (unknown := x[0][~((x[0] > -1) & (x[0] < len(self.table)))]).size:
            raise FxnnError(
                f"the data holds the token {unknown[0]:g}, but the model's embedding knows 0 to {len(self.table) - 1}. "
                "Use the vocabulary that it was trained with."
            )
        return self.table[x[0].astype(np.int64)]

    def bounds(self, *intervals: Interval) -> Interval:
        ones = np.ones((*intervals[0][0].shape, 1))
        return ones * self.table.min(axis=0), ones * self.table.max(axis=0)


def only_moves_values(operation: Operation) -> bool:
    moves = isinstance(operation, Identity | Reshape | Rearrange | Frames | Concatenate | Slice | State)
    return moves or (isinstance(operation, Pool) and operation.maximum)
