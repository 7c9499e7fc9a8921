"""Resizing along straight lines, as a dense layer on each axis. `places` tell where each new value lies on an axis."""

from dataclasses import replace

import numpy as np

from fxnn._support.geometry import check_shape
from fxnn.model.building.axes import mixed_along
from fxnn.model.building.builder import Builder, Codes, Value
from fxnn.model.quantizers import Grid

_PLACE_BITS = 14  # A code of 8 bits times a share of so many is still exact in float32.


def interpolated(builder: Builder, x: Value, places: dict[int, np.ndarray]) -> Value:
    for axis, along in places.items():
        x = mixed_along(builder, x, axis, _shares(x.shape[axis], along))
    return x


def interpolated_codes(builder: Builder, x: Value, places: dict[int, np.ndarray], grid: Grid, rounding: str) -> Value:
    """Runtimes interpolate the codes themselves, with their zero point. Only whole numbers keep that exact."""
    grid = replace(grid, rule="onnx")
    whole = replace(grid, scale=1.0, zero_point=0)
    codes = builder.quantize(builder.scale(x, 1 / grid.scale, grid.zero_point), whole)
    for axis, along in places.items():
        fine = np.rint(along * 2**_PLACE_BITS).astype(np.int64)
        step = np.gcd.reduce([2**_PLACE_BITS, *fine]) / 2**_PLACE_BITS
        shares = _shares(x.shape[axis], fine / 2**_PLACE_BITS)
        codes = mixed_along(builder, codes, axis, shares, Codes(np.array(step), 2))
    codes = builder.quantize(codes, replace(whole, rounding=rounding))
    return builder.quantize(builder.scale(codes, grid.scale, -grid.zero_point * grid.scale), grid)


def _shares(old: int, places: np.ndarray) -> np.ndarray:
    """Of each old value in each new one."""
    check_shape((old, len(places)))
    return np.maximum(1 - np.abs(np.arange(old)[:, None] - places), 0)
