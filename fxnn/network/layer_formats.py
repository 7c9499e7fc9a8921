"""A quantized network's formats and memory, in words."""

from dataclasses import astuple, dataclass, fields

import numpy as np

from fxnn.graph import primitives as p
from fxnn.graph.graph import layer_constants
from fxnn.network.integer import IntegerNetwork


@dataclass(frozen=True)
class LayerFormats:
    layer: str
    weights: str
    bias: str
    accumulator: str
    output: str
    table: str


_MOVES = (p.Reshape, p.Slice, p.State, p.Rearrange)
FORMAT_COLUMNS = tuple(item.name for item in fields(LayerFormats))


def layer_formats(network: IntegerNetwork) -> list[LayerFormats]:
    layers = network.graph.layers.items()
    return [formats_of(name, nodes) for name, nodes in layers if is_shown(network, name, nodes)]


def format_key(network: IntegerNetwork) -> str:
    """How to read the formats in its table."""
    key = "A format such as s8/4 is signed, with 8 bits, of which 4 lie after the binary point; u is unsigned."
    if any(".." in format for row in layer_formats(network) for format in astuple(row)[1:]):
        key += "\nIn s8/3..5, each channel has its own binary point, from 3 to 5."
    return key


def is_shown(network: IntegerNetwork, name: str, nodes: list[p.Primitive]) -> bool:
    """Layers that only reshape are left out of tables, and so are inner parts that only move values."""
    hidden = _MOVES if name in network.inner_layers else (p.Reshape,)
    return not all(isinstance(node, hidden) for node in nodes)


def formats_of(name: str, nodes: list[p.Primitive]) -> LayerFormats:
    weights = multipliers = bias = accumulator = table = ""
    for node in nodes:
        if isinstance(node, p.WeightedSum):
            weights = node.weights.format_text
            accumulator = f"s{node.result.width}"
            bias = node.bias.format_text if node.bias else ""
        elif isinstance(node, p.Spectrum):
            weights, accumulator = node.cosines.format_text, f"s{node.word_bits}"
        elif isinstance(node, p.Embed):
            weights = node.weights.format_text
        elif isinstance(node, p.ChannelMultiply):
            multipliers = f" x {node.multipliers.format_text}"
        elif isinstance(node, p.Requantize) and node.role == "accumulator":
            accumulator = str(node.format)
        elif isinstance(node, p.Lookup | p.Softmax):
            table = f"{node.table.codes.size} entries, error {node.max_error:.2g}"
        elif isinstance(node, p.Threshold):
            table = f"{len(node.thresholds)} threshold{'s' if len(node.thresholds) > 1 else ''} a channel"
    output = nodes[-1].result.described
    if isinstance(last := nodes[-1], p.Truncate):
        output += f" ({_kept_text(last)})"
    elif isinstance(last, p.Narrow):
        output += f" ({np.mean(np.bitwise_count(last.highs - last.lows)):.1f} bits an element)"
    return LayerFormats(name, (weights + multipliers).lstrip(), bias, accumulator, output, table)


def _kept_text(node: p.Truncate) -> str:
    kept = [node.result.width - bits for bits in node.dropped_bits if bits < node.result.width] or [0]
    widths = sorted({min(kept), max(kept)})
    dead = node.dropped_bits.count(node.result.width)
    return f"{' to '.join(map(str, widths))} bits kept" + (f", {dead} of its channels dropped" if dead else "")


def memory_summary(network: IntegerNetwork) -> str:
    tables = sum(constant.bits for name, constant in layer_constants(network.graph.nodes) if name == "table")
    has_multipliers = any(isinstance(node, p.ChannelMultiply) for node in network.graph.nodes)
    kinds = "weights, biases, multipliers and shifts" if has_multipliers else "weights, biases and shifts"
    text = f"{network.parameter_bits:,} bits of {kinds}"
    return f"{text}, and {tables:,} of tables." if tables else f"{text}."
