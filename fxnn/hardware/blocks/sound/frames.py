"""fxnn_frames: overlapping runs of a signal, for an FFT or as a sliding window."""

from typing import Any

import numpy as np

from fxnn.graph import primitives as p
from fxnn.hardware.blocks.entity import Entity, Folding, result_stream
from fxnn.hardware.blocks.logic import counters
from fxnn.hardware.blocks.movement import rearrange
from fxnn.hardware.design import Block, Constant, Logic, Stream, Timing, Trait
from fxnn.hardware.targets.target import Target


def _foldings(node: p.Frames, target: Target) -> list[Folding]:
    padded = node.framing.span * node.sources[0].shape[1]
    return [Folding(0, 1, max(node.result.size, node.sources[0].size, 0 if node.past else padded))]


def _blocks(node: p.Frames, folding: Folding, target: Target, source: Stream) -> list[Block]:
    blocks = []
    if not node.past and (padding := node.framing.padding(node.sources[0].shape)):
        blocks = rearrange.ENTITY.blocks(p.Rearrange(node.layer, node.sources, padding), folding, target, source)
    return [*blocks, _frames(node, blocks[-1].output if blocks else source)]


def _frames(node: p.Frames, source: Stream) -> Block:
    framing, channels, result = node.framing, node.sources[0].shape[1], result_stream(node, 1)
    size, stride, lead = (channels * each for each in (framing.size, framing.stride, framing.before * bool(node.past)))
    last = result.beats - 1
    tail = lead + source.beats - channels * framing.span

    def needs() -> np.ndarray:
        words = lead + np.arange(source.beats)
        first_frames = np.maximum(-((size - 1 - words) // stride), 0)
        steps = np.minimum(first_frames * (size - stride) + words, last)
        steps[0] = 0  # Even the past waits for its sample to begin.
        return steps

    def frees() -> np.ndarray:
        return np.minimum((np.arange(source.beats) // stride + 1) * size - 1, last)

    generics: dict[str, Any] = {"SIZE": size, "STRIDE": stride, "FRAMES": framing.count, "TAIL": tail}
    generics |= {"WIDTH": source.width}
    logic = counters(size, framing.count) + Logic(flops=source.width)
    if node.past:
        past = node.past if len(set(node.past)) > 1 else node.past[:1]
        generics |= {"IS_ENDLESS": True, "LEAD": lead, "PAST": Constant(np.array([past]), source.width + 1, "silence")}
        logic += counters(lead + 1, len(past)) + Logic(gates=source.width * (1 + len(past) / 12))
    timing = Timing(result.beats, 2, needs=(needs,), frees=frees, keeps=lead)
    about = f"runs of {framing.size} steps, {framing.stride} apart"
    return Block(
        "frames",
        node.layer,
        about,
        generics,
        [source],
        result,
        timing,
        logic=logic,
        traits=Trait.STARTS_LATE,
        ring_frame=size,
    )


ENTITY = Entity(p.Frames, _foldings, _blocks)
