"""fxnn_lookup: an activation by table."""

from fxnn.graph import primitives as p
from fxnn.hardware.blocks.arithmetic.s_curve import s_curve
from fxnn.hardware.blocks.entity import Entity, Folding, any_lanes, one_input, result_stream
from fxnn.hardware.blocks.logic import pipeline
from fxnn.hardware.design import Block, Constant, Logic, Memory, Stream, Timing
from fxnn.hardware.targets.target import Target


def _blocks(node: p.Lookup, sources: list[Stream], folding: Folding, target: Target) -> list[Block]:
    (source,) = sources
    if in_logic := s_curve(node, source, target):
        return in_logic
    result = result_stream(node, source.lanes)
    table = Constant(node.table.codes[None], result.width, f"{node.function} of each code from {node.first_code} up")
    generics = one_input(source, result) | {"ENTRIES": table}
    timing = Timing(source.beats, 2)
    memories = [Memory(table.rows.size, result.width, False)] * source.lanes
    about = f"{node.function} by table"
    logic = pipeline(2) + Logic(gates=source.bits, flops=result.bits)
    return [Block("lookup", node.layer, about, generics, sources, result, timing, memories, logic=logic)]


ENTITY = Entity(p.Lookup, any_lanes, _blocks)
