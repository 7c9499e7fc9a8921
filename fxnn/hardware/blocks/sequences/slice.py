"""fxnn_slice: a run of each pixel's channels."""

import math

import numpy as np

from fxnn.graph import primitives as p
from fxnn.hardware.blocks.entity import Entity, Folding, divisors, result_stream
from fxnn.hardware.blocks.logic import counters
from fxnn.hardware.design import Block, Logic, Stream, Timing
from fxnn.hardware.targets.target import Target


def _foldings(node: p.Slice, target: Target) -> list[Folding]:
    """The run is some whole beats, or a part of one that holds the whole pixel."""
    source = node.sources[0]
    lanes = {*divisors(math.gcd(node.start, node.stop, source.shape[-1])), source.shape[-1]}
    return [Folding(0, count, source.size // count) for count in lanes]


def _blocks(node: p.Slice, sources: list[Stream], folding: Folding, target: Target) -> list[Block]:
    (source,) = sources
    words, result = (
        node.sources[0].shape[-1] // source.lanes,
        result_stream(node, min(source.lanes, node.stop - node.start)),
    )
    first, last, low = node.start // source.lanes, (node.stop - 1) // source.lanes, node.start % source.lanes
    generics = {"WORDS": words, "FIRST": first, "LAST": last, "LOW": low * source.width}
    generics |= {"IN_WIDTH": source.bits, "OUT_WIDTH": result.bits}
    timing = Timing(source.beats, 0, np.arange(source.beats).reshape(-1, words)[:, first : last + 1].reshape(-1))
    about, logic = f"channels {node.start} to {node.stop - 1}", counters(words) + Logic(gates=4, flops=1)
    return [Block("slice", node.layer, about, generics, sources, result, timing, logic=logic)]


ENTITY = Entity(p.Slice, _foldings, _blocks, follows_lanes=True)
