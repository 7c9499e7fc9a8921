"""The extra bits that the inner parts of a recurrent cell, an attention or a normalization need.

Their errors can grow on the way to the layer's result, most of all in a state, which goes round at every step. So
noise is put into each part of the float model in turn, and the part gets bits until it does no more harm there than
half a step of the result's own rounding.
"""

import math
from dataclasses import replace

import numpy as np

from fxnn.config.settings import Settings
from fxnn.graph.tensor import MAX_OPERAND_WIDTH
from fxnn.model import operations as ops
from fxnn.model.layer import Layer
from fxnn.model.model import Model
from fxnn.quantizer.calibrating.statistics.samples import Calibration
from fxnn.quantizer.calibrating.statistics.spread import Spread

_MOST_BITS, _BITS_WITHOUT_DATA = 12, 8
_PROBE = 2.0**-12  # As a share of a tensor's span: small, so that the model answers in proportion.
_MOST_SAMPLES, _LEAST_STEPS = 32, 64
_UNROUNDED = (ops.Identity, ops.Reshape, ops.Rearrange, ops.Frames, ops.Slice, ops.State)


def rounded_parts(model: Model) -> list[Layer]:
    """The inner parts that have formats of their own."""
    inner = (layer for layer in model.layers if layer.is_inner and not layer.is_wide)
    return [layer for layer in inner if layer.activation or not isinstance(layer.operation, _UNROUNDED)]


def with_inner_bits(model: Model, settings: dict[str, Settings], calibration: Calibration) -> dict[str, Settings]:
    """A width that names the part itself stays, and so does a format that is spelt out."""
    settings = dict(settings)
    for layer in rounded_parts(model):
        own = settings[layer.name]
        request = own.activations
        if not (request.complete or "activations" in own.own):
            width = min(request.width + _extra_bits(model, calibration, layer), MAX_OPERAND_WIDTH)
            settings[layer.name] = replace(own, activations=replace(request, width=width, signed=None))
    return settings


def _extra_bits(model: Model, calibration: Calibration, layer: Layer) -> int:
    # In the short frames of a stream, noise has no time to grow as it will.
    is_cut_short = calibration.data and calibration.data.states and layer.shape[0] < _LEAST_STEPS
    if calibration.data is None or (is_cut_short and layer.name in model.loops):
        return _BITS_WITHOUT_DATA
    growth = calibration.once(("growth of noise", layer.name), lambda: _growth_of_noise(model, calibration, layer))
    return min(max(round(math.log2(2 * max(growth, 1e-9))), 0), _MOST_BITS)


def _growth_of_noise(model: Model, calibration: Calibration, layer: Layer) -> float:
    """From a part to the results that follow it. Noise counts as a share of each tensor's span."""
    assert calibration.data
    batch = next(calibration.data.batches(min(_MOST_SAMPLES, 4 * model.batch_size)))
    size = _PROBE * span_of(calibration.layers[layer.name].after)
    noise = np.random.default_rng(0).normal(0, size, (len(batch[0]), *layer.shape)).astype(np.float32)
    if layer.name in model.loops:  # A value that hardly changes is rounded alike at each step.
        noise = (noise + noise[:, -1:]) / np.float32(math.sqrt(2))
    clean = calibration.once("clean values", lambda: {each.name: after for each, _, after in model.walk(batch)})
    ends = list(results_after(model, layer))
    known = {each.name: clean[each.name] for each in model.before(layer)}
    noisy = model.run(batch, known, {layer.name: noise}, to=ends)
    return max(_usual_error(values, clean[name]) for name, values in zip(ends, noisy)) / _PROBE


def _usual_error(values: np.ndarray, clean: np.ndarray) -> float:
    """Each sample's counts against that sample's own span, since a state's span may be set by a few that run away."""
    values, clean = (x.reshape(len(x), -1).astype(np.float64) for x in (values, clean))
    spans = np.abs(clean).max(axis=1) * (1 + (clean.min() < 0))
    return float(np.median(np.sqrt(np.mean(np.square(values - clean), axis=1)) / np.where(spans > 0, spans, np.inf)))


def results_after(model: Model, layer: Layer) -> set[str]:
    """The first layers after it that are no inner parts. All of a loop follows each of its parts."""
    loop = model.loops.get(layer.name)
    reached = list(loop.layers) if loop else [layer]
    ends = set()
    for part in reached:
        ends |= {part.name} & set(model.outputs)
        for reader in model.consumers[part.name]:
            if not reader.is_inner:
                ends.add(reader.name)
            elif model.loops.get(reader.name) is not loop:
                ends.add(part.name)
            elif reader not in reached:
                reached.append(reader)
    return ends


def span_of(spread: Spread) -> float:
    """Of a format that holds it."""
    low, high = float(spread.low.min()), float(spread.high.max())
    return (2 * max(-low, high) if low < 0 else high) or 1.0
