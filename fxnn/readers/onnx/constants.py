"""ONNX operators on constants alone, such as the chains that compute a shape for Reshape."""

import functools
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from fxnn._support.errors import FxnnError
from fxnn._support.geometry import check_shape
from fxnn.readers.lowering_table import fitting_operands, refuse_operands_past
from fxnn.readers.onnx.node import Node

_Options = Mapping[str, Any]
# By ONNX's numbers. Type 11 is float64. numpy knows bfloat16 from ml_dtypes, which onnx imports.
_TYPES = {1: "f4", 10: "f2", 11: "f4", 16: "bfloat16", 9: "?"}
_TYPES |= {2: "u1", 3: "i1", 4: "u2", 5: "i2", 6: "i4", 7: "i8", 12: "u4", 13: "u8"}
_INERT = ("saturate", "round_mode", "stash_type")  # They concern 8-bit floats, and the precision of steps between.
_FORMS_OF_A_CONSTANT = ("value", "value_float", "value_floats", "value_int", "value_ints", "value_strings")


def axes_of(options: _Options, axes: np.ndarray | None) -> list[int] | None:
    """Later versions of an operator take as an input what earlier ones took as an attribute."""
    return options.get("axes") if axes is None else axes.reshape(-1).tolist()


def slices_of(options: _Options, *inputs: np.ndarray | None) -> dict[int, slice]:
    refuse_operands_past(4, inputs)
    names = ("starts", "ends", "axes", "steps")
    lists = {name: options[name] for name in names if name in options}
    lists |= {name: array.tolist() for name, array in zip(names, inputs) if array is not None}
    count = len(lists["starts"])
    parts = zip(lists.get("axes", range(count)), lists["starts"], lists["ends"], lists.get("steps", [1] * count))
    return {axis: slice(start, end, step) for axis, start, end, step in parts}


def _slice(options: _Options, x: np.ndarray, *inputs: np.ndarray | None) -> np.ndarray:
    slices = {axis % x.ndim: part for axis, part in slices_of(options, *inputs).items()}
    return x[tuple(slices.get(axis, slice(None)) for axis in range(x.ndim))]


def _cast(options: _Options, x: np.ndarray) -> np.ndarray:
    if options["to"] not in _TYPES:
        raise FxnnError(f"a cast to={options['to']} is not supported. Keep constants in float, or in whole bytes.")
    return x.astype(_TYPES[options["to"]])


def _cast_like(_: _Options, x: np.ndarray, like: np.ndarray) -> np.ndarray:
    if like.dtype.name.startswith(("float8", "float6", "float4")):  # ONNX saturates these, and numpy does not.
        raise FxnnError(f"a cast to {like.dtype} is not supported. Keep constants in float, or in whole bytes.")
    return x.astype(like.dtype)


def _clip(
    options: _Options, x: np.ndarray, low: np.ndarray | None = None, high: np.ndarray | None = None
) -> np.ndarray:
    low, high = options.get("min", low), options.get("max", high)
    return x if low is None and high is None else np.clip(x, low, high)


def _constant(options: _Options) -> Any:
    return next((options[form] for form in _FORMS_OF_A_CONSTANT if form in options), None)


def _reshape(options: _Options, x: np.ndarray, shape: np.ndarray) -> np.ndarray:
    if options.get("allowzero"):
        return x.reshape(shape)
    return x.reshape([length or x.shape[axis] for axis, length in enumerate(shape.tolist())])


def _bounded(make: Callable[..., np.ndarray], shape: Any) -> np.ndarray:
    check_shape((max(math.prod(shape), 1),))
    return make()


def _broadcasting(function: Callable[..., np.ndarray]) -> Callable[..., np.ndarray]:
    def apply(_: _Options, *x: np.ndarray) -> np.ndarray:
        if isinstance(function, np.ufunc):  # It would write its result into one more operand.
            refuse_operands_past(function.nin, x)
        return _bounded(lambda: function(*x), np.broadcast_shapes(*(item.shape for item in x)))

    return apply


def _divide(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.trunc(a / b).astype(a.dtype) if a.dtype.kind in "iu" else a / b


def _expand(_: _Options, x: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    shape = np.broadcast_shapes(x.shape, tuple(lengths.tolist()))
    return _bounded(lambda: np.broadcast_to(x, shape), shape)


def _reducing(function: Callable[..., np.ndarray]) -> Callable[..., np.ndarray]:
    def reduce(options: _Options, x: np.ndarray, axes: np.ndarray | None = None) -> np.ndarray:
        by_default = range(0 if options.get("noop_with_empty_axes") else x.ndim)
        chosen = axes_of(options, axes) or by_default
        return function(x, axis=tuple(chosen), keepdims=bool(options.get("keepdims", 1)))

    return reduce


ON_CONSTANTS: dict[str, Callable[..., Any]] = {
    "Abs": _broadcasting(np.abs),
    "Add": _broadcasting(np.add),
    "And": _broadcasting(np.logical_and),
    "Cast": _cast,
    "CastLike": _cast_like,
    "Ceil": _broadcasting(np.ceil),
    "Clip": _clip,
    "Concat": lambda options, *x: _bounded(lambda: np.concatenate(x, options["axis"]), [sum(a.size for a in x)]),
    "Constant": _constant,
    "ConstantOfShape": lambda options, shape: _bounded(
        lambda: np.full(shape, options.get("value", np.zeros(1, np.float32))[0]), shape.tolist()
    ),
    "Cos": _broadcasting(np.cos),
    "Div": _broadcasting(_divide),
    "Equal": _broadcasting(np.equal),
    "Exp": _broadcasting(np.exp),
    "Expand": _expand,
    "Floor": _broadcasting(np.floor),
    "Gather": lambda options, x, indices: np.take(x, indices, options.get("axis", 0)),
    "Greater": _broadcasting(np.greater),
    "GreaterOrEqual": _broadcasting(np.greater_equal),
    "Identity": lambda _, x: x,
    "Less": _broadcasting(np.less),
    "LessOrEqual": _broadcasting(np.less_equal),
    "MatMul": lambda _, a, b: _bounded(lambda: a @ b, (*a.shape[:-1], *b.shape[:-2], *b.shape[1:][-1:])),
    "Max": _broadcasting(lambda *x: functools.reduce(np.maximum, x)),
    "Min": _broadcasting(lambda *x: functools.reduce(np.minimum, x)),
    "Mod": lambda options, a, b: (np.fmod if options.get("fmod") else np.mod)(a, b),
    "Mul": _broadcasting(np.multiply),
    "Neg": _broadcasting(np.negative),
    "Not": _broadcasting(np.logical_not),
    "Or": _broadcasting(np.logical_or),
    "Pow": _broadcasting(np.power),
    "Range": lambda _, start, stop, step: _bounded(lambda: np.arange(start, stop, step), [(stop - start) / step]),
    "Reciprocal": _broadcasting(np.reciprocal),
    "ReduceL2": _reducing(np.linalg.vector_norm),
    "ReduceMax": _reducing(np.max),
    "ReduceMean": _reducing(np.mean),
    "ReduceProd": _reducing(np.prod),
    "ReduceSum": _reducing(np.sum),
    "Reshape": _reshape,
    "Shape": lambda options, x: np.array(x.shape, np.int64)[options.get("start") : options.get("end")],
    "Sin": _broadcasting(np.sin),
    "Slice": _slice,
    "Sqrt": _broadcasting(np.sqrt),
    "Squeeze": lambda options, x, axes=None: np.squeeze(x, tuple(axes_of(options, axes) or ()) or None),
    "Sub": _broadcasting(np.subtract),
    "Tile": lambda _, x, counts: _bounded(lambda: np.tile(x, counts), (x.size, *counts.tolist())),
    "Transpose": lambda options, x: x.transpose(options.get("perm")),
    "Trilu": lambda options, x, k=0: (np.triu if options.get("upper", 1) else np.tril)(x, int(k)),
    "Unsqueeze": lambda options, x, axes=None: np.expand_dims(x, tuple(axes_of(options, axes) or ())),
    "Where": _broadcasting(np.where),
}


def folded(node: Node, *inputs: np.ndarray | None) -> np.ndarray:
    function = ON_CONSTANTS[node.kind]
    with np.errstate(all="ignore"):
        result = function(node.options, *fitting_operands(function, inputs))
    node.options.refuse_unread(but=_INERT)
    return np.asarray(result)
