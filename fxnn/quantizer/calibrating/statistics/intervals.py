"""How far each layer's values reach, for inputs within a range."""

from collections.abc import Mapping

import numpy as np

from fxnn.data.dataset import Dataset
from fxnn.model.activations import Activation, Rectifier
from fxnn.model.layer import Layer
from fxnn.model.loops import Loop
from fxnn.model.model import Model
from fxnn.model.operations import Interval
from fxnn.quantizer.calibrating.statistics.spread import Observed, Spread, extremes_of

_LARGEST = 1e30
_HEADROOM = 2


def extremes_in(model: Model, probes: Dataset) -> dict[str, Observed]:
    seen: dict[str, Observed] = {}
    for batch in probes.batches(model.batch_size):
        for layer, before, after in model.walk(batch):
            now = Observed(extremes_of(before, layer), extremes_of(after, layer))
            earlier = seen.get(layer.name, now)
            seen[layer.name] = Observed(now.before.reaching(earlier.before), now.after.reaching(earlier.after))
    return seen


def reach_of(model: Model, probes: Dataset) -> dict[str, Observed]:
    """Bounds that hold for every input grow useless with depth, so they are cut to twice what the probes reach."""
    seen = extremes_in(model, probes)
    bounds = bounds_of(model, {layer.name: seen[layer.name].after for layer in model.inputs})
    return {
        name: Observed(_within(own.before, bounds[name].before), _within(own.after, bounds[name].after))
        for name, own in seen.items()
    }


def _within(seen: Spread, bounds: Spread) -> Spread:
    """What was seen stays, since a stream's states can pass the bounds of one frame."""
    room = _HEADROOM * np.maximum(-seen.low, seen.high)
    return Spread(np.clip(bounds.low, -room, room), np.clip(bounds.high, -room, room)).reaching(seen)


def bounds_of(model: Model, inputs: Mapping[str, Spread]) -> dict[str, Observed]:
    """Bounds that hold for every input in range."""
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
            given = inputs[layer.name]
            before = np.full((1, *layer.shape), given.low), np.full((1, *layer.shape), given.high)
        intervals[layer.name] = _after(layer, before)
        flat = [[end.reshape(-1, layer.shape[-1]) for end in ends] for ends in (before, intervals[layer.name])]
        first, second = (Spread(low.min(axis=0), high.max(axis=0)) for low, high in flat)
        layers[layer.name] = Observed(first, second)
    return layers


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
