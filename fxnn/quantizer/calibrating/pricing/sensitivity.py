"""How much noise in each channel of a layer reaches the model's outputs."""

import math
from typing import NamedTuple

import numpy as np

from fxnn.model.heads import for_logits
from fxnn.model.layer import Layer
from fxnn.model.model import Model
from fxnn.model.operations import Linear
from fxnn.quantizer.calibrating.statistics.samples import Calibration
from fxnn.quantizer.calibrating.statistics.spread import Observed

_PROBE = 1 / 64  # As a share of a channel's span.
_WORK = 1 << 34  # Products, over all probes.
_LEAST_SAMPLES, _MOST_SAMPLES = 2, 256


class Sensitivity(NamedTuple):
    """For each channel: the share of the outputs' variance that noise of variance 1 there would add."""

    before: np.ndarray  # The activation.
    after: np.ndarray


def sensitivity_of(model: Model, calibration: Calibration, layer: Layer) -> Sensitivity:
    return calibration.once(("sensitivity", layer.name), lambda: _measured(for_logits(model), calibration, layer.name))


def _measured(model: Model, calibration: Calibration, name: str) -> Sensitivity:
    """Noise is put into one channel at a time, and the float model runs on from there."""
    assert calibration.data
    layer, seen = model.by_name[name], calibration.layers[name]
    batch = next(iter(calibration.data.batches(_affordable_samples(model))))
    clean = {each.name: after for each, _, after in model.walk(batch)}
    known = {each.name: clean[each.name] for each in model.before(layer)}
    if name not in model.loops:
        known[name] = clean[name]
    variances = calibration.once("output variances", lambda: _variances(model, calibration))
    signs = np.random.default_rng(calibration.seed).choice([-1, 1], clean[name].shape[:-1])
    sizes = _probe_sizes(seen.after.low, seen.after.high)
    after = np.zeros(layer.shape[-1])
    for channel, size in enumerate(sizes):
        noise = np.zeros_like(clean[name])
        noise[..., channel] = size * signs
        for output, values, variance in zip(model.outputs, model.run(batch, known, {name: noise}), variances):
            after[channel] += np.mean(np.square(values - clean[output], dtype=np.float64)) / variance / size**2
    return through_activation(layer, seen, after)


def through_activation(layer: Layer, seen: Observed, after: np.ndarray) -> Sensitivity:
    """Noise before the activation passes by its slope."""
    if not layer.activation or seen.before.sample is None:
        return Sensitivity(after, after)
    sums = seen.before.sample
    sizes = _probe_sizes(seen.before.low, seen.before.high)
    slopes = (layer.activation(sums + sizes) - layer.activation(sums)) / sizes
    return Sensitivity(after * np.mean(np.square(slopes), axis=0), after)


def _probe_sizes(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    spans = high - low
    return _PROBE * np.where(spans > 0, spans, spans.max() or 1)


def _variances(model: Model, calibration: Calibration) -> list[float]:
    assert calibration.data
    outputs = zip(*map(model.run, calibration.data.batches(model.batch_size)))
    return [float(np.concatenate(batches).var(axis=0, dtype=np.float64).mean()) or 1.0 for batches in outputs]


def _affordable_samples(model: Model) -> int:
    weighted = [(layer.shape, layer.operation) for layer in model.layers if isinstance(layer.operation, Linear)]
    products = sum(math.prod(shape) * len(linear.matrix) for shape, linear in weighted)
    channels = sum(layer.shape[-1] for layer in model.layers)
    return min(max(_WORK // (products * channels + 1), _LEAST_SAMPLES), _MOST_SAMPLES)
