"""fxnn_history: the taps of a causal window on an endless signal."""

import numpy as np

from fxnn.graph import primitives as p
from fxnn.hardware.blocks.entity import Entity, Folding, divisors, result_stream
from fxnn.hardware.blocks.logic import counters, pipeline
from fxnn.hardware.design import Block, Logic, Memory, Stream, Timing
from fxnn.hardware.targets.target import Target


def _foldings(node: p.History, target: Target) -> list[Folding]:
    source = node.sources[0]
    return [Folding(0, lanes, source.size // lanes) for lanes in divisors(source.shape[-1])]


def _blocks(node: p.History, folding: Folding, target: Target, source: Stream) -> list[Block]:
    return [history(node, source)]


def history(node: p.History, source: Stream, steps: int = 1) -> Block:
    """With several `steps` in a beat, the node has no stride."""
    result = result_stream(node, source.lanes * node.taps)
    words = source.beats * steps // node.sources[0].shape[0]
    generics = {"TAPS": node.taps, "DILATION": node.dilation, "STRIDE": node.stride, "PHASE": node.phase}
    generics |= {"WORDS": words, "LANES": source.lanes, "WIDTH": source.width} | ({"STEPS": steps} if steps > 1 else {})
    timing = Timing(source.beats, 2, np.arange(source.beats).reshape(-1, node.stride, words)[:, node.phase].reshape(-1))
    depth, rest = divmod(node.dilation * words, steps)
    past = result.bits - source.bits
    memories = [Memory(depth, past, True)] if depth > 1 and past else []
    logic = Logic(gates=past, flops=source.bits + result.bits + past * ((depth == 1) + rest / steps)) + pipeline(4)
    logic += counters(words, node.stride, depth, depth)
    about = f"each value, and {node.taps - 1} earlier ones"
    return Block("history", node.layer, about, generics, [source], result, timing, memories, logic=logic)


ENTITY = Entity(p.History, _foldings, _blocks, follows_lanes=True)
