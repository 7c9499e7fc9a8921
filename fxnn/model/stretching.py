"""Gives a fully convolutional model a longer or shorter input, along one axis.

Windows keep their padding, and crops their margins. That is right only if the length changes by a multiple of the
strides' product, which is the `period`.
"""

import math
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from fxnn._support.errors import FxnnError, located
from fxnn._support.geometry import Selection, Shape, Window, shape_text
from fxnn.model import operations as ops
from fxnn.model.activations import Rectifier
from fxnn.model.layer import Layer
from fxnn.model.quantizers import ElementFormats

_LONGEST_PATTERN = 64
_NEEDS_ITS_SIZE = "it is made for one size, as a dense layer after Flatten is."


class Growth(NamedTuple):
    """Which axis of a tensor follows the input's, and how far it grows when that grows by one."""

    axis: int
    rate: Fraction = Fraction(1)


class _Pattern(NamedTuple):
    """From `start` to `stop`, a selection's picks repeat after so many `outputs`, and so many `inputs` further on."""

    start: int
    stop: int
    outputs: int
    inputs: int


class Stretch:
    """Every input that is as long as the first along the axis grows with it. It refuses layers that cannot follow."""

    def __init__(self, layers: tuple[Layer, ...], axis: int) -> None:
        self.axis, self.period = axis, 1
        self.growths: dict[str, Growth | None] = {}
        self._layers, self._shapes = layers, {layer.name: layer.shape for layer in layers}
        first = layers[0].shape
        for layer in layers:
            if layer.inputs:
                with located(f"layer {layer.name!r}"):
                    self.growths[layer.name] = self._growth_of(layer)
            else:
                is_alike = len(layer.shape) == len(first) and layer.shape[axis] == first[axis]
                self.growths[layer.name] = Growth(axis) if is_alike else None

    def by(self, change: int) -> tuple[Layer, ...]:
        """Returns the layers for an input that is so much longer, which is a multiple of the `period`."""
        layers = []
        shapes: dict[str, Shape] = {}
        for layer in self._layers:
            shape = self._grown(layer.name, change)
            with located(f"layer {layer.name!r}"):
                operation = self._operation_of(layer, change)
                if layer.inputs and operation.output_shape(*(shapes[name] for name in layer.inputs)) != shape:
                    raise FxnnError(_NEEDS_ITS_SIZE)
            layers.append(replace(layer, shape=shape, operation=operation))
            shapes[layer.name] = shape
        return tuple(layers)

    def _grown(self, name: str, change: int) -> Shape:
        shape, growth = self._shapes[name], self.growths[name]
        return _with(shape, growth.axis, shape[growth.axis] + int(growth.rate * change)) if growth else shape

    def _divided(self, growth: Growth, divisor: int | Fraction) -> Growth:
        rate = growth.rate / divisor
        self.period = math.lcm(self.period, rate.denominator)
        return Growth(growth.axis, rate)

    def _growth_of(self, layer: Layer) -> Growth | None:
        growth, *others = (self.growths[name] for name in layer.inputs)
        if any(other != growth for other in others):
            raise FxnnError("it joins the frame with a tensor that does not grow with it.")
        if not growth:
            return None
        growth = self._through(layer.operation, growth, self._shapes[layer.inputs[0]])
        if growth and any(length > 1 for length in _lengths_of_constants(layer, growth.axis)):
            raise FxnnError("it has a slope or a format for each position.")
        return growth

    def _through(self, operation: ops.Operation, growth: Growth, shape: Shape) -> Growth | None:
        axis = growth.axis
        match operation:
            case ops.Identity() | ops.Sum() | ops.Product():
                return growth
            case ops.Concatenate() if operation.axis != axis:
                return growth
            case ops.Reshape() if shape[axis] > 1:
                # The outermost of the new axes that hold a part of the old one grows.
                before = math.prod(shape[:axis])
                new = next(n for n in range(len(operation.shape)) if math.prod(operation.shape[: n + 1]) > before)
                if before % math.prod(operation.shape[:new]) == 0:
                    return self._divided(Growth(new, growth.rate), Fraction(shape[axis], operation.shape[new]))
            case ops.Rearrange():
                return self._selected(operation.selection, growth)
            case _ if axis == len(shape) - 1:
                pass
            case ops.Pool() if _is_whole(operation.window, axis, shape):
                return None
            case ops.Pool():
                return self._divided(growth, operation.window.strides[axis])
            case ops.Linear():
                growth = self._selected(operation.spread, growth) if operation.spread else growth
                return self._divided(growth, operation.window.strides[axis]) if operation.window else growth
            case ops.Softmax() | ops.Slice() | ops.Mean():
                return growth
        raise FxnnError(_NEEDS_ITS_SIZE)

    def _selected(self, selection: Selection, growth: Growth) -> Growth:
        axis = selection.order.index(growth.axis)
        pattern = _pattern_of(selection.picks[axis])
        return Growth(axis, self._divided(growth, pattern.inputs).rate * pattern.outputs)

    def _operation_of(self, layer: Layer, change: int) -> ops.Operation:
        operation, growth = layer.operation, self.growths[layer.inputs[0]] if layer.inputs else None
        if not growth:
            return operation
        added = int(growth.rate * change)
        match operation:
            case ops.Reshape():
                return ops.Reshape(self._grown(layer.name, change))
            case ops.Rearrange():
                return ops.Rearrange(_stretched(operation.selection, growth.axis, added))
            case ops.Linear(spread=Selection() as spread):
                return replace(operation, spread=_stretched(spread, growth.axis, added))
            case ops.Pool(window=window) if not self.growths[layer.name]:
                size = _with(window.size, growth.axis, window.size[growth.axis] + added)
                return replace(operation, window=replace(window, size=size))
        return operation


def stretches_of(layers: tuple[Layer, ...]) -> dict[int, Stretch]:
    """By the axes of the first input that all layers can follow."""
    found = {}
    for axis, length in enumerate(layers[0].shape):
        with suppress(FxnnError):
            if length > 1:
                found[axis] = Stretch(layers, axis)
    return found


def stretched(layers: tuple[Layer, ...], shape: Shape) -> tuple[Layer, ...]:
    """Returns them for a first input of this shape."""
    own = layers[0].shape
    with located(f"the model takes {shape_text(own)}, and cannot take {shape_text(shape)}"):
        if len(shape) != len(own):
            raise FxnnError(f"give {len(own)} lengths, in the model's order and without the batch.")
        if len(own) == 3 and shape[-1] == own[0] != shape[0] and own[-1] > own[0]:
            raise FxnnError(f"its channels come first. Give {shape[2]},{shape[0]},{shape[1]}.")
        for axis in (axis for axis in range(len(own)) if shape[axis] != own[axis]):
            stretch, change = Stretch(layers, axis), shape[axis] - own[axis]
            if rest := change % stretch.period:
                nearest = shape[axis] - rest, shape[axis] - rest + stretch.period
                raise FxnnError(
                    f"with its strides, a length can change only by a multiple of {stretch.period}. "
                    f"In place of {shape[axis]}, give {' or '.join(str(each) for each in nearest if each > 0)}."
                )
            layers = stretch.by(change)
    return layers


def _with(items: tuple, axis: int, item: object) -> tuple:
    return (*items[:axis], item, *items[axis + 1 :])


def _is_whole(window: Window, axis: int, shape: Shape) -> bool:
    return window.size[axis] == shape[axis] and window.strides[axis] == 1 and not any(window.padding[axis])


def _lengths_of_constants(layer: Layer, axis: int) -> list[int]:
    """Along that axis, for the arrays that broadcast against its result."""
    arrays = [layer.activation.slopes] if isinstance(layer.activation, Rectifier) else []
    arrays += [layer.quantizer.frac_bits] if isinstance(layer.quantizer, ElementFormats) else []
    from_the_end = axis - len(layer.shape)
    return [array.shape[from_the_end] for array in arrays if array.ndim >= -from_the_end]


def _pattern_of(chosen: Shape) -> _Pattern:
    """The shortest that holds for most of the picks, around their middle."""
    picks, middle = np.array(chosen), (len(chosen) - 1) // 2
    for outputs in range(1, min(_LONGEST_PATTERN, len(picks) // 2) + 1):
        early, late = picks[:-outputs], picks[outputs:]
        place, are_values = min(middle, len(early) - 1), (early >= 0) & (late >= 0)
        inputs = int(np.where(are_values, late - early, 0)[max(place - outputs + 1, 0) : place + 1].max())
        breaks = np.flatnonzero(np.where(are_values, late - early != inputs, early != late))
        start, stop = breaks[breaks <= place].max(initial=-1) + 1, breaks[breaks >= place].min(initial=len(early))
        if inputs > 0 and 2 * (stop - start + outputs) > len(picks) and stop - start >= outputs:
            return _Pattern(int(start), int(stop) + outputs, outputs, inputs)
    raise FxnnError("it picks rows or columns in a way that fxnn cannot carry over to another size.")


def _stretched(selection: Selection, source_axis: int, added: int) -> Selection:
    axis = selection.order.index(source_axis)
    picks = np.array(selection.picks[axis])
    start, stop, outputs, inputs = _pattern_of(selection.picks[axis])
    count = stop - start + added // inputs * outputs
    if count < 1:
        raise FxnnError("it leaves nothing of so small an input.")
    turns, places = np.divmod(np.arange(count), outputs)
    repeated, tail = picks[start + places], picks[stop:]
    parts = picks[:start], np.where(repeated < 0, -1, repeated + turns * inputs), np.where(tail < 0, -1, tail + added)
    return replace(selection, picks=_with(selection.picks, axis, tuple(np.concatenate(parts).tolist())))
