"""How much of the outputs' noise each tensor makes.

The network is cut after each tensor in turn, and the float model finishes the work. The rise in output noise
from one cut to the next is that tensor's doing.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from fxnn.analysis.measuring.diagnosis import real_values
from fxnn.data.dataset import Dataset
from fxnn.graph import primitives as p
from fxnn.graph.graph import first_of
from fxnn.graph.tensor import Tensor
from fxnn.model.layer import Layer
from fxnn.model.model import Model
from fxnn.model.operations import Embed, Linear
from fxnn.network.quantized import QuantizedNetwork

_WORK = 1 << 28  # Values computed, over all the cuts.

# Of a batch's outputs, against the float model's.
Noise = Callable[[list[np.ndarray], list[np.ndarray]], float]


class Cut(NamedTuple):
    layer: Layer
    setting: str
    tensor: Tensor


def noise_by_cut(network: QuantizedNetwork, model: Model, data: Dataset, noise_of: Noise) -> dict[Cut, float]:
    """Each one's noise for a sample. The `model` and the `data` are those that go with the network's encodings."""
    if not (cuts := list(_cuts(network, model))):
        return {}
    subset = data.split(min(max(_WORK // (model.size * len(cuts)), 4), 1000), seed=0)[0]
    results = {name: tensor for name, tensor in network.graph.layer_results.items() if name in model.by_name}
    wanted = tuple(dict.fromkeys([*results.values(), *(cut.tensor for cut in cuts)]))
    noise = np.zeros(len(cuts))
    traces = network.results(subset, wanted, batch_size=model.batch_size)
    for batch, trace in zip(subset.batches(model.batch_size), traces):
        actual = {tensor: real_values(network, tensor, codes) for tensor, codes in zip(wanted, trace)}
        expected = model.run(batch)
        values = {name: actual[tensor] for name, tensor in results.items()}
        added: dict[str, np.ndarray] = {}
        for index, cut in enumerate(cuts):
            loop = model.loops.get(cut.layer.name) if cut.setting == "weights" else None
            earlier = model.before(cut.layer) if loop else model.layers[: model.layers.index(cut.layer)]
            known = {layer.name: values[layer.name] for layer in earlier if layer.name in results}
            if loop:  # The error that these weights make at each step goes round the float loop.
                added[cut.layer.name] = actual[cut.tensor] - cut.layer.operation(values[cut.layer.inputs[0]])
            else:
                activation = cut.layer.activation if cut.setting in ("weights", "accumulator") else None
                known[cut.layer.name] = activation(actual[cut.tensor]) if activation else actual[cut.tensor]
                added = {}
            outputs = model.run(batch, known, added)
            noise[index] += noise_of(list(map(np.nan_to_num, outputs)), expected)
    rises = np.diff(np.maximum.accumulate(noise), prepend=0) / len(subset)
    return dict(zip(cuts, rises.tolist()))


def _cuts(network: QuantizedNetwork, model: Model) -> Iterator[Cut]:
    for layer in model.layers:
        nodes = network.graph.layers.get(layer.name, [])
        loop = model.loops.get(layer.name)
        if model.is_quantized:  # Only what fxnn chose can be at fault.
            if layer.name in network.plan.calibrated and not layer.quantizer:
                yield Cut(layer, "activations" if layer.inputs else "input", nodes[-1].result)
            continue
        for node in nodes:
            if isinstance(node, p.WeightedSum) and isinstance(layer.operation, Linear):
                yield Cut(layer, "weights", (first_of(nodes, p.ChannelMultiply) or node).result)
            elif isinstance(node, p.Requantize) and node.role == "accumulator" and not loop:
                yield Cut(layer, "accumulator", node.result)
        if loop and layer is not loop.layers[-1]:  # All of a loop's roundings are blamed together.
            continue
        if isinstance(layer.operation, Embed):
            yield Cut(layer, "embedding", nodes[-1].result)
        elif not layer.is_wide and any(isinstance(node, p.Input | p.Requantize | p.Compress) for node in nodes):
            yield Cut(layer, "activations" if layer.inputs else "input", nodes[-1].result)
