"""A network as a design for video runs it: its images go pixel by pixel, each with all its channels."""

from dataclasses import replace

import numpy as np

from fxnn._support.geometry import Selection
from fxnn.data.dataset import Dataset
from fxnn.model import operations as ops
from fxnn.model.layer import Layer
from fxnn.model.model import Model
from fxnn.network.integer import IntegerNetwork
from fxnn.network.quantized import QuantizedNetwork


def in_pixel_order(network: IntegerNetwork) -> IntegerNetwork:
    """It gives the same codes, without the transposing at the ports of a model that has its channels first."""
    if not isinstance(network, QuantizedNetwork):
        return network
    model = network.model
    layers = {layer.name: replace(layer, operation=_with_plain_spread(model, layer)) for layer in model.layers}
    for source in model.inputs:
        readers = model.consumers[source.name]
        is_shared = (encoding := network.encodings.get(source.name)) is None or encoding.scales.size == 1
        if is_shared and readers and all(_moves_channels(model, reader, to_the_end=True) for reader in readers):
            layers[source.name] = replace(source, shape=readers[0].shape)
            layers |= {reader.name: replace(reader, operation=ops.Reshape(reader.shape)) for reader in readers}
    for layer in map(model.by_name.__getitem__, model.outputs):
        if not model.consumers[layer.name] and _moves_channels(model, layer, to_the_end=False):
            shape = model.by_name[layer.inputs[0]].shape
            layers[layer.name] = replace(layer, shape=shape, operation=ops.Reshape(shape))
    ordered = replace(model, layers=tuple(layers.values()), open_axes=())
    return network.with_model(replace(ordered, open_frame=tuple(ordered.stretches) if model.open_frame else ()))


def samples_in_pixel_order(data: Dataset, network: IntegerNetwork, ordered: IntegerNetwork) -> Dataset:
    inputs, shapes = list(data.inputs), list(data.shapes)
    for index, (before, after) in enumerate(zip(network.input_shapes, ordered.input_shapes)):
        if before != after:
            inputs[index] = np.moveaxis(inputs[index][:].reshape(-1, *shapes[index]), 1, -1)
            shapes[index] = inputs[index].shape[1:]
    return replace(data, inputs=tuple(inputs), shapes=tuple(shapes), labels=None)


def _moves_channels(model: Model, layer: Layer, to_the_end: bool) -> bool:
    """Whether it only transposes, from or to channels first. With one channel, that is a reshaping."""
    if len(layer.inputs) != 1 or len(shape := model.by_name[layer.inputs[0]].shape) not in (2, 3):
        return False
    order = np.roll(np.arange(len(shape)), -1 if to_the_end else 1).tolist()
    if isinstance(layer.operation, ops.Rearrange):
        return layer.operation.selection == Selection.transposing(shape, order)
    is_moved = layer.shape == tuple(shape[axis] for axis in order) and shape[0 if to_the_end else -1] == 1
    return isinstance(layer.operation, ops.Reshape) and is_moved


def _with_plain_spread(model: Model, layer: Layer) -> ops.Operation:
    """A transposed convolution puts the same zeros after every pixel, and leaves those around the frame to padding."""
    operation = layer.operation
    if not (isinstance(operation, ops.Linear) and operation.spread and operation.window):
        return operation
    shape = model.by_name[layer.inputs[0]].shape
    picks, padding = {}, []
    for axis, chosen in enumerate(operation.spread.picks[:-1]):
        places = np.flatnonzero(np.array(chosen) >= 0)
        if len(places) != shape[axis] or len(places) < 2:
            return operation
        stride = int(places[1] - places[0])
        padding.append((int(places[0]), len(chosen) - int(places[0]) - stride * shape[axis]))
        picks[axis] = [-1 if place % stride else place // stride for place in range(stride * shape[axis])]
    if min(map(min, padding)) < 0:
        return operation
    window = replace(operation.window, padding=tuple(padding))
    return replace(operation, spread=Selection.picking(shape, picks), window=window)
