"""Chooses each channel's equalization for the least noise at the network's outputs.

A greater factor rounds a channel's values more finely, but clips more of them. It also shrinks the weights that read
the channel, so that their rounding does more harm. Quantizing weighs these by a rule of thumb. Here each counts for
as much as the outputs feel it.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fxnn.finetuning.refitting import MOST_BITS_TO_STRETCH, has_free_scales
from fxnn.finetuning.shortcuts import residuals_of
from fxnn.model.layer import Layer
from fxnn.model.operations import Linear, only_moves_values
from fxnn.network.quantized import QuantizedNetwork
from fxnn.quantizer.calibrating.equalization_groups import Group, can_equalize, group_of
from fxnn.quantizer.calibrating.pricing.sensitivity import through_activation
from fxnn.quantizer.calibrating.refitting import Refitting
from fxnn.quantizer.calibrating.rounding.compensation import unshared_variances
from fxnn.quantizer.calibrating.rounding.rows import InputRows
from fxnn.quantizer.calibrating.stage import Stage
from fxnn.quantizer.calibrating.statistics.samples import Calibration
from fxnn.quantizer.quantize import settings_of

# By layer and by channel: the outputs' variance that noise of variance 1 in the layer's equalized results would add.
Sensitivities = dict[str, np.ndarray]

_FACTORS = 2.0 ** (np.arange(-12, 13) / 6)[:, None]  # On the equalization that there is.
_ROUNDS = 12
_NORM = 4  # A column's step follows this norm of its weights, since the few largest must not be clipped far.
_FEW_POSITIONS = 100  # In a larger feature map, later layers make up for clipping before any average is taken.
_LEFT_BY_GPTQ = 2.0  # A weight's error goes only to those that are still to be rounded, and not to all others.


def free_groups(network: QuantizedNetwork) -> list[Group]:
    """Those that have narrow results or are a shortcut to one, if all the weights around them can follow.

    A group ends at a shortcut that may have multipliers.
    """
    model, groups = network.plan.computed, {}
    cuts = [{each.total, each.shortcut} for each in residuals_of(model, network.plan.layers)]
    for layer in model.layers:
        if isinstance(layer.operation, Linear):
            group = group_of(model, layer, cuts)
            groups[frozenset(group.members)] = group
    return [group for group in groups.values() if _may_equalize(network, group) and _is_free(network, group, cuts)]


def _may_equalize(network: QuantizedNetwork, group: Group) -> bool:
    """Quantizing may have left it alone only for the sake of layers beyond a shortcut."""
    model, first = network.plan.computed, group.writers[0]
    if network.equalization_of(first.name) is not None:
        return True
    if not network.origin or len(group_of(model, first).members) == len(group.members):
        return False
    settings = settings_of(network.origin.config, network.model)
    is_known = all(layer.name in settings for layer in (*group.members, *(reader for reader, _ in group.readers)))
    return is_known and can_equalize(model, settings, group)


def _is_free(network: QuantizedNetwork, group: Group, cuts: list[set[str]]) -> bool:
    names = {layer.name for layer in group.members}
    width = min(network.graph.layer_results[name].width for name in names.union(*(cut for cut in cuts if cut & names)))
    weighted = [*group.writers, *(reader for reader, _ in group.readers)]
    can_follow = bool(group.readers) and not group.beyond and all(has_free_scales(network, each) for each in weighted)
    return width <= MOST_BITS_TO_STRETCH and can_follow


def balanced(
    network: QuantizedNetwork, calibration: Calibration, sensitivities: Sensitivities
) -> dict[str, np.ndarray]:
    """Returns the new equalization of each layer that writes one of the `free_groups`."""
    work = Refitting(network.plan.computed, calibration)
    for layer in network.plan.computed.layers:
        work.add(layer, network.plan.layers[layer.name], is_trained=False)
    equalization = {}
    for group in free_groups(network):
        rounded = (layer for layer in group.members if _rounds(network, layer))
        of_values = [_noise_of_values(network, layer, calibration, sensitivities[layer.name]) for layer in rounded]
        # After flattening, a row has each channel many times.
        by_channel = np.hstack(of_values).reshape(len(_FACTORS), -1, group.members[0].shape[-1]).sum(axis=1)
        factors = _best_factors(by_channel, list(_readers(network, work, group, sensitivities)))
        for layer in group.writers:
            earlier = network.equalization_of(layer.name)
            equalization[layer.name] = factors if earlier is None else factors * earlier
    return equalization


def _best_factors(noise_of_values: np.ndarray, readers: list["_Reader"]) -> np.ndarray:
    factors = np.ones(noise_of_values.shape[1])
    for _ in range(_ROUNDS):
        noise = noise_of_values + sum(reader.noise(factors) for reader in readers)
        # All channels move at once, so each goes only half of the way.
        factors = np.sqrt(factors * _least_noisy(noise))
    return factors


def _least_noisy(noise: np.ndarray) -> np.ndarray:
    """A channel that makes no difference stays as it is."""
    return np.where(np.ptp(noise, axis=0) > 0, _FACTORS[noise.argmin(axis=0), 0], 1)


def _rounds(network: QuantizedNetwork, layer: Layer) -> bool:
    return not only_moves_values(layer.operation) or bool(network.plan.layers[layer.name].after)


def _noise_of_values(
    network: QuantizedNetwork, layer: Layer, calibration: Calibration, sensitivity: np.ndarray
) -> np.ndarray:
    """From rounding and clipping the layer's results, as (factors, channels)."""
    format = network.graph.layer_results[layer.name].format
    spread = calibration.layers[layer.name].after.with_room(format.width).scaled(network.equalization_of(layer.name))
    if math.prod(layer.shape[:-1]) > _FEW_POSITIONS:
        spread = replace(spread, is_averaged=False)
    return sensitivity * np.array([spread.squared_errors(2.0**-format.frac_bits / each, format) for each in _FACTORS])


def _readers(
    network: QuantizedNetwork, work: Refitting, group: Group, sensitivities: Sensitivities
) -> Iterator["_Reader"]:
    """A depthwise one has a scale for each channel, and so does not mind."""
    for layer, channels in group.readers:
        assert isinstance(layer.operation, Linear)
        if layer.operation.groups < len(channels):
            stage = work.stage(layer, network.plan.layers[layer.name])
            sensitivity = through_activation(layer, stage.observed, sensitivities[layer.name]).before
            yield _Reader(stage, layer.operation, channels, sensitivity * _rounding_variances(network, layer))


def _rounding_variances(network: QuantizedNetwork, layer: Layer) -> np.ndarray:
    """Of the weights of each output channel."""
    plan = network.plan.layers[layer.name]
    assert plan.products
    return np.asarray(np.square((1 + plan.products.weights.is_odd) * plan.weight_steps) / 12)


class _Reader:
    """The noise from rounding one layer's weights is, in each of its groups, (Σ step²) × (Σ variance of the inputs).

    A channel's factor scales its variance up, and its weights down, which lets the steps shrink.
    """

    def __init__(self, stage: Stage, linear: Linear, channels: np.ndarray, noise_of_columns: np.ndarray) -> None:
        """For each of its input channels, `channels` has the writers' channel that this is."""
        groups, inputs = linear.groups, len(channels) // linear.groups
        self._channels = channels.reshape(groups, inputs)
        self._noise_of_columns = noise_of_columns.reshape(groups, -1)
        variances = unshared_variances(InputRows.of(stage, linear, is_centred=linear.bias is not None))
        self._variances = _LEFT_BY_GPTQ * variances.reshape(groups, -1, inputs).sum(axis=1)
        (equalization,) = stage.source_equalization
        matrix = linear.matrix if equalization is None else linear.matrix / linear.spread_over_matrix(equalization)
        sizes = np.abs(matrix) ** _NORM
        sizes = sizes.reshape(-1, inputs, groups, linear.channels // groups).sum(axis=0).swapaxes(0, 1)
        self._shares = sizes / np.maximum(sizes.sum(axis=1, keepdims=True), math.ulp(0))  # (groups, inputs, columns)

    def noise(self, factors: np.ndarray) -> np.ndarray:
        """What each channel adds with each of `_FACTORS` while the rest have their `factors`."""
        own = factors[self._channels]
        norms = np.maximum(np.einsum("gic,gi->gc", self._shares, own**-_NORM), math.ulp(1))
        of_columns = self._noise_of_columns * norms ** (2 / _NORM)
        of_variance = of_columns.sum(axis=1, keepdims=True) * self._variances
        variance = np.sum(self._variances * own**2, axis=1, keepdims=True)
        # The steps depend on all channels, so each one's part in them is their slope against its share of the norm.
        of_size = variance * np.einsum("gic,gc->gi", self._shares, 2 / _NORM * of_columns / norms)
        rising, falling = (np.bincount(self._channels.ravel(), each.ravel()) for each in (of_variance, of_size))
        return np.asarray(rising * _FACTORS**2 + falling * _FACTORS**-_NORM)
