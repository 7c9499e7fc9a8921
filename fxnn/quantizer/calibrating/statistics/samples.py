"""What is known of each layer's float values, from samples."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np

from fxnn._support.progress import tracked
from fxnn.data.dataset import CALIBRATION_SAMPLES, Dataset, fingerprints
from fxnn.model.carrying import with_states
from fxnn.model.heads import for_output
from fxnn.model.layer import Layer
from fxnn.model.model import Model
from fxnn.model.operations import Linear
from fxnn.quantizer.calibrating.statistics.intervals import reach_of
from fxnn.quantizer.calibrating.statistics.probes import InputRanges, probes, with_worst_corners
from fxnn.quantizer.calibrating.statistics.spread import Observed, Spread, extremes_of

# One tensor's codes are held for all calibration samples at once, so large models take fewer samples.
_MAX_TENSOR_VALUES = 1 << 27
_FITTING_ROWS = 1 << 15
_FITTING_OUTPUTS = 1 << 21
_FITTING_INPUTS = 1 << 24
_ROWS_AN_INPUT, _MOST_FITTING_INPUTS = 12, 1 << 26  # With too few rows, a wide layer is fitted to their accidents.
_RANGE_VALUES = 1 << 16
_ENOUGH_SAMPLES = 250  # Fewer tend to miss a channel's extremes.
_RARELY_ACTIVE, _RARE_PEAK = 0.2, 1.5  # A share of the values, and a multiple of the median channel's peak.
_T = TypeVar("_T")


@dataclass(frozen=True, eq=False)
class Calibration:
    layers: dict[str, Observed]
    data: Dataset | None = None
    fingerprints: np.ndarray = field(default_factory=lambda: np.zeros(0, np.uint64))
    seed: int = 0
    probes: Dataset | None = None  # If the user stated a range.
    _memo: dict[Hashable, Any] = field(default_factory=dict)

    def once(self, key: Hashable, work: Callable[[], _T]) -> _T:
        """Keeps what is worked out from these samples, so that a sweep need not do it for every width."""
        if key not in self._memo:
            self._memo[key] = work()
        return self._memo[key]


def most_samples(model: Model) -> int:
    largest = max(math.prod(layer.shape) for layer in model.layers)
    return min(CALIBRATION_SAMPLES, _MAX_TENSOR_VALUES // largest)


def calibrate(model: Model, output: str, data: Dataset, seed: int, ranges: InputRanges) -> Calibration:
    """Of the part of the model that is computed for this `output` setting."""
    model = for_output(model, output)
    filling = with_worst_corners(model, probes(model, ranges, seed, data), ranges) if any(ranges) else None
    if filling and data.states:
        filling = with_states(model, filling)
    return observe(model, data, seed, filling)


def observe(model: Model, data: Dataset, seed: int, probes: Dataset | None) -> Calibration:
    random = np.random.default_rng(seed)
    rows = {layer.name: _choose_rows(layer, len(data), random) for layer in model.layers}
    parts: dict[tuple[str, bool], list[Spread]] = defaultdict(list)
    hashes, done = [], 0
    batches = data.batches(model.batch_size, finite=True)
    for batch in tracked(batches, "calibration batch", math.ceil(len(data) / model.batch_size)):
        for layer, before, after in model.walk(batch):
            positions = math.prod(layer.shape[:-1])
            chosen = rows[layer.name]
            first, last = np.searchsorted(chosen, [done * positions, (done + len(before)) * positions])
            here = chosen[first:last] - done * positions
            parts[layer.name, False].append(_spread_of(before, here, layer))
            if layer.activation or layer.quantizer:
                parts[layer.name, True].append(_spread_of(after, here, layer))
        hashes.append(fingerprints(batch))
        done += len(batch[0])
    if data.cut_from:
        hashes = list(map(fingerprints, data.cut_from.batches(1)))
    layers = {}
    shortfall = max(_ENOUGH_SAMPLES / done, 1)
    for layer in model.layers:
        whole = _merged(parts.pop((layer.name, False)))
        activated = _merged(parts.pop((layer.name, True))) if layer.activation or layer.quantizer else whole
        activated = replace(_thinned(activated, random), shortfall=shortfall)
        if shortfall > 1 and layer.activation:
            activated = _with_rare_peaks(activated)
        layers[layer.name] = Observed(whole, activated, rows[layer.name])
    if probes:
        layers = {name: holding(layers[name], reach) for name, reach in reach_of(model, probes).items()}
    return Calibration(layers, data, np.concatenate(hashes), seed, probes)


def _with_rare_peaks(spread: Spread) -> Spread:
    """A channel that is seldom active may answer to a class that few samples lack, and then reach as far as others."""
    assert spread.sample is not None
    is_rare = (np.mean(spread.sample != 0, axis=0) < _RARELY_ACTIVE) & (spread.high > 0)
    usual = min(_RARE_PEAK * np.median(spread.high), spread.high.max())
    return replace(spread, high=np.where(is_rare, np.maximum(spread.high, usual), spread.high))


def holding(seen: Observed, reach: Observed) -> Observed:
    before = replace(seen.before.reaching(reach.before), has_room=True, is_binding=True)
    after = replace(seen.after.reaching(reach.after), has_room=True, is_binding=True)
    return Observed(before, after, seen.rows)


def _choose_rows(layer: Layer, samples: int, random: np.random.Generator) -> np.ndarray:
    total = samples * math.prod(layer.shape[:-1])
    channels = layer.shape[-1]
    wanted = max(_RANGE_VALUES // channels, 64)
    if isinstance(layer.operation, Linear):
        inputs = len(layer.operation.matrix) * layer.operation.groups
        wanted = min(_FITTING_ROWS, _FITTING_OUTPUTS // channels, _FITTING_INPUTS // inputs)
        wanted = max(wanted, min(_ROWS_AN_INPUT * len(layer.operation.matrix), _MOST_FITTING_INPUTS // inputs))
        wanted = max(wanted, CALIBRATION_SAMPLES)
    return np.arange(total) if total <= wanted else np.sort(random.choice(total, wanted, replace=False))


def _spread_of(values: np.ndarray, rows: np.ndarray, layer: Layer) -> Spread:
    flat = values.reshape(-1, values.shape[-1])
    return replace(extremes_of(values, layer), sample=flat[rows], count=len(flat))


def _merged(parts: list[Spread]) -> Spread:
    low, high = np.min([part.low for part in parts], axis=0), np.max([part.high for part in parts], axis=0)
    sample = np.concatenate([part.sample for part in parts if part.sample is not None])
    return Spread(low.astype(np.float64), high.astype(np.float64), sample, sum(part.count for part in parts))


def _thinned(spread: Spread, random: np.random.Generator) -> Spread:
    wanted = max(_RANGE_VALUES // len(spread.low), CALIBRATION_SAMPLES)
    if spread.sample is None or len(spread.sample) <= wanted:
        return spread
    return Spread(spread.low, spread.high, random.choice(spread.sample, wanted, replace=False), spread.count)
