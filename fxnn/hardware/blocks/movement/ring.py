"""fxnn_ring: the buffer inside a line buffer and a rearrangement."""

from dataclasses import replace

import numpy as np

from fxnn.hardware.blocks.logic import counters, pipeline
from fxnn.hardware.design import Block, Logic, Memory, Timing, ceil_log
from fxnn.hardware.targets.target import Target


def ring_delay(target: Target) -> int:
    return 1 + target.is_deep


def ring_timing(steps: int, first_reads: np.ndarray, keeps: np.ndarray, target: Target) -> Timing:
    """`keeps` holds the first word still needed, for each of so many equal runs of steps."""
    needs = np.minimum.accumulate(first_reads[::-1])[::-1].copy()
    needs[0] = 0  # Even padding waits for its sample to begin.
    frees = np.minimum(np.searchsorted(keeps, np.arange(len(needs)), "right") * (steps // len(keeps)), steps - 1)
    return Timing(steps, ring_delay(target), needs=(needs,), frees=frees)


def with_depth(block: Block, depth: int, target: Target) -> Block:
    """Returns the block with its ring, since only the timetable can tell how much that must hold."""
    (source,), frame = block.inputs, block.ring_frame
    number = ceil_log(frame + depth + 1)
    logic = block.logic + Logic(
        adders=2 * number + ceil_log(depth) + ceil_log(frame), gates=2 * number, flops=3 * number
    )
    logic += counters(frame, depth // frame + 2) + pipeline(3)
    readers = block.generics.get("PIXELS", 1)
    logic += Logic(flops=readers * source.bits * target.is_deep)
    memories = [*block.memories, *[Memory(depth, source.bits, True)] * readers]
    return replace(block, generics={**block.generics, "DEPTH": depth}, memories=memories, logic=logic)
