"""Global averages, before which errors that differ from pixel to pixel count less."""

import math

from fxnn.model.layer import Layer
from fxnn.model.model import Model
from fxnn.model.operations import Pool


def is_global_average(layer: Layer) -> bool:
    return isinstance(layer.operation, Pool) and math.prod(layer.shape[:-1]) == 1


def averaged_layers(model: Model) -> set[Layer]:
    """Those whose results lead to a global average."""
    averaged: set[Layer] = set()
    for layer in reversed(model.layers):
        if any(reader in averaged or is_global_average(reader) for reader in model.consumers[layer.name]):
            averaged.add(layer)
    return averaged
