"""fxnn_skid: makes a block's ready a register. It adds no cycle, and so is no part of the timetable."""

from dataclasses import replace

from fxnn.hardware.design import Block, Logic, Stream, Timing

_NEED_NONE = ("axis_output", "resize", "truncate")


def with_skids(blocks: list[Block]) -> list[Block]:
    """One goes before each input, except those of rings and output ports, whose ready is a register already.

    A change of width has no register, and passes on the ready of the block behind it.
    """
    extended = []
    for block in blocks:
        if block.timing.frees is None and block.kind not in _NEED_NONE and not block.continues:
            skids = [_skid(block.layer, stream) for stream in block.inputs]
            block.inputs = [skid.output for skid in skids]
            extended += skids
        extended.append(block)
    return extended


def _skid(layer: str, source: Stream) -> Block:
    logic, generics = Logic(gates=source.bits + 2, flops=source.bits + 1), {"WIDTH": source.bits}
    return Block(
        "skid", layer, "registers ready", generics, [source], replace(source), Timing(source.beats), logic=logic
    )
