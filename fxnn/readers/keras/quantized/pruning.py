"""The wrapper that TensorFlow's model optimization puts around a layer while it is pruned."""

from dataclasses import replace

import numpy as np

from fxnn.readers.keras.architecture import KerasLayer, parse_layer


def unwrapped(layer: KerasLayer) -> KerasLayer:
    """After the layer's own weights come a mask and a threshold for each pruned one, and then a count of steps."""
    if layer.kind.split(">")[-1] != "PruneLowMagnitude":
        return layer
    weights = layer.weights[:-1]
    masks = list[np.ndarray]()
    while len(weights) > 2 and not weights[-1].ndim and weights[-1].dtype.kind == "f":
        masks.insert(0, weights[-2])
        weights = weights[:-2]
    place = -1
    for mask in masks:
        place = next(index for index in range(place + 1, len(weights)) if weights[index].shape == mask.shape)
        weights[place] = weights[place] * mask
    return replace(parse_layer(layer.config["layer"]), name=layer.name, weights=weights)
