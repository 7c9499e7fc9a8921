"""Takes from each channel the low bits that are not worth their logic, and drops whole channels."""

from dataclasses import replace

import numpy as np

from fxnn.formats.fixed import Fixed
from fxnn.formats.integers import signed_digits
from fxnn.graph import primitives as p
from fxnn.graph.tensor import Parameter
from fxnn.model.layer import Layer
from fxnn.model.model import Model
from fxnn.model.operations import Linear
from fxnn.plan.layer_plan import Conversion, Conversions, LayerPlan, Products
from fxnn.quantizer.calibrating.pricing.market import luts_a_digit, weighted_readers
from fxnn.quantizer.calibrating.stage import Stage

LUTS_A_NEURON = 12  # For its bias and its saturation.
LUTS_A_BIT = 2  # Of a channel, to make it and to hand it on.
_DISTRUST = 0.05  # Of correlations, as a share of each channel's variance.
_MOST_CORRELATED_CHANNELS = 1024


def narrowed(stage: Stage, plan: LayerPlan) -> tuple[LayerPlan, Conversions]:
    """The plan reaches as far as the layer's exact result. The truncation that is returned is to end the layer."""
    market = stage.market
    request = stage.activations if stage.layer.inputs else stage.settings.input_request
    if not market or not market.readers or stage.layer.quantizer or request.complete:
        return plan, ()
    format = plan.format or stage.result_format()
    seen = stage.observed.after.scaled(stage.equalization)
    assert seen.sample is not None
    squared_factors = 1 if stage.equalization is None else np.square(stage.equalization)
    sensitivity = market.sensitivity.after / squared_factors
    digits = market.digits_to_come(seen.sample.var(axis=0) / squared_factors, format.width // 2)

    costs = []
    for bits in range(format.width, 0, -1):
        coarser = Fixed(bits, format.frac_bits - (format.width - bits), format.signed)
        noise = sensitivity * seen.squared_errors(2.0**-coarser.frac_bits, coarser)
        costs.append(noise + market.price * (digits * luts_a_digit(bits) + LUTS_A_BIT * bits))
    dropped = np.argmin(costs, axis=0)
    dead = _dispensable(seen.sample, sensitivity, np.min(costs, axis=0) + market.price * _own_luts(stage, plan))
    if plan.products and _rounds_by_bias(stage):
        multipliers = plan.field_of(p.ChannelMultiply, "multipliers")
        plan = replace(plan, products=_with_halves(plan.products, multipliers, dropped, format))
    return _without_weights(dead, stage.layer, plan), (_truncation(np.where(dead, format.width, dropped)),)


def without_unread_channels(model: Model, plans: dict[str, LayerPlan], widths: dict[str, int]) -> dict[str, LayerPlan]:
    """From the last layer back, since a neuron that goes may be the last reader of another."""
    plans = dict(plans)
    for layer in reversed(model.layers):
        plan = plans[layer.name]
        dropped = plan.field_of(p.Truncate, "dropped_bits")
        if dropped is None or not (plan.format or len(plan.after) > 1):  # It has no format of its own.
            continue
        unread = np.ones(layer.shape[-1], bool)
        for reader in weighted_readers(model, layer):
            products = plans[reader.layer.name].products
            assert products
            unread[reader.channels[reader.linear.as_matrix(products.weights.codes) != 0]] = False
        dropped = np.where(unread, widths[layer.name], dropped)
        plan = replace(_without_weights(unread, layer, plan), after=plan.after[:-1])
        plans[layer.name] = plan.then(_truncation(dropped)) if dropped.any() else plan
    return plans


def _own_luts(stage: Stage, plan: LayerPlan) -> np.ndarray | int:
    linear = stage.layer.operation
    if not plan.products or not isinstance(linear, Linear):
        return 0
    digits = signed_digits(linear.as_matrix(plan.products.weights.codes))
    return LUTS_A_NEURON + (digits * linear.spread_over_matrix(stage.luts_a_digit)).sum(axis=0)


def _dispensable(values: np.ndarray, sensitivity: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """Readers are refitted, so all that is lost with a channel is the part that the others cannot predict."""
    variances = values.var(axis=0, dtype=np.float64)
    dead = sensitivity * variances < costs
    if len(dead) > _MOST_CORRELATED_CHANNELS:
        return dead
    alive = np.flatnonzero(~dead)
    if len(alive) < 2:
        return dead
    inverse = np.linalg.inv(np.cov(values[:, alive].T) + _DISTRUST * np.diag(variances[alive]))
    while len(alive) > 1:
        losses = sensitivity[alive] / np.diagonal(inverse) / costs[alive]
        least = losses.argmin()
        if losses[least] >= 1:
            break
        dead[alive[least]] = True
        others = np.arange(len(alive)) != least
        inverse = inverse - np.outer(inverse[least], inverse[least]) / inverse[least, least]
        alive = alive[others]
        inverse = inverse[others][:, others]
    return dead


def _rounds_by_bias(stage: Stage) -> bool:
    """Otherwise the bits are only cut off, and the readers' biases make up for the mean of that."""
    return not stage.settings.bias and stage.layer.at_most_clips


def _with_halves(products: Products, multipliers: Parameter | None, dropped: np.ndarray, format: Fixed) -> Products:
    if not (bias := products.bias):
        return products
    halves = np.ldexp(2.0**dropped - 1, np.array(bias.frac_bits) - format.frac_bits - 1)
    if multipliers:
        halves /= multipliers.values
    return replace(products, bias=raised(bias, halves))


def raised(bias: Parameter, codes: np.ndarray) -> Parameter:
    """By so many `codes`, which need not be whole. It becomes as wide as it must."""
    return Parameter.narrowest(Fixed(64, 0, True).encode(bias.unscaled + codes), bias.frac_bits)


def _truncation(dropped: np.ndarray) -> Conversion:
    return Conversion(p.Truncate, dropped_bits=tuple(dropped.tolist()))


def _without_weights(dead: np.ndarray, layer: Layer, plan: LayerPlan) -> LayerPlan:
    linear = layer.operation
    if not plan.products or not isinstance(linear, Linear):
        return plan
    weights = plan.products.weights.mapped(lambda kernel: linear.as_kernel(linear.as_matrix(kernel) * ~dead))
    return replace(plan, products=replace(plan.products, weights=weights))
