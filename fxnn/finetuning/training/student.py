"""The network that is being trained."""

import math
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import torch

from fxnn._support.errors import FxnnError
from fxnn.model.layer import Layer
from fxnn.model.model import Model
from fxnn.model.operations import Linear
from fxnn.network.origin import Tuning
from fxnn.network.quantized import QuantizedNetwork
from fxnn.to_torch.layer import TorchLayer
from fxnn.to_torch.module import Results, TorchNetwork, real_values

_PRODUCTS_A_BATCH = 4e8
_PRODUCTS_A_VALUE = 32  # Rounding a value takes as long as so many.
_MANY_PRODUCTS, _BFLOAT_BITS = 1 << 24, 8
_LEAST_BATCH, _MOST_BATCH = 8, 256


def with_logits(network: QuantizedNetwork) -> QuantizedNetwork:
    """Or with its scores, if those cannot be left out."""
    with suppress(FxnnError):
        return network.with_output("logits")
    return network


def batch_size(model: Model) -> int:
    """A large model needs its time for many steps, and a small one costs as much for few samples as for many."""
    products = sum(map(_products, model.layers))
    return int(np.clip(_PRODUCTS_A_BATCH // (products + _PRODUCTS_A_VALUE * model.size), _LEAST_BATCH, _MOST_BATCH))


def _products(layer: Layer) -> int:
    return math.prod(layer.shape) * len(layer.operation.matrix) if isinstance(layer.operation, Linear) else 0


def _gains_from_bfloats(layer: TorchLayer) -> bool:
    """They hold narrow codes exactly, and multiply twice as fast where the processor has them."""
    if not layer.weights or _products(layer.layer) < _MANY_PRODUCTS:
        return False
    return max(layer.sources[0].width, layer.weights.node.weights.width, layer.result.width) <= _BFLOAT_BITS


class Student:
    """It computes in float32, which may round the widest sums. What counts is the emulator's result for `network`."""

    def __init__(self, start: QuantizedNetwork, device: torch.device) -> None:
        self._start, self.device = start, device
        self.module = TorchNetwork(with_logits(start).plan, start.has_given_biases, torch.float32).to(device)
        self.model = self.module.model
        self.weights = [layer.weights for layer in self.module.by_name.values() if layer.weights]
        if device.type == "cpu" and torch.cpu._is_avx512_bf16_supported():
            for layer in filter(_gains_from_bfloats, self.module.by_name.values()):
                layer.factor_dtype = torch.bfloat16

    def results(self, inputs: Sequence[np.ndarray]) -> Results:
        return self.module.run(self.module.encoded(inputs, self.device), self.model.layers)

    def outputs(self, inputs: Sequence[np.ndarray]) -> list[torch.Tensor]:
        results = self.results(inputs)
        return [real_values(self.module.by_name[name].result, results[name]) for name in self.model.outputs]

    def centre_on(self, results: Results) -> None:
        """Of those layers that the `results` have the sources of."""
        for name, layer in self.module.by_name.items():
            if name in results and set(layer.layer.inputs) <= results.keys():
                layer.centre_on([results[source] for source in layer.layer.inputs])

    def network(self) -> QuantizedNetwork:
        return self._start.tuned(self.module.written_into(self._start.plan), Tuning())
