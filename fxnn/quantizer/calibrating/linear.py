"""Chooses the weights, bias and accumulator of dense layers, convolutions and scales."""

from dataclasses import replace

import numpy as np

from fxnn._support.errors import FxnnError
from fxnn.config.settings import PLAIN_ROUNDING_BITS
from fxnn.formats.integers import extremes, least_width
from fxnn.formats.notations import FormatRequest
from fxnn.graph import primitives as p
from fxnn.graph.tensor import MAX_OPERAND_WIDTH, Parameter, Tensor
from fxnn.model.operations import Linear, Scale
from fxnn.plan.layer_plan import Conversion, LayerPlan, Products
from fxnn.quantizer.calibrating.ranges import choose_format
from fxnn.quantizer.calibrating.rounding.fitting import by_group, fit_linear
from fxnn.quantizer.calibrating.rounding.nearest import allowed_spread, misfit_of, round_bias, round_columns
from fxnn.quantizer.calibrating.rounding.rows import InputRows
from fxnn.quantizer.calibrating.rounding.scales import plain_scales, takes_multipliers
from fxnn.quantizer.calibrating.rounding.shift_add import shift_add_products
from fxnn.quantizer.calibrating.stage import Stage

# A scale has one weight for each channel, so its error never averages out, and more bits cost little.
_LEAST_SCALE_BITS = _KEPT_SCALE_BITS = 12
# Plain rounding may leave a layer's sums off by so many steps, if their deviation were the width's whole range.
_HARMLESS_STEPS, _MOST_BITS_TO_COMPARE = 16, 18


def choose_linear(stage: Stage, linear: Linear) -> LayerPlan:
    least_bits = _LEAST_SCALE_BITS if isinstance(linear, Scale) else 1
    request = _for_parameters(stage, stage.widened("weights", least_bits))
    if linear.steps is not None:
        plan = _with_kept_weights(stage, linear, linear.steps)
    elif format := request.sign_magnitude:
        plan = LayerPlan(products=shift_add_products(stage, linear, format))
    else:
        plan = with_exact_products(stage, linear, request)
    accumulator = stage.settings.accumulator
    if not accumulator or accumulator.system:
        return plan
    request = stage.with_rules(replace(accumulator, signed=accumulator.signed is not False))
    return plan.then(Conversion(p.Requantize, format=choose_format(request, stage.observed.before), role="accumulator"))


def check_exact_accumulator(stage: Stage, sums: Tensor) -> None:
    """One in a sign and magnitude format never rounds or overflows, so it must hold every sum."""
    accumulator = stage.settings.accumulator
    if not (isinstance(stage.layer.operation, Linear) and accumulator and accumulator.system):
        return
    if sums.width > accumulator.width:
        raise FxnnError(f"its sums can need {sums.width} bits. Widen its accumulator, or leave that exact.")


def _with_kept_weights(stage: Stage, linear: Linear, steps: np.ndarray) -> LayerPlan:
    """The file's own codes. Each channel's step becomes a binary point and a multiplier."""
    codes = np.rint(linear.matrix / np.where(steps, np.abs(steps), 1)).astype(np.int64)
    fractions, exponents = np.frexp(np.where(steps, np.abs(steps), 1))
    width = min(max(least_width(*extremes(codes)), linear.width), MAX_OPERAND_WIDTH)
    weights = Parameter(codes, width, True, tuple((1 - exponents).tolist()))
    factors = np.minimum(np.rint(fractions * 2**_KEPT_SCALE_BITS), 2**_KEPT_SCALE_BITS - 1).astype(np.int64)
    multipliers = Parameter(factors, _KEPT_SCALE_BITS, False, (_KEPT_SCALE_BITS - 1,))
    bias = None
    if linear.bias is not None:
        bias = round_bias(linear.bias / multipliers.values, None, 1 - exponents + stage.sources[0].point)
    plan = LayerPlan(products=Products(weights.mapped(linear.as_kernel), bias))
    return plan if (fractions == 0.5).all() else plan.then(Conversion(p.ChannelMultiply, multipliers=multipliers))


def with_exact_products(stage: Stage, linear: Linear, weights_request: FormatRequest) -> LayerPlan:
    settings, (x,) = stage.settings, stage.sources
    bias_request = settings.bias and _for_parameters(stage, settings.bias)
    values, multipliers = linear.bias, None
    if _is_worth_fitting(stage, linear, weights_request):
        corrects_bias = values is not None and not settings.has_fixed_bias
        weights, values, stage.equalization, multipliers = fit_linear(stage, linear, weights_request, corrects_bias)
    elif weights_request.levels or takes_multipliers(stage, weights_request):
        scales = plain_scales(stage, linear.matrix, weights_request)
        signed = bool(linear.matrix.min() < 0)
        codes = weights_request.codebook(signed).nearest(linear.matrix / scales.steps).astype(np.int16)
        weights = scales.weights(codes, weights_request, signed)
        multipliers = scales.multiplier_codes
        values = None if values is None else values * scales.to_sums
    else:
        weights = round_columns(linear.matrix, weights_request, allowed_spread(stage))
    bias = None if values is None else round_bias(values, bias_request, np.array(weights.frac_bits) + x.point)
    for values, request, what in (
        (linear.kernel, weights_request, "weights"),
        (linear.bias, bias_request, "bias"),
    ):
        if values is not None and (misfit := misfit_of(values, request, what, stage.layer.name)):
            stage.diagnostics.append(misfit)

    plan = LayerPlan(products=Products(weights.mapped(linear.as_kernel), bias))
    return plan.then(Conversion(p.ChannelMultiply, multipliers=multipliers)) if multipliers else plan


def _is_worth_fitting(stage: Stage, linear: Linear, request: FormatRequest) -> bool:
    if not (stage.source_codes and stage.settings.is_fitted):
        return False
    is_narrow = min(request.width, stage.sources[0].width, stage.activations.width) < PLAIN_ROUNDING_BITS
    is_equalized = stage.equalization is not None or stage.source_equalization[0] is not None
    return is_narrow or is_equalized or bool(stage.market) or _rounding_harms(stage, linear, request)


def _rounding_harms(stage: Stage, linear: Linear, request: FormatRequest) -> bool:
    """Even at a great width it can, where inputs lie far from zero or differ much in size."""
    rounded = round_columns(linear.matrix, request, allowed_spread(stage))
    sums = stage.observed.before.sample
    assert sums is not None
    matrix = rounded.values.astype(np.float32)
    products = sums if linear.bias is None else sums - linear.bias
    errors = InputRows.of(stage, linear).values @ by_group(matrix, linear.groups) - by_group(products, linear.groups)
    harmless = _HARMLESS_STEPS * 2.0 ** -min(request.width, stage.sources[0].width, _MOST_BITS_TO_COMPARE)
    return bool(np.mean(np.square(errors)) > harmless**2 * sums.var(axis=0).mean() > 0)


def _for_parameters(stage: Stage, request: FormatRequest) -> FormatRequest:
    """The `rounding` and `overflow` settings reach parameters only in a format that is spelt out."""
    return stage.with_rules(request) if request.complete else request
