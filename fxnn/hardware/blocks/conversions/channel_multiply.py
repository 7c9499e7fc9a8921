"""fxnn_channel_multiply: a small per-channel multiplier, in logic. With all channels in a beat it is an adder graph."""

from fxnn.graph import primitives as p
from fxnn.hardware.blocks.conversions.constants import words
from fxnn.hardware.blocks.entity import Entity, Folding, any_lanes, lanewise, result_stream
from fxnn.hardware.blocks.logic import adder_tree
from fxnn.hardware.design import Block, Logic, Stream, ceil_log
from fxnn.hardware.targets.target import Target


def _blocks(node: p.ChannelMultiply, folding: Folding, target: Target, source: Stream) -> list[Block]:
    bits = node.multipliers.width
    result = result_stream(node, source.lanes)
    factors = words(node.multipliers.codes, source.lanes, "each channel's multiplier", width=bits)
    generics = {"BEATS": factors.beats, "FACTOR_WIDTH": bits, "FACTORS": factors.constant}
    stages = 2 + max(ceil_log(bits, target.radix), 1)
    logic = Logic(gates=bits * source.bits, flops=(1 + bits) * source.bits) + factors.logic
    logic += source.lanes * adder_tree(bits, source.width, result.width, target.radix)
    generics |= target.generics
    about, memories, adders = "each value times its channel's multiplier", [factors.memory], source.lanes * (bits - 1)
    return [
        lanewise(
            "channel_multiply", node.layer, about, generics, source, result, stages, logic, memories, adders=adders
        )
    ]


ENTITY = Entity(p.ChannelMultiply, any_lanes, _blocks, follows_lanes=True)
