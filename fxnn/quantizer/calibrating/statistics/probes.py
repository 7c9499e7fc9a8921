"""Synthetic inputs that fill the range which the user states. They show how large each layer's values can get."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fxnn._support.geometry import Shape
from fxnn.data.dataset import Dataset, joined
from fxnn.model.decoding import readers_of
from fxnn.model.model import Model
from fxnn.model.operations import Linear
from fxnn.quantizer.calibrating.statistics.sound_probes import SOUNDS, extreme_sounds
from fxnn.quantizer.calibrating.tokens import embeddings_of

Range = tuple[float, float]
InputRanges = tuple[Range | None, ...]  # For each input, the range that the user gave for it.

_LEAST, _MOST, _WORK = 8, 512, 1 << 25
_SOURCE = "the synthetic inputs"
_NUDGE, _LITTLE = 1 / 4, 1 / 32  # As shares of the range.
_PATCHES = (1, 2, 4, 8, 1 << 30)  # How many neighbours along an axis share one value.
_CONTRASTS = (1, 1, 1 / 2, 1 / 4)
_AT_EACH_END = 1 / 16  # The share that stays there. They come in a row, for a stream's states to build up.


def probes(model: Model, ranges: InputRanges, seed: int, data: Dataset | None = None) -> Dataset:
    """With `data`, some are its own samples stretched to the range, and an input that has no range takes them as is."""
    count = _count(model) + (SOUNDS if model.sound_inputs else 0)
    random = np.random.default_rng(seed)
    real = None if data is None else joined(data.take(random.integers(len(data), size=count)).batches(64), count)
    inputs = []
    for index, (shape, ends) in enumerate(zip(model.input_shapes, ranges)):
        if ends is None:
            assert real is not None
            inputs.append(real[index])
            continue
        shares = np.array([_pattern(shape, random) for _ in range(count)])
        if real is not None and (span := np.ptp(x := real[index].astype(np.float64))):
            shares[::4] = (x[::4] - x.min()) / span
        held = math.ceil(count * _AT_EACH_END)
        shares[:held], shares[held : 2 * held] = 1, 0
        if model.inputs[index] in model.sound_inputs:
            sounds = (extreme_sounds(shape) + 1) / 2
            shares[-len(sounds) :] = sounds
        inputs.append((ends[0] + shares * (ends[1] - ends[0])).astype(np.float32))
    return Dataset(tuple(inputs), tuple(model.input_shapes), source=_SOURCE)


def with_worst_corners(model: Model, given: Dataset, ranges: InputRanges) -> Dataset:
    """Chance never sets all inputs as one neuron's weights would have them.

    A model too large for this has convolutions, whose few weights chance does match.
    """
    if not _can_nudge(model, ranges):
        return given
    corners = []
    for _, slopes in _responses(model, ranges):
        # For each channel, at the position that the inputs move most.
        steepest = slopes[:, np.abs(slopes).sum(axis=0).argmax(axis=0), np.arange(slopes.shape[-1])].T
        corners += [steepest[:_MOST] > 0, steepest[:_MOST] < 0]
    worst = _as_inputs(model, ranges, np.vstack(corners))
    return replace(given, inputs=tuple(np.concatenate(pair) for pair in zip(given.inputs, worst)))


def likely_inputs(model: Model, ranges: InputRanges, seed: int) -> Dataset | None:
    """One range serves for all features, and some may use little of it. Their large weights give that away.

    Training leaves the first sums near 0, with a deviation near 1, so these inputs are made to give such sums.
    """
    if not _can_nudge(model, ranges):
        return None
    firsts = {reader for layer in model.inputs for reader in readers_of(model, layer.name)}
    linears = [layer for layer in model.layers if isinstance(layer.operation, Linear)]
    found = [response for layer, response in zip(linears, _responses(model, ranges)) if layer in firsts]
    sums = np.concatenate([at_middle.ravel() for at_middle, _ in found]).astype(np.float64)
    slopes = np.hstack([each.reshape(len(each), -1) for _, each in found]).astype(np.float64)
    spreads = np.minimum(1 / np.sqrt(len(slopes) * np.mean(slopes**2, axis=1) + 1e-30), 1)  # As shares of the range.
    if np.quantile(spreads, 0.1) > _LITTLE:
        return None
    # From the point of the range that is nearest to zero, the least move that brings the sums to zero.
    low, high = _ends(model, ranges)
    start = np.clip(-low / (high - low), 0, 1)
    centre = start - np.linalg.lstsq(slopes.T * spreads, sums + (start - 0.5) @ slopes, rcond=1e-2)[0] * spreads
    shares = np.random.default_rng(seed).normal(centre, spreads, (_count(model), len(spreads))).clip(0, 1)
    return Dataset(tuple(_as_inputs(model, ranges, shares)), tuple(model.input_shapes), source=_SOURCE)


def _count(model: Model) -> int:
    return min(max(_WORK // model.size, _LEAST), _MOST)


def _can_nudge(model: Model, ranges: InputRanges) -> bool:
    has_weights = any(readers_of(model, layer.name) for layer in model.inputs)
    is_small = sum(map(math.prod, model.input_shapes)) * model.size <= _WORK
    return all(ranges) and has_weights and is_small and not embeddings_of(model)


def _responses(model: Model, ranges: InputRanges) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Of each layer with weights: its sums amid the range, and their slopes by input, position and channel."""
    count = sum(map(math.prod, model.input_shapes))
    nudged = 0.5 + _NUDGE * np.vstack([np.zeros(count), np.eye(count)])
    for layer, sums, _ in model.walk(_as_inputs(model, ranges, nudged)):
        if isinstance(layer.operation, Linear):
            yield sums[0], (sums[1:] - sums[0]).reshape(count, -1, layer.shape[-1]) / _NUDGE


def _ends(model: Model, ranges: InputRanges) -> np.ndarray:
    """The least and the greatest of each value of all inputs."""
    return np.repeat(np.array(ranges), list(map(math.prod, model.input_shapes)), axis=0).T


def _as_inputs(model: Model, ranges: InputRanges, shares: np.ndarray) -> list[np.ndarray]:
    low, high = _ends(model, ranges)
    starts = np.cumsum(list(map(math.prod, model.input_shapes)))[:-1]
    parts = np.split((low + shares * (high - low)).astype(np.float32), starts, axis=1)
    return [part.reshape(-1, *shape) for part, shape in zip(parts, model.input_shapes)]


def _pattern(shape: Shape, random: np.random.Generator) -> np.ndarray:
    """From 0 to 1: noise or patches, at any level or only at the two ends."""
    patch = random.choice(_PATCHES)
    places = [np.arange(length) // patch for length in shape[:-1]] + [np.arange(shape[-1])]
    values = random.random([each[-1] + 1 for each in places], np.float32)
    if random.random() < 1 / 2:
        values = (values < random.beta(2, 2)).astype(np.float32)
    contrast = random.choice(_CONTRASTS)
    return np.asarray(values[np.ix_(*places)] * contrast + random.random() * (1 - contrast))
