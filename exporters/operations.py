"""Describes tensors for the manifest, and layers for packages."""

from typing import Any

from fxnn._support.geometry import shape_text
from fxnn.graph import primitives as p
from fxnn.graph.graph import narrowing
from fxnn.graph.tensor import Tensor
from fxnn.network.integer import IntegerNetwork


def tensor_entry(tensor: Tensor) -> dict[str, Any]:
    frac_bits = tensor.frac_bits if len(tensor.frac_bits) > 1 else tensor.point
    return {"shape": tensor.shape, "width": tensor.width, "signed": tensor.signed, "frac_bits": frac_bits}


def named_numbers(nodes: list[p.Primitive]) -> dict[str, int]:
    """A layer's sizes, formats and shifts. Where it narrows more than once, each shift is named by its role."""
    numbers: dict[str, int] = {}
    for index, node in enumerate(nodes):
        is_part = any(isinstance(later, p.Concatenate) for later in nodes[index:])
        numbers |= {f"part{index}_" * is_part + name: value for name, value in node.numbers().items()}
    result = nodes[-1].result
    return numbers | {
        "output_size": result.size,
        "output_width": result.width,
        "output_frac_bits": result.point,
    }


def summary(nodes: list[p.Primitive]) -> str:
    """A layer's shapes and formats on one line."""
    own = {node.result for node in nodes}
    sources = dict.fromkeys(source for node in nodes for source in node.sources if source not in own)
    parts = [f"{shape_text(tensor.shape)} {tensor.format_text}" for tensor in (*sources, nodes[-1].result)]
    text = f"{', '.join(parts[:-1])} -> {parts[-1]}" if sources else parts[-1]
    for node in nodes:
        if isinstance(node, p.Requantize | p.Input) and node is narrowing(nodes):
            text += f", {'relu, ' * (getattr(node, 'low', None) == 0)}{node.format.rounding}, {node.format.overflow}"
        elif isinstance(node, p.Lookup):
            text += f", {node.function} by table"
    return text


def preprocessing(network: IntegerNetwork) -> dict[str, float]:
    return {"scale": network.scale, "offset": network.offset}


def input_comments(network: IntegerNetwork) -> list[str]:
    """What must be done to the data before it is rounded to input codes."""
    if network.takes_raw_input:
        return ["The input codes are the data file's own integers. Its scale and offset are folded into the weights."]
    lines = []
    if (network.scale, network.offset) != (1, 0):
        lines.append(f"The model's input is the data file's value * {network.scale!r} + {network.offset!r}.")
    if network.encodings:
        lines.append("Each feature of the input then has its own scale and offset: see encoding in manifest.json.")
    return lines
