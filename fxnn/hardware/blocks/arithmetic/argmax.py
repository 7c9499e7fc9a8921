"""fxnn_argmax: the winning class."""

from fxnn.graph import primitives as p
from fxnn.hardware.blocks.entity import Entity, Folding, any_lanes, one_input, result_stream
from fxnn.hardware.blocks.logic import counters, pipeline
from fxnn.hardware.design import Block, Logic, Stream, Timing, ceil_log, repeated
from fxnn.hardware.targets.target import Target


def _blocks(node: p.ArgMax, folding: Folding, target: Target, source: Stream) -> list[Block]:
    classes = node.sources[0].shape[-1]
    result = result_stream(node, 1)
    gives = repeated(classes // source.lanes - 1, result.size, classes // source.lanes)
    timing = Timing(source.beats, max(ceil_log(source.lanes), 1) + 1, gives)
    generics = {"CLASSES": classes} | one_input(source, result)
    compared = Logic(adders=source.width, gates=source.width, flops=source.width + result.width)
    logic = (source.lanes + 1) * compared + counters(classes) + pipeline(ceil_log(source.lanes) + 2)
    return [Block("argmax", node.layer, "the winning class", generics, [source], result, timing, logic=logic)]


ENTITY = Entity(p.ArgMax, any_lanes, _blocks, follows_lanes=True)
