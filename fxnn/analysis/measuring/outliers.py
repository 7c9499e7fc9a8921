"""Finds the samples that hold what is plainly no reading, such as -9999 for a missing one.

A value that is only rare or large is a reading, and often the one that the model is for. An outlier stands alone:
it is a feature's least or greatest, nothing lies near it, and it is a usual marker or absurdly far out.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fxnn._support.errors import FxnnError, first_few
from fxnn.analysis.measuring.tasks import task_of
from fxnn.data.dataset import Dataset, joined
from fxnn.model.decoding import readers_of
from fxnn.model.heads import for_logits, winners
from fxnn.model.model import Model
from fxnn.quantizer.calibrating.statistics.probes import InputRanges, Range

_NINES = np.array([*(10.0**digits - 1 for digits in range(2, 10)), 99.9, 999.9, 999.99, 9999.9, 9999.99], np.float32)
_INTEGER_ENDS = np.array([255, 2**15 - 1, -(2**15), 2**16 - 1, 2**31, -(2**31), 2**32], np.float32)
_HUGE = 1e20  # Fill values, such as the largest float.
_ABSURD = 100  # Times the span of all other values.
_MOST_VALUES = 3  # A feature may have several markers side by side.
_MOST_SHARE = 0.3  # A model was likely trained with a value that is commoner than this.
_SLIGHT = 0.25  # A change of the outputs, in their deviations.
_MOST_COLUMNS = 64  # A larger input is an image or a signal.
_LEAST_SAMPLES, _COMPARED_SAMPLES, _NAMED, _ROUNDS = 10, 256, 8, 3


class _Outlier(NamedTuple):
    """The few values at one end of a feature that lie further from all its others than those span."""

    values: np.ndarray
    is_held: np.ndarray  # By each sample.
    gap: float
    span: float  # Of the feature's other values.
    whole_span: float  # Of those of the whole input.


def find_outliers(model: Model, data: Dataset, ranges: InputRanges = ()) -> np.ndarray:
    """For each sample, whether it holds an outlier. No value within a range that the user stated is."""
    is_outlier = np.zeros(len(data), bool)
    if len(data) < _LEAST_SAMPLES:
        return is_outlier
    # Sound takes any value, and its formats hold them all.
    for index in (index for index, layer in enumerate(model.inputs) if layer not in model.sound_inputs):
        lows, highs = channel_ends(data, index)
        if ranges and (stated := ranges[index]):
            is_outlier |= _far_outside(lows, highs, stated, data.contract.scaling)
            continue
        for _ in range(_ROUNDS):  # One outlier can hide the next.
            rows = np.flatnonzero(~is_outlier)
            outliers = _outliers(lows[rows], highs[rows])
            found = [rows[each.is_held] for each in outliers if _is_outlier(model, data.take(rows), index, each)]
            if not found:
                break
            is_outlier[np.concatenate(found)] = True
    if is_outlier.sum() > len(data) - _LEAST_SAMPLES / 2 or (
        is_outlier.any() and _labels_need(model, data, is_outlier)
    ):
        return np.zeros_like(is_outlier)
    return is_outlier


def channel_ends(data: Dataset, index: int) -> list[np.ndarray]:
    """Each sample's least and greatest value in each channel of an input, before any scale."""
    channels = data.shapes[index][-1]
    batches = (data.inputs[index][span] for span in data.spans(_COMPARED_SAMPLES))
    parts = (x.reshape(len(x), -1, channels).swapaxes(1, 2) for x in batches)
    if channels <= _MOST_COLUMNS:  # numpy's inner loop is then long only with the positions last in memory.
        parts = (np.ascontiguousarray(x) for x in parts)
    with np.errstate(over="ignore"):
        ends = joined(([x.min(axis=2).astype(np.float32), x.max(axis=2).astype(np.float32)] for x in parts), len(data))
    if not (np.isfinite(ends[0]).all() and np.isfinite(ends[1]).all()):
        for _ in data.batches(_COMPARED_SAMPLES, finite=True):  # It names the sample.
            pass
    return ends


def _far_outside(lows: np.ndarray, highs: np.ndarray, stated: Range, scaling: tuple[float, float]) -> np.ndarray:
    ends = np.array([lows.min(axis=1), highs.max(axis=1)], np.float64) * scaling[0] + scaling[1]
    span = stated[1] - stated[0]
    is_outside = (ends.min(axis=0) < stated[0] - span) | (ends.max(axis=0) > stated[1] + span)
    return np.asarray(is_outside & (is_outside.mean() <= _MOST_SHARE))


def _outliers(lows: np.ndarray, highs: np.ndarray) -> Iterator[_Outlier]:
    yield from _high_outliers(lows, highs)
    yield from (each._replace(values=-each.values) for each in _high_outliers(-highs, -lows))


def _high_outliers(lows: np.ndarray, highs: np.ndarray) -> Iterator[_Outlier]:
    middles = np.median(lows, axis=0).astype(np.float64)
    sample_lows, sample_highs = lows.min(axis=1), highs.max(axis=1)
    least = highs.max(axis=0)  # Of the values that are set apart.
    for _ in range(_MOST_VALUES):
        is_apart = highs >= least
        below = np.where(is_apart, -np.inf, highs).max(axis=0).astype(np.float64)
        gaps = least - below
        stands_out = (is_apart.mean(axis=0) <= _MOST_SHARE) & (gaps > below - middles)
        for channel in np.flatnonzero(stands_out):
            held = is_apart[:, channel]
            if gaps[channel] > (span := _span(lows[~held, channel], highs[~held, channel])):
                whole_span = _span(sample_lows[~held], sample_highs[~held])
                yield _Outlier(np.unique(highs[held, channel]), held, gaps[channel], span, whole_span)
        least = np.where(np.isfinite(below), below, least).astype(np.float32)


def _span(lows: np.ndarray, highs: np.ndarray) -> float:
    """Without the least value, which may be an outlier too."""
    others = lows[lows > lows.min()]
    return float(highs.max()) - float(others.min() if len(others) > len(lows) * (1 - _MOST_SHARE) else lows.min())


def _is_outlier(model: Model, data: Dataset, index: int, outlier: _Outlier) -> bool:
    values = outlier.values
    if np.isin(-values, _NINES).any() or (np.abs(values) >= _HUGE).all():
        return True
    # Anything else may be a price, a sensor at its limit, or a fault that always reads the same.
    is_marker = np.isin(values, [*_NINES, *_INTEGER_ENDS]).all()
    is_absurd = len(values) == 1 and outlier.gap > _ABSURD * outlier.span > 0
    if not (is_marker or is_absurd):
        return False
    dwarfs_all = outlier.gap > _ABSURD * outlier.whole_span
    if is_marker and is_absurd and dwarfs_all and np.prod(data.shapes[index]) > _MOST_COLUMNS:
        return True
    odd, usual = _some(data, outlier.is_held), _some(data, ~outlier.is_held)
    if outlier.span and _overdrives(model, index, odd, usual):
        return True
    return bool(dwarfs_all or (is_marker and outlier.gap > outlier.whole_span)) and _is_ignored(model, odd, usual)


def _is_ignored(model: Model, odd: list[np.ndarray], usual: list[np.ndarray]) -> bool:
    """Whether clipping the odd samples hardly changes the model's results."""
    raw, clipped, others = (for_logits(model).run_many(batch)[0] for batch in (odd, _clipped(odd, usual), usual))
    return bool(np.sqrt(np.mean(np.square(raw - clipped))) < _SLIGHT * others.std())


def _some(data: Dataset, is_chosen: np.ndarray) -> list[np.ndarray]:
    return next(data.take(np.flatnonzero(is_chosen)).batches(_COMPARED_SAMPLES))


def _clipped(odd: list[np.ndarray], usual: list[np.ndarray]) -> list[np.ndarray]:
    return [np.clip(x, others.min(axis=0), others.max(axis=0)) for x, others in zip(odd, usual)]


def _overdrives(model: Model, index: int, odd: list[np.ndarray], usual: list[np.ndarray]) -> bool:
    """Whether the first weights make something of the odd samples that no training would have left so."""
    readers = readers_of(model, model.inputs[index].name)
    few = [x[: 4 * model.batch_size] for x in usual]
    for (layer, ours, _), (_, theirs, _) in zip(model.walk([x[:1] for x in odd]), model.walk(few)):
        if layer in readers and not np.abs(ours).max() <= _ABSURD * np.abs(theirs).max():
            return True
        if not readers or layer is max(readers, key=model.layers.index):
            break
    return False


def _labels_need(model: Model, data: Dataset, is_outlier: np.ndarray) -> bool:
    """Whether the float model does well on these samples as they are, and worse once they are clipped."""
    try:
        task = task_of(model, data, 0, "scores")
    except FxnnError:
        return False
    if task.targets is None:
        return False

    def errors(batch: list[np.ndarray], is_chosen: np.ndarray) -> float:
        assert task.targets is not None
        targets = task.targets[data.row_numbers[is_chosen][: len(batch[0])]]
        outputs = np.nan_to_num(model.run_many(batch)[0].astype(np.float64))
        wrong = winners(outputs, 0 if task.gives_logit else 0.5) != targets if task.classes else outputs - targets
        return float(np.mean(np.square(wrong, dtype=np.float64)))

    odd, usual = _some(data, is_outlier), _some(data, ~is_outlier)
    as_they_are = errors(odd, is_outlier)
    does_well = as_they_are <= 2 * errors(usual, ~is_outlier) + 0.1 or not task.classes
    return does_well and as_they_are < errors(_clipped(odd, usual), is_outlier) / 2


def outlier_words(data: Dataset, is_outlier: np.ndarray) -> str:
    rows = np.sort(data.row_numbers[is_outlier])
    named = first_few(rows, _NAMED)
    subject = f"sample {named} holds" if len(rows) == 1 else f"samples {named} hold"
    return f"{subject} outliers, far outside the range of the others (counting from 0)"
