"""fxnn_window: a whole window in each beat."""

import math
from dataclasses import replace

import numpy as np

from fxnn._support.geometry import shape_text
from fxnn.hardware.blocks.logic import counters, pipeline
from fxnn.hardware.blocks.movement.plane import Plane
from fxnn.hardware.design import Block, Logic, Memory, Stream, Timing, Trait, repeated


def can_be_walked(plane: Plane) -> bool:
    """Otherwise the first window would be sent before its sample has begun."""
    (top, _), (left, _) = plane.window.padding
    return (plane.window.spans[0] - 1, plane.window.spans[1] - 1) >= (top, left)


def _timing(plane: Plane) -> Timing:
    """It visits each pixel of the padded image once."""
    (top, _), (left, _) = plane.window.padding
    height, width = plane.window.padded(plane.spatial)
    window, (rows, columns) = plane.window, plane.spatial
    out_rows, out_columns = window.positions(plane.spatial)
    first_end = (window.spans[0] - 1) * width + window.spans[1] - 1
    gives = repeated(first_end + np.arange(out_columns) * window.strides[1], out_rows, window.strides[0] * width)
    return Timing(height * width, 2, gives, (repeated(top * width + left + np.arange(columns), rows, width),))


def whole_windows(layer: str, source: Stream, plane: Plane, pad_least: bool = False) -> Block:
    window = plane.window
    taps = math.prod(window.size)
    generics = plane.generics | {"PAD_AFTER": tuple(pad for _, pad in window.padding), "WIDTH": source.bits}
    if pad_least and source.signed and window.is_padded:
        generics["LEAST_OF"] = source.width
    positions = math.prod(window.positions(plane.spatial))
    result = replace(source, size=positions * taps * source.lanes, lanes=taps * source.lanes)
    padded = window.padded(plane.spatial)
    lines = [Memory(padded[1], (window.spans[0] - 1) * source.bits, True)] if window.spans[0] > 1 else []
    logic = Logic(gates=source.bits, flops=(math.prod(window.spans) + 1) * source.bits) + pipeline(5)
    logic += 2 * counters(*padded)
    about = f"a whole {shape_text(window.size)} window in each beat"
    return Block(
        "window", layer, about, generics, [source], result, _timing(plane), lines, logic=logic, traits=Trait.SENDS_TAPS
    )
