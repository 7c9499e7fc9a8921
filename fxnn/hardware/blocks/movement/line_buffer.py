"""fxnn_line_buffer: sliding windows, tap by tap."""

import math
from dataclasses import replace

import numpy as np

from fxnn._support.geometry import shape_text
from fxnn.hardware.blocks.logic import counters, pipeline
from fxnn.hardware.blocks.movement.plane import Plane
from fxnn.hardware.blocks.movement.ring import ring_timing
from fxnn.hardware.design import Block, Logic, Stream, Trait, ceil_log
from fxnn.hardware.targets.target import Target


def line_buffer(
    layer: str,
    source: Stream,
    plane: Plane,
    target: Target,
    groups: int = 1,
    repeats: int = 1,
    pad_least: bool = False,
    pixels: int = 1,
) -> Block:
    """It sends the windows of so many `pixels` side by side."""
    rows, columns = plane.spatial
    out_rows, out_columns = plane.window.positions(plane.spatial)
    moves, taps = out_rows * math.ceil(out_columns / pixels), math.prod(plane.window.size)
    words = source.beats // (rows * columns)
    group_words = words // groups
    move_steps = repeats * taps * words
    steps = moves * move_steps

    def reads() -> tuple[np.ndarray, np.ndarray]:
        awaited, corners = _walk(plane, pixels)
        read, firsts = np.unique(awaited, return_index=True)
        move, tap = np.divmod(firsts[read >= 0, None], taps)
        group, word = np.divmod(np.arange(words), group_words)
        needs = np.full((rows * columns + 1, words), steps - 1)
        needs[read[read >= 0]] = move * move_steps + (group * repeats * taps + tap) * group_words + word
        needs[-2, -1] = min(needs[-2, -1], needs[-1, 0])  # A word past the frame is there once the whole frame is.
        return needs[:-1].reshape(-1), np.maximum.accumulate(corners) * words

    generics = plane.generics | {"OUT_ROWS": out_rows, "OUT_COLUMNS": out_columns, "WORDS": words}
    generics |= {"GROUPS": groups, "REPEATS": repeats, "PIXELS": pixels, "LANES": source.lanes, "WIDTH": source.width}
    generics |= target.generics
    if pad_least and source.signed:
        generics["PAD_LEAST"] = True
    about = f"{shape_text(plane.window.size)} windows, tap by tap" + (f", {pixels} at a time" if pixels > 1 else "")
    result = replace(source, size=steps * pixels * source.lanes, lanes=pixels * source.lanes)
    timing = ring_timing(steps, reads, target)
    address = ceil_log(source.beats + 1)
    logic = counters(group_words, *plane.window.size, repeats, groups, out_rows, out_columns) + pipeline(6)
    logic += Logic(adders=address, gates=address, flops=3 * address)
    if plane.window.is_padded:
        places = ceil_log(rows + 2) + ceil_log(columns + 2)
        logic += Logic(adders=2 * places, gates=places + result.bits, flops=places)
    logic += (pixels - 1) * Logic(adders=address + ceil_log(columns + 2), flops=2)
    block = Block("line_buffer", layer, about, generics, [source], result, timing, logic=logic, ring_frame=source.beats)
    keeps_order = pixels == 1 or (words == 1 and out_columns % pixels == 0)
    return block.with_trait(Trait.SENDS_TAPS) if keeps_order else block


def _walk(plane: Plane, pixels: int) -> tuple[np.ndarray, np.ndarray]:
    """For each move of the windows, the pixel that each tap waits for, and the first window's corner.

    A tap waits for that of the last window, or for none (-1) if all lie outside. A corner that lies outside is zero.
    """
    window, (rows, columns) = plane.window, plane.spatial
    out_rows, out_columns = window.positions(plane.spatial)
    counts = out_rows, math.ceil(out_columns / pixels) * pixels
    row, column = (
        np.arange(count)[:, None] * stride + np.arange(size) * dilation - before
        for count, stride, size, dilation, (before, _) in zip(
            counts, window.strides, window.size, window.dilation, window.padding
        )
    )
    # The axes are: row of windows, move, tap row, tap column, and for the columns the window.
    row, column = row[:, None, :, None], column.reshape(-1, pixels, 1, window.size[1]).transpose(0, 2, 3, 1)
    row_is_inside, column_is_inside = (row >= 0) & (row < rows), (column >= 0) & (column < columns)
    last = np.minimum(row * columns + column[..., -1], rows * columns)
    awaited = np.where(row_is_inside & column_is_inside.any(-1), last, -1)
    first = (row * columns + column[..., 0]) * (row_is_inside & column_is_inside[..., 0])
    return awaited.reshape(-1, math.prod(window.size)), first[:, :, 0, 0].reshape(-1)
