"""fxnn_compress: a wide number as a small float."""

from fxnn.graph import primitives as p
from fxnn.hardware.blocks.entity import Entity, Folding, any_lanes, lanewise, result_stream
from fxnn.hardware.design import Block, Logic, Stream, Trait
from fxnn.hardware.targets.target import Target


def _blocks(node: p.Compress, folding: Folding, target: Target, source: Stream) -> list[Block]:
    bits, kept = node.sources[0].high.bit_length(), node.mantissa_bits + 1
    stages = max((bits - kept).bit_length() if bits > kept else 0, 1)
    held = sum(min(kept + (1 << stage) - 1, bits) + stages - stage for stage in range(stages))
    logic = source.lanes * Logic(gates=held + bits / 3, flops=held)
    generics = {"NUMBER_BITS": bits, "MANTISSA_BITS": node.mantissa_bits}
    about = f"a float with {node.mantissa_bits} bits after its leading one"
    result = result_stream(node, source.lanes)
    block = lanewise("compress", node.layer, about, generics, source, result, stages, logic)
    return [block.with_trait(Trait.NEEDS_NO_SKID)]


ENTITY = Entity(p.Compress, any_lanes, _blocks)
