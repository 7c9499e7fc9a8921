"""Gains: a channel may be stored times any positive number, if the layers that read it divide by the same.

That holds across a ReLU, pooling, flattening and residual sums. Both factors go into weights, so hardware
still only shifts.
"""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from fxnn.config.settings import PLAIN_ROUNDING_BITS, Settings
from fxnn.formats.fixed import WRAPPING
from fxnn.formats.notations import FormatRequest
from fxnn.model import operations as ops
from fxnn.model.activations import Rectifier
from fxnn.model.layer import Layer
from fxnn.model.model import Model
from fxnn.model.operations import only_moves_values
from fxnn.quantizer.choosing.calibrating.samples import Calibration, Spread
from fxnn.quantizer.choosing.ranges import choose_format

_MAX_GAIN = 8
_CLIPPINGS = 2.0 ** (np.arange(-4, 7) / 4)
_STRETCHES = 2.0 ** (np.arange(-3, 3) / 6)


class Gains(NamedTuple):
    values: np.ndarray
    adjustable: bool  # No other layer has to give the same.


@dataclass
class _Group:
    """Layers whose results must all have the same gains."""

    members: list[Layer] = field(default_factory=list)
    readers: list[Layer] = field(default_factory=list)

    @property
    def writers(self) -> list[Layer]:
        return [layer for layer in self.members if isinstance(layer.operation, ops.Linear)]


def plan_gains(model: Model, settings: dict[str, Settings], calibration: Calibration) -> dict[str, Gains]:
    """Gains for the dense and convolution layers that can take them."""
    planned: dict[str, Gains] = {}
    seen: set[Layer] = set()
    for layer in model.layers:
        if layer in seen or not isinstance(layer.operation, ops.Linear):
            continue
        group = _group_of(model, layer)
        seen.update(group.members)
        if _can_take_gains(model, settings, group):
            gains = Gains(_balanced(group, settings, calibration), adjustable=len(group.writers) == 1)
            planned |= {writer.name: gains for writer in group.writers}
    return planned


def is_only_writer(model: Model, layer: Layer) -> bool:
    """Whether its gains can change without another layer's."""
    return len(_group_of(model, layer).writers) == 1


def _group_of(model: Model, start: Layer) -> _Group:
    group = _Group([start])
    for member in group.members:
        linked = [] if isinstance(member.operation, ops.Linear) else [model.by_name[name] for name in member.inputs]
        for consumer in model.consumers[member.name]:
            (group.readers if isinstance(consumer.operation, ops.Linear) else linked).append(consumer)
        group.members += [layer for layer in dict.fromkeys(linked) if layer not in group.members]
    return group


def _can_take_gains(model: Model, settings: dict[str, Settings], group: _Group) -> bool:
    weighted = [settings[layer.name] for layer in group.writers + group.readers]
    widths = [chosen.weights.width for chosen in weighted]
    widths += [settings[layer.name].activations.width for layer in group.members]
    return (
        min(widths) < PLAIN_ROUNDING_BITS
        and len({writer.shape[-1] for writer in group.writers}) == 1
        and all(chosen.is_fitted for chosen in weighted)
        and not any(settings[w.name].accumulator or settings[w.name].has_fixed_bias for w in group.writers)
        and all(_passes_gains(model, layer, settings[layer.name]) for layer in group.members)
    )


def _passes_gains(model: Model, layer: Layer, settings: Settings) -> bool:
    function, request = layer.activation, settings.activations
    if function and (not isinstance(function, Rectifier) or function.threshold or function.cap is not None):
        return False
    wraps = (request.overflow or settings.overflow) in WRAPPING
    if layer.name in model.loops:
        return False
    if request.complete or wraps or layer.quantizer or layer.name in model.outputs or not layer.inputs:
        return False
    shape = model.by_name[layer.inputs[0]].shape
    match operation := layer.operation:
        case ops.Rearrange(selection=selection):
            return selection.keeps_channels(shape)
        case ops.Reshape():
            return operation.shape[-1] % shape[-1] == 0
    return isinstance(operation, ops.Linear | ops.Pool | ops.Sum | ops.Identity)


def _balanced(group: _Group, settings: dict[str, Settings], calibration: Calibration) -> np.ndarray:
    """Evens out the channels' ranges, or the sizes of the weights that read them: more, whichever has fewer bits."""
    channels = group.members[0].shape[-1]
    rounded = []
    for layer in group.members:
        if not only_moves_values(layer.operation) and layer.shape[-1] == channels:
            request = settings[layer.name].activations
            rounded.append((request, calibration.layers[layer.name].after.with_room(request.width)))
    ranges = np.max([_relative_ranges(spread) for _, spread in rounded], axis=0)
    alive = ranges > 0
    if not alive.any() or not group.readers:
        return np.ones(channels)
    filling = np.where(alive, 1 / np.maximum(ranges, 1e-6), 1)
    filling *= _CLIPPINGS[_errors(rounded, filling, _CLIPPINGS).argmin(axis=0)]
    sizes, shares = [], []
    for reader in group.readers:
        assert isinstance(reader.operation, ops.Linear)
        sizes.append(_weight_power(reader.operation, channels))
        excess = settings[reader.name].weights.width - rounded[0][0].width
        # A depthwise reader has a scale for each channel anyway.
        shares.append(1 if reader.operation.groups >= channels else np.clip(0.5 + excess / 10, 0, 1))
    share = np.mean(shares)
    logs = (1 - share) * np.log(np.mean(sizes, axis=0) + 1e-6) / 2 + share * np.log(filling)
    gains = np.clip(np.exp(np.where(alive, logs - np.median(logs[alive]), 0)), 1 / _MAX_GAIN, _MAX_GAIN)

    # One more factor, common to all channels, lets the values fill a power-of-two range.
    return gains * _STRETCHES[_errors(rounded, gains, _STRETCHES).sum(axis=1).argmin()]


def _errors(rounded: list[tuple[FormatRequest, Spread]], gains: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """For each further factor on the gains, each channel's squared error over all the rounded tensors."""
    errors = np.zeros((len(factors), len(gains)))
    for request, spread in rounded:
        format = choose_format(request, spread.scaled(gains), may_clip=True)
        errors += [spread.squared_errors(2.0**-format.frac_bits / (gains * factor), format) for factor in factors]
    return errors


def _relative_ranges(spread: Spread) -> np.ndarray:
    ranges = np.maximum(spread.high, -spread.low)
    return ranges / max(ranges.mean(), 1e-30)


def _weight_power(linear: ops.Linear, channels: int) -> np.ndarray:
    """How large the weights on each input channel are, against the others of their neuron."""
    squares = np.square(linear.matrix).reshape(len(linear.matrix), linear.groups, -1)
    squares /= np.maximum(squares.mean(axis=0), 1e-30)
    taps = math.prod(linear.window.size) if linear.window else 1
    return squares.mean(axis=2).reshape(taps, -1, linear.groups).mean(axis=0).T.reshape(-1, channels).mean(axis=0)
