"""The softmax, its logarithm, or the sigmoid that turns a model's logits into scores."""

from dataclasses import replace

import numpy as np

from fxnn._support.errors import FxnnError
from fxnn.model import operations as ops
from fxnn.model.layer import Layer
from fxnn.model.model import Model

SOFTMAXES = ("softmax", "log_softmax")


def ending_of(model: Model, output: str) -> list[Layer]:
    """From an output back to the layer that computes it. Those between only move its values, or round them."""
    layers = [model.by_name[output]]
    while not (layer := layers[-1]).activation and layer.inputs:
        only_rounds = isinstance(layer.operation, ops.Identity) and layer.quantizer
        if not (only_rounds or isinstance(layer.operation, ops.Reshape | ops.Rearrange)):
            break
        layers.append(model.by_name[layer.inputs[0]])
    return layers


def output_layers(model: Model) -> set[str]:
    """The layers after which nothing follows but moving values, or a softmax."""
    last = set(model.outputs)
    for layer in reversed(model.layers):
        passes_on = ops.only_moves_values(layer.operation) or isinstance(layer.operation, ops.Softmax)
        passes_on |= is_in_log_softmax(model, layer)
        if layer.name in last and passes_on and not isinstance(layer.operation, ops.State):
            last.update(layer.inputs)
    return last


def is_in_log_softmax(model: Model, layer: Layer) -> bool:
    """It is built of several layers, and nothing else has a logarithm among them."""
    return not isinstance(layer.operation, ops.Linear) and layer.origins[0] in model.origins_with_logarithms


def head_of(model: Model, output: str) -> str | None:
    layer = ending_of(model, output)[-1]
    if isinstance(layer.operation, ops.Softmax):
        return "softmax"
    if isinstance(layer.operation, ops.Sum) and not layer.activation and is_in_log_softmax(model, layer):
        return "log_softmax"
    return "sigmoid" if layer.activation and layer.activation.name == "sigmoid" else None


def for_output(model: Model, output: str) -> Model:
    """The part of the model that is computed for an `output` setting."""
    return model if output == "scores" else _without_heads(model)


def for_logits(model: Model) -> Model:
    """Without its heads, unless later layers need them."""
    try:
        return _without_heads(model)
    except FxnnError:
        return model


def _without_heads(model: Model) -> Model:
    layers = dict(model.by_name)
    for output in model.outputs:
        (*later, layer), head = ending_of(model, output), head_of(model, output)
        if head and layer.name == output and model.consumers[output]:
            raise FxnnError(f"layer {output!r}: later layers need its {head}. Leave `output` at scores.")
        if head in SOFTMAXES:  # The logits are its first input.
            layers[layer.name] = replace(layer, inputs=layer.inputs[:1], operation=ops.Identity(), quantizer=None)
        elif head == "sigmoid":
            layers[layer.name] = replace(layer, activation=None, quantizer=None)
        layers |= {other.name: replace(other, quantizer=None) for other in later if head}
    for part in reversed([layer for layer in model.layers if is_in_log_softmax(model, layer)]):
        if part.name not in model.outputs and not any(part.name in each.inputs for each in layers.values()):
            del layers[part.name]
    return replace(model, layers=tuple(layers.values()))


def winners(scores: np.ndarray, threshold: float) -> np.ndarray:
    return scores.argmax(axis=-1) if scores.shape[-1] > 1 else (scores[..., 0] > threshold).astype(int)


def gives_logits(model: Model, layer: Layer) -> bool:
    readers = model.consumers[layer.name]
    return not layer.activation and len(readers) == 1 and isinstance(readers[0].operation, ops.Softmax)
