"""Resizing, by the nearest value or along straight lines."""

import math
from collections.abc import Callable

import numpy as np

from fxnn._support.errors import FxnnError
from fxnn._support.geometry import check_shape
from fxnn.model.building.axes import mixed_along
from fxnn.model.building.builder import Value
from fxnn.readers.onnx.node import Constant, Node, lowers

_ROUNDINGS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "floor": np.floor,
    "ceil": np.ceil,
    "round_prefer_floor": lambda x: np.ceil(x - 0.5),
    "round_prefer_ceil": lambda x: np.floor(x + 0.5),
}


@lowers("Upsample", "scales", mode=("nearest", "linear"))
@lowers(
    "Resize",
    "cubic_coeff_a extrapolation_value exclude_outside axes",
    mode=("nearest", "linear"),
    nearest_mode=tuple(_ROUNDINGS),
    coordinate_transformation_mode=("asymmetric", "half_pixel", "pytorch_half_pixel", "align_corners"),
    keep_aspect_ratio_policy=("stretch",),
)
def _resize(node: Node, x: Value, *inputs: Constant) -> Value:
    is_old = node.kind == "Upsample" or node.opset < 11
    shape = node.full_shape(x)
    given = [item for item in (inputs if is_old else inputs[1:]) if item is not None and item.size]
    target = given[0] if given else np.array(node.options["scales"])
    transformation = "asymmetric" if is_old else node.get("coordinate_transformation_mode", "half_pixel")
    rounded = _ROUNDINGS["floor" if is_old else node.get("nearest_mode", "round_prefer_floor")]
    for number, wanted in zip(node.get("axes", range(len(shape))), target.tolist(), strict=True):
        old = shape[number]
        factor, new = (wanted / old, wanted) if target.dtype.kind == "i" else (wanted, math.floor(old * wanted))
        if factor == 1:
            continue
        axis = node.axis(x, number)
        check_shape((*x.shape[:axis], new, *x.shape[axis + 1 :]))
        places = _places(transformation, old, new, factor)
        if node.get("mode", "nearest") == "nearest":
            x = node.builder.pick(x, {axis: np.clip(rounded(places), 0, old - 1).astype(int).tolist()})
        else:
            check_shape((old, new))
            shares = 1 - np.abs(np.arange(old)[:, None] - np.clip(places, 0, old - 1))
            x = mixed_along(node.builder, x, axis, np.maximum(shares, 0))
    return x


def _places(transformation: str, old: int, new: int, factor: float) -> np.ndarray:
    """Where each new value lies among the old ones."""
    index = np.arange(new)
    if transformation == "asymmetric":
        return index / factor
    if new == 1 and transformation != "half_pixel":
        return np.zeros(1)
    if transformation == "align_corners":
        if not math.isclose(old * factor, new):
            raise FxnnError("runtimes differ on align_corners with a factor that gives no whole length. Give `sizes`.")
        return index * (old - 1) / (new - 1)
    return (index + 0.5) / factor - 0.5
