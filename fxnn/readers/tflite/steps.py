"""Runs operators that the file writes for one step, or one call of a stream, on all steps at once."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fxnn._support.errors import FxnnError
from fxnn._support.geometry import Shape, Window
from fxnn.model.building.builder import Builder, Value
from fxnn.readers.lowering_table import Lowering, listed
from fxnn.readers.tflite.flatbuffer import Constant
from fxnn.readers.tflite.operator import BatchError, Operator, whole_numbers
from fxnn.readers.tflite.operators.linear import linear, matrix_of
from fxnn.readers.tflite.operators.shapes import RESHAPES, SLICES, part_of

_WINDOWS = ("CONV_2D", "DEPTHWISE_CONV_2D", "MAX_POOL_2D", "AVERAGE_POOL_2D")
_KEEP_ZEROS = (*SLICES, "SPLIT", "SPLIT_V", "CONCATENATION", "QUANTIZE", "DEQUANTIZE")
_MIXES_STEPS = (
    "in a loop or a stream, it mixes steps in a way that fxnn cannot follow. Only a convolution, a pool, a mean "
    "or a dense layer may read several. If you have the model from before it was converted, give that one."
)


@dataclass(frozen=True)
class Steps:
    """What a tensor holds in every call: some rows of a signal, which each call moves on by its `new_rows`."""

    signal: Value  # Its first axis is time.
    rows: int = 1
    new_rows: int = 1
    lead: int = 0  # The rows before the signal's first that the first call holds, as zeros. If negative, it skips some.
    lag: int = 0  # The newest rows that each call leaves out.

    @property
    def row_size(self) -> int:
        return math.prod(self.signal.shape[1:])

    def row_shape(self, shape: Shape) -> Shape | None:
        """The axes that follow time in a tensor of this shape. None if it has merged time with them."""
        axis = next((axis for axis, length in enumerate(shape) if length > 1), len(shape) - 1)
        if self.rows == 1:
            return shape[axis:] or (1,)
        return shape[axis + 1 :] or (1,) if shape[axis] == self.rows else None

    def viewed(self, builder: Builder, row: Shape) -> Value:
        return builder.reshape(self.signal, (self.signal.shape[0], *row), "_steps")

    def padded(self, builder: Builder, row: Shape) -> Value:
        """All the rows that the calls hold."""
        x = self.viewed(builder, row)
        return builder.pad(x, {0: (self.lead, -self.lag)}, "_past") if self.lead or self.lag else x

    def in_step(self, builder: Builder, row: Shape) -> "Steps":
        """With no zeros left to add, and no row that no call holds."""
        if 1 == self.rows < self.new_rows:
            every = Window((1,), (self.new_rows,), (1,), ((0, 0),))
            return Steps(builder.pool(self.padded(builder, (self.row_size,)), every, True)).in_step(builder, row)
        return Steps(self.padded(builder, row), self.rows, self.new_rows)


def rows_taken(op: Operator, limits: list[Constant], row_size: int) -> range | None:
    """The rows of that size that a slice takes, if it takes whole ones that follow each other."""
    shape = op.source().shape
    picks = part_of(op, *limits).picks
    places = np.arange(math.prod(shape)).reshape(shape)[np.ix_(*picks.values())].reshape(-1)
    is_a_run = places.size and np.array_equal(places, np.arange(places[0], places[-1] + 1))
    if not is_a_run or places[0] % row_size or places.size % row_size:
        return None
    return range(places[0] // row_size, (places[-1] + 1) // row_size)


def on_steps(op: Operator, lowering: Lowering, operands: list[Any]) -> list[Steps]:
    if any(isinstance(each, Value) for each in operands):
        raise FxnnError(_MIXES_STEPS)
    x, *constants = operands
    if isinstance(x, Steps):
        if _only_reshapes(op, constants):
            op.keep_scale()
            return [x]
        if op.kind in SLICES and (taken := rows_taken(op, constants, x.row_size)):
            op.keep_scale()
            return [replace(x, rows=len(taken), lead=x.lead - taken.start, lag=x.lag + x.rows - taken.stop)]
        if op.kind in _WINDOWS:
            return [_windowed(op, lowering, x, constants)]
        if op.kind == "FULLY_CONNECTED" and constants[0].values.shape[-1] == x.rows * x.row_size > x.row_size:
            return [_dense_over_rows(op, x, *constants)]
        if op.kind in ("MEAN", "REDUCE_MAX") and x.rows > 1 and _reduces_time(op, x, *constants):
            return [_pooled_over_rows(op, x)]
    try:
        return _on_each_row(op, lowering, operands)
    except BatchError:
        raise FxnnError(_MIXES_STEPS) from None


def _only_reshapes(op: Operator, constants: list[Any]) -> bool:
    if op.kind == "TRANSPOSE":
        long_axes = [axis for axis in whole_numbers(constants[0]) if op.source().shape[axis] > 1]
        return long_axes == sorted(long_axes)
    return op.kind in RESHAPES or (op.kind in ("PACK", "UNPACK") and len(op.sources) == len(op.results) == 1)


def _on_each_row(op: Operator, lowering: Lowering, operands: list[Any]) -> list[Steps]:
    stepped = {place: each for place, each in enumerate(operands) if isinstance(each, Steps)}
    rows = [each.row_shape(op.source(place).shape) for place, each in stepped.items()]
    if None in rows or op.kind in ("UNIDIRECTIONAL_SEQUENCE_LSTM", "BATCH_MATMUL", "TRANSPOSE_CONV"):
        raise BatchError
    depth = max(len(row or ()) for row in rows)
    terms = [
        each.values for each in operands if isinstance(each, Constant) and op.kind not in ("FULLY_CONNECTED", "PAD")
    ]
    if any(math.prod(each.shape[:-depth]) > 1 for each in terms):  # It differs from row to row.
        raise BatchError
    keeps_lead = (
        op.kind in _KEEP_ZEROS and len({(each.lead, each.lag, each.new_rows) for each in stepped.values()}) == 1
    )
    for (place, each), row in zip(stepped.items(), rows):
        assert row
        row = (1,) * (depth - len(row)) + row
        stepped[place] = (
            replace(each, signal=each.viewed(op.builder, row)) if keeps_lead else each.in_step(op.builder, row)
        )
    first = next(iter(stepped.values()))
    if any((each.rows, each.new_rows) != (first.rows, first.new_rows) for each in stepped.values()):
        raise BatchError
    values = [stepped[place].signal if place in stepped else each for place, each in enumerate(operands)]
    results = listed(lowering.apply(replace(op, is_stepped=True), *values))
    if any(not isinstance(each, Value) or each.shape[0] != first.signal.shape[0] for each in results):
        raise BatchError
    return [replace(first, signal=each) for each in results]


def _windowed(op: Operator, lowering: Lowering, x: Steps, constants: list[Any]) -> Steps:
    _, height, width, channels = op.source().shape
    is_a_row = height == 1 < x.rows
    axis, name = (1, "W") if is_a_row else (0, "H")
    if (height, width)[axis] != x.rows:
        raise FxnnError(_MIXES_STEPS)
    size = constants[0].values.shape[1:3] if constants else (op.get("FilterHeight"), op.get("FilterWidth"))
    window = op.window((height, width), size)
    rows = window.positions((height, width))[axis]
    stride = x.new_rows if rows == 1 else window.strides[axis]  # With one result in a call, any stride gives that.
    if any(window.padding[axis]) or x.new_rows % stride or (stride > 1 < size[axis] and op.get("Padding") == 0):
        raise FxnnError(_MIXES_STEPS)
    x = replace(x, lag=x.lag + x.rows - window.spans[axis] - (rows - 1) * stride)
    image = x.padded(op.builder, (channels,) if is_a_row else (width, channels))
    image = op.builder.reshape(image, (1, *image.shape), "_row") if is_a_row else image
    result = lowering.apply(replace(op, options=op.with_options(**{f"Stride{name}": stride})), image, *constants)
    result = op.builder.reshape(result, result.shape[1:], "_steps") if is_a_row else result
    return Steps(result, rows, x.new_rows // stride)


def _over_all_rows(x: Steps) -> Window:
    return Window((x.rows,), (x.new_rows,), (1,), ((0, 0),))


def _dense_over_rows(op: Operator, x: Steps, weights: Constant, bias: Constant | None = None) -> Steps:
    op.options.refuse_unread(
        but=["FusedActivationFunction", "KeepNumDims", "AsymmetricQuantizeInputs", "QuantizedBiasType"]
    )
    kernel, codes = matrix_of(op, weights, op.sources[1], op.sources[0])
    shape = (x.rows, x.row_size, -1)
    codes = codes and codes._replace(steps=codes.steps.reshape(shape))
    return Steps(
        linear(op, x.padded(op.builder, (x.row_size,)), kernel.reshape(shape), codes, bias, window=_over_all_rows(x))
    )


def _reduces_time(op: Operator, x: Steps, axes: Constant) -> bool:
    shape = op.source().shape
    long_axes = [axis for axis, length in enumerate(shape) if length > 1]
    chosen = {range(len(shape))[number] for number in whole_numbers(axes)}
    return x.row_shape(shape) is not None and chosen.intersection(long_axes) == {long_axes[0]}


def _pooled_over_rows(op: Operator, x: Steps) -> Steps:
    rows = x.padded(op.builder, (x.row_size,))
    return Steps(op.finished(op.builder.pool(rows, _over_all_rows(x), op.kind == "REDUCE_MAX")))
