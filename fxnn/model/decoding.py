"""Rewrites a model to take encoded inputs. The layers that first multiply an input undo its encoding, at no cost."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fxnn._support.errors import FxnnError
from fxnn.data.encoding import Encoding
from fxnn.model import operations as ops
from fxnn.model.building.folding import with_scales_folded
from fxnn.model.layer import Layer
from fxnn.model.model import Model


class CannotDecode(FxnnError):
    def __init__(self, layer: Layer) -> None:
        super().__init__(f"layer {layer.name!r} cannot undo the encoding of its input.")


class _Pending(NamedTuple):
    """The true values are those held, times the factors, plus the terms. Padding has the factor zero."""

    factors: np.ndarray
    terms: np.ndarray


def decoding(model: Model, encodings: Mapping[str, Encoding]) -> Model:
    """For the encoded inputs, it gives what `model` gives for the plain ones."""
    if not encodings:
        return model
    for name in (name for name, encoding in encodings.items() if encoding.is_raw):
        if not can_absorb(model, {name: encodings[name]}):
            model = _with_decoder(model, name)
    return _absorbed(model, encodings)


def decoder_name(model: Model, name: str) -> str:
    """Of the scale that follows a raw input, if the model's own layers cannot undo its encoding."""
    name += "_decoder"
    return decoder_name(model, name) if name in model.by_name else name


def can_absorb(model: Model, encodings: Mapping[str, Encoding]) -> bool:
    """Whether the model's own layers can undo them. A negative scale would turn a maximum into a minimum."""
    try:
        _absorbed(model, encodings)
    except CannotDecode:
        return False
    return all(encoding.scales.min() > 0 for encoding in encodings.values())


def _with_decoder(model: Model, name: str) -> Model:
    own = decoder_name(model, name)
    source = next((layer for layer in model.consumers[name] if _is_laid_out(layer, name)), model.by_name[name])
    name = source.name  # An image's channels are put last first, by a part of the input's own layer.
    scale = ops.Scale.of(np.ones(source.shape[-1]), np.zeros(source.shape[-1]))

    def redirected(names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(own if each == name else each for each in names)

    layers = [replace(layer, inputs=redirected(layer.inputs)) for layer in model.layers]
    layers.insert(model.layers.index(source) + 1, Layer(own, source.origins, (name,), source.shape, scale))
    return replace(model, layers=tuple(layers), outputs=redirected(model.outputs))


def _is_laid_out(layer: Layer, name: str) -> bool:
    return layer.name == f"{name}_transpose" and layer.owner == name and len(layer.shape) == 3


def _absorbed(model: Model, encodings: Mapping[str, Encoding]) -> Model:
    pending: dict[str, _Pending] = {}
    layers, readers = [], set()
    for layer in model.layers:
        if encoding := encodings.get(layer.name):
            arrays = 1 / encoding.scales, encoding.undone(np.zeros(1))
            pending[layer.name] = _Pending(*(np.broadcast_to(array, (1, *layer.shape)) for array in arrays))
        elif any(name in pending for name in layer.inputs):
            if isinstance(layer.operation, ops.Linear):
                layer = replace(layer, operation=_absorbing(layer, layer.operation, pending[layer.inputs[0]]))
                readers.add(layer.name)
            else:
                pending[layer.name] = _moved(model, layer, pending)
        if layer.name in pending and (layer.activation or layer.quantizer or layer.name in model.outputs):
            raise CannotDecode(layer)
        layers.append(layer)
    return with_scales_folded(replace(model, layers=tuple(layers)), readers)


def unscaled_layers(model: Model, name: str) -> list[Layer]:
    """An input, and the layers that its values pass before anything multiplies them."""
    found = [model.by_name[name]]
    for layer in found:
        passing = (other for other in model.consumers[layer.name] if not isinstance(other.operation, ops.Linear))
        found += [other for other in passing if other not in found]
    return found


def readers_of(model: Model, name: str) -> list[Layer]:
    """The layers that first multiply an input."""
    consumers = (other for layer in unscaled_layers(model, name) for other in model.consumers[layer.name])
    return [layer for layer in dict.fromkeys(consumers) if isinstance(layer.operation, ops.Linear)]


def _moved(model: Model, layer: Layer, pending: dict[str, _Pending]) -> _Pending:
    operation = layer.operation
    if isinstance(operation, ops.Pool):
        factors, terms = _by_channel(layer, pending[layer.inputs[0]])
        return _Pending(np.broadcast_to(factors, (1, *layer.shape)), np.broadcast_to(terms, (1, *layer.shape)))
    if not ops.only_moves_values(operation):
        raise CannotDecode(layer)
    plain = (np.ones((1, *model.by_name[name].shape)) for name in layer.inputs)
    parts = [pending.get(name, _Pending(ones, 0 * ones)) for name, ones in zip(layer.inputs, plain)]
    return _Pending(operation(*(part.factors for part in parts)), operation(*(part.terms for part in parts)))


def _by_channel(layer: Layer, source: _Pending) -> _Pending:
    """For a layer that treats all positions alike."""
    factors, terms = (_without_repeats(array).reshape(-1, array.shape[-1]) for array in source)
    shared = factors.max(axis=0)
    if ((factors != shared) & (factors != 0)).any() or (terms != terms[0]).any():
        raise CannotDecode(layer)
    return _Pending(shared, terms[0])


def _without_repeats(array: np.ndarray) -> np.ndarray:
    """One position along each axis that is only broadcast, as a frame's rows and columns are."""
    return array[tuple(slice(None if stride else 1) for stride in array.strides[:-1])]


def _absorbing(layer: Layer, linear: ops.Linear, source: _Pending) -> ops.Linear:
    factors, terms = _by_channel(layer, source)
    if linear.sees_zeros and terms.any():
        raise CannotDecode(layer)
    return linear.after_scaling(factors, terms if terms.any() else None)
