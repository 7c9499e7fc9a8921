"""Ranges with no samples: from those of the inputs alone."""

from dataclasses import replace

import numpy as np

from fxnn.config.settings import Settings
from fxnn.model.activations import Activation, Rectifier
from fxnn.model.layer import Layer
from fxnn.model.loops import Loop
from fxnn.model.model import Model
from fxnn.model.operations import Interval
from fxnn.quantizer.choosing.calibrating.samples import Calibration, Observed, Spread

_ASSUMED_INPUT_RANGE = (-1.0, 1.0)
_LARGEST = 1e30


def without_data(model: Model, settings: dict[str, Settings]) -> tuple[Calibration, list[str]]:
    ranges = {}
    for layer in model.inputs:
        chosen = settings[layer.name]
        request = chosen.input_request
        whole_format = None
        if request.complete:
            format = replace(request.resolve(), overflow="saturate")
            whole_format = tuple(format.decode([format.min_code, format.max_code]).tolist())
        ranges[layer.name] = chosen.input_range or whole_format or _ASSUMED_INPUT_RANGE
    automatic = any(not chosen.activations.complete for chosen in settings.values()) or any(
        not settings[layer.name].input_request.complete for layer in model.inputs
    )
    spans = ", ".join(dict.fromkeys(f"{low:g} to {high:g}" for low, high in ranges.values()))
    note = (
        f"no calibration data: ranges come from interval analysis of inputs from {spans}. Other inputs are "
        "clipped, and worst-case ranges waste bits. Give samples with --data, or at least set --input-range."
    )
    return _analyse_intervals(model, ranges), [note] if automatic else []


def _analyse_intervals(model: Model, input_ranges: dict[str, tuple[float, float]]) -> Calibration:
    """Bounds that hold for every input in range. They grow loose with depth."""
    intervals: dict[str, Interval] = {}
    layers = {}
    for layer in model.layers:
        if (loop := model.loops.get(layer.name)) and layer is loop.layers[0]:
            intervals |= _state_bounds(loop, intervals)
        if layer.name in intervals:
            before = intervals[layer.name]
        elif layer.inputs:
            before = layer.operation.bounds(*(intervals[name] for name in layer.inputs))
        else:
            low, high = input_ranges[layer.name]
            before = np.full((1, *layer.shape), low), np.full((1, *layer.shape), high)
        intervals[layer.name] = _after(layer, before)
        flat = [[end.reshape(-1, layer.shape[-1]) for end in ends] for ends in (before, intervals[layer.name])]
        first, second = (Spread(low.min(axis=0), high.max(axis=0)) for low, high in flat)
        layers[layer.name] = Observed(first, second)
    return Calibration(layers)


def _after(layer: Layer, before: Interval) -> Interval:
    low, high = activation_bounds(layer.activation, before) if layer.activation else before
    return np.clip(low, -_LARGEST, _LARGEST), np.clip(high, -_LARGEST, _LARGEST)


def _state_bounds(loop: Loop, intervals: dict[str, Interval]) -> dict[str, Interval]:
    """One interval serves for all steps. It grows step by step, unless it has stopped growing."""
    known = {name: (intervals[name][0].min(axis=1), intervals[name][1].max(axis=1)) for name in loop.feeds}
    states = [layer for layer in loop.layers if layer.name in loop.states]
    known |= {layer.name: (np.zeros((1, layer.shape[-1])),) * 2 for layer in states}
    for _ in range(loop.layers[0].shape[0]):
        for layer in loop.layers:
            if layer not in states:
                known[layer.name] = _after(layer, layer.operation.bounds(*(known[name] for name in layer.inputs)))
        grown = {
            state: (np.minimum(known[state][0], known[name][0]), np.maximum(known[state][1], known[name][1]))
            for state, name in loop.states.items()
        }
        if all(np.array_equal(ends, known[state]) for state, ends in grown.items()):
            break
        known |= grown
    zeros = {layer.name: np.zeros((1, *layer.shape)) for layer in states}
    return {name: (each + known[name][0], each + known[name][1]) for name, each in zeros.items()}


def activation_bounds(function: Activation, interval: Interval) -> Interval:
    """No activation has an extreme that is neither at an end, nor at a knee or dip near zero."""
    low, high = interval
    if isinstance(function, Rectifier):
        inner = [np.clip(function.threshold + nudge, low, high) for nudge in (0, 1e-9)]
        values = [function(x) for x in (low, high, *inner)]
        return np.min(values, axis=0), np.max(values, axis=0)
    grid = np.concatenate([np.linspace(low.min(), high.max(), 4097), np.linspace(-8, 8, 4097)])
    curve = function(np.clip(grid, low.min(), high.max()))
    return np.full_like(low, curve.min()), np.full_like(high, curve.max())
