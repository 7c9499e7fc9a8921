"""TFLite operators on constants alone, such as the chains that compute a shape for a RESHAPE."""

import math
from collections.abc import Callable

import numpy as np

from fxnn._support.geometry import check_shape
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
    else:
        result = _plain(np.asarray(function(op, *arrays)))
    op.options.refuse_unread(but=_INERT)
    return result


def zeros_like(shape: tuple[int, ...]) -> Constant:
    """It stands for a computed tensor of which only the shape is asked."""
    return _plain(np.broadcast_to(np.float32(0), shape))
