"""Each layer's integer weights, with the scales that turn them back into the float model's."""

from dataclasses import dataclass, replace

import numpy as np

from fxnn._support.errors import FxnnError
from fxnn.graph.primitives import ChannelMultiply
from fxnn.graph.tensor import Parameter
from fxnn.model.layer import Layer
from fxnn.model.model import Model
from fxnn.model.operations import Embed, Linear
from fxnn.plan.plan import Plan


@dataclass(frozen=True, eq=False)
class ScaledWeights:
    """`codes * scales` are the quantized weights, to compare with the model's own `floats`. All have Keras's shape.

    A scale holds the channel's power of two and any multiplier. It also undoes cross-layer equalization and the
    input's encoding, and so may differ from one input channel to the next. Of `lv` weights, `codes` are their values.
    """

    codes: np.ndarray
    scales: np.ndarray
    floats: np.ndarray

    @property
    def values(self) -> np.ndarray:
        """Returns `codes * scales`."""
        return np.asarray(self.codes * self.scales)


def scaled_weights(plan: Plan) -> dict[str, ScaledWeights]:
    found = {}
    for layer in plan.computed.layers:
        operation, products = layer.operation, plan.layers[layer.name].products
        if products and isinstance(operation, Linear):
            found[layer.name] = _of_linear(plan, layer, operation, products.weights)
        elif products and isinstance(operation, Embed):
            codes = _codes(products.weights)
            steps = _steps(plan, layer, codes, operation.table, products.weights)
            found[layer.name] = ScaledWeights(codes, np.broadcast_to(steps, codes.shape).copy(), operation.table.copy())
    return found


def _codes(weights: Parameter) -> np.ndarray:
    return weights.unscaled if weights.system and weights.system.kind == "lv" else weights.integers.copy()


def with_quantized_weights(plan: Plan) -> Model:
    """Returns the float model that the plan follows, with the values of its quantized weights and biases."""
    if plan.model.is_quantized:
        raise FxnnError("the model came quantized, and its file fixes its activations too. Give it --weight-bits.")
    layers = []
    for layer in plan.computed.layers:
        operation, products = layer.operation, plan.layers[layer.name].products
        if products and isinstance(operation, Linear):
            codes, scales = _of_computed(plan, layer, operation, products.weights)
            bias = (products.bias.values * _factors_after(plan, layer)).astype(np.float32) if products.bias else None
            operation = replace(operation, kernel=(codes * scales).astype(np.float32), bias=bias)
        elif products and isinstance(operation, Embed):
            operation = replace(
                operation, table=(products.weights.values * _factors_after(plan, layer)).astype(np.float32)
            )
        layers.append(replace(layer, operation=operation))
    return replace(plan.computed, layers=tuple(layers))


def _of_linear(plan: Plan, layer: Layer, computed: Linear, weights: Parameter) -> ScaledWeights:
    codes, scales = _of_computed(plan, layer, computed, weights)
    own = plan.model.by_name[layer.name].operation if layer.name in plan.model.by_name else computed
    assert isinstance(own, Linear)
    if own is not computed:
        scales = scales * computed.as_kernel(_ratios(own, computed))
    return ScaledWeights(codes, scales, own.kernel.copy())


def _of_computed(plan: Plan, layer: Layer, linear: Linear, weights: Parameter) -> tuple[np.ndarray, np.ndarray]:
    """The codes, and the scales that undo all but the input's encoding."""
    codes = _codes(weights).reshape(linear.kernel.shape)
    scales = np.ones(linear.matrix.shape) * _steps(plan, layer, linear.as_matrix(codes), linear.matrix, weights)
    if (before := plan.layers[layer.inputs[0]].equalization) is not None:
        scales *= linear.spread_over_matrix(before)
    return codes, linear.as_kernel(scales)


def _steps(plan: Plan, layer: Layer, codes: np.ndarray, floats: np.ndarray, weights: Parameter) -> np.ndarray:
    """For each output channel, what a code of 1 stands for."""
    if getattr(layer.operation, "steps", None) is not None:  # The file's weights are whole multiples of its own scales.
        sizes = np.abs(codes.astype(np.float64)).sum(axis=0)
        return np.asarray(np.sum(floats * np.sign(codes), axis=0, dtype=np.float64) / np.maximum(sizes, 1))
    return np.asarray(np.ldexp(_factors_after(plan, layer), -np.array(weights.frac_bits)))


def _factors_after(plan: Plan, layer: Layer) -> np.ndarray:
    """From each channel's sum to the float model's."""
    own = plan.layers[layer.name]
    multipliers = own.field_of(ChannelMultiply, "multipliers")
    factors = multipliers.values if multipliers else np.ones(1)
    return np.asarray(factors if own.equalization is None else factors / own.equalization)


def _ratios(own: Linear, computed: Linear) -> np.ndarray:
    """The first layers undo the input's encoding with a factor on each row of each group's weights."""
    rows = len(own.matrix)
    ours, theirs = (
        np.abs(each.matrix).reshape(rows, own.groups, -1).sum(axis=2, dtype=np.float64) for each in (own, computed)
    )
    return np.repeat(
        np.divide(ours, theirs, out=np.ones_like(ours), where=theirs > 0), own.channels // own.groups, axis=1
    )
