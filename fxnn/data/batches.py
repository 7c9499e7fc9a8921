"""Reads a loader, such as PyTorch's DataLoader or a tf.data set, whose batches are tensors, tuples or dictionaries."""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from typing import Any, NamedTuple

import numpy as np

from fxnn._support.errors import FxnnError
from fxnn._support.geometry import Shape
from fxnn._support.progress import tracked
from fxnn.data.frames import by_name, column_names, named, with_columns
from fxnn.data.spool import Spool

LABEL_KEYS = ("label", "labels", "y", "target", "targets", "class")
_MOST_SORTED = 100  # Times the samples that are wanted.


class Ports(NamedTuple):
    """What a model takes and gives, as far as that is known."""

    inputs: Sequence[str]
    outputs: Sequence[str]
    shapes: Sequence[Shape] = ()  # Of the inputs.


def as_array(value: Any) -> np.ndarray:
    """Of any array-like. A PyTorch tensor may be on a GPU, have a gradient, or have a type that numpy lacks."""
    if hasattr(value, "detach"):
        value = value.detach().cpu()
        value = value.float() if "bfloat" in str(value.dtype) else value
    try:
        return np.asarray(value)
    except (ValueError, TypeError, RuntimeError) as error:
        raise FxnnError(f"the data does not form an array ({error}).") from None


def is_loader(x: Any) -> bool:
    """Whether it gives batches, and is no list of them."""
    is_iterable = isinstance(x, Iterable) or (hasattr(x, "__getitem__") and hasattr(x, "__len__"))
    return is_iterable and not hasattr(x, "__array__") and not isinstance(x, str | bytes | Mapping | list | tuple)


def holds_batches(x: Any, shapes: Sequence[Shape]) -> bool:
    if not isinstance(x, list | tuple) or not x:
        return is_loader(x)
    if isinstance(x[0], Mapping):
        return True
    if isinstance(x[0], list | tuple):
        return any(_is_batch(part, shapes[0]) for part in x[0][:1])
    return len(shapes) == 1 and _is_batch(x[0], shapes[0])


def first_batch(loader: Any) -> tuple[Any, Any]:
    """Returns it, and a loader that still starts with it."""
    batches = _batches_of(loader)
    first = next(batches, None)
    if first is None:
        raise _no_batches()
    return first, itertools.chain([first], batches)


def gathered(loader: Any, ports: Ports, most: int | None = None) -> tuple[Any, Any]:
    """Returns x and y, since calibrating and measuring take several passes, and a loader may differ in each.

    It stops at the `most` samples, unless they come sorted by their labels and so show only some of the classes.
    """
    xs, ys = [Spool() for _ in ports.inputs], [Spool() for _ in ports.outputs]
    columns: dict[Spool, tuple[str, ...]] = {}  # Of the first batch, if it holds data frames.
    is_sorted, last = True, -math.inf
    total = len(loader) if most is None and isinstance(loader, Sized) and _knows_length(loader) else None
    for batch in tracked(_batches_of(loader), "reading batch", total):
        x, y = split(batch, ports)
        for spool, part in (*zip(xs, x), *zip(ys, y)):
            spool.add(np.asarray(with_columns(part, columns.setdefault(spool, column_names(part)))))
        is_sorted = is_sorted and bool(y) and _rises_from(last, y[0])
        last = y[0].flat[-1] if is_sorted and y[0].size else last
        if most is not None and xs[0].count >= most * (_MOST_SORTED if is_sorted else 1):
            break
    if not xs[0].count:
        raise _no_batches()
    x = [named(spool.rows(), columns[spool]) for spool in xs]
    y = [named(np.asarray(spool.rows()), columns[spool]) for spool in ys if spool.count]
    return x[0] if len(x) == 1 else x, y[0] if len(y) == 1 else y or None


def gathered_with(loader: Any, y: Any, ports: Ports, most: int | None = None) -> tuple[Any, Any]:
    """As `gathered`, where the user may have given labels beside the loader."""
    x, own = gathered(loader, ports, most)
    if y is not None and own is not None:
        raise FxnnError("the batches have labels of their own. Leave out y.")
    if y is not None and "Random" in type(getattr(loader, "sampler", None)).__name__:
        raise FxnnError("the loader shuffles its samples, so y does not match them. Put the labels in its batches.")
    return x, own if y is None else y


def split(batch: Any, ports: Ports) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Returns an array for each input, and one for each output or none."""
    count, y = len(ports.inputs), None
    if isinstance(batch, Mapping):
        x, y = _by_keys(batch, ports)
    elif not isinstance(batch, list | tuple) or not (ports.outputs and batch and _has_arrays(batch[0])):
        x = batch
    elif count == 1 or not hasattr(batch[0], "__array__"):
        x, y = batch[0], batch[1] if len(batch) > 1 else None  # A third part holds Keras's sample weights.
    else:
        x, y = batch[:count], batch[count:] or None
    if (
        isinstance(batch, list | tuple)
        and count == 1 < len(ports.outputs) == len(batch) - 1
        and hasattr(y, "__array__")
    ):
        y = batch[1:]
    xs, ys = _arrays(x, ports.inputs, "input"), [] if y is None else _arrays(y, ports.outputs, "output")
    # A data set that was never batched gives one sample at a time.
    if ports.shapes and xs[0].shape == ports.shapes[0] and not _is_batch(xs[0], ports.shapes[0]) and xs[0].size > 1:
        return [part[None] for part in xs], [part[None] for part in ys]
    if any(part.ndim == 0 for part in (*xs, *ys)):
        raise FxnnError("a batch has one row for each sample, and this one has a single number. Batch the data set.")
    return xs, ys


def _by_keys(batch: Mapping[Any, Any], ports: Ports) -> tuple[Any, Any]:
    """Parts that have the names of the model's own come first. Others, such as a sample's index, are left out."""
    parts = {str(key).lower(): value for key, value in batch.items()}
    x, y = ([parts.pop(name.lower()) for name in names if name.lower() in parts] for names in ports[:2])
    if not y and len(ports.outputs) == 1:
        y = [parts.pop(key) for key in LABEL_KEYS if key in parts][:1]
    if not x and len(ports.inputs) == 1:
        x = list(parts.values())
        if len(x) > 1:
            x = [part for part in x if hasattr(part, "__array__") and np.ndim(part) > 1]
    if len(x) != len(ports.inputs):
        raise FxnnError(
            f"a batch has the keys {', '.join(map(str, batch))}, and it is not clear which the model takes. "
            f"Call them {', '.join(ports.inputs)}, or give batches of (x, y)."
        )
    return x, y or None


def _arrays(value: Any, names: Sequence[str], what: str) -> list[np.ndarray]:
    if isinstance(value, Mapping):
        value = list(value.values()) if len(value) == len(names) == 1 else by_name(value, names, what)
    is_list = isinstance(value, list | tuple)
    if len(names) == 1:
        value = value[0] if is_list and len(value) == 1 and _has_arrays(value[0]) else value
        return [named(as_array(value), column_names(value))]
    if not is_list or len(value) != len(names):
        raise FxnnError(
            f"the model has {len(names)} {what}s. Give each batch {len(names)} arrays, in the model's order."
        )
    return list(map(as_array, value))


def _has_arrays(part: Any) -> bool:
    """Unlike a row of plain numbers."""
    if isinstance(part, list | tuple):
        return bool(part) and _has_arrays(part[0])
    return isinstance(part, Mapping) or (hasattr(part, "__array__") and np.ndim(part) > 0)


def _is_batch(array: Any, shape: Shape) -> bool:
    """Rather than one sample."""
    return hasattr(array, "__array__") and np.ndim(array) > 1 and math.prod(np.shape(array)[1:]) == math.prod(shape)


def _rises_from(last: float, labels: np.ndarray) -> bool:
    is_plain = labels.dtype.kind in "iuf" and labels.size == len(labels)
    return is_plain and bool((np.diff(labels.ravel().astype(np.float64), prepend=last) >= 0).all())


def _knows_length(loader: Sized) -> bool:
    """A DataLoader of an iterable, and a tf.data set from a generator, have a `__len__` that fails."""
    try:
        return len(loader) > 0
    except TypeError:
        return False


def _batches_of(loader: Any) -> Iterator[Any]:
    # A Keras Sequence may never raise IndexError.
    return iter(loader) if isinstance(loader, Iterable) else map(loader.__getitem__, range(len(loader)))


def _no_batches() -> FxnnError:
    return FxnnError("the iterable gave no batches. A generator can be read only once: make a new one.")
