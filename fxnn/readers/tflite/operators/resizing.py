"""Resizing, by the nearest value or along straight lines."""

import numpy as np

from fxnn._support.geometry import check_shape
from fxnn.model.building.builder import Value
from fxnn.model.building.resizing import interpolated, interpolated_codes
from fxnn.readers.tflite.flatbuffer import Constant
from fxnn.readers.tflite.operator import Operator, lowers, whole_numbers

_PLACE_UNITS = 1 << 10  # For codes, TFLite counts places in so many parts of a pixel.


@lowers("RESIZE_NEAREST_NEIGHBOR RESIZE_BILINEAR", "AlignCorners HalfPixelCenters")
def _resize(op: Operator, x: Value, size: Constant) -> Value:
    op.keep_scale()
    lengths, grid = whole_numbers(size), op.result.grid()
    check_shape((*lengths, x.shape[-1]))
    aligns, centres = op.get("AlignCorners"), op.get("HalfPixelCenters")
    places = {}
    for number, new in zip((1, 2), lengths, strict=True):
        axis = op.axis(x, number)
        old, ends = x.shape[axis], bool(aligns and new > 1)
        index = np.arange(new, dtype=np.float32)
        stride = np.float32(old - ends) / np.float32(new - ends)
        if op.kind == "RESIZE_NEAREST_NEIGHBOR":
            along = np.floor((index + 0.5 * centres) * stride + 0.5 * aligns)
        elif grid:
            units = (_PLACE_UNITS * (old - ends) + (new - ends) // 2) // (new - ends)
            along = (np.arange(new) * units + centres * (units // 2 - _PLACE_UNITS // 2)) / _PLACE_UNITS
        else:
            along = (index + 0.5 * centres) * stride - 0.5 * centres
        places[axis] = np.clip(along, 0, old - 1)
    if op.kind == "RESIZE_NEAREST_NEIGHBOR":
        return op.builder.pick(x, {axis: along.astype(int).tolist() for axis, along in places.items()})
    places = {axis: along for axis, along in places.items() if len(along) != x.shape[axis]}
    return interpolated_codes(op.builder, x, places, grid, "half_away") if grid else interpolated(op.builder, x, places)
