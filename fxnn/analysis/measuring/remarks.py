"""What users should be told of a network's widths and inputs."""

import math

import numpy as np

from fxnn.data.dataset import Dataset
from fxnn.network.integer import IntegerNetwork
from fxnn.network.quantized import QuantizedNetwork
from fxnn.quantizer.calibrating.free_widths import FREE_BITS, free_layers
from fxnn.quantizer.calibrating.statistics.inner_bits import rounded_parts

_HINT_SAMPLES, _HINT_VALUES = 32, 1 << 20


def wide_tensor_lines(network: IntegerNetwork) -> list[str]:
    """Why some tensors have more bits than were asked for."""
    if not isinstance(network, QuantizedNetwork) or network.model.is_quantized:
        return []
    model, lines = network.model, []
    widths = {name: tensor.width for name, tensor in network.graph.layer_results.items()}
    wide = [name for name in free_layers(model) if widths.get(name) == FREE_BITS]
    if wide and min(widths.values()) < FREE_BITS:
        lines.append(f"Results that are only added, and global averages, keep {FREE_BITS} bits: {', '.join(wide)}.")
    parts: dict[str, list[int]] = {}
    for layer in rounded_parts(model):
        parts.setdefault(layer.owner, []).append(widths[layer.name])
    if parts:
        listed = ", ".join(f"{name} up to {max(own)}" for name, own in parts.items())
        lines.append(f"States and other inner parts have the bits that their errors need: {listed}.")
    return lines


def encoding_lines(network: IntegerNetwork) -> list[str]:
    if isinstance(network, QuantizedNetwork) and network.pixel_bits:
        return [f"The input takes plain pixels, from 0 for black to {(1 << network.pixel_bits) - 1} for white."]
    return [
        f"Input {name!r} takes the data file's own integers as its codes."
        if encoding.is_raw
        else f"Input {name!r} has an encoding: a scale and an offset for each feature, which designs and exports list."
        for name, encoding in network.encodings.items()
    ]


def raw_input_hint(network: IntegerNetwork, data: Dataset | None) -> list[str]:
    """A host that sent a file's integers as they are would get other answers, and nothing would say why."""
    if not data or network.takes_raw_input:
        return []
    count = max(_HINT_VALUES // math.prod(data.shapes[0]), 1)
    some = data.take(np.arange(min(len(data), _HINT_SAMPLES, count)))
    network = network.sized_for(some) if isinstance(network, QuantizedNetwork) else network
    values = [array[some.row_numbers].ravel() for array in some.inputs]
    codes = next(network.results(some, tuple(node.result for node in network.graph.inputs), batch_size=len(some)))
    if any((x != np.rint(x)).any() for x in values) or all((x == c.ravel()).all() for x, c in zip(values, codes)):
        return []
    formats = ", ".join(node.result.described for node in network.graph.inputs)
    return [f"The input takes codes in {formats}, not the data file's own integers. For those, add --raw-input."]
