"""Rearrangements that turn each pixel into a block of pixels. They need a line of memory at most, and no table."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fxnn._support.geometry import Shape
from fxnn.graph import primitives as p
from fxnn.hardware.blocks.movement.fifo import fifo
from fxnn.hardware.blocks.movement.gather import gather
from fxnn.hardware.design import Block, Stream
from fxnn.hardware.targets.target import Target


class Expansion(NamedTuple):
    """Upsampling, the zeros of a transposed convolution, depth to space, or a choice of channels."""

    picks: np.ndarray  # For each row of the block, the pixel's values in it, with -1 for zeros.
    rows: int  # Of the source.
    columns: int
    values: int  # Of one of its pixels,
    channels: int  # and of one of the result's.

    @property
    def pixels_read(self) -> int:
        """Each line is read once for each row of the block."""
        return self.rows * len(self.picks) * self.columns


def expansion_of(node: p.Primitive) -> Expansion | None:
    if not isinstance(node, p.Rearrange):
        return None
    shape, order, picks = node.sources[0].shape, node.selection.order, node.selection.picks
    if len(shape) == 5 and order[0:3:2] == (0, 1) and picks[0:3:2] == tuple(tuple(range(n)) for n in shape[:2]):
        of_one = replace(node.selection, picks=((0,), picks[1], (0,), *picks[3:]))
        block = of_one.apply(np.arange(math.prod(shape[2:])).reshape(1, 1, 1, *shape[2:]), fill=-1)
        return Expansion(block.reshape(len(picks[1]), -1), shape[0], shape[1], math.prod(shape[2:]), len(picks[-1]))
    if len(shape) not in (2, 3) or order != tuple(range(len(shape))):
        return None
    shape, picks = (1, *shape)[-3:], ((0,), *picks)[-3:]
    down, across = (_copies(chosen, length) for chosen, length in zip(picks, shape[:2]))
    if down is None or across is None:
        return None
    block = np.where(np.outer(down, across)[..., None], picks[-1], -1)
    return Expansion(block.reshape(len(down), -1), shape[0], shape[1], shape[2], len(picks[-1]))


def _copies(picks: Shape, length: int) -> np.ndarray | None:
    """If each index becomes the same run of picks: which of those are the index, and not zero."""
    if len(picks) % length:
        return None
    runs = np.reshape(picks, (length, -1))
    is_copy = runs[0] >= 0
    return is_copy if np.array_equal(runs, np.where(is_copy, np.arange(length)[:, None], -1)) else None


def expanding(layer: str, expansion: Expansion, source: Stream, target: Target) -> list[Block]:
    """The source has whole pixels in each beat."""
    pixels = source.lanes // expansion.values
    words, turns = expansion.columns // pixels, len(expansion.picks)
    blocks = []
    if turns > 1:
        blocks.append(replace(fifo(layer, source, target, words, turns), about=f"sends each line {turns} times"))
        source = blocks[0].output
    own = expansion.picks[:1] if (expansion.picks == expansion.picks[0]).all() else expansion.picks
    picks = np.hstack([np.where(own < 0, -1, own + pixel * expansion.values) for pixel in range(pixels)])
    return [*blocks, gather(layer, "each pixel's values, where the result has them", source, picks, words=words)]
