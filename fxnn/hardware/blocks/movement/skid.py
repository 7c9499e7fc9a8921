"""fxnn_skid: makes a block's ready a register. It adds no cycle, and so is no part of the timetable."""

from collections import Counter
from dataclasses import replace

import numpy as np

from fxnn.hardware.design import Block, Logic, Stream, Timing

_NEED_NONE = ("axis_output", "resize", "truncate")
_MOST_WIRED_STAGES = 12  # Whether any of so many stages is empty is a small function of registers.


def with_skids(blocks: list[Block]) -> list[Block]:
    """One goes before each input, except those of rings and output ports, whose ready is a register already.

    A change of width has no register, and passes on the ready of the block behind it. Layers with wired weights that
    follow each other share one skid, since their beats are wide, and right behind an input port they need none.
    """
    readers = Counter(stream for block in blocks for stream in block.inputs)
    wired_stages: dict[Stream, int] = {}  # Since the last skid, for the streams that come from wired layers or ports.
    extended = []
    for block in blocks:
        before = next((wired_stages.get(stream) for stream in block.inputs if readers[stream] == 1), None)
        delay = int(np.max(block.timing.delay))
        stages = (before or 0) + delay
        may_join = block.kind == "adder_graph" and stages <= _MOST_WIRED_STAGES
        if before is not None and (may_join or block.continues or block.kind == "truncate"):
            wired_stages[block.output] = stages
        elif block.timing.frees is None and block.kind not in _NEED_NONE:
            skids = [_skid(block.layer, stream) for stream in block.inputs]
            block.inputs = [skid.output for skid in skids]
            extended += skids
            if block.kind in ("adder_graph", "axis_input"):
                wired_stages[block.output] = delay
        extended.append(block)
    return extended


def _skid(layer: str, source: Stream) -> Block:
    logic, generics = Logic(gates=source.bits + 2, flops=source.bits + 1), {"WIDTH": source.bits}
    return Block(
        "skid", layer, "registers ready", generics, [source], replace(source), Timing(source.beats), logic=logic
    )
