"""Tensors that no multiplier reads many times, and so keep 8 bits in a narrow network at almost no cost."""

from dataclasses import replace

from fxnn.config.settings import Settings
from fxnn.model import operations as ops
from fxnn.model.averaging import is_global_average
from fxnn.model.layer import Layer
from fxnn.model.model import Model

FREE_BITS = 8


def free_layers(model: Model) -> list[str]:
    """Those whose results are only added, and global averages."""
    computing = [layer for layer in model.layers if layer.inputs and not ops.only_moves_values(layer.operation)]
    computing = [layer for layer in computing if not layer.is_inner]
    return [layer.name for layer in computing if _is_only_added(model, layer) or is_global_average(layer)]


def with_free_widths(model: Model, settings: dict[str, Settings]) -> dict[str, Settings]:
    """A width that was set for the layer or its type stays, and so does a format that is spelt out."""
    settings = dict(settings)
    for name in free_layers(model):
        own = settings[name]
        request = own.activations
        if request.width < FREE_BITS and not (request.complete or "activations" in own.specific):
            settings[name] = replace(own, activations=replace(request, width=FREE_BITS))
    return settings


def _is_only_added(model: Model, layer: Layer) -> bool:
    readers = model.consumers[layer.name]
    return bool(readers) and all(isinstance(reader.operation, ops.Sum) for reader in readers)
