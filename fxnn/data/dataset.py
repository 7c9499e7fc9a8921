"""Samples in the shape that a model takes, served in batches."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import zip_longest
from typing import Any, cast

import numpy as np

from fxnn._support.errors import FxnnError, located
from fxnn._support.geometry import Shape, shape_text
from fxnn.data.batches import Ports, as_array, gathered, gathered_with, holds_batches
from fxnn.data.contract import InputContract
from fxnn.data.encoding import Encoding, FloatBits
from fxnn.data.files.classes import are_numbers, class_names
from fxnn.data.frames import column_names, reordered
from fxnn.data.names import all_places, column_order
from fxnn.data.spool import SpooledRows

CALIBRATION_SAMPLES = 1000


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Scaling and selecting happen batch by batch, so the data is never copied whole."""

    inputs: tuple[np.ndarray, ...]
    shapes: tuple[Shape, ...]
    labels: tuple[np.ndarray, ...] | None = None  # One array for each of the model's outputs.
    contract: InputContract = InputContract()  # noqa: RUF009
    is_from_file: bool = False  # Otherwise the values are the model's own inputs, and take no network's scale.
    rows: np.ndarray | None = None
    source: str = "the data"
    encodings: tuple[Encoding | None, ...] = ()  # For each input; they come after the scale and the offset.
    # What the file calls each of the model's classes, where fxnn worked that out. Stated classes overrule it.
    inferred_classes: tuple[str, ...] = ()
    reread: Callable[[InputContract], "Dataset"] | None = None  # Of sound, for another rate or width.
    is_recording: bool = False  # The samples are the frames of one signal, in order.
    # If they run as a stream: for each of the float model's states, its values where each frame starts.
    states: tuple[np.ndarray, ...] = ()
    cut_from: "Dataset | None" = None  # Of patches, the frames.

    @classmethod
    def of(cls, x: Any, shapes: Sequence[Shape], y: Any = None, outputs: int = 1) -> "Dataset":
        """From an array-like, a list of them for several inputs, or an iterable of batches."""
        if isinstance(x, Dataset):
            if y is not None:
                raise FxnnError("these samples came from fxnn.load_data, which takes their labels too. Leave out y.")
            return x
        if holds_batches(x, shapes):
            x, y = gathered_with(x, y, Ports(["x"] * len(shapes), ["y"] * outputs, shapes))
        contract = InputContract(columns=column_names(x), label_columns=column_names(y))
        inputs = tuple(_fitted(array, shape) for array, shape in zip(each_of(x, len(shapes), "input"), shapes))
        if isinstance(y, Iterator):
            y = gathered(y, Ports(["y"] * outputs, []))[0]
        labels = None if y is None else tuple(map(_as_labels, each_of(y, outputs, "output")))
        counts = [len(array) for array in inputs + (labels or ())]
        if len(set(counts)) > 1:
            what = "the samples and labels" if labels else "the inputs"
            raise FxnnError(f"{what} differ in number: {', '.join(map(str, counts))}. Give as many of each.")
        return cls(inputs, tuple(shapes), labels, contract)

    def __repr__(self) -> str:
        return f"<{len(self):,} {'labelled ' if self.labels else ''}samples of {self.source}>"

    def __len__(self) -> int:
        return len(self.inputs[0] if self.rows is None else self.rows)

    def take(self, rows: np.ndarray) -> "Dataset":
        return replace(self, rows=rows if self.rows is None else self.rows[rows])

    @property
    def row_numbers(self) -> np.ndarray:
        """Where each sample stands in the user's data."""
        return np.arange(len(self)) if self.rows is None else self.rows

    def with_classes(self, names: Iterable[str] | str | None) -> "Dataset":
        if names is None:
            return self
        classes, labels = class_names(names), self.labels
        if labels and self.inferred_classes and are_numbers(classes) and labels[0].dtype.kind in "iuf":
            # Labels that were renumbered get the file's own numbers back, which these classes name.
            labels = (np.array(self.inferred_classes, float)[labels[0].astype(int)], *labels[1:])
        return replace(self, labels=labels, contract=replace(self.contract, classes=classes), inferred_classes=())

    def under(self, contract: InputContract) -> "Dataset":
        """As a network with this contract takes them: with its columns, its classes and its kind of sound.

        A scale, an offset or classes that the user stated for the samples themselves come first.
        """
        if not self.is_from_file:
            contract = replace(contract, scale=None, offset=None)
        data = self._with_sound_of(contract)
        if contract.classes and data.contract.classes in ((), data.inferred_classes):
            data = data.with_classes(contract.classes)
        with located(self.source):
            data = data._with_columns(contract.columns)._with_label_columns(contract)
        own = data.contract
        completed = own.completed_by(contract)
        is_reordered = own.classes == data.inferred_classes != tuple(sorted(own.classes))
        if is_reordered and (data.inputs is not self.inputs or completed.scaling != own.scaling):
            completed = replace(completed, classes=())  # The model's answers to other inputs gave that order.
        return replace(data, contract=completed)

    def _with_sound_of(self, contract: InputContract) -> "Dataset":
        if not self.reread:
            return self
        own = self.contract
        wanted = replace(own, sampling_rate=None, sample_bits=None).completed_by(contract).completed_by(own)
        if all(getattr(wanted, name) == getattr(own, name) for name in ("sampling_rate", "sample_bits", "is_scaled")):
            return self
        fresh = self.reread(wanted)
        if self.rows is not None and len(fresh) != len(self.inputs[0]):
            raise FxnnError(f"{self.source}: a part of a recording cannot be resampled. Give all of it.")
        return replace(fresh, labels=self.labels, rows=self.rows, inferred_classes=self.inferred_classes)

    def _with_columns(self, wanted: tuple[str, ...]) -> "Dataset":
        # A recording's channels and a table of whole frames have no names in common.
        if len(wanted) != len(self.contract.columns) or not wanted:
            return self
        inputs = reordered(self.inputs, column_order(wanted, self.contract.columns))
        return replace(self, inputs=inputs, contract=replace(self.contract, columns=wanted))

    def _with_label_columns(self, contract: InputContract) -> "Dataset":
        own = self.contract.label_columns
        # One-hot columns may be called as their classes are.
        wanted = self.contract.classes if all_places(self.contract.classes, own) else contract.label_columns
        if not self.labels or len(own) < 2 or len(wanted) != len(own):
            return self
        labels = reordered(self.labels, column_order(wanted, own, "label column"))
        return replace(self, labels=labels, contract=replace(self.contract, label_columns=wanted))

    def encoded(self, encodings: Sequence[Encoding | None]) -> "Dataset":
        return replace(self, encodings=tuple(encodings))

    def split(self, count: int, seed: int) -> tuple["Dataset", "Dataset"]:
        """A seeded random subset, and the rest. Files are often sorted by class, so the first rows won't do."""
        order = self.random_order(seed)
        return self.take(np.sort(order[:count])), self.take(np.sort(order[count:]))

    def random_order(self, seed: int) -> np.ndarray:
        if isinstance(seed, bool) or not isinstance(seed, int | np.integer) or seed < 0:
            raise FxnnError(f"the seed is a whole number from 0 up, not {seed!r}.")
        return np.random.default_rng(seed).permutation(len(self))

    @property
    def unlabelled(self) -> "Dataset":
        return replace(self, labels=None, contract=replace(self.contract, classes=()))

    def spans(self, size: int) -> Iterator[slice | np.ndarray]:
        """There is always a batch, though it may be empty."""
        for start in range(0, max(len(self), 1), size):
            yield slice(start, start + size) if self.rows is None else self.rows[start : start + size]

    def batch(self, span: slice | np.ndarray, finite: bool = False) -> list[np.ndarray]:
        """An array for each input, and then one for each of the `states`."""
        batch = []
        scale, offset = self.contract.scaling
        for array, shape, encoding in zip_longest(self.inputs, self.shapes, self.encodings):
            x = array[span].reshape(-1, *shape)
            if scale != 1 or offset != 0:
                with np.errstate(all="ignore"):
                    x = (x.astype(np.float64) * scale + offset).astype(np.float32)
            if finite and x.dtype.kind == "f" and not isinstance(encoding, FloatBits) and not np.isfinite(x).all():
                row = np.arange(len(array))[span][np.argwhere(~np.isfinite(x))[0][0]]
                raise FxnnError(
                    f"{self.source}: sample {row} (counting from 0) holds NaN or infinity. "
                    "Remove or replace such values."
                )
            batch.append(encoding.applied(x) if encoding else x)
        return batch + [state[span] for state in self.states]

    def batches(self, size: int, finite: bool = False) -> Iterator[list[np.ndarray]]:
        return (self.batch(span, finite) for span in self.spans(size))


def fingerprints(batch: Sequence[np.ndarray]) -> np.ndarray:
    """A 64-bit hash of each sample, to tell later whether it was used to calibrate."""
    words = np.hstack([np.ascontiguousarray(x, np.float32).reshape(len(x), -1).view(np.uint32) for x in batch])
    return np.einsum("sw,w->s", words, _hash_factors(words.shape[1]))


@lru_cache(maxsize=1)
def _hash_factors(count: int) -> np.ndarray:
    return np.cumprod(np.full(count, 0x9E3779B97F4A7C15, np.uint64))


def joined(batches: Iterable[Sequence[np.ndarray]], count: int) -> list[np.ndarray]:
    """Batches of results as whole arrays."""
    results: list[np.ndarray] = []
    start = 0
    for batch in batches:
        results = results or [np.empty((count, *part.shape[1:]), part.dtype) for part in batch]
        for result, part in zip(results, batch):
            result[start : start + len(part)] = part
        start += len(batch[0])
    return results


def only_rows(batches: Iterable[Sequence[np.ndarray]], rows: np.ndarray, size: int) -> Iterator[list[np.ndarray]]:
    """From batches of all rows, batches of that `size` which hold the given ones. Those are in rising order."""
    waiting: list[np.ndarray] = []
    start = 0
    for batch in batches:
        first, last = np.searchsorted(rows, [start, start + len(batch[0])])
        chosen = [part[rows[first:last] - start] for part in batch]
        waiting = [np.concatenate(parts) for parts in zip(waiting, chosen)] if waiting else chosen
        start += len(batch[0])
        while len(waiting[0]) >= size or (last == len(rows) and len(waiting[0])):
            yield [part[:size] for part in waiting]
            waiting = [part[size:] for part in waiting]
        if last == len(rows):
            return


def for_user(results: list[np.ndarray]) -> Any:
    """As Keras gives a model's outputs: a list, or the array itself if there is one."""
    return results[0] if len(results) == 1 else results


def each_of(value: Any, count: int, what: str) -> Sequence[Any]:
    is_list = isinstance(value, list | tuple)
    if count == 1:
        wrapped = what == "output" and is_list and len(value) == 1 and isinstance(value[0], np.ndarray)
        return value if wrapped and len(value[0]) > 1 else [value]
    if not is_list or len(value) != count:
        raise FxnnError(f"the model has {count} {what}s. Give a list of {count} arrays, in the model's order.")
    return value


def _as_array(value: Any) -> np.ndarray:
    array: Any = value if isinstance(value, SpooledRows) else as_array(value)
    if array.ndim == 0:
        raise FxnnError(f"expected an array with one row for each sample, not {value!r:.60}.")
    return cast(np.ndarray, array)


def _as_labels(value: Any) -> np.ndarray:
    """A data frame whose columns differ in type gives its numbers as objects."""
    array = _as_array(value)
    is_numeric = array.dtype == object and all(isinstance(item, int | float | np.number) for item in array.flat)
    return array.astype(np.float64) if is_numeric else array


def as_numbers(value: Any) -> np.ndarray:
    array = _as_array(value)
    if array.dtype.kind in "iufb":
        return array
    try:
        return array.astype(np.float64, casting="unsafe" if array.dtype == object else "safe")
    except (TypeError, ValueError):
        raise FxnnError(f"samples must be real numbers, not of type {array.dtype}. Convert them first.") from None


def _fitted(value: Any, shape: Shape) -> np.ndarray:
    """Checks that samples can be reshaped to `shape` in only one sensible way."""
    array = as_numbers(value)
    if array.shape == (0,):
        return array.reshape(0, *shape)
    given, wanted = ([n for n in lengths if n != 1] for lengths in (array.shape[1:], shape))
    same_size = math.prod(given) == math.prod(wanted)
    if given == wanted or (same_size and (len(wanted) == 1 or (len(given) == 1 and len(wanted) == 2))):
        return array
    if same_size and len(given) == 1:
        remedy = "Flat rows could hold the channels first or last: reshape them yourself."
    elif sorted(given) == sorted(wanted):
        remedy = "The axes are in another order: transpose the data."
    elif array.size == math.prod(shape):
        remedy = "For one sample, add a first axis: x[None]."
    else:
        remedy = "Check that the data belongs to this model, with one sample in each row."
    raise FxnnError(
        f"samples of shape {shape_text(array.shape[1:])} do not fit the model's input {shape_text(shape)}. {remedy}"
    )
