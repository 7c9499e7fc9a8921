"""fxnn_skid: makes a block's ready a register. It adds no cycle, and so is no part of the timetable."""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fxnn.hardware.design import Block, Logic, Stream, Timing

_NEED_NONE = ("axis_output", "resize", "truncate", "slice", "admit", "state")
_MOST_WIRED_STAGES = 12  # Whether any of so many stages is empty is a small function of registers.


class _Run(NamedTuple):
    """Wired layers that follow one skid, or an input port."""

    stages: int
    source: Stream
    has_skid: bool


def with_skids(blocks: list[Block]) -> list[Block]:
    """One goes before each input, except those of rings and output ports, whose ready is a register already.

    A change of width has no register, and passes on the ready of the block behind it. Layers with wired weights that
    follow each other share one skid, since their beats are wide, and right behind an input port they need none.
    If they lead to an output port, and its beats are the wider, a skid at their start serves in place of its spare row.
    """
    readers = Counter(stream for block in blocks for stream in block.inputs)
    runs: dict[Stream, _Run] = {}
    extended: list[Block] = []
    for block in blocks:
        run = next((runs.get(stream) for stream in block.inputs if readers[stream] == 1), None)
        delay = int(np.max(block.timing.delay))
        may_join = run and block.kind == "adder_graph" and run.stages + delay <= _MOST_WIRED_STAGES
        if run and (may_join or block.continues or block.kind == "truncate"):
            runs[block.output] = run._replace(stages=run.stages + delay)
        elif run and block.kind == "axis_output" and block.output.bits > run.source.bits:
            block.generics["HAS_SPARE"] = False
            block.logic += -1 * Logic(gates=block.output.bits, flops=block.output.bits)
            if not run.has_skid:
                first = next(each for each in extended if run.source in each.inputs)
                extended.insert(extended.index(first), skid := _skid(first.layer, run.source))
                first.inputs = [skid.output]
        elif block.timing.frees is None and block.kind not in _NEED_NONE:
            skids = [_skid(block.layer, stream) for stream in block.inputs]
            block.inputs = [skid.output for skid in skids]
            extended += skids
            if block.kind in ("adder_graph", "axis_input"):
                runs[block.output] = _Run(delay, (block.inputs or [block.output])[0], bool(skids))
        extended.append(block)
    return extended


def _skid(layer: str, source: Stream) -> Block:
    logic = Logic(gates=source.bits + 2, flops=source.bits + 1)
    generics = {"WIDTH": source.bits}
    return Block(
        "skid", layer, "registers ready", generics, [source], replace(source), Timing(source.beats), logic=logic
    )
