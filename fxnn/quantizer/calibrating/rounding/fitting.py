"""Fits one dense or convolution layer to calibration data: its scales, equalization, weights and bias."""

from typing import NamedTuple

import numpy as np

from fxnn.formats.notations import FormatRequest
from fxnn.graph.tensor import Parameter
from fxnn.model.operations import Linear
from fxnn.quantizer.calibrating.pricing.market import Market
from fxnn.quantizer.calibrating.rounding import classes, offsets
from fxnn.quantizer.calibrating.rounding.compensation import round_compensating
from fxnn.quantizer.calibrating.rounding.rows import InputRows
from fxnn.quantizer.calibrating.rounding.scales import activation_errors, best_tries, plain_errors, scales_to_try
from fxnn.quantizer.calibrating.stage import Stage

# On larger layers each column tries one scale only, chosen by plain rounding.
_MAX_WEIGHTS_TO_TRY_SCALES = 1 << 20
_ROWS_FOR_OFFSETS = 8192


class Fit(NamedTuple):
    weights: Parameter
    bias: np.ndarray | None  # Real values, on the scale of the sums.
    equalization: np.ndarray | None
    multipliers: Parameter | None


def fit_linear(stage: Stage, linear: Linear, request: FormatRequest, corrects_bias: bool) -> Fit:
    matrix = linear.matrix
    source_equalization = stage.source_equalization[0]
    if source_equalization is not None:
        matrix = matrix / linear.spread_over_matrix(source_equalization).astype(np.float32)
    signed = bool(matrix.min() < 0)
    codebook = request.codebook(signed)
    x = InputRows.of(stage, linear, is_centred=corrects_bias)
    sums = stage.observed.before.sample
    assert sums is not None
    targets = by_group(sums if linear.bias is None else sums - linear.bias, linear.groups)
    if stage.observed.before.is_binding:
        # A stated range can leave the samples a few codes, and weights refitted to those would fail on the rest.
        targets = InputRows.of(stage, linear).values @ by_group(matrix, linear.groups)
    target_mean = targets.mean(axis=1, keepdims=True, dtype=np.float64) * corrects_bias

    scales = scales_to_try(stage, matrix, request)
    if matrix.size > _MAX_WEIGHTS_TO_TRY_SCALES:
        scales = scales.taken(best_tries(stage, plain_errors(matrix, scales.steps, codebook))[None])
    steps = scales.steps
    grouped_steps = steps.reshape(len(steps), linear.groups, -1).swapaxes(0, 1).reshape(linear.groups, -1)
    centred = np.subtract(targets, target_mean, dtype=np.float32)
    start = by_group(matrix, linear.groups)
    charges = None
    if stage.market:
        start = start * np.expand_dims(x.values.any(axis=1), 2)  # A dropped input needs no weights.
        charges = np.tile(by_group(_digit_charges(stage, stage.market, linear), linear.groups), len(steps))
    if _rounds_by_class(stage, linear, request):
        rounded = classes.round_by_class(x, centred, start, steps, codebook, sums)
    else:
        # Results that end the network, or join a residual sum, do best with the least error. Prices go by that too.
        keeps_slope = bool(stage.layer.activation) and not (stage.is_last or stage.market)
        dtype = request.resolve(signed=signed).dtype
        rounded = round_compensating(x, centred, start, grouped_steps, codebook, dtype, charges, keeps_slope)

    errors = _by_try(rounded.errors[:, None], len(steps))[:, 0]
    if scales.equalization is not None and scales.equalization.ndim > 1 and len(steps) > 1:  # The tries nudge it.
        errors = errors + activation_errors(stage, scales.equalization)
    best = best_tries(stage, errors)
    codes = _by_try(rounded.codes, len(steps))
    codes = codes[0] if len(steps) == 1 else np.take_along_axis(codes, best[None, None], 0)[0]
    bias, chosen = linear.bias, scales.taken(best)
    if bias is not None:
        mean_sums = np.einsum("gk,gkn->gn", x.mean[:, 0], by_group(codes, linear.groups)).reshape(-1)
        bias = bias + target_mean.reshape(-1) - mean_sums * chosen.steps
        if chosen.equalization is not None and _takes_offsets(stage):
            some = slice(None, None, len(sums) // _ROWS_FOR_OFFSETS + 1)
            products = (x.taken(some) @ by_group(codes, linear.groups)).swapaxes(0, 1).reshape(-1, linear.channels)
            bias += offsets.best_offsets(
                stage, products * chosen.steps + sums.mean(axis=0), sums[some], chosen.equalization
            )
        bias = bias * chosen.to_sums
    return Fit(chosen.weights(codes, request, signed), bias, chosen.equalization, chosen.multiplier_codes)


def _takes_offsets(stage: Stage) -> bool:
    """If it alone sets its equalization, all that read it are refitted."""
    return bool(stage.may_equalize and stage.layer.activation) and stage.result_format().width <= offsets.MOST_BITS


def _rounds_by_class(stage: Stage, linear: Linear, request: FormatRequest) -> bool:
    is_plain = linear.groups == 1 and stage.settings.scaling != "tensor" and not stage.market
    is_small = linear.matrix.size <= classes.MOST_WEIGHTS and len(linear.matrix) <= classes.MOST_INPUTS
    return bool(request.levels) and stage.gives_logits and is_plain and is_small


def _digit_charges(stage: Stage, market: Market, linear: Linear) -> np.ndarray:
    """For each weight, the mean squared error of its sum that a signed digit is worth."""
    sensitivity = np.maximum(market.sensitivity.before, 1e-30)
    return market.price * linear.spread_over_matrix(stage.luts_a_digit) / sensitivity


def by_group(matrix: np.ndarray, groups: int) -> np.ndarray:
    return matrix.reshape(len(matrix), groups, -1).swapaxes(0, 1)


def _by_try(array: np.ndarray, tries: int) -> np.ndarray:
    """From (groups, rows, tries * columns) to (tries, rows, channels)."""
    groups, rows, _ = array.shape
    return array.reshape(groups, rows, tries, -1).transpose(2, 1, 0, 3).reshape(tries, rows, -1)
