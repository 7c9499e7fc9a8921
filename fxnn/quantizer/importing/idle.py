"""Finds the elements that training pruned, but left one bit at a place so high that every value rounds to zero."""

from dataclasses import replace

import numpy as np

from fxnn.model.layer import Layer
from fxnn.model.model import Model
from fxnn.model.operations import Linear, only_moves_values
from fxnn.model.quantizers import ElementFormats

Reach = tuple[np.ndarray, np.ndarray]  # The least and the greatest value of each element, as batches of one.
_MARGIN = 2  # For weights that the file leaves in float, which are yet to be rounded.


def without_idle_elements(model: Model) -> list[Layer]:
    """Such bits would widen every sum that reads them."""
    layers = []
    reaches: dict[str, Reach] = {}
    for layer in model.layers:
        reach, formats = _reach(layer, reaches), layer.quantizer
        if isinstance(formats, ElementFormats):
            formats = _pruned(formats, reach) if reach else formats
            layer = replace(layer, quantizer=formats)
            low, high = (np.broadcast_to(end, (1, *layer.shape)) for end in formats.ends)
            reaches[layer.name] = low, high
        elif reach and not formats:
            reaches[layer.name] = reach
        layers.append(layer)
    return layers


def _reach(layer: Layer, reaches: dict[str, Reach]) -> Reach | None:
    """Before its quantizer."""
    is_simple = layer.at_most_clips and (isinstance(layer.operation, Linear) or only_moves_values(layer.operation))
    if not (is_simple and layer.inputs and all(name in reaches for name in layer.inputs)):
        return None
    low, high = layer.operation.bounds(*(reaches[name] for name in layer.inputs))
    return (layer.activation(low), layer.activation(high)) if layer.activation else (low, high)


def _pruned(formats: ElementFormats, reach: Reach) -> ElementFormats:
    is_used = np.any([formats.rounded(_MARGIN * end[0]) != 0 for end in reach], axis=0)
    shape = (1,) * (is_used.ndim - formats.frac_bits.ndim) + formats.frac_bits.shape
    shared_axes = tuple(axis for axis, length in enumerate(shape) if length == 1)
    is_used = is_used.any(axis=shared_axes).reshape(formats.frac_bits.shape)
    return formats.mapped(lambda bits: np.where(is_used, bits, 0))
