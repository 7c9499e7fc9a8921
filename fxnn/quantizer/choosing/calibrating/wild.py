"""Leaves out the few samples whose values lie so far from the rest that they would set every range."""

from collections import defaultdict

import numpy as np

from fxnn._support.errors import first_few
from fxnn.data.dataset import Dataset
from fxnn.model.decoding import readers_of
from fxnn.model.heads import head_of
from fxnn.model.model import Model

# The share of the samples that is taken to be sound, and a smaller one in case more of them are not.
_BULK, _SMALL_BULK = 0.95, 0.7
# Distances from the bulk, in its own spans. One of 4 costs over two bits, and one of 32 costs five.
_TAIL, _FAR, _HOPELESS = 0.5, 4, 32
_LEAST_EVENTS = 3
_NAMED = 8

# For each input, the range that the user gave for it.
InputRanges = tuple[tuple[float, float] | None, ...]


def without_wild_samples(model: Model, data: Dataset, ranges: InputRanges) -> tuple[Dataset, tuple[str, ...]]:
    """The samples that are left, and a note that names the others."""
    is_wild = find_wild(model, data, ranges)
    if not is_wild.any():
        return data, ()
    note = (
        f"{wild_words(data, is_wild)}. Calibration leaves such samples out, and the network clips such values. "
        "If they stand for missing readings, replace them; if the network must hold them, set --input-range."
    )
    return data.take(np.flatnonzero(~is_wild)), (note,)


def find_wild(model: Model, data: Dataset, ranges: InputRanges = (None,)) -> np.ndarray:
    extremes = _extremes(model, data)
    is_wild = _distances(extremes, _SMALL_BULK) > 4 * _HOPELESS
    distances = np.zeros(len(data))
    if not is_wild.all():
        distances[~is_wild] = _distances([ends[:, ~is_wild] for ends in extremes], _BULK)
    is_wild |= distances > _HOPELESS
    # Data with a long tail thins out by degrees. Otherwise, what lies far out is foreign to it, or a rare event.
    is_far = (distances > _FAR) & ~is_wild
    has_tail = np.sum((distances > _TAIL) & (distances <= _FAR)) >= np.sum(is_far | is_wild)
    if not has_tail and not _are_events(model, data, is_far, ~(is_far | is_wild)):
        is_wild |= is_far
    if all(ranges):  # Within the ranges that the user gave, nothing is wild.
        for index in np.flatnonzero(is_wild):
            pairs = zip(data.batch(data.row_numbers[[index]]), ranges)
            is_wild[index] = any(ends and not ends[0] <= x.min() <= x.max() <= ends[1] for x, ends in pairs)
    return np.zeros_like(is_wild) if is_wild.all() else is_wild


def _are_events(model: Model, data: Dataset, is_far: np.ndarray, is_tame: np.ndarray) -> bool:
    """Whether a classifier is there to detect these samples: clipping nearly all of them would change its answer."""
    if is_far.sum() < _LEAST_EVENTS or not head_of(model, model.outputs[0]):
        return False
    far, tame = (next(data.take(np.flatnonzero(chosen)).batches(256)) for chosen in (is_far, is_tame))
    clipped = [np.clip(x, usual.min(axis=0), usual.max(axis=0)) for x, usual in zip(far, tame)]
    changes = np.abs(model.run(far)[0] - model.run(clipped)[0]).reshape(len(far[0]), -1).max(axis=1)
    return bool(np.mean(changes > 0.5) > 0.75 or np.mean(changes > 0.5) * is_far.mean() > 0.01)


def _extremes(model: Model, data: Dataset) -> list[np.ndarray]:
    """Each sample's least and greatest value, in each input and in each layer that reads one.

    Those layers show a value that is wild for its own feature, though not for the input as a whole.
    """
    watched = {*model.inputs, *(reader for layer in model.inputs for reader in readers_of(model, layer.name))}
    extremes = defaultdict(list)
    for batch in data.batches(model.batch_size, finite=True):
        missing = set(watched)
        for layer, values, _ in model.walk(batch):
            if layer in watched:
                flat = np.nan_to_num(values.reshape(len(values), -1))
                extremes[layer].append(np.array([flat.min(axis=1), flat.max(axis=1)], np.float64))
                missing.remove(layer)
            if not missing:
                break
    return [np.hstack(parts) for parts in extremes.values()]


def _distances(extremes: list[np.ndarray], bulk: float) -> np.ndarray:
    """How far each sample reaches past the bulk."""
    distances = np.zeros(extremes[0].shape[1])
    for lows, highs in extremes:
        low = np.quantile(lows, 1 - bulk, method="lower")
        high = np.quantile(highs, bulk, method="higher")
        if high > low:
            distances = np.maximum(distances, np.maximum(low - lows, highs - high) / (high - low))
    return distances


def wild_words(data: Dataset, is_wild: np.ndarray) -> str:
    rows = data.row_numbers[is_wild]
    named = first_few(rows, _NAMED)
    subject = f"sample {named} holds" if len(rows) == 1 else f"samples {named} hold"
    return f"{data.source}: {subject} wild values, far outside the range of the others (counting from 0)"
