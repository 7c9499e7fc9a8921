"""Divides the noise and the cost of a trial among the several layers that it narrowed.

Each layer's own error is added to the float model, which runs on from there. That takes a few samples and no
quantizing, and so far less time than a trial for each layer would.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fxnn.analysis.exploring.experiment import Experiment
from fxnn.analysis.exploring.search.searcher import Searcher
from fxnn.analysis.measuring.diagnosis import real_values
from fxnn.config.scopes import Config
from fxnn.graph.graph import Graph
from fxnn.model.heads import for_logits
from fxnn.model.layer import Layer
from fxnn.model.patching import in_patches
from fxnn.network.quantized import QuantizedNetwork

_WORK = 1 << 25  # Values computed, over all layers' probes.
_LEAST_SAMPLES, _MOST_SAMPLES = 4, 256


class Shares(NamedTuple):
    noises: dict[str, float]  # That the errors of each probed layer make, as a share of the outputs' variance.
    costs: dict[str, int]  # Of every layer, in order.


def shares_of(searcher: Searcher, trials: Sequence[tuple[Config, list[str]]]) -> list[Shares]:
    """For each configuration, with the layers to probe."""
    found = dict(searcher.runner.each(_shares, [(*trial, searcher.objective) for trial in trials]))
    return [found[index] for index in range(len(trials))]


def _shares(experiment: Experiment, config: Config, layers: Sequence[str], objective: str) -> Shares:
    network = experiment.network(config)
    costs = {name: _cost(Graph(tuple(nodes), ()), objective) for name, nodes in network.graph.layers.items()}
    return Shares(_noises(experiment, network, layers), costs)


def _cost(layer: Graph, objective: str) -> int:
    return layer.bit_operations if objective == "bit_operations" else layer.parameter_bits


def _noises(experiment: Experiment, network: QuantizedNetwork, names: Sequence[str]) -> dict[str, float]:
    data = in_patches(experiment.model, experiment.evaluator.data, seed=0)
    network = network.sized_for(data)
    model = for_logits(network.plan.computed)
    network = network if model is network.plan.computed else network.with_output("logits")
    count = min(max(_WORK // (model.size * len(names)), _LEAST_SAMPLES), _MOST_SAMPLES)
    data = data.split(count, seed=0)[0]
    tensors = {name: x for name, x in network.graph.layer_results.items() if name in model.by_name}
    codes = next(network.results(data, tuple(tensors.values()), threads=experiment.threads, batch_size=count))
    ours = {name: real_values(network, tensor, each) for (name, tensor), each in zip(tensors.items(), codes)}
    batch = next(network.for_decoding(data).batches(count))
    clean = {layer.name: after for layer, _, after in model.walk(batch)}

    def own_error(layer: Layer) -> np.ndarray:
        """What it adds to that of its inputs."""
        if layer.name in model.states:
            return np.zeros(1, np.float32)
        sources = (ours[name] for name in layer.inputs)
        exact = layer.finished(layer.operation(*sources)) if layer.inputs else clean[layer.name]
        return np.asarray(ours[layer.name] - exact)

    noises = dict.fromkeys(names, 0.0)
    for name in names:
        layers = [model.by_name[name]] if name in model.by_name else [x for x in model.layers if x.owner == name]
        if not layers:
            continue
        known = {each.name: clean[each.name] for each in model.before(layers[0])}
        outputs = model.run(batch, known, {layer.name: own_error(layer) for layer in layers})
        for output, values in zip(model.outputs, outputs):
            error = np.mean(np.square(np.nan_to_num(values) - clean[output], dtype=np.float64))
            noises[name] += float(error / (clean[output].var(dtype=np.float64) or 1))
    return noises
