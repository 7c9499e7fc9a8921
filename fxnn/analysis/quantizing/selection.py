"""Chooses the samples that calibrate: a random draw, in which every class and the extremes get a place."""

from collections.abc import Iterator

import numpy as np

from fxnn.analysis.measuring.outliers import channel_ends
from fxnn.analysis.measuring.tasks import Task
from fxnn.data.dataset import Dataset
from fxnn.model.heads import for_logits, winners
from fxnn.model.model import Model

_WORK = 1 << 27  # Values that the float model may compute in looking through the samples.
_OF_EACH_CLASS = 8
_MOST_SHARE = 1 / 4  # Of the draw, for classes and again for extremes.


def chosen_samples(model: Model, pool: Dataset, count: int, task: Task) -> np.ndarray:
    """Places in the `pool`, which is in random order. Its first `count` samples are the draw."""
    if count >= len(pool):
        return np.arange(len(pool))
    scanned = pool.take(np.arange(min(len(pool), _WORK // model.size)))
    layer_ends, answers = _scan(model, scanned) if len(scanned) > count else ([], None)
    groupings = [answers] if task.classes and answers is not None else []
    if task.classes and task.targets is not None and task.targets.ndim == 1:
        groupings.append(task.targets[pool.row_numbers])
    input_ends = [channel_ends(pool, index) for index in range(len(model.inputs))]
    most = max(int(count * _MOST_SHARE), 1)
    of_classes = list(dict.fromkeys(place for classes in groupings for place in _of_each_class(classes)))
    extremes = _extremes([*input_ends, *layer_ends], count)
    # Those that the draw has already are named too, so that they are not the ones to make room.
    added = [place for place in of_classes if place >= count][:most] + extremes[:most]
    kept = [place for place in of_classes if place < count]
    return np.array(list(dict.fromkeys([*added, *kept, *range(count)]))[:count])


def _scan(model: Model, data: Dataset) -> tuple[list[list[np.ndarray]], np.ndarray | None]:
    """For each layer, each sample's least and greatest value; and the float model's class for each."""
    logits = for_logits(model)
    ends: dict[str, list[np.ndarray]] = {layer.name: [] for layer in logits.layers if layer.inputs}
    answers = []
    for batch in data.batches(model.batch_size, finite=True):
        for layer, _, values in logits.walk(batch):
            flat = np.nan_to_num(values.reshape(len(values), -1), copy=False)
            if layer.inputs:
                ends[layer.name].append(np.column_stack([flat.min(axis=1), flat.max(axis=1)]))
            if layer.name == model.outputs[0] and len(layer.shape) == 1:
                answers.append(winners(flat, 0))
    by_layer = [np.hsplit(np.vstack(parts), 2) for parts in ends.values()]
    return by_layer, np.concatenate(answers) if answers else None


def _of_each_class(classes: np.ndarray) -> Iterator[int]:
    """One of every class, then a second, and so on. Half of a tiny class is left to test on."""
    order = np.argsort(classes, kind="stable")
    members = np.split(order, np.flatnonzero(np.diff(classes[order])) + 1)
    for turn in range(_OF_EACH_CLASS):
        yield from (int(places[turn]) for places in sorted(members, key=len) if 2 * turn < len(places))


def _extremes(ends: list[list[np.ndarray]], count: int) -> list[int]:
    """The samples that reach past the draw, the farthest first."""
    places, reaches = [], []
    for lows, highs in ends:
        drawn_low, drawn_high = lows[:count].min(axis=0), highs[:count].max(axis=0)
        # A channel that is all but constant counts against a part of its neighbours' span.
        spans = drawn_high.astype(np.float64) - drawn_low
        spans = np.maximum(spans, 1e-3 * spans.mean() + 1e-30)
        places += [lows.argmin(axis=0), highs.argmax(axis=0)]
        reaches += [(drawn_low - lows.min(axis=0)) / spans, (highs.max(axis=0) - drawn_high) / spans]
    place, reach = np.concatenate(places), np.concatenate(reaches)
    farthest_first = np.argsort(-reach, kind="stable")[: np.count_nonzero(reach > 0)]
    return list(dict.fromkeys(place[farthest_first].tolist()))
