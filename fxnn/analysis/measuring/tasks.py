"""Works out what one output of a model is for, from its shape and its labels."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from fxnn._support.errors import FxnnError
from fxnn._support.geometry import Shape, shape_text
from fxnn.data.dataset import Dataset, joined
from fxnn.data.files.classes import label_names, numbered_by_name, numbered_in_order, wrong_count
from fxnn.model.heads import SOFTMAXES, head_of
from fxnn.model.model import Model

_SAMPLES, _VALUES = 256, 1 << 22
_LEAST_LEAD = 1.25
_FEW_OUTPUTS = 16
_MOST_UNDECIDED = 0.2  # The share of samples to which a classifier gives no class, or several.


@dataclass(frozen=True, eq=False)
class Task:
    classes: int = 0  # Zero for regression.
    targets: np.ndarray | None = None  # Class numbers or real values, for every row of the data.
    reconstructs: bool = False  # An autoencoder: the target is the input.
    gives_logit: bool = False  # One number, whose sign is the class.
    names: tuple[str, ...] = ()  # What the labels call each class, if not by its number.

    def threshold(self, output: str) -> float:
        """Above which a single number means the class 1."""
        return 0.5 if output == "scores" and not self.gives_logit else 0.0


class _Glimpse(NamedTuple):
    samples: Dataset
    outputs: np.ndarray  # The float model's.


def task_of(model: Model, data: Dataset, index: int, output: str, known: np.ndarray | None = None) -> Task:
    """The float model's output for all of the data may be `known` already."""
    task = _task_of(model, data, index, output, cache(partial(_glimpse, model, data, index, known)))
    if not data.contract.classes or index:
        return task
    if len(data.contract.classes) != task.classes:
        raise wrong_count(data.contract.classes, task.classes)
    return replace(task, names=label_names(data.labels[0] if data.labels else None, data.contract.classes))


def _task_of(model: Model, data: Dataset, index: int, output: str, glimpse: Callable[[], _Glimpse]) -> Task:
    shape = model.output_shapes[index]
    head = head_of(model, model.outputs[index])
    labels = None if data.labels is None else data.labels[index]
    classes = 2 if shape == (1,) and head == "sigmoid" else shape[-1]
    # A filter also gives a signal of its input's shape, and a model of any length is taken for one.
    is_filter = model.is_stateful or model.open_frame or any(axis is not None for axis in model.open_axes)
    like_input = head not in SOFTMAXES and shape == model.input_shapes[0] and shape != (1,) and not is_filter
    if labels is None:
        is_evident = math.prod(shape) > _FEW_OUTPUTS and len(shape) != 2
        if like_input and (is_evident or _reconstructs(glimpse())):
            return Task(reconstructs=True)
        if classes < 2 or not (head in SOFTMAXES or len(shape) == 1 or output == "class"):
            return Task()
        if head == "sigmoid" and shape[-1] > 1 and output != "class" and _gives_several_labels(glimpse().outputs):
            return Task()
        is_declared = head or output != "scores" or len(data.contract.classes) == classes
        return Task(classes if is_declared or _look_like_scores(glimpse().outputs) else 0)

    size = math.prod(labels.shape[1:])
    if data.contract.classes and index == 0 and size == math.prod(shape[:-1]):
        labels = numbered_by_name(labels, data.contract.classes, max(classes, 2), data.source)
    is_text = labels.dtype.kind not in "iufb"
    if not is_text and not np.isfinite(labels).all():
        raise FxnnError(f"{data.source}: the labels hold NaN or infinity. Remove those samples.")
    if shape == (1,) and size == 1 and not is_text:
        if head == "sigmoid" and (labels.min() < 0 or labels.max() > 1):
            raise FxnnError(
                f"{data.source}: the labels run from {labels.min():g} to {labels.max():g}, but the model ends in a "
                "sigmoid. Give labels from 0 to 1."
            )
        if head is None and np.array_equal(np.unique(labels), (0, 1)) and _strays_below_zero(glimpse().outputs):
            return Task(2, labels.reshape(-1).astype(np.int32), gives_logit=True)
    if size == math.prod(shape) and not is_text:
        targets = labels.reshape(-1, *shape)
        if len(shape) == 3 and data.contract.scaling != (1, 0) and head not in SOFTMAXES:
            targets = _on_the_scale_of_the_outputs(targets, model, data, index)
        return _task_with_target_for_each_output(targets, shape, head)
    if like_input and (len(shape) > 1 or len(np.unique(labels)) < shape[0] / 2):
        return Task(reconstructs=True)
    if size != math.prod(shape[:-1]) or classes < 2:
        raise FxnnError(
            f"{data.source}: labels of shape {shape_text(labels.shape[1:])} and type {labels.dtype} do not fit the "
            f"model's output {shape_text(shape)}. Give class numbers, one-hot rows, or a target for each output."
        )
    numbers, names = numbered_in_order(labels, classes, data.source) if is_text else (labels, ())
    if numbers.size and (numbers.min() < 0 or numbers.max() >= classes or (numbers % 1).any()):
        remedy = "Subtract 1 from them." if (numbers.min(), numbers.max()) == (1, classes) else "Check the labels."
        raise FxnnError(
            f"{data.source}: the labels run from {numbers.min():g} to {numbers.max():g}, but the model's classes "
            f"are the whole numbers 0 to {classes - 1}. {remedy}"
        )
    return Task(classes, numbers.astype(np.int32).reshape(-1, *shape[:-1]), names=names)


def _on_the_scale_of_the_outputs(images: np.ndarray, model: Model, data: Dataset, index: int) -> np.ndarray:
    """Target images may be stored as the inputs are, and then take their scale and offset too."""
    scale, offset = map(np.float32, data.contract.scaling)
    some = data.take(np.arange(min(len(data), max(_VALUES // model.size, 1))))
    outputs, stored = model.run_many(next(some.batches(len(some))))[index], images[some.row_numbers]
    is_scaled = np.abs(stored * scale + offset - outputs).mean() < np.abs(stored - outputs).mean()
    return images * scale + offset if is_scaled else images


def _glimpse(model: Model, data: Dataset, index: int, known: np.ndarray | None) -> _Glimpse:
    count = min(_SAMPLES, max(_VALUES // math.prod(model.output_shapes[index]), 1))
    places = np.sort(data.random_order(seed=0)[:count])
    some = data.take(places)
    if known is not None:
        return _Glimpse(some, known[places])
    batches = some.batches(model.batch_size, finite=True)
    return _Glimpse(some, joined(([model.run(batch)[index]] for batch in batches), len(some))[0])


def _strays_below_zero(outputs: np.ndarray) -> bool:
    """Tells a logit from an output that was regressed on 0 and 1."""
    return bool((outputs < -1).any())


def _gives_several_labels(outputs: np.ndarray) -> bool:
    """Then each sigmoid answers a question of its own, and which of them is the greatest means nothing."""
    return bool(np.mean(np.sum(outputs > 0.5, axis=-1) != 1) > _MOST_UNDECIDED)


def _reconstructs(glimpse: _Glimpse) -> bool:
    """Tells an autoencoder from a model that only has as many outputs as inputs."""
    x = next(glimpse.samples.batches(max(len(glimpse.samples), 1)))[0].astype(np.float64)
    y = glimpse.outputs.astype(np.float64)
    return bool(np.mean((y - x) ** 2) < x.var())


def _look_like_scores(outputs: np.ndarray) -> bool:
    """Tells a classifier with no softmax from a regression. In doubt it is a regression, which asks for more bits."""
    outputs = outputs.astype(np.float64)
    are_probabilities = outputs.min() >= 0 and np.allclose(outputs.sum(axis=1), 1, atol=0.01)
    if are_probabilities or np.allclose(np.logaddexp.reduce(outputs, axis=1), 0, atol=0.01):
        return True
    # In a classifier one output stands clear of the rest, more than it would if the outputs were unrelated.
    shuffled = np.random.default_rng(0).permuted(np.tile(outputs, (8, 1)), axis=0)
    lead, chance_lead = (np.diff(np.sort(rows)[:, -2:]).mean() for rows in (outputs, shuffled))
    return bool(outputs.shape[1] > 2 and lead > max(1, _LEAST_LEAD * chance_lead))


def _task_with_target_for_each_output(targets: np.ndarray, shape: Shape, head: str | None) -> Task:
    zeros_and_ones = bool(((targets == 0) | (targets == 1)).all())
    if shape[-1] == 1:
        is_yes_or_no = zeros_and_ones and head == "sigmoid" and len(shape) == 1
        return Task(2, targets[..., 0].astype(np.int32)) if is_yes_or_no else Task(0, targets)
    if head in SOFTMAXES or (zeros_and_ones and (targets.sum(axis=-1) == 1).all()):
        return Task(shape[-1], targets.argmax(axis=-1))
    return Task(0, targets)
