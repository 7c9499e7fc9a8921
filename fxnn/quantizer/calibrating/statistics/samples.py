"""What is known of each layer's float values, from samples."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np

from fxnn._support.progress import tracked
from fxnn.data.dataset import CALIBRATION_SAMPLES, Dataset, fingerprints
from fxnn.model.averaging import averaged_layers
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
_MOST_KEPT_OUTPUTS = 1 << 22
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
    outputs: list[np.ndarray] | None = None  # The float model's, for all of the data, unless they are large.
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


class _Gathering:
    """The extremes and the chosen rows of one tensor, over all batches."""

    def __init__(self, layer: Layer, rows: np.ndarray) -> None:
        self._layer, self._rows = layer, rows
        channels = layer.shape[-1]
        sample = np.empty((len(rows), channels), np.float32)
        self.spread = Spread(np.full(channels, np.inf), np.full(channels, -np.inf), sample)

    def add(self, values: np.ndarray) -> None:
        spread, flat = self.spread, values.reshape(-1, values.shape[-1])
        assert spread.sample is not None
        first, last = np.searchsorted(self._rows, [spread.count, spread.count + len(flat)])
        flat.take(self._rows[first:last] - spread.count, axis=0, out=spread.sample[first:last], mode="clip")
        self.spread = replace(spread.reaching(extremes_of(values, self._layer)), count=spread.count + len(flat))


def observe(
    model: Model, data: Dataset, seed: int, probes: Dataset | None, range_values: int = _RANGE_VALUES
) -> Calibration:
    """Of each layer's results, about `range_values` are kept to choose its range by."""
    random = np.random.default_rng(seed)
    rows = {layer.name: _choose_rows(layer, len(data), range_values, random) for layer in model.layers}
    befores = {layer: _Gathering(layer, rows[layer.name]) for layer in model.layers}
    curved = (layer for layer in model.layers if layer.quantizer or not layer.at_most_clips)
    afters = {layer: _Gathering(layer, rows[layer.name]) for layer in curved}
    keeps_outputs = len(data) * sum(map(math.prod, model.output_shapes)) <= _MOST_KEPT_OUTPUTS
    outputs: dict[str, list[np.ndarray]] = {name: [] for name in model.outputs if keeps_outputs}
    hashes = []
    batches = data.batches(model.batch_size, finite=True)
    for batch in tracked(batches, "calibration batch", math.ceil(len(data) / model.batch_size)):
        for layer, before, after in model.walk(batch):
            befores[layer].add(before)
            if layer in afters:
                afters[layer].add(after)
            if layer.name in outputs:
                outputs[layer.name].append(after)
        hashes.append(fingerprints(batch))
    if data.cut_from:
        hashes = list(map(fingerprints, data.cut_from.batches(1)))
    layers = {}
    averaged = averaged_layers(model)
    shortfall = max(_ENOUGH_SAMPLES / len(data), 1)
    for layer in model.layers:
        whole = befores[layer].spread
        if layer in afters:
            activated = _thinned(afters.pop(layer).spread, range_values, random)
        else:
            activated = _clipped(_thinned(whole, range_values, random), layer)
        activated = replace(activated, shortfall=shortfall, is_averaged=layer in averaged)
        if shortfall > 1 and layer.activation:
            activated = _with_rare_peaks(activated)
        layers[layer.name] = Observed(whole, activated, rows[layer.name])
    if probes:
        layers = {name: holding(layers[name], reach) for name, reach in reach_of(model, probes).items()}
    kept = [np.concatenate(outputs[name]) for name in model.outputs] if keeps_outputs else None
    return Calibration(layers, data, np.concatenate(hashes), seed, probes, kept)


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


def _choose_rows(layer: Layer, samples: int, range_values: int, random: np.random.Generator) -> np.ndarray:
    total = samples * math.prod(layer.shape[:-1])
    channels = layer.shape[-1]
    wanted = max(range_values // channels, 64)
    if isinstance(layer.operation, Linear):
        inputs = len(layer.operation.matrix) * layer.operation.groups
        wanted = min(_FITTING_ROWS, _FITTING_OUTPUTS // channels, _FITTING_INPUTS // inputs)
        wanted = max(wanted, min(_ROWS_AN_INPUT * len(layer.operation.matrix), _MOST_FITTING_INPUTS // inputs))
        wanted = max(wanted, CALIBRATION_SAMPLES)
    return np.arange(total) if total <= wanted else np.sort(random.choice(total, wanted, replace=False))


def _clipped(spread: Spread, layer: Layer) -> Spread:
    """A ReLU's extremes are those of its inputs, clipped."""
    assert spread.sample is not None
    low, high = (layer.finished(end.astype(np.float32)).astype(np.float64) for end in (spread.low, spread.high))
    return Spread(low, high, layer.finished(spread.sample), spread.count)


def _thinned(spread: Spread, range_values: int, random: np.random.Generator) -> Spread:
    wanted = max(range_values // len(spread.low), CALIBRATION_SAMPLES)
    if spread.sample is None or len(spread.sample) <= wanted:
        return spread
    return Spread(spread.low, spread.high, random.choice(spread.sample, wanted, replace=False), spread.count)
