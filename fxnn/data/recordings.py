"""Long signals, which are cut into frames to serve as samples. A signal has the axes (time, channels)."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from fxnn._support.diagnostics import note
from fxnn._support.errors import FxnnError, warn
from fxnn._support.geometry import Shape, shape_text
from fxnn.data.dataset import Dataset, as_numbers

USUAL_STEPS = 1024  # Of a model that leaves its length open, where no samples settle it.
_LEAST_FRAMES, _LEAST_STEPS, _LEAST_FIELDS = 8, 64, 4


def as_signal(value: Any, step: Shape) -> np.ndarray:
    """`step` is the shape of one step. A single channel needs no axis."""
    array = as_numbers(value)
    if array.shape[1:] != step and not (array.ndim == 1 and (math.prod(step) == 1 or not array.size)):
        raise FxnnError(
            f"a piece of {shape_text(array.shape)} does not fit the model. Give it as time×{shape_text(step or [1])}."
        )
    return array.reshape(len(array), *step)


def steps_of(x: Any, shapes: Sequence[Shape], open_axes: Sequence[int | None]) -> int | None:
    """The length that samples or a recording give to the first open axis, or None if they say nothing of it."""
    index, axis = next((index, axis) for index, axis in enumerate(open_axes) if axis is not None)
    if isinstance(x, Dataset):
        return x.shapes[index][axis]
    given = shape_of(x[index] if len(shapes) > 1 and isinstance(x, list | tuple) else x)
    shape = shapes[index]
    if len(given) == len(shape) + 1 or (len(shape) == 1 and given[2:] == (1,)):  # Clips have an axis of channels.
        return given[axis + 1]
    if len(given) == len(shape) == 2 and shape[1 - axis] == 1 < given[1]:
        return given[1]
    return None


def shape_of(x: Any) -> Shape:
    """A generator, or a list of unlike batches, has none."""
    if not (hasattr(x, "__array__") or isinstance(x, list | tuple)):
        return ()
    try:
        return np.shape(x)
    except (ValueError, TypeError):
        return ()


def time_axis_of(x: Any, shape: Shape, open_axis: int | None) -> int | None:
    """If x is a recording for an input of this shape, the axis of the input along which it runs."""
    given = shape_of(x)
    given = (*given, 1) if len(given) == 1 else given
    if open_axis == 0 and len(shape) > 2 and given[1:] == shape[1:]:
        return 0
    if len(shape) != 2 or len(given) != 2:
        return None
    if open_axis is not None:
        return open_axis if given[1] == shape[1 - open_axis] else None
    return next((axis for axis in (0, 1) if given[1] == shape[1 - axis] and given[0] >= 2 * shape[axis] > 2), None)


def is_one_long_sample(x: Any, shapes: Sequence[Shape]) -> bool:
    given = shape_of(x)
    return len(shapes) == 1 and len(given) == 3 and given[0] == 1 and max(given) >= 2 * USUAL_STEPS


def as_recording(x: Any, y: Any, call: Shape) -> tuple[Any, Any]:
    """Samples that each hold one `call` of a stream are one signal. Each call's label goes to all its steps."""
    given = shape_of(x)
    if isinstance(x, Dataset) or len(given) < 2 or math.prod(given[1:]) != math.prod(call):
        return x, y
    return as_numbers(x).reshape(-1, *call[1:]), None if y is None else np.repeat(y, call[0], axis=0)


def frame_length(steps: int, receptive_field: int, call_steps: int = 1) -> int:
    """For a model that leaves it open: a power of two of calls, which suits strides. It gives some frames.

    The first steps of a frame see zeros in place of the past, so it is several times the receptive field.
    """
    length = min(USUAL_STEPS, max(steps // _LEAST_FRAMES, _LEAST_STEPS))
    length = min(max(length, _LEAST_FIELDS * receptive_field), steps)
    return call_steps << max(length // call_steps, 1).bit_length() - 1


def in_frames(signal: np.ndarray, length: int, axis: int = 0) -> np.ndarray:
    """What is left over at the end is dropped."""
    count = len(signal) // length
    return np.moveaxis(signal[: count * length].reshape(count, length, *signal.shape[1:] or (1,)), 1, axis + 1)


def frames_and_labels(x: Any, y: Any, shape: Shape, axis: int, output_shapes: Sequence[Shape]) -> tuple[Any, Any]:
    """Labels are for each step. A result that stands for several steps is held to that of the last."""
    signal, length = as_numbers(x), shape[axis]
    if len(signal) < length:
        raise FxnnError(f"the recording has {len(signal):,} steps, and the model takes {length:,}. Give a longer one.")
    frames = in_frames(signal, length, axis)
    cause = f"the data is taken for one recording, and cut into {len(frames):,} frames of {length:,} steps."
    warn(note("recording", cause))
    if y is None:
        return frames, None
    labels, output = np.asarray(y), output_shapes[0]
    if len(output_shapes) > 1 or labels.shape[:1] != signal.shape[:1]:
        raise FxnnError("a recording takes one label for each of its steps, for one output. Leave the labels out.")
    labels = labels[: len(frames) * length].reshape(len(frames), length, *labels.shape[1:])
    if len(output) == 2 and output[axis] > 1 and length % output[axis] == 0:
        stride = length // output[axis]
        labels = labels[:, stride - 1 :: stride]
        return frames, np.moveaxis(labels, 1, axis + 1) if labels.ndim == 3 else labels
    return frames, labels[:, -1]
