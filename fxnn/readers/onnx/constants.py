"""ONNX operators on constants alone, such as the chains that compute a shape for Reshape."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from fxnn._support.geometry import check_shape

_Options = dict[str, Any]
_FLOAT_TYPES = (1, 10, 11, 16)  # ONNX's numbers for float32, float16, float64 and bfloat16.


def axes_of(options: _Options, axes: np.ndarray | None) -> list[int] | None:
    """Later versions of an operator take as an input what earlier ones took as an attribute."""
    return options.get("axes") if axes is None else axes.reshape(-1).tolist()


def slices_of(options: _Options, *inputs: np.ndarray | None) -> dict[int, slice]:
    given = dict(zip(("starts", "ends", "axes", "steps"), inputs))
    lists = options | {name: array.tolist() for name, array in given.items() if array is not None}
    count = len(lists["starts"])
    parts = zip(lists.get("axes", range(count)), lists["starts"], lists["ends"], lists.get("steps", [1] * count))
    return {axis: slice(start, end, step) for axis, start, end, step in parts}


def _slice(options: _Options, x: np.ndarray, *inputs: np.ndarray | None) -> np.ndarray:
    slices = {axis % x.ndim: part for axis, part in slices_of(options, *inputs).items()}
    return x[tuple(slices.get(axis, slice(None)) for axis in range(x.ndim))]


def _bounded(make: Callable[..., np.ndarray], shape: Any) -> np.ndarray:
    check_shape((max(math.prod(shape), 1),))
    return make()


def _broadcasting(function: Callable[..., np.ndarray]) -> Callable[..., np.ndarray]:
    return lambda _, *x: _bounded(lambda: function(*x), np.broadcast_shapes(*(item.shape for item in x)))


def _divide(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return a / b if a.dtype.kind == "f" else np.trunc(a / b).astype(a.dtype)


FOLDERS: dict[str, Callable[..., Any]] = {
    "Add": _broadcasting(np.add),
    "Cast": lambda options, x: x.astype(np.float32 if options["to"] in _FLOAT_TYPES else np.int64),
    "Concat": lambda options, *x: _bounded(lambda: np.concatenate(x, options["axis"]), [sum(a.size for a in x)]),
    "Constant": lambda options: next(iter(options.values())),
    "ConstantOfShape": lambda options, shape: _bounded(
        lambda: np.full(shape, options.get("value", np.zeros(1, np.float32))[0]), shape.tolist()
    ),
    "Div": _broadcasting(_divide),
    "Floor": _broadcasting(np.floor),
    "Gather": lambda options, x, indices: np.take(x, indices, options.get("axis", 0)),
    "Identity": lambda _, x: x,
    "Mul": _broadcasting(np.multiply),
    "Pow": _broadcasting(np.power),
    "Reshape": lambda _, x, shape: x.reshape([n or x.shape[i] for i, n in enumerate(shape.tolist())]),
    "Shape": lambda options, x: np.array(x.shape, np.int64)[options.get("start") : options.get("end")],
    "Slice": _slice,
    "Sqrt": _broadcasting(np.sqrt),
    "Squeeze": lambda options, x, axes=None: np.squeeze(x, tuple(axes_of(options, axes) or ()) or None),
    "Sub": _broadcasting(np.subtract),
    "Transpose": lambda options, x: x.transpose(options.get("perm")),
    "Unsqueeze": lambda options, x, axes=None: np.expand_dims(x, tuple(axes_of(options, axes) or ())),
}
