"""Each layer's integer weights, with the scales that turn them back into the float model's."""

from dataclasses import dataclass

import numpy as np

from fxnn.graph.primitives import ChannelMultiply
from fxnn.graph.tensor import Parameter
from fxnn.model.layer import Layer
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
        """`codes * scales`."""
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


def _of_linear(plan: Plan, layer: Layer, computed: Linear, weights: Parameter) -> ScaledWeights:
    codes = _codes(weights).reshape(computed.kernel.shape)
    scales = np.ones(computed.matrix.shape) * _steps(plan, layer, computed.as_matrix(codes), computed.matrix, weights)
    if (before := plan.layers[layer.inputs[0]].equalization) is not None:
        scales *= computed.spread_over_matrix(before)
    own = plan.model.by_name[layer.name].operation if layer.name in plan.model.by_name else computed
    assert isinstance(own, Linear)
    if own is not computed:
        scales *= _ratios(own, computed)
    return ScaledWeights(codes, computed.as_kernel(scales), own.kernel.copy())


def _steps(plan: Plan, layer: Layer, codes: np.ndarray, floats: np.ndarray, weights: Parameter) -> np.ndarray:
    """For each output channel, what a code of 1 stands for."""
    own = plan.layers[layer.name]
    if getattr(layer.operation, "steps", None) is not None:  # The file's weights are whole multiples of its own scales.
        sizes = np.abs(codes.astype(np.float64)).sum(axis=0)
        return np.asarray(np.sum(floats * np.sign(codes), axis=0, dtype=np.float64) / np.maximum(sizes, 1))
    steps = np.ldexp(1.0, -np.array(weights.frac_bits))
    if multipliers := own.field_of(ChannelMultiply, "multipliers"):
        steps = steps * multipliers.values
    return np.asarray(steps if own.equalization is None else steps / own.equalization)


def _ratios(own: Linear, computed: Linear) -> np.ndarray:
    """The first layers undo the input's encoding with a factor on each row of each group's weights."""
    rows = len(own.matrix)
    ours, theirs = (
        np.abs(each.matrix).reshape(rows, own.groups, -1).sum(axis=2, dtype=np.float64) for each in (own, computed)
    )
    return np.repeat(
        np.divide(ours, theirs, out=np.ones_like(ours), where=theirs > 0), own.channels // own.groups, axis=1
    )
