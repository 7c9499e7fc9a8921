"""Settles the lengths that a model's file leaves open, and brings a model and its samples to one size."""

from dataclasses import replace
from typing import Any

import numpy as np

from fxnn._support.diagnostics import note
from fxnn._support.errors import FxnnError, warn
from fxnn._support.geometry import Shape, shape_text
from fxnn.data.batches import gathered_with, holds_batches, is_loader
from fxnn.data.contract import InputContract
from fxnn.data.dataset import Dataset, as_numbers, each_of
from fxnn.data.frames import by_name, column_names
from fxnn.data.recordings import (
    as_recording,
    frame_length,
    frames_and_labels,
    is_one_long_sample,
    shape_of,
    time_axis_of,
)
from fxnn.model import frames
from fxnn.model.model import Model

_PERIODS_TO_COMPARE = 3  # One more row could hide a crop to half of the height.


def settled_for(model: Model, x: Any) -> Model:
    """Where the model's file leaves a length or the size of its frames open, the samples settle it."""
    if not model.reread:
        return model
    if model.open_frame:
        return _reread(model, model.frame_of(x) or model.input_shapes[0])
    lengths = model.open_lengths(x)
    return replace(model.reread(lengths) if lengths else model, reread=None)


def with_input_shape(model: Model, shape: Any) -> Model:
    """As the user asks. A fully convolutional model may take another size than its file gives."""
    shape, own = frames.parse_shape(shape), model.input_shapes[0]
    axes = model.open_frame or tuple(axis for axis in model.open_axes[:1] if axis is not None)
    is_open = len(shape) == len(own) and all(shape[n] == own[n] for n in range(len(own)) if n not in axes)
    if model.reread and is_open:
        return _reread(model, shape)
    if model.reread:
        wanted = ",".join("N" if axis in axes else str(length) for axis, length in enumerate(own))
        raise FxnnError(f"an input of {shape_text(shape)} does not fit the model. Give {wanted}, with numbers for N.")
    if model.keeps_size and shape != own:
        raise FxnnError(f"the model's layers were settled for {shape_text(own)}. Give the shape to its own file.")
    model = model.at_size(shape)
    return _with_open_frame(model) if shape != own else model


def with_samples(model: Model, x: Any, y: Any = None, most: int | None = None) -> tuple[Model, Dataset]:
    """As `settled_for`, but x may also be one long recording. Of a loader, about the `most` samples are read.

    The samples of a model with an `open_frame` keep their own size.
    """
    if holds_batches(x, model.input_shapes):
        x, y = gathered_with(x, y, model.ports, most if is_loader(x) else None)
    x, y = by_name(x, model.ports.inputs, "input"), by_name(y, model.outputs, "output")
    named = InputContract(columns=column_names(x))
    shapes = model.input_shapes
    open_axis = (*model.open_axes, None)[0]
    if model.call_steps and open_axis is not None and len(shapes) == 1:
        x, y = as_recording(x, y, (model.call_steps, *shapes[0][1:]))
    if open_axis is not None and is_one_long_sample(x, shapes) and y is None:
        x = np.moveaxis(x[0], open_axis, 0)
    axis = time_axis_of(x, shapes[0], open_axis) if len(shapes) == 1 and not model.open_frame else None
    if axis is not None:
        if model.reread:
            length = frame_length(len(x), model.receptive_field, model.call_steps or 1)
            model = replace(model.reread((length,)), reread=None)
        x, y = frames_and_labels(x, y, model.input_shapes[0], axis, model.output_shapes)
    model = settled_for(model, x)
    _check_size(model, x)
    sized, x, y = fitted_frames(model, x, y)
    data = Dataset.of(x, sized.input_shapes, y, len(model.outputs)).under(named)
    return model, data if axis is None else replace(data, is_recording=True)


def _check_size(model: Model, x: Any) -> None:
    """Refuses patches for a model that is right at one size alone, and says why."""
    if model.open_frame or len(model.inputs) > 1 or isinstance(x, Dataset):
        return
    own, given = model.input_shapes[0], shape_of(x)[1:]
    if len(given) != len(own) or len(own) != 3 or sorted(given) == sorted(own):
        return
    if model.keeps_size:
        cause = "Its file gives it other layers for another size"
    elif replace(model, open_frame=frames.frame_axes(model)).frame_of(x) and (layer := frames.size_bound_layer(model)):
        cause = f"The mean in layer {layer!r} depends on that size"
    else:
        return
    raise FxnnError(
        f"samples of shape {shape_text(given)} do not fit the model's input {shape_text(own)}. {cause}, so patches "
        "cannot stand in for frames. Give samples of that size."
    )


def _reread(model: Model, shape: Shape) -> Model:
    assert model.reread
    if not model.open_frame:
        return replace(model.reread((shape[model.open_axes[0] or 0],)), reread=None)
    settled = replace(model.reread(tuple(shape[axis] for axis in model.open_frame)), reread=None)
    if _follows_its_file(settled, model):
        return _with_open_frame(settled)
    return replace(settled, open_frame=(), keeps_size=True)


def _with_open_frame(model: Model) -> Model:
    """It takes samples of any size, if one network serves them all."""
    return replace(model, open_frame=() if frames.size_bound_layer(model) else frames.frame_axes(model))


def _follows_its_file(settled: Model, model: Model) -> bool:
    """Whether stretching gives the model that its file does, as it would not if a layer resized to a fixed size."""
    assert model.reread
    if frames.frame_axes(settled) != model.open_frame:
        return False
    shape = list(settled.input_shapes[0])
    for axis, stretch in settled.stretches.items():
        shape[axis] += _PERIODS_TO_COMPARE * stretch.period
    try:
        pair = settled.at_size(tuple(shape)), model.reread(tuple(shape[axis] for axis in model.open_frame))
    except FxnnError:
        return False
    names = "window", "spread", "selection"
    ours, theirs = (
        [(layer.shape, *(getattr(layer.operation, name, None) for name in names)) for layer in each.layers]
        for each in pair
    )
    return ours == theirs


def sized_for(model: Model, x: Any) -> Model:
    """The model that runs these samples, which may be patches."""
    model = settled_for(model, x)
    shape = x.shapes[0] if isinstance(x, Dataset) and x.cut_from else model.frame_of(x)
    return model.at_size(shape) if shape else model


def fitted_frames(model: Model, x: Any, y: Any) -> tuple[Model, Any, Any]:
    """Returns the model at the samples' size. They lose their last rows or columns if its strides need that."""
    shape = model.frame_of(x)
    if not shape or isinstance(x, Dataset):
        return model.at_size(shape) if shape else model, x, y
    sized = model.at_size(frames.at_most(model, {axis: shape[axis] for axis in model.open_frame}))
    if sized.input_shapes[0] == shape:
        return sized, x, y
    cause = f"the samples are cut from {shape_text(shape)} to {shape_text(sized.input_shapes[0])}, to suit the strides."
    warn(note("frames-cut", cause))
    inputs = list(map(_cut, each_of(x, len(model.inputs), "input"), sized.input_shapes))
    labels = None if y is None else list(map(_cut, each_of(y, len(model.outputs), "output"), sized.output_shapes))
    return sized, inputs if len(inputs) > 1 else inputs[0], labels[0] if labels and len(labels) == 1 else labels


def _cut(values: Any, shape: Shape) -> np.ndarray:
    """Labels that are no images stay as they are. One channel, or a class for each pixel, needs no axis."""
    if len(shape_of(values)) < 3:
        return values
    array = as_numbers(values)[:]
    if array.ndim == len(shape):
        shape = shape[1:] if shape[0] == 1 else shape[:-1]
    return array[(slice(None), *map(slice, shape))]
