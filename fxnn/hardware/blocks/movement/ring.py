"""fxnn_ring: the buffer inside a line buffer and a rearrangement."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np

from fxnn.hardware.blocks.logic import counters, pipeline
from fxnn.hardware.design import Block, Logic, Memory, Timing, ceil_log
from fxnn.hardware.targets.target import Target


def ring_delay(target: Target) -> int:
    return 1 + target.is_deep


def ring_timing(steps: int, reads: Callable[[], tuple[np.ndarray, np.ndarray]], target: Target) -> Timing:
    """`reads` gives the step that first reads each word, and the first word still needed in each of some equal runs."""
    reads = cache(reads)

    def needs() -> np.ndarray:
        first_needs = np.minimum.accumulate(reads()[0][::-1])[::-1].copy()
        first_needs[0] = 0  # Even padding waits for its sample to begin.
        return first_needs

    def frees() -> np.ndarray:
        first_reads, keeps = reads()
        runs = np.searchsorted(keeps, np.arange(len(first_reads)), "right")
        return np.minimum(runs * (steps // len(keeps)), steps - 1)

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
