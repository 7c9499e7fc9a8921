"""What is known of each layer's float values, from samples."""

import math
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fxnn._support.errors import FxnnError
from fxnn.data.dataset import CALIBRATION_SAMPLES, Dataset, fingerprints
from fxnn.formats.fixed import Fixed
from fxnn.model.heads import for_output
from fxnn.model.layer import Layer
from fxnn.model.model import Model
from fxnn.model.operations import Linear
from fxnn.quantizer.choosing.calibrating.wild import InputRanges, without_wild_samples

# One tensor's codes are held for all calibration samples at once, so large models take fewer samples.
_MAX_TENSOR_VALUES = 1 << 27
_FITTING_ROWS = 1 << 15
_FITTING_OUTPUTS = 1 << 21
_FITTING_INPUTS = 1 << 24
_RANGE_VALUES = 1 << 16
_ENOUGH_SAMPLES = 250  # Fewer tend to miss a channel's extremes.


def squared_errors(values: np.ndarray, steps: np.ndarray | float, format: Fixed) -> np.ndarray:
    """The mean squared error of each column, rounded to multiples of its step within the format's codes."""
    scaled = values * np.asarray(1 / steps, np.float32 if format.width < 20 else np.float64)
    errors = np.clip(np.rint(scaled), format.min_code, format.max_code) - scaled
    return np.einsum("rc,rc->c", errors, errors) * np.square(steps) / len(values)


@dataclass(frozen=True, eq=False)
class Spread:
    """The extremes of each channel and, where there was data, some rows of values."""

    low: np.ndarray
    high: np.ndarray
    sample: np.ndarray | None = None
    count: int = 0  # The rows that the sample was drawn from.
    shortfall: float = 1  # How many times too few the samples were.

    def with_room(self, width: int) -> "Spread":
        """With room for extremes that few samples missed, since gains stretch every channel to the brim of its format.

        Room makes the steps coarser, which costs the more, the fewer bits there are. At 4 bits it does not pay.
        """
        room = self.shortfall ** (0.04 * np.clip(width - 4, 0, 4))
        return replace(self, low=self.low * room, high=self.high * room, shortfall=1)

    def squared_errors(self, steps: np.ndarray | float, format: Fixed) -> np.ndarray:
        """Each channel's mean squared error. The extremes count too, since the sample may have missed them."""
        assert self.sample is not None
        ends = np.array([self.low, self.high])
        return squared_errors(self.sample, steps, format) + squared_errors(ends, steps, format) * 2 / self.count

    def scaled(self, gain: np.ndarray | None) -> "Spread":
        if gain is None:
            return self
        return Spread(
            self.low * gain,
            self.high * gain,
            None if self.sample is None else self.sample * gain.astype(np.float32),
            self.count,
        )


@dataclass(frozen=True, eq=False)
class Observed:
    before: Spread  # Before the activation.
    after: Spread
    rows: np.ndarray | None = None  # Where `before.sample` was taken, counting positions across samples.


@dataclass(frozen=True, eq=False)
class Calibration:
    layers: dict[str, Observed]
    data: Dataset | None = None
    fingerprints: np.ndarray = field(default_factory=lambda: np.zeros(0, np.uint64))
    notes: tuple[str, ...] = ()
    seed: int = 0
    # What choosing has worked out from these samples, so that a sweep need not do it for every width.
    memo: dict[Hashable, Any] = field(default_factory=dict)


def calibrate(model: Model, output: str, data: Dataset, seed: int, ranges: InputRanges) -> Calibration:
    """Of the part of the model that is computed for this `output` setting."""
    if not len(data):
        raise FxnnError(f"{data.source} has no samples to calibrate on. Give some, or no data at all.")
    largest = max(math.prod(layer.shape) for layer in model.layers)
    data, _ = data.split(min(CALIBRATION_SAMPLES, _MAX_TENSOR_VALUES // largest), seed)
    data, notes = without_wild_samples(model, data, ranges)
    return replace(observe(for_output(model, output), data, seed), notes=notes)


def observe(model: Model, data: Dataset, seed: int) -> Calibration:
    random = np.random.default_rng(seed)
    rows = {layer.name: _choose_rows(layer, len(data), random) for layer in model.layers}
    parts: dict[tuple[str, bool], list[Spread]] = defaultdict(list)
    hashes, done = [], 0
    for batch in data.batches(model.batch_size, finite=True):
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
    layers = {}
    shortfall = max(_ENOUGH_SAMPLES / done, 1)
    for layer in model.layers:
        whole = _merged(parts.pop((layer.name, False)))
        activated = _merged(parts.pop((layer.name, True))) if layer.activation or layer.quantizer else whole
        layers[layer.name] = Observed(
            whole, replace(_thinned(activated, random), shortfall=shortfall), rows[layer.name]
        )
    return Calibration(layers, data, np.concatenate(hashes), seed=seed)


def _choose_rows(layer: Layer, samples: int, random: np.random.Generator) -> np.ndarray:
    total = samples * math.prod(layer.shape[:-1])
    channels = layer.shape[-1]
    wanted = max(_RANGE_VALUES // channels, 64)
    if isinstance(layer.operation, Linear):
        inputs = len(layer.operation.matrix) * layer.operation.groups
        wanted = min(_FITTING_ROWS, _FITTING_OUTPUTS // channels, _FITTING_INPUTS // inputs)
        wanted = max(wanted, CALIBRATION_SAMPLES)
    return np.arange(total) if total <= wanted else np.sort(random.choice(total, wanted, replace=False))


def _spread_of(values: np.ndarray, rows: np.ndarray, layer: Layer) -> Spread:
    channels = values.shape[-1]
    # Reducing over the samples first keeps numpy's inner loop long.
    low, high = (end(end(values, axis=0).reshape(-1, channels), axis=0) for end in (np.min, np.max))
    if not (np.isfinite(low).all() and np.isfinite(high).all()):
        raise FxnnError(f"layer {layer.name!r} overflows float32 on this data. Check the data's scale.")
    flat = values.reshape(-1, channels)
    return Spread(low, high, flat[rows], len(flat))


def _merged(parts: list[Spread]) -> Spread:
    low, high = np.min([part.low for part in parts], axis=0), np.max([part.high for part in parts], axis=0)
    sample = np.concatenate([part.sample for part in parts if part.sample is not None])
    return Spread(low.astype(np.float64), high.astype(np.float64), sample, sum(part.count for part in parts))


def _thinned(spread: Spread, random: np.random.Generator) -> Spread:
    wanted = max(_RANGE_VALUES // len(spread.low), CALIBRATION_SAMPLES)
    if spread.sample is None or len(spread.sample) <= wanted:
        return spread
    return Spread(spread.low, spread.high, random.choice(spread.sample, wanted, replace=False), spread.count)
