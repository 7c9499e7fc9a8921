"""fxnn_slice: a run of each pixel's channels."""

import math

import numpy as np

from fxnn.graph import primitives as p
from fxnn.hardware.blocks.entity import Entity, Folding, divisors, result_stream
from fxnn.hardware.blocks.logic import counters
from fxnn.hardware.design import Block, Logic, Stream, Timing, Trait, repeated
from fxnn.hardware.targets.target import Target


def _foldings(node: p.Slice, target: Target) -> list[Folding]:
    """The run is some whole beats, or a part of one that holds the whole pixel."""
    source = node.sources[0]
    lanes = {*divisors(math.gcd(node.start, node.stop, source.shape[-1])), source.shape[-1]}
    return [Folding(0, count, source.size // count) for count in lanes]


def _blocks(node: p.Slice, folding: Folding, target: Target, source: Stream) -> list[Block]:
    words = node.sources[0].shape[-1] // source.lanes
    result = result_stream(node, min(source.lanes, node.stop - node.start))
    kept = range(node.start // source.lanes, (node.stop - 1) // source.lanes + 1)
    about = f"channels {node.start} to {node.stop - 1}"
    return [slice_block(node.layer, about, source, result, words, kept, node.start % source.lanes)]


def slice_block(
    layer: str, about: str, source: Stream, result: Stream, words: int, kept: range, lane: int = 0
) -> Block:
    """Of every so many beats, it passes the kept ones on, from this lane up."""
    generics = {"WORDS": words, "FIRST": kept[0], "LAST": kept[-1], "LOW": lane * source.width}
    generics |= {"IN_WIDTH": source.bits, "OUT_WIDTH": result.bits}
    timing = Timing(source.beats, 0, repeated(np.array(kept), source.beats // words, words))
    logic = counters(words) + Logic(gates=4, flops=1)
    return Block("slice", layer, about, generics, [source], result, timing, logic=logic, traits=Trait.NEEDS_NO_SKID)


ENTITY = Entity(p.Slice, _foldings, _blocks, follows_lanes=True)
