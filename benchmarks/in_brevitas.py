"""A float model in Brevitas's layers, with the widths that an fxnn network has in every tensor."""

import math
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from brevitas import nn as quantized
from brevitas.core.function_wrapper import TensorClampSte
from brevitas.graph.calibrate import bias_correction_mode, calibration_mode
from brevitas.graph.gpfq import GPFQ, gpfq_mode
from brevitas.graph.gptq import gptq_mode
from brevitas.graph.qronos import Qronos
from brevitas.quant import binary, scaled_int, shifted_scaled_int
from torch import nn

from fxnn.finetuning.variants import shifted
from fxnn.graph.tensor import Tensor
from fxnn.model import operations as ops
from fxnn.model.heads import for_logits
from fxnn.network.integer import IntegerNetwork

# Each channel has a float scale and a zero point, of least squared error. Brevitas does worse without the zero point.
WEIGHTS = shifted_scaled_int.ShiftedUint8WeightPerChannelFloatMSE
ACTIVATIONS = {
    "percentile": (scaled_int.Uint8ActPerTensorFloat, scaled_int.Int8ActPerTensorFloat),
    "least error": (scaled_int.Uint8ActPerTensorFloatMSE, scaled_int.Int8ActPerTensorFloatMSE),
}
RATE, BATCH = 4e-3, 64
AMPLE_SAMPLES = 20_000  # Fewer images are shifted at random, as fxnn shifts them.


class TrainedWeights(WEIGHTS):
    quantize_zero_point = False  # Four levels can then lie evenly about zero, as odd2's do.


class BinaryWeights(binary.SignedBinaryWeightPerTensorConst):
    scaling_impl_type, scaling_stats_op, scaling_per_output_channel, scaling_min_val = "STATS", "AVE", True, 1e-10
    tensor_clamp_impl = TensorClampSte  # The default clamps in place, under the scale's gradient.


class Twin(nn.Module):
    """It gives logits, which stay in float. One that `trains` has a batch normalization after each hidden layer."""

    def __init__(self, network: IntegerNetwork, activations: str | None, trains: bool = False) -> None:
        super().__init__()
        self.layers = for_logits(network.model).layers
        last = max(index for index, layer in enumerate(self.layers) if isinstance(layer.operation, ops.Linear))
        self.steps = nn.ModuleList()
        for index, layer in enumerate(self.layers):
            assert layer.activation is None or layer.activation.name == "relu"
            nodes = network.graph.layers.get(layer.name, [])
            widths = [node.weights.stored_width for node in nodes if hasattr(node, "weights")]
            step = [*_computing(layer.operation, widths[0] if widths and activations else None, trains)]
            if trains and widths and isinstance(layer.operation, ops.Linear) and index < last:
                step.append((nn.BatchNorm2d if layer.operation.window else nn.BatchNorm1d)(layer.shape[-1]))
            step += [nn.ReLU()] * bool(layer.activation)
            if activations and index < last and not (layer.inputs and ops.only_moves_values(layer.operation)):
                step.append(_rounding(nodes[-1].result, activations))
            self.steps.append(nn.Sequential(*step))
        self.eval()

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        values: dict[str, torch.Tensor] = {}
        for layer, step in zip(self.layers, self.steps):
            given = sum(values[name] for name in layer.inputs) if layer.inputs else x.movedim(-1, 1)
            if isinstance(layer.operation, ops.Reshape):
                given = given.movedim(1, -1).reshape(len(x), *layer.shape).movedim(-1, 1)
            values[layer.name] = step(given)
        return values[self.layers[-1].name]

    @torch.no_grad()
    def classes(self, x: np.ndarray) -> np.ndarray:
        return torch.cat([self(batch) for batch in torch.from_numpy(x).split(250)]).argmax(dim=1).numpy()


def _computing(operation: ops.Operation, bits: int | None, trains: bool) -> list[nn.Module]:
    quantizer = WEIGHTS if not trains else BinaryWeights if bits == 1 else TrainedWeights
    options = {"weight_quant": quantizer if bits else None, "weight_bit_width": bits}
    match operation:
        case ops.Linear(window=None):
            dense = quantized.QuantLinear(*operation.matrix.shape, **options)
            return [_filled(dense, operation.matrix.T, operation.bias)]
        case ops.Linear(window=window, groups=groups):
            kernel = operation.matrix.reshape(*window.size, -1, operation.channels).transpose(3, 2, 0, 1)
            sizes = kernel.shape[1] * groups, operation.channels, window.size, window.strides
            convolution = quantized.QuantConv2d(*sizes, groups=groups, **options)
            return [
                nn.ZeroPad2d((*window.padding[1], *window.padding[0])),
                _filled(convolution, kernel, operation.bias),
            ]
        case ops.Pool(window=window):
            return [(nn.MaxPool2d if operation.maximum else nn.AvgPool2d)(window.size, window.strides)]
    assert isinstance(operation, ops.Identity | ops.Sum | ops.Reshape), operation
    return []


def _filled(layer: nn.Module, weights: np.ndarray, bias: np.ndarray | None) -> nn.Module:
    layer.weight.data = torch.tensor(weights, dtype=torch.float32).contiguous()
    layer.bias.data = torch.zeros(len(weights)) if bias is None else torch.tensor(bias, dtype=torch.float32)
    return layer


def _rounding(ours: Tensor, activations: str) -> nn.Module:
    return quantized.QuantIdentity(ACTIVATIONS[activations][ours.signed], bit_width=ours.width)


def _by_layer(mode: Callable, twin: Twin, x: torch.Tensor) -> None:
    with mode(twin, act_order=True) as rounding:
        for _ in range(rounding.num_layers):
            rounding.model(x)
            rounding.update()


METHODS = {
    "nearest": lambda twin, x: None,
    "GPTQ": partial(_by_layer, partial(gptq_mode, use_quant_activations=True)),
    "GPFQ": partial(_by_layer, partial(gpfq_mode, algorithm_impl=GPFQ)),
    "Qronos": partial(_by_layer, partial(gpfq_mode, algorithm_impl=Qronos)),
}


@torch.no_grad()
def fitted(network: IntegerNetwork, samples: np.ndarray, method: str, activations: str) -> Twin:
    """Calibrated, rounded by the method, and with its biases corrected."""
    twin, x = Twin(network, activations), torch.from_numpy(samples)
    with calibration_mode(twin):
        twin(x)
    twin(x[:2])  # The first pass settles the weights' scales.
    METHODS[method](twin, x)
    with bias_correction_mode(twin):
        twin(x)
    return twin


def trained(network: IntegerNetwork, x: np.ndarray, y: np.ndarray, minutes: float, seed: int) -> Twin:
    """Quantization-aware training from the float weights: Adam on the cross-entropy, with a cosine schedule."""
    began = time.monotonic()
    torch.manual_seed(seed)
    random = np.random.default_rng(seed)
    samples, labels = torch.from_numpy(x), torch.from_numpy(y).long()
    twin = Twin(network, "least error", trains=True)
    some = samples[torch.randperm(len(x))[:500]]
    with torch.no_grad(), calibration_mode(twin):
        hooks = [
            each.register_forward_pre_hook(_as_identity) for each in twin.modules() if hasattr(each, "running_var")
        ]
        twin(some)
    for hook in hooks:
        hook.remove()
    with torch.no_grad():
        twin(some[:2])  # The first pass settles the weights' scales.
    optimizer = torch.optim.Adam(twin.train().parameters(), RATE, fused=True)
    while (done := (time.monotonic() - began) / (60 * minutes)) < 1:
        optimizer.param_groups[0]["lr"] = RATE * (1 + math.cos(math.pi * done)) / 2
        rows = torch.randint(len(x), (BATCH,))
        batch = samples[rows] if len(x) >= AMPLE_SAMPLES else torch.from_numpy(shifted(x[rows], random))
        optimizer.zero_grad()
        nn.functional.cross_entropy(twin(batch), labels[rows]).backward()
        optimizer.step()
    return twin.eval()


def _as_identity(normalization: nn.BatchNorm2d, given: tuple[torch.Tensor]) -> None:
    """The model's own normalizations are folded into its weights, so these start by changing nothing."""
    by_channel = given[0].transpose(0, 1).flatten(1)
    normalization.running_var, normalization.running_mean = torch.var_mean(by_channel, dim=1)
    normalization.weight.data = torch.sqrt(normalization.running_var + normalization.eps)
    normalization.bias.data = normalization.running_mean.clone()
    normalization.eval()
