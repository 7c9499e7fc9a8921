"""Finds the branches that can take their values from a convolution's window buffer, and so need less of their own.

A residual branch waits for the convolutions beside it. The first of those holds the branch's values for some rows, and
sends each of them once as a certain tap of a window. From there the branch has only the rest of the way to wait.
"""

import itertools
import math
from dataclasses import replace
from typing import NamedTuple

from fxnn._support.geometry import Window
from fxnn.graph import primitives as p
from fxnn.graph.graph import Graph
from fxnn.graph.tensor import Tensor
from fxnn.hardware.blocks.sequences.slice import slice_block
from fxnn.hardware.design import Block, Stream, Trait


class Tap(NamedTuple):
    dot: p.WeightedSum
    number: int  # In the window, row by row.


def taps_of(graph: Graph) -> dict[p.Primitive, Tap]:
    """For each node that may read a tap in place of a convolution's input."""
    taps = {}
    for dot in graph.weighted_sums:
        readers = [node for node in graph.consumers[dot.sources[0]] if node not in taps and node not in graph.loops]
        if dot.window and max(dot.window.size) > 1 and len(readers) > 1:
            for reader in readers:
                number = _tap_read_by(reader, dot.window, dot.sources[0].shape[:-1])
                if number is not None and _waits_for(reader, dot, graph):
                    taps[reader] = Tap(dot, number)
    return taps


def is_strided(node: p.Primitive) -> bool:
    return isinstance(node, p.WeightedSum) and node.window is not None and max(node.window.strides) > 1


def on_tap(node: p.Primitive) -> p.Primitive:
    """Returns the node as it reads a tap, which has made any strides already."""
    if not is_strided(node):
        return node
    assert isinstance(node, p.WeightedSum) and node.window
    (source,) = node.sources
    sampled = replace(source, shape=(*node.result.shape[:-1], source.shape[-1]))
    return replace(node, sources=(sampled,), window=replace(node.window, strides=node.window.size))


def tap_of(layer: str, windows: Block, tap: int) -> Block:
    """Returns a block that takes one tap of each window from what a buffer sends."""
    generics, source = windows.generics, windows.output
    taps = math.prod(generics["KERNEL"])
    about = f"the branch's values, from tap {tap} of the windows of {windows.layer}"
    if windows.ring_frame:  # The taps come one after another, and perhaps several times.
        words, sent = generics["WORDS"] // generics["GROUPS"], generics["REPEATS"] * taps
        result = replace(source, size=source.size // sent)
        block = slice_block(layer, about, source, result, sent * words, range(tap * words, (tap + 1) * words))
    else:
        result = replace(source, size=source.size // taps, lanes=source.lanes // taps)
        block = slice_block(layer, about, source, result, 1, range(1), tap * result.lanes)
    return block.with_trait(Trait.TAKES_TAP)


def with_late_branches(blocks: list[Block]) -> list[Block]:
    """A line buffer that starts late must not be hurried by a branch on its tap, which would only wait for longer."""
    branches: set[Stream] = set()
    result = []
    for block in blocks:
        if block.has(Trait.TAKES_TAP) or (len(block.inputs) == 1 and block.inputs[0] in branches):
            branches.add(block.output)
            block = block.with_trait(Trait.MAY_RUN_LATE)
        result.append(block)
    return result


def _tap_read_by(reader: p.Primitive, window: Window, spatial: tuple[int, ...]) -> int | None:
    strides, positions = (1,) * len(spatial), spatial
    if isinstance(reader, p.WeightedSum) and reader.window and _is_pointwise(reader):
        strides, positions = reader.window.strides, reader.window.positions(spatial)
    if (window.strides, window.positions(spatial)) != (strides, positions):
        return None
    offsets = itertools.product(*(range(0, span, step) for span, step in zip(window.spans, window.dilation)))
    before = tuple(pad for pad, _ in window.padding)
    return next((number for number, offset in enumerate(offsets) if offset == before), None)


def _is_pointwise(node: p.Primitive) -> bool:
    if isinstance(node, p.WeightedSum):
        return not node.window or (max(node.window.size) == 1 and not node.window.is_padded)
    return isinstance(node, p.Requantize | p.Rescale | p.Offset | p.Truncate | p.ChannelMultiply | p.Lookup)


def _waits_for(node: p.Primitive, dot: p.WeightedSum, graph: Graph) -> bool:
    """Whether it leads, pixel by pixel, to a meeting with what the convolution gives."""
    while _is_pointwise(node) and len(graph.consumers[node.result]) == 1:
        (node,) = graph.consumers[node.result]
    after: set[Tensor] = {dot.result}
    for each in graph.nodes:
        if after.intersection(each.sources):
            after.add(each.result)
    return isinstance(node, p.Add | p.Multiply | p.Concatenate) and node.result in after
