"""Settles what a file leaves open about its labels, by the float model's answers to its samples."""

import math
from dataclasses import replace

import numpy as np

from fxnn._support.diagnostics import Option, note
from fxnn._support.errors import FxnnError, warn
from fxnn.data.dataset import Dataset
from fxnn.data.files.classes import are_numbers, in_sorted_order, listed, sort_two_ways, warn_of_sorting
from fxnn.model.heads import SOFTMAXES, head_of
from fxnn.model.model import Model
from fxnn.model.settling import sized_for

_SAMPLES, _SAMPLES_A_CLASS = 256, 8
_DEVIATIONS = 3  # Chance gives one numbering such a lead over another once in about 700 times.
_LEAST_KAPPA = 0.25  # Cohen's: 0 is chance, and 1 is full agreement.
_NEARLY = 0.8


def check_label_column(model: Model, data: Dataset, column: str) -> None:
    """Refuses a column that only looks like class numbers, and that the model does not predict."""
    assert data.labels
    if classes := _classes_of(model, data, 0):
        labels, answers = _beside_answers(model, data, 0, data.labels[0].astype(int))
        numberings = [np.arange(classes), np.arange(1, classes + 1)]
        if are_numbers(data.contract.classes) and len(data.contract.classes) == classes:
            numberings = [np.array(data.contract.classes, int)]
        if any(_kappa(labels, numbers[answers]) >= _LEAST_KAPPA for numbers in numberings):
            cause = f"Column {column} is taken for the labels, which the float model's answers bear out."
            warn(note("label-column", cause, file=data.source))
            return
    raise FxnnError(
        f"{data.source}: it has a column to spare, and {column} could hold the labels, but the float model does not "
        "predict that column. Name the labels with --label-column, or remove the column; and check --scale."
    )


def with_inferred_classes(model: Model, data: Dataset) -> Dataset:
    """Records the classes that text labels name. They are in sorted order, unless the model clearly has another."""
    if not data.labels or data.contract.classes or data.labels[0].dtype.kind not in "SU":
        return data
    classes = _classes_of(model, data, 0)
    numbers, names = in_sorted_order(data.labels[0], classes)
    if not classes or len(names) != classes:
        return data
    from scipy.optimize import linear_sum_assignment  # It takes long to import.

    labels, answers = _beside_answers(model, data, 0, numbers)
    counts = np.zeros((classes, classes), int)
    np.add.at(counts, (answers, labels), 1)
    _, order = linear_sum_assignment(counts, maximize=True)
    matched = counts[np.arange(classes), order]
    if _leads(labels, order[answers], answers) and (2 * matched >= counts.sum(axis=0)[order]).all():
        names = tuple(names[place] for place in order)
        cause = f"Its labels are numbered in the order that the float model's answers show: {listed(names)}."
        warn(note("classes-matched", cause, "To state the order, use {}.", Option("classes"), file=data.source))
    elif counts.trace() >= _NEARLY * matched.sum() and not sort_two_ways(names):
        warn_of_sorting(names, data.source)
    else:  # No order is sure enough for a network to keep.
        return data
    return replace(data, contract=replace(data.contract, classes=names), inferred_classes=names)


def with_matlab_labels(model: Model, data: Dataset, place: str) -> Dataset:
    """Class numbers from 0. MATLAB's users count them from 1, but other programs write .mat files too."""
    assert data.labels
    labels = list(data.labels)
    for index, given in enumerate(data.labels):
        classes = _classes_of(model, data, index)
        is_named = index == 0 and are_numbers(data.contract.classes)
        if is_named or not classes or not any(np.isin(given, np.arange(classes) + first).all() for first in (0, 1)):
            continue
        numbers = _matlab_numbering(model, data, index, classes, place)
        if numbers.max() == classes:
            labels[index] = np.argsort(numbers)[given.astype(int) - 1]
            cause = f"Its labels count from 1, as MATLAB's do, and {numbers[0]} is the model's first class."
            warn(note("labels-from-one", cause, file=place))
        if index == 0:
            contract = replace(data.contract, first_label=int(numbers[1]) - 1)
            data = replace(data, contract=contract, inferred_classes=tuple(map(str, numbers)))
    return replace(data, labels=tuple(labels))


def _matlab_numbering(model: Model, data: Dataset, index: int, classes: int, place: str) -> np.ndarray:
    """The file's number for each of the model's classes."""
    assert data.labels
    given = data.labels[index].astype(int)
    from_zero, from_one = np.arange(classes), np.arange(1, classes + 1)
    if given.min() == 0:
        return from_zero
    labels, answers = _beside_answers(model, data, index, given)
    if given.max() == classes:
        last_is_zero = np.array([classes, *range(1, classes)])  # As in SVHN, whose digit 0 has the label 10.
        is_clear = np.ptp(given) and _leads(labels, last_is_zero[answers], from_one[answers])
        return last_is_zero if is_clear else from_one
    stored = data.contract.first_label
    # On one class alone, a model that is mostly wrong looks just like labels that are off by one.
    for one, other in ((from_zero, from_one), (from_one, from_zero)) if np.ptp(given) else ():
        if _leads(labels, one[answers], other[answers]) and _kappa(labels, one[answers]) >= _LEAST_KAPPA:
            return one
    if stored is not None:
        return from_zero + stored
    raise FxnnError(
        f"{place}: its labels run from {given.min()} to {given.max()}, and could count the model's {classes} classes "
        f"from 0 or from 1. Say which: --classes {_first_and_last(from_zero)} or --classes {_first_and_last(from_one)}."
    )


def _first_and_last(numbers: np.ndarray) -> str:
    return ",".join(map(str, numbers if len(numbers) <= 12 else [*numbers[:2], "...", numbers[-1]]))


def _classes_of(model: Model, data: Dataset, index: int) -> int:
    """How many classes an output has, if its labels are one for each of its decisions. Otherwise 0."""
    assert data.labels
    model = sized_for(model, data)
    labels, shape, head = data.labels[index], model.output_shapes[index], head_of(model, model.outputs[index])
    if math.prod(labels.shape[1:]) != math.prod(shape[:-1]) or not len(data):
        return 0
    if shape[-1] == 1:
        return 2 if shape == (1,) and head == "sigmoid" else 0
    is_like_input = head not in SOFTMAXES and shape == model.input_shapes[0]
    is_autoencoder = is_like_input and (len(shape) > 1 or len(np.unique(labels)) < shape[0] / 2)
    return 0 if is_autoencoder else shape[-1]


def _beside_answers(model: Model, data: Dataset, index: int, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The labels of some samples, and the classes that the float model gives those."""
    model = sized_for(model, data)
    count = min(max(_SAMPLES, _SAMPLES_A_CLASS * model.output_shapes[index][-1]), len(data))
    some = data.take(np.sort(np.random.default_rng(0).permutation(len(data))[:count]))
    scores = (model.run(batch)[index] for batch in some.batches(model.batch_size))
    answers = [each.argmax(axis=-1) if each.shape[-1] > 1 else each > 0.5 for each in scores]
    return labels[some.row_numbers].reshape(-1), np.concatenate(answers).reshape(-1).astype(int)


def _leads(labels: np.ndarray, answers: np.ndarray, others: np.ndarray) -> bool:
    """A sign test of whether the answers match more labels than the others do."""
    gained, lost = (np.sum((labels == one) & (labels != two)) for one, two in ((answers, others), (others, answers)))
    return bool(gained > lost and gained - lost >= _DEVIATIONS * math.sqrt(gained + lost))


def _kappa(labels: np.ndarray, answers: np.ndarray) -> float:
    chance = sum(np.mean(labels == value) * np.mean(answers == value) for value in np.unique(labels))
    return float((np.mean(labels == answers) - chance) / max(1 - chance, 1e-9))
