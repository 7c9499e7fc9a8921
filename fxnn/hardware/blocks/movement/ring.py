"""fxnn_ring: the buffer inside a line buffer and a rearrangement."""

import numpy as np

from fxnn.hardware.blocks.logic import counters, pipeline
from fxnn.hardware.design import Block, Logic, Memory, Timing, levels
from fxnn.hardware.targets.target import Target


def ring_delay(target: Target) -> int:
    return 1 + target.is_deep


def ring_timing(steps: int, first_reads: np.ndarray, keeps: np.ndarray, target: Target) -> Timing:
    """`keeps` holds the first word still needed, for each of so many equal runs of steps."""
    needs = np.minimum.accumulate(first_reads[::-1])[::-1].copy()
    needs[0] = 0  # Even padding waits for its sample to begin.
    frees = np.minimum(np.searchsorted(keeps, np.arange(len(needs)), "right") * (steps // len(keeps)), steps - 1)
    return Timing(steps, ring_delay(target), needs=(needs,), frees=frees)


def give_depth(block: Block, depth: int) -> None:
    """Only the timetable can tell how much a ring must hold."""
    (source,) = block.inputs
    frame = block.generics.get("WORDS", 1) if block.kind == "fifo" else source.beats
    number = levels(frame + depth + 1)
    block.generics["DEPTH"] = depth
    block.memories.append(Memory(depth, source.bits, True))
    block.logic += Logic(adders=2 * number + levels(depth) + levels(frame), gates=2 * number, flops=3 * number)
    block.logic += counters(frame, depth // frame + 2) + pipeline(3)
    if "DEEP" in block.generics:
        block.logic += Logic(flops=source.bits)
