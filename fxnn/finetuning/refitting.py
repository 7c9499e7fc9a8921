"""Fits layers to the samples again, by regression and rounding. Every format of an input or an activation stays."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from fxnn._support.errors import located
from fxnn.config.settings import Settings
from fxnn.data.dataset import Dataset
from fxnn.finetuning.shortcuts import is_branch, with_equalization
from fxnn.formats.notations import FormatRequest
from fxnn.graph import primitives as p
from fxnn.model.heads import gives_logits
from fxnn.model.layer import Layer
from fxnn.model.operations import Linear, Sum
from fxnn.network.origin import Tuning
from fxnn.network.quantized import QuantizedNetwork
from fxnn.plan.layer_plan import LayerPlan
from fxnn.plan.plan import Plan
from fxnn.quantizer.calibrating.linear import with_exact_products
from fxnn.quantizer.calibrating.refitting import Refitting
from fxnn.quantizer.calibrating.stage import Fitting, Stage
from fxnn.quantizer.calibrating.statistics.samples import Calibration, most_samples, observe

# Wider results gain little from finer steps, and lose much where new samples then pass their range.
MOST_BITS_TO_STRETCH = 4
_RANGE_VALUES = 1 << 21  # Of each layer. It takes so many to know the tail of each channel.
# There is time for wider blocks. And few samples lack most classes, so the fit is kept nearer to the float weights.
_FITTING = Fitting(block_inputs=5120, rows_a_sample=2.5)


def calibration_of(plan: Plan, samples: Dataset, seed: int) -> Calibration:
    some, _ = samples.split(most_samples(plan.model), seed)
    if plan.encodings:
        some = some.encoded([plan.encodings.get(layer.name) for layer in plan.model.inputs])
    return observe(plan.computed, some, seed, None, _RANGE_VALUES)


def has_free_scales(network: QuantizedNetwork, layer: Layer) -> bool:
    """Whether the scales of its weights may be chosen anew. One for all channels may be a format of the user's."""
    if not _is_refittable(network, layer) or network.model.keeps_weights or network.has_given_biases:
        return False
    sums = next(node for node in network.graph.layers[layer.name] if isinstance(node, p.WeightedSum))
    if sums.bias and (sums.sum_shifts.any() or sums.bias_shifts.any()):  # Its bias has a binary point of its own.
        return False
    plan = network.plan.layers[layer.name]
    is_equalized = any(network.equalization_of(name) is not None for name in (layer.name, *layer.inputs))
    return plan.rounds_its_sums and (plan.scaling != "tensor" or is_equalized)


def refitted(
    network: QuantizedNetwork,
    calibration: Calibration,
    kept: Collection[str] = (),
    equalization: dict[str, np.ndarray] | None = None,
) -> QuantizedNetwork:
    """Fits the float weights of all but the `kept` layers. Those that `equalization` names get a new one."""
    model, whole = network.plan.computed, network.model
    layers = with_equalization(model, network.plan.layers, equalization) if equalization else network.plan.layers
    # A layer that cannot be refitted would not follow a nudge to the equalization before it.
    all_follow = all(_is_refittable(network, layer) for layer in model.layers if layer.name in network.weighted_layers)
    work = Refitting(model, _aimed_below_ties(network, layers, calibration), may_equalize=all_follow)
    for layer in model.layers:
        own, is_fitted = layers[layer.name], layer.name not in kept and _is_refittable(network, layer)
        with located(f"layer {layer.name!r}"):
            if is_fitted and has_free_scales(network, layer):
                stage = work.stage(layer, own)
                stage.gives_logits = gives_logits(whole, whole.by_name[layer.name])
                work.add(layer, _with_new_scales(stage, own), is_trained=False)
            else:
                work.add(layer, own, is_trained=is_fitted)
    plan = replace(network.plan, layers={name: done.plan for name, done in work.done.items()})
    return network.tuned(plan, Tuning())


def _is_refittable(network: QuantizedNetwork, layer: Layer) -> bool:
    products = network.plan.layers[layer.name].products
    if not products or layer.name not in network.weighted_layers:
        return False
    return all(each.floats is None and each.system is None for each in (products.weights, products.bias) if each)


def _with_new_scales(stage: Stage, plan: LayerPlan) -> LayerPlan:
    assert plan.products and isinstance(stage.layer.operation, Linear)
    weights = plan.products.weights
    # Thorough rounding pays by allowing slightly finer steps, which powers of two cannot give.
    is_thorough = plan.scaling == "multiplier"
    stage.fitting = replace(_FITTING, is_thorough=is_thorough, is_averaged=stage.observed.after.is_averaged)
    stage.settings = Settings(scaling=plan.scaling)
    # Only scales that are powers of two need the equalization nudged.
    stage.may_equalize &= plan.scaling != "multiplier" and stage.result_format().width <= MOST_BITS_TO_STRETCH
    request = FormatRequest(weights.stored_width, signed=weights.signed, levels=weights.levels)
    new = with_exact_products(stage, stage.layer.operation, request)
    after = *new.after, *plan.after_scales
    return replace(plan, products=new.products, after=after, equalization=stage.equalization)


def _aimed_below_ties(network: QuantizedNetwork, layers: dict[str, LayerPlan], calibration: Calibration) -> Calibration:
    """A residual sum of rounded terms often lies halfway between two codes, and is then always rounded up.

    On average that adds half of the terms' finest step, so one branch is fitted to results that are so much lower.
    """
    model, observed = network.plan.computed, dict(calibration.layers)
    for layer in model.layers:
        if not isinstance(layer.operation, Sum):
            continue
        lift = _lift_by_ties(network, layer, layers[layer.name], calibration)
        for name, sign in zip(layer.inputs, layer.operation.signs):
            branch, sums, equalization = model.by_name[name], observed[name].before, layers[name].equalization
            if is_branch(model, name) and not branch.activation:
                assert sums.sample is not None
                excess = sign * lift / (1 if equalization is None else equalization)
                observed[name] = replace(observed[name], before=replace(sums, sample=sums.sample - np.float32(excess)))
                break
    return replace(calibration, layers=observed)


def _lift_by_ties(network: QuantizedNetwork, total: Layer, plan: LayerPlan, calibration: Calibration) -> np.ndarray:
    """A multiplied shortcut has very fine steps, so its sum has ties only where it is zero."""
    points, share = [], np.ones(total.shape[-1])
    for name, conversions in zip(total.inputs, plan.before or [()] * len(total.inputs)):
        if conversions:
            share = np.mean(calibration.layers[name].after.sample == 0, axis=0)
        else:
            points.append(network.graph.layer_results[name].point)
    match network.graph.layers.get(total.name):
        case [*_, p.Add(divisor_bits=0), p.Requantize(format=format)]:
            if points and format.rounding == "half_up" and format.frac_bits < max(points):
                return np.asarray(share * 2.0 ** -max(points) / 2)
    return np.zeros(share.shape)
