"""The sizes that a model's input can take, and the model for each of them."""

import math
from collections.abc import Sequence
from typing import Any

from fxnn._support.errors import FxnnError
from fxnn._support.geometry import Shape, check_shape
from fxnn.model.model import Model
from fxnn.model.operations import Pool

USUAL_SIDE = 256  # Of a model that leaves its frame open, where nothing settles it.
_LARGE_PIXELS = 1 << 17


def parse_shape(value: Any) -> Shape:
    text = value if isinstance(value, str) else ",".join(map(str, value)) if isinstance(value, Sequence) else ""
    words = text.lower().strip("()[] ").translate(str.maketrans("x×,", "   ")).split()
    if not words or not all(word.isdecimal() and len(word) < 10 for word in words):
        raise FxnnError(f"{value!r:.60} is not the shape of an input. Give one sample's lengths, as in 1080,1920,1.")
    check_shape(shape := tuple(map(int, words)))
    return shape


def frame_axes(model: Model) -> tuple[int, ...]:
    """The axes of its first input that are rows and columns, or none if it is not fully convolutional."""
    axes = tuple(model.stretches)
    return axes if len(axes) == 2 and len(model.input_shapes[0]) in (2, 3) else ()


def has_large_frames(model: Model) -> bool:
    shape = model.input_shapes[0]
    if math.prod(shape) < _LARGE_PIXELS:
        return False
    return math.prod(shape[axis] for axis in frame_axes(model)) >= _LARGE_PIXELS


def at_most(model: Model, lengths: dict[int, int]) -> Shape:
    """The largest input that it can be stretched to, within these lengths of some axes."""
    shape = list(model.input_shapes[0])
    for axis, length in lengths.items():
        shape[axis] = length - (length - shape[axis]) % model.stretches[axis].period
    return tuple(shape)


def size_bound_layer(model: Model) -> str | None:
    """One that has other integers for another size: a mean over the whole frame, or with padding."""
    for layer in model.layers:
        operation = layer.operation
        if isinstance(operation, Pool) and not operation.maximum:
            sizes = [(each.growths[layer.inputs[0]], each.growths[layer.name]) for each in model.stretches.values()]
            if any(before and (operation.window.is_padded or not after) for before, after in sizes):
                return layer.name
    return None


def patch_shape(model: Model, least: int) -> Shape:
    """Of a small input, with sides of about `least` or of some receptive fields, unless its own are shorter."""
    shape = model.input_shapes[0]
    sides = {axis: max(least, 3 * reach_of(model, axis)) for axis in frame_axes(model)}
    return at_most(model, {axis: min(side, shape[axis]) for axis, side in sides.items()})


def reach_of(model: Model, axis: int) -> int:
    """Along an axis of the input, a length that covers the receptive field, and a period more."""
    stretch = model.stretches[axis]
    reaches: dict[str, float] = {}
    for layer in model.layers:
        reaches[layer.name] = max((reaches[name] for name in layer.inputs), default=0)
        before, after = stretch.growths[(*layer.inputs, layer.name)[0]], stretch.growths[layer.name]
        if before and after:
            window = getattr(layer.operation, "window", None)
            cut = model.by_name[(*layer.inputs, layer.name)[0]].shape[before.axis] / before.rate
            cut -= layer.shape[after.axis] / after.rate
            reaches[layer.name] += max((window.spans[before.axis] - 1) / before.rate if window else 0, abs(cut))
    return math.ceil(max(reaches.values())) + stretch.period
