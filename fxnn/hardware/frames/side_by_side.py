"""Several pixels in a beat: copies of the blocks that work on one, and the windows that feed them."""

import math
from dataclasses import replace

import numpy as np

from fxnn._support.geometry import Window
from fxnn.graph import primitives as p
from fxnn.hardware.blocks.movement.gather import gather
from fxnn.hardware.blocks.movement.plane import Plane
from fxnn.hardware.blocks.movement.window import can_be_walked, whole_windows
from fxnn.hardware.blocks.sequences.history import history
from fxnn.hardware.blocks.sequences.slice import slice_block
from fxnn.hardware.design import Block, Stream, Timing


def can_be_copied(block: Block) -> bool:
    """Whether it takes and gives a beat in every step, and so keeps nothing from one pixel to the next."""
    return {stream.beats for stream in (*block.inputs, block.output)} == {block.timing.steps} and not block.timing.lead


def copied(block: Block, copies: int, inputs: list[Stream]) -> Block:
    made = block.multipliers
    return replace(
        block,
        inputs=inputs,
        output=replace(block.output, lanes=copies * block.output.lanes),
        timing=Timing(block.timing.steps // copies, block.timing.delay, needs=(None,) * len(inputs)),
        memories=[*block.memories] * copies,
        multipliers=made
        and made._replace(
            number=copies * made.number, around=copies * made.around, after=copies * made.after, dsps=copies * made.dsps
        ),
        logic=copies * block.logic,
        adders=copies * block.adders,
        copies=copies,
    )


def pixels_after(pixels: int, stride: int) -> int | None:
    """The results in a beat, or None if they would come now so and now so."""
    return max(pixels // stride, 1) if pixels % stride == 0 or stride % pixels == 0 else None


def plane_of_beats(plane: Plane, pixels: int) -> Plane | None:
    """The window over whole beats that holds a beat's own windows. None if the lines do not divide into such beats."""
    window, (rows, columns) = plane.window, plane.spatial
    stride, left = window.strides[1], window.padding[1][0]
    results, out_columns = pixels_after(pixels, stride), window.positions(plane.spatial)[1]
    if not results or columns % pixels or out_columns % results:
        return None
    before, step = math.ceil(left / pixels), max(stride // pixels, 1)
    size = math.ceil((-left % pixels + (results - 1) * stride + window.spans[1]) / pixels)
    after = (out_columns // results - 1) * step + size - before - columns // pixels
    size -= min(after, 0)  # Beats that no window reads must not start another.
    padding = window.padding[0], (before, max(after, 0))
    beats = Window((window.size[0], size), (window.strides[0], step), (window.dilation[0], 1), padding)
    wide = Plane(beats, (rows, columns // pixels))
    return wide if can_be_walked(wide) and (beats.padded(wide.spatial)[1] > 1 or rows == 1) else None


def wide_windows(layer: str, source: Stream, plane: Plane, pixels: int, pad_least: bool) -> list[Block]:
    """They give the windows of a beat's results, one after another."""
    wide, window = plane_of_beats(plane, pixels), plane.window
    assert wide
    results = max(pixels // window.strides[1], 1)
    result, row, tap = np.indices((results, *window.size)).reshape(3, -1)
    columns = -window.padding[1][0] % pixels + result * window.strides[1] + tap * window.dilation[1]
    picks = row * wide.window.size[1] * pixels + columns
    beats = replace(whole_windows(layer, source, wide, pad_least), about=f"the beats around {results} pixels")
    about = f"the window of each of {results} pixels"
    return [beats, gather(layer, about, beats.output, picks[None], source.lanes // pixels)]


def wide_history(node: p.History, source: Stream, steps: int) -> list[Block]:
    """It makes the taps of every step, and then drops those that a stride passes over."""
    blocks = [history(replace(node, stride=1, phase=0), source, steps)]
    beat, place = divmod(node.phase, steps)
    if node.stride > 1:
        picks = np.arange(place, steps, node.stride)[None]
        blocks.append(gather(node.layer, "the steps of its stride", blocks[0].output, picks, node.result.shape[-1]))
    if node.stride > steps:
        taps, words = blocks[-1].output, node.stride // steps
        result = replace(taps, size=node.result.size)
        blocks.append(slice_block(node.layer, "the beats of its stride", taps, result, words, range(beat, beat + 1)))
    return blocks
