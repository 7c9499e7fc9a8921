"""fxnn_skid: makes a block's ready a register. It adds no cycle, and so is no part of the timetable."""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

from fxnn.hardware.blocks.movement.ports import without_spare_row
from fxnn.hardware.design import Block, Logic, Stream, Timing, Trait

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
        delay = block.timing.delay
        may_share = run and block.has(Trait.SHARES_SKID) and run.stages + delay <= _MOST_WIRED_STAGES
        if run and (may_share or block.has(Trait.JOINS_STAGE)):
            runs[block.output] = run._replace(stages=run.stages + delay)
        elif run and block.has(Trait.IS_SINK) and not block.has(Trait.IS_VIDEO) and block.output.bits > run.source.bits:
            block = without_spare_row(block)
            if not run.has_skid:
                place = next(place for place, each in enumerate(extended) if run.source in each.inputs)
                extended[place : place + 1] = _behind_skids(extended[place])
        elif not (block.ring_frame or block.has(Trait.NEEDS_NO_SKID)):
            *skids, block = _behind_skids(block)
            extended += skids
            if block.has(Trait.SHARES_SKID):
                runs[block.output] = _Run(delay, (block.inputs or [block.output])[0], bool(skids))
        extended.append(block)
    return extended


def _behind_skids(block: Block) -> list[Block]:
    skids = [skid(block.layer, stream) for stream in block.inputs]
    return [*skids, replace(block, inputs=[each.output for each in skids])]


def skid(layer: str, source: Stream) -> Block:
    logic = Logic(gates=source.bits + 2, flops=source.bits + 1)
    generics, timing = {"WIDTH": source.bits}, Timing(source.beats)
    return Block("skid", layer, "registers ready", generics, [source], replace(source), timing, logic=logic)
