"""The softmax or sigmoid that turns a model's logits into scores."""

from dataclasses import replace

from fxnn._support.errors import FxnnError
from fxnn.model import operations as ops
from fxnn.model.layer import Layer
from fxnn.model.model import Model


def last_layers(model: Model, output: str) -> list[Layer]:
    """From an output back to the layer that computes it. Those between only move its values, or round them."""
    layers = [model.by_name[output]]
    while not (layer := layers[-1]).activation and layer.inputs:
        only_rounds = isinstance(layer.operation, ops.Identity) and layer.quantizer
        if not (only_rounds or isinstance(layer.operation, ops.Reshape | ops.Rearrange)):
            break
        layers.append(model.by_name[layer.inputs[0]])
    return layers


def head_of(model: Model, output: str) -> str | None:
    layer = last_layers(model, output)[-1]
    if isinstance(layer.operation, ops.Softmax):
        return "softmax"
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
        (*later, layer), head = last_layers(model, output), head_of(model, output)
        if head and layer.name == output and model.consumers[output]:
            raise FxnnError(f"layer {output!r}: later layers need its {head}. Leave `output` at scores.")
        if head == "softmax":
            layers[layer.name] = replace(layer, operation=ops.Identity(), quantizer=None)
        elif head == "sigmoid":
            layers[layer.name] = replace(layer, activation=None, quantizer=None)
        layers |= {other.name: replace(other, quantizer=None) for other in later if head}
    return replace(model, layers=tuple(layers.values()))
