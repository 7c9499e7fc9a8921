"""Pooling, and reductions over any axes."""

import math

from fxnn._support.geometry import Window
from fxnn.model.building.axes import reduced
from fxnn.model.building.builder import Value
from fxnn.readers.tflite.flatbuffer import Constant
from fxnn.readers.tflite.operator import WINDOW, Operator, lowers, whole_numbers

REDUCTIONS = {"MEAN": "mean", "REDUCE_MAX": "max", "SUM": "sum"}


@lowers("MAX_POOL_2D AVERAGE_POOL_2D", f"{WINDOW} FilterHeight FilterWidth")
def _pool(op: Operator, x: Value) -> Value:
    op.keep_scale()
    window = op.window(x.shape[:-1], (op.get("FilterHeight"), op.get("FilterWidth")))
    is_maximum = op.kind == "MAX_POOL_2D"
    grid = op.result.grid("tflite" if is_maximum else "tflite_average")
    return op.finished(op.builder.pool(x, window, is_maximum), grid)


@lowers(" ".join(REDUCTIONS), inert="KeepDims")  # The result's rank shows that.
def _reduction(op: Operator, x: Value, numbers: Constant) -> Value:
    builder, kind, shape = op.builder, REDUCTIONS[op.kind], op.source().shape
    chosen = {range(len(shape))[number] for number in whole_numbers(numbers)}
    axes = {op.axis(x, number) for number in chosen if number or shape[0] > 1}
    if axes == set(range(x.rank - 1)) and x.rank in (2, 3) and kind != "sum":
        result = op.finished(builder.global_pool(x, kind == "max", keep_axes=True))
    elif op.result.grid():
        result = _of_codes(op, x, sorted(axes))
    else:
        result = reduced(builder, x, axes, kind, keeps_axes=True) if axes else x
    keeps_axes = len(op.result.shape) == len(shape)
    lengths = [1 if axis in chosen else length for axis, length in enumerate(shape) if keeps_axes or axis not in chosen]
    return op.shaped(result, lengths or [1], "_flatten")


def _of_codes(op: Operator, x: Value, axes: list[int]) -> Value:
    """A pool has TFLite's arithmetic, whichever axes it stands for."""
    kept = [axis for axis in range(x.rank) if axis not in axes]
    count = math.prod(x.shape[axis] for axis in axes)
    columns = op.builder.reshape(x.transposed([*kept, *axes]), (-1, count, 1), "_columns")
    return op.finished(op.builder.pool(columns, Window.whole((1, count)), op.kind == "REDUCE_MAX"))
