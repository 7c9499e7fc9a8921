"""TFLite operators on constants alone, such as the chains that compute a shape for a RESHAPE."""

import math
from collections.abc import Callable
from functools import partial
from itertools import pairwise

import numpy as np

from fxnn._support.geometry import check_shape
from fxnn.model.building.builder import Codes
from fxnn.model.tflite_multipliers import times
from fxnn.readers.lowering_table import fitting_operands
from fxnn.readers.tflite.flatbuffer import Constant
from fxnn.readers.tflite.operator import Operator
from fxnn.readers.tflite.operators.shapes import RESHAPES, SLICES, new_shape, part_of

_Function = Callable[..., np.ndarray]
_INERT = ("PotScaleInt16", "OutType", "InDataType", "OutDataType", "ValuesCount", "NewShape", "SqueezeDims", "Num")


def _plain(array: np.ndarray) -> Constant:
    return Constant(array, array)


def _filled(shape: np.ndarray, values: np.ndarray) -> np.ndarray:
    check_shape((max(math.prod(shape.tolist()), 1),))
    return np.broadcast_to(values, shape.tolist())


def _broadcasting(function: _Function) -> _Function:
    def apply(_: Operator, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return function(_filled(np.array(np.broadcast_shapes(a.shape, b.shape), int), a), b)

    return apply


def _sliced(op: Operator, x: np.ndarray, *limits: np.ndarray) -> np.ndarray:
    part = part_of(op, *map(_plain, limits))
    return x[np.ix_(*(np.array(picks, int) for picks in part.picks.values()))].reshape(part.shape)


def _reshaped(op: Operator, x: np.ndarray, argument: np.ndarray | None = None) -> np.ndarray:
    return x.reshape(new_shape(op, None if argument is None else _plain(argument)))


def _joined(op: Operator, *parts: np.ndarray) -> np.ndarray:
    check_shape((max(sum(part.size for part in parts), 1),))
    return (np.stack if op.kind == "PACK" else np.concatenate)(parts, op.get("Axis"))


# The first operand of these may be quantized weights, which then stay so.
_MOVES: dict[str, _Function] = {
    **dict.fromkeys(RESHAPES, _reshaped),
    **dict.fromkeys(SLICES, _sliced),
    "DEQUANTIZE": lambda _, x: x,
    "GATHER": lambda op, x, indices: np.take(x, indices, op.get("Axis")),
    "TRANSPOSE": lambda _, x, order: x.transpose(order),
    "BROADCAST_TO": lambda _, x, shape: _filled(shape, x),
}
_ARITHMETIC = {
    "ADD": np.add,
    "SUB": np.subtract,
    "MUL": np.multiply,
    "FLOOR_DIV": np.floor_divide,
    "FLOOR_MOD": np.mod,
    "MAXIMUM": np.maximum,
    "MINIMUM": np.minimum,
    "LESS": np.less,
    "LOGICAL_AND": np.logical_and,
}
ON_CONSTANTS: dict[str, _Function] = {
    **_MOVES,
    **{kind: _broadcasting(function) for kind, function in _ARITHMETIC.items()},
    "CAST": lambda op, x: x.astype(op.result.type),
    "CONCATENATION": _joined,
    "PACK": _joined,
    "FILL": lambda _, shape, value: _filled(shape, value),
    "ZEROS_LIKE": lambda _, x: np.zeros_like(x),
    "REDUCE_PROD": lambda op, x, axes: np.prod(x, tuple(axes.reshape(-1)), keepdims=op.get("KeepDims")),
    "SHAPE": lambda _, x: np.array(x.shape, np.int32),
}


def folded(op: Operator, first: Constant, *others: Constant) -> Constant:
    function = ON_CONSTANTS[op.kind]
    arrays = fitting_operands(function, [each.values for each in (first, *others)])
    if op.kind in _MOVES:
        result = first.mapped(lambda array: np.asarray(function(op, array, *arrays[1:])))
    elif op.kind == "FILL":
        result = others[0].mapped(lambda value: function(op, arrays[0], value))
    else:
        result = _plain(np.asarray(function(op, *arrays)))
    op.options.refuse_unread(but=_INERT)
    return result


def dense_on_constants(op: Operator, x: Constant, weights: Constant, bias: Constant | None = None) -> Constant:
    """With an open batch, the converter leaves in the product of an unrolled cell's first state."""
    op.options.refuse_unread(but=("KeepNumDims", "AsymmetricQuantizeInputs", "QuantizedBiasType"))
    if not op.result.scales.size:
        return _plain((x.values @ weights.values.T + (bias.values if bias else 0)).astype(np.float32))
    scale, zero_point = float(op.result.scales[0]), int(op.result.zero_points[0])
    sums = x.stored.astype(np.int64) @ weights.stored.T + (bias.stored if bias else 0)
    ratios = np.broadcast_to(np.float64(op.source().scales[0]) * op.source(1).scales / scale, sums.shape[-1:])
    codes = np.stack([times(sums[..., channel], ratio) for channel, ratio in enumerate(ratios)], axis=-1)
    limits = np.iinfo(op.result.type)
    centred = np.clip(codes + zero_point, limits.min, limits.max) - zero_point
    return Constant(centred * scale, centred, Codes(np.full(centred.shape, scale), limits.bits))


def split_constant(op: Operator, *operands: Constant) -> list[Constant]:
    x, axis = (operands[1], operands[0]) if op.kind == "SPLIT" else (operands[0], operands[2])
    along = axis.values.item()
    ends = np.cumsum([0, *(result.shape[along] for result in op.results)])
    return [x.mapped(partial(np.take, indices=range(start, stop), axis=along)) for start, stop in pairwise(ends)]


def zeros_like(shape: tuple[int, ...]) -> Constant:
    """It stands for a computed tensor of which only the shape is asked."""
    return _plain(np.broadcast_to(np.float32(0), shape))
