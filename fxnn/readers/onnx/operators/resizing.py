"""Resizing, by the nearest value or along straight lines."""

import math
from collections.abc import Callable

import numpy as np

from fxnn._support.errors import FxnnError
from fxnn._support.geometry import check_shape
from fxnn.model.building.builder import Value
from fxnn.model.building.resizing import interpolated, interpolated_codes
from fxnn.readers.onnx.node import ON_INTEGERS, Constant, Node, lowers

_Rounding = Callable[[np.ndarray], np.ndarray]
_ROUNDINGS: dict[str, _Rounding] = {
    "floor": np.floor,
    "ceil": np.ceil,
    "round_prefer_floor": lambda x: np.ceil(x - 0.5),
    "round_prefer_ceil": lambda x: np.floor(x + 0.5),
}


@lowers("Upsample", "scales", mode=("nearest", "linear"))
def _upsample(node: Node, x: Value, scales: Constant = None) -> Value:
    return _resized(node, x, np.array(node.options["scales"]) if scales is None else scales, "asymmetric", np.floor)


@lowers(
    "Resize",
    "axes",
    inert="cubic_coeff_a extrapolation_value exclude_outside",  # Like the region, they serve only other modes.
    mode=("nearest", "linear"),
    nearest_mode=tuple(_ROUNDINGS),
    coordinate_transformation_mode=("asymmetric", "half_pixel", "pytorch_half_pixel", "align_corners"),
    keep_aspect_ratio_policy=("stretch",),
)
def _resize(node: Node, x: Value, region: Constant = None, scales: Constant = None, sizes: Constant = None) -> Value:
    if node.opset < 11:  # It had no region yet, and its scales stood there.
        return _upsample(node, x, region)
    targets = [each for each in (scales, sizes) if each is not None and each.size]
    if len(targets) != 1:
        raise FxnnError("it needs either scales or sizes. Export the model with one of them.")
    transformation = node.get("coordinate_transformation_mode", "half_pixel")
    return _resized(node, x, targets[0], transformation, _ROUNDINGS[node.get("nearest_mode", "round_prefer_floor")])


def _resized(node: Node, x: Value, target: np.ndarray, transformation: str, rounded: _Rounding) -> Value:
    shape = node.full_shape(x)
    places = {}
    for number, wanted in zip(node.get("axes", range(len(shape))), target.tolist(), strict=True):
        old = shape[number]
        factor, new = (wanted / old, wanted) if target.dtype.kind == "i" else (wanted, math.floor(old * wanted))
        if factor == 1:
            continue
        axis = node.axis(x, number)
        check_shape((*x.shape[:axis], new, *x.shape[axis + 1 :]))
        places[axis] = np.clip(_places(transformation, old, new, factor), 0, old - 1)
        if node.opset < 11 and node.get("mode") != "linear" and factor < 1 and (places[axis] % 1).any():
            raise FxnnError("runtimes differ on which value it keeps. Export the model with opset 11 or later.")
    if node.get("mode", "nearest") == "nearest":
        for axis, along in places.items():
            x = node.builder.pick(x, {axis: rounded(along).astype(int).tolist()})
        return x
    if node.grid:  # onnxruntime drops the fractions.
        return interpolated_codes(node.builder, x, places, node.grid, "to_zero")
    if node.integer_type:
        raise FxnnError(ON_INTEGERS)
    return interpolated(node.builder, x, places)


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
