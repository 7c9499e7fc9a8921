"""The float model behind one that came quantized, so that it can be requantized."""

from dataclasses import replace

import numpy as np

from fxnn.model import operations as ops
from fxnn.model.activations import Activation, Curve, Rectifier, SampledCurve
from fxnn.model.building.folding import folded
from fxnn.model.layer import Layer
from fxnn.model.model import Model
from fxnn.model.quantizers import ElementFormats, Grid, Staircase

_FEW_LEVELS = 8  # A model that was trained with so few depends on their steps.


def unrounded(model: Model, keeps_weights: bool = False) -> Model:
    """Weights keep their values, and their codes if it `keeps_weights`.

    A quantizer leaves its limits behind, or its steps if those are few. Formats for each element stay, since they
    also say which elements are pruned.
    """
    layers = tuple(_unrounded(layer, keeps_weights) for layer in model.layers)
    return folded(replace(model, layers=layers, keeps_weights=keeps_weights))


def _unrounded(layer: Layer, keeps_weights: bool) -> Layer:
    if isinstance(linear := layer.operation, ops.Linear):
        bias = None if linear.bias is None else linear.bias.astype(np.float32)
        linear = linear if keeps_weights else replace(linear, steps=None, width=0)
        layer = replace(layer, operation=replace(linear, bias=bias))
    if layer.quantizer is None or isinstance(layer.quantizer, ElementFormats):
        return layer
    activation = None if isinstance(layer.operation, ops.Softmax) else _activation(layer, layer.quantizer)
    return replace(layer, activation=activation, quantizer=None)


def _activation(layer: Layer, quantizer: Grid | Staircase) -> Activation | None:
    function = layer.activation
    if not isinstance(function, Rectifier) and function is not None:
        return function
    if layer.at_most_clips and (isinstance(quantizer, Staircase) or quantizer.count <= _FEW_LEVELS):
        return _staircase(layer, quantizer)
    assert isinstance(quantizer, Grid)
    low, high = quantizer.ends
    if function or low == 0:
        cap = min(high, function.cap) if function and function.cap is not None else high
        return replace(function or Rectifier(), cap=cap)
    # A range that was measured after training holds nearly every value.
    return Curve("clip", (low, high)) if quantizer.rule == "trained" else None


def _staircase(layer: Layer, quantizer: Grid | Staircase) -> SampledCurve:
    if isinstance(quantizer, Staircase):
        edges = quantizer.edges
    else:  # Whatever its rounding, it steps only at these.
        edges = np.arange(2 * quantizer.count - 1) * quantizer.scale / 2 + quantizer.ends[0]
    margins = np.maximum(np.abs(edges) * 1e-9, 1e-60)
    x = np.column_stack([edges - margins, edges, edges + margins]).reshape(-1)
    return SampledCurve("steps", x, layer.finished(x))
