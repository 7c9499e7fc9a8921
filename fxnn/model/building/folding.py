"""Merges neighbouring float layers that hardware computes as one, so that they are rounded once."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from fxnn._support.geometry import Shape
from fxnn.model import operations as ops
from fxnn.model.layer import Layer
from fxnn.model.model import Model
from fxnn.model.quantizers import Grid
from fxnn.model.sound import Spectrum, Transform

# Factors further apart would leave the next layer's smaller rows of weights with too few bits.
_MAX_FORWARD_SPREAD = 16
_MAX_SCALED_CODE = 1 << 21  # A larger one cannot be told from its neighbours once it is scaled in float32.


# Merges a layer with the one after it, if it can. It is given all the layers so far.
_Rule = Callable[[Layer, Layer, dict[str, Layer]], Layer | None]


def folded(model: Model) -> Model:
    return _merged(_merged(model, _fold_backward), _fold_forward)


def without_unread_layers(model: Model) -> Model:
    return replace(model, layers=tuple(_needed(model)))


def with_scales_folded(model: Model, names: set[str]) -> Model:
    """Folds these layers forward if they are scales, however far apart their factors are."""

    def rule(first: Layer, second: Layer, layers: dict[str, Layer]) -> Layer | None:
        return _fold_forward(first, second, layers, np.inf) if first.name in names else None

    return _merged(model, rule)


def _merged(model: Model, rule: _Rule) -> Model:
    layers: dict[str, Layer] = {}
    renamed: dict[str, str] = {}
    for layer in _needed(model):
        source = layer.inputs[0] if len(layer.inputs) == 1 else None
        layer = replace(layer, inputs=tuple(renamed.get(name, name) for name in layer.inputs))
        merged = None
        if source and _serves_only(model, source, layer.name):
            merged = rule(layers[layer.inputs[0]], layer, layers)
        if merged:
            del layers[layer.inputs[0]]
            renamed[layer.name] = merged.name
        layers[(merged or layer).name] = merged or layer
    for name, layer in layers.items():
        if isinstance(state := layer.operation, ops.State):
            layers[name] = replace(layer, operation=replace(state, of=renamed.get(state.of, state.of)))
    outputs = tuple(renamed.get(name, name) for name in model.outputs)
    return replace(model, layers=tuple(layers.values()), outputs=outputs)


def _serves_only(model: Model, source: str, reader: str) -> bool:
    """A loop keeps its first layer, its states and what is fed back to those."""
    if len(model.consumers[source]) > 1 or source in model.outputs:
        return False
    loop = model.loops.get(source)
    if loop is not model.loops.get(reader):
        return not loop and isinstance(model.by_name[reader].operation, ops.Linear)
    return not loop or source not in (loop.layers[0].name, *loop.states, *loop.states.values())


def _needed(model: Model) -> list[Layer]:
    names = set(model.outputs)
    for layer in reversed(model.layers):
        if layer.name in names:
            names.update(layer.inputs)
        if (loop := model.loops.get(layer.name)) and layer is loop.layers[-1]:
            parts = {part.name for part in loop.layers}
            if parts & names:
                names |= {*parts, *loop.feeds}
    return [layer for layer in model.layers if layer.name in names or not layer.inputs]


def _both(kept: Layer, absorbed: Layer) -> tuple[tuple[str, str], ...]:
    return tuple(dict.fromkeys(kept.origins + absorbed.origins))


def _fold_backward(first: Layer, second: Layer, layers: dict[str, Layer]) -> Layer | None:
    """An activation, a quantizer or a scale joins the layer before it."""
    linear, scale = first.operation, second.operation
    if first.quantizer or not first.inputs:
        return None
    if second.quantizer:
        if isinstance(linear, Spectrum | Transform):  # Their formats are fxnn's to choose.
            return None
        if not isinstance(second.quantizer, Grid) and (not first.at_most_clips or isinstance(linear, ops.Softmax)):
            return None
        is_alone = isinstance(scale, ops.Identity) and not second.activation
        return replace(first, origins=_both(first, second), quantizer=second.quantizer) if is_alone else None
    if first.activation or isinstance(linear, ops.Softmax):
        return None
    if isinstance(scale, ops.Identity):
        return replace(first, origins=_both(first, second), activation=second.activation)
    if not (isinstance(linear, ops.Linear) and isinstance(scale, ops.Scale)):
        return None
    bias = _added(None if linear.bias is None else linear.bias * scale.kernel, scale.bias)
    operation = replace(linear, kernel=linear.as_kernel(linear.matrix * scale.kernel), bias=bias)
    if linear.steps is not None:
        if np.abs(linear.matrix / np.where(linear.steps, linear.steps, 1)).max() > _MAX_SCALED_CODE:
            return None
        operation = replace(operation, steps=linear.steps * scale.kernel)
    return replace(first, origins=_both(first, second), operation=operation, activation=second.activation)


def _fold_forward(
    first: Layer, second: Layer, layers: dict[str, Layer], spread: float = _MAX_FORWARD_SPREAD
) -> Layer | None:
    """A scale or a zero padding joins the dense layer or convolution after it."""
    before, linear = first.operation, second.operation
    if first.activation or first.quantizer or not isinstance(linear, ops.Linear):
        return None
    operation = None
    if isinstance(before, ops.Scale) and linear.steps is None:
        operation = _with_scaled_input(linear, before, spread)
    elif isinstance(before, ops.Rearrange):
        operation = _with_padding(linear, before, layers[first.inputs[0]].shape)
    if not operation:
        return None
    return replace(second, origins=_both(second, first), inputs=first.inputs, operation=operation)


def _with_scaled_input(linear: ops.Linear, scale: ops.Scale, spread: float) -> ops.Linear | None:
    sizes = np.abs(scale.kernel)
    if (linear.sees_zeros and scale.bias is not None) or sizes.max() / spread > sizes.min():
        return None
    return linear.after_scaling(scale.kernel, scale.bias)


def _with_padding(linear: ops.Linear, rearrange: ops.Rearrange, shape: Shape) -> ops.Linear | None:
    if not linear.window or linear.spread:
        return None
    padding = []
    for length, picks in zip(shape, rearrange.selection.picks):
        before = picks.index(0) if 0 in picks else 0
        after = len(picks) - before - length
        if picks != (-1,) * before + tuple(range(length)) + (-1,) * after:
            return None
        padding.append((before, after))
    if rearrange.selection.order != tuple(range(len(padding))) or any(padding[-1]):
        return None
    total = tuple((a + c, b + d) for (a, b), (c, d) in zip(linear.window.padding, padding))
    return replace(linear, window=replace(linear.window, padding=total))


def _added(a: np.ndarray | None, b: np.ndarray | None) -> np.ndarray | None:
    return b if a is None else a if b is None else a + b
