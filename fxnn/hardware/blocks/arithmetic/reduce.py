"""fxnn_reduce: pooling."""

import math

import numpy as np

from fxnn.graph import primitives as p
from fxnn.hardware.blocks.entity import Entity, Folding, lane_foldings, one_input, result_stream
from fxnn.hardware.blocks.logic import counters, pipeline
from fxnn.hardware.blocks.movement.line_buffer import line_buffer
from fxnn.hardware.blocks.movement.plane import Plane
from fxnn.hardware.design import Block, Logic, Memory, Stream, Timing, repeated
from fxnn.hardware.targets.target import Target


def _foldings(node: p.Reduce, target: Target) -> list[Folding]:
    return lane_foldings(node, values=node.result.size * math.prod(node.window.size))


def _blocks(node: p.Reduce, folding: Folding, target: Target, source: Stream) -> list[Block]:
    blocks = []
    words = node.result.shape[-1] // source.lanes
    if not is_global(node) and (plane := Plane.needed(node.window, node.sources[0].shape)):
        # With all the taps of some channels in a row, nothing has to be remembered.
        blocks.append(line_buffer(node.layer, source, plane, target, groups=words, pad_least=node.maximum))
        source, words = blocks[0].output, 1
    return [*blocks, reducing(node, source, result_stream(node, source.lanes), math.prod(node.window.size), words)]


def is_global(node: p.Reduce) -> bool:
    return node.window.size == node.sources[0].shape[:-1] and not node.window.is_padded


def reducing(node: p.Reduce, source: Stream, result: Stream, taps: int, words: int) -> Block:
    gives = repeated((taps - 1) * words + np.arange(words), result.beats // words, taps * words)
    timing = Timing(source.beats, 1, gives)
    generics = {"MAXIMUM": node.maximum, "TAPS": taps, "WORDS": words} | one_input(source, result)
    about = f"the {'maximum' if node.maximum else 'sum'} of {taps:,} pixels"
    memories = [Memory(words, result.bits, True)] if words > 1 else []
    logic = Logic(result.bits, result.bits, result.bits) + counters(taps, words) + pipeline(2)
    return Block("reduce", node.layer, about, generics, [source], result, timing, memories, logic=logic)


ENTITY = Entity(p.Reduce, _foldings, _blocks, follows_lanes=True)
