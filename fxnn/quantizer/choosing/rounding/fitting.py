"""Fits one dense or convolution layer to calibration data: its scales, gains, weights and bias."""

import math
from typing import NamedTuple

import numpy as np

from fxnn._support import geometry
from fxnn.formats.fixed import Fixed
from fxnn.formats.notations import FormatRequest
from fxnn.graph.tensor import Parameter
from fxnn.model.operations import Linear
from fxnn.quantizer.choosing.calibrating.samples import squared_errors
from fxnn.quantizer.choosing.pricing.market import Market
from fxnn.quantizer.choosing.rounding.compensation import round_compensating
from fxnn.quantizer.choosing.rounding.nearest import MAX_SCALE_SPREAD, allowed_spread, channel_frac_bits
from fxnn.quantizer.choosing.stage import Stage

# On larger layers each column tries one scale only, chosen by plain rounding.
_MAX_WEIGHTS_TO_TRY_SCALES = 1 << 20
# With the binary points settled, only its gain can bring a retrained channel's weights into range.
_OCTAVES_TO_REFIT = np.arange(-8, 5) / 4


class Fit(NamedTuple):
    weights: Parameter
    bias: np.ndarray | None  # Real values, gains included.
    gains: np.ndarray | None


def fit_linear(stage: Stage, linear: Linear, request: FormatRequest, corrects_bias: bool) -> Fit:
    matrix, source_gains = linear.matrix, stage.source_gains[0]
    if source_gains is not None:
        matrix = matrix / linear.spread_over_matrix(source_gains).astype(np.float32)
    format = request.resolve(signed=bool(matrix.min() < 0))
    x, targets = input_rows(stage, linear), stage.observed.before.sample
    assert targets is not None
    targets = by_group(targets if linear.bias is None else targets - linear.bias, linear.groups)
    x_mean, target_mean = (rows.mean(axis=1, keepdims=True, dtype=np.float64) * corrects_bias for rows in (x, targets))
    x -= x_mean

    frac_bits, gains = _scales_to_try(stage, matrix, format)
    steps = np.ldexp(1.0, -frac_bits) / (1 if gains is None else gains)
    if matrix.size > _MAX_WEIGHTS_TO_TRY_SCALES:
        some = matrix[:: math.ceil(len(matrix) / 2048)]
        tried = _best(stage, np.array([squared_errors(some, step, format) for step in steps]))[None]
        frac_bits, steps = np.take_along_axis(frac_bits, tried, 0), np.take_along_axis(steps, tried, 0)
        gains = None if gains is None else np.take_along_axis(gains, tried, 0)
    grouped_steps = steps.reshape(len(steps), linear.groups, -1).swapaxes(0, 1).reshape(linear.groups, -1)
    limits = format.min_code, format.max_code
    centred = (targets - target_mean).astype(np.float32)
    start, charges = by_group(matrix, linear.groups), None
    if stage.market:
        start = start * np.expand_dims(x.any(axis=1), 2)  # A dropped input needs no weights.
        charges = np.tile(by_group(_digit_charges(stage, stage.market, linear), linear.groups), len(steps))
    rounded = round_compensating(x, centred, start, grouped_steps, limits, format.dtype, charges)

    errors = _by_try(rounded.errors[:, None], len(steps))[:, 0]
    if gains is not None and stage.may_adjust_gains:
        errors = errors + _activation_errors(stage, gains)
    best, columns = _best(stage, errors), np.arange(linear.channels)
    codes = _by_try(rounded.codes, len(steps))
    codes = codes[0] if len(steps) == 1 else np.take_along_axis(codes, best[None, None], 0)[0]
    bias, chosen_gains = linear.bias, None if gains is None else gains[best, columns]
    if bias is not None:
        sums = np.einsum("gk,gkn->gn", x_mean[:, 0], by_group(codes, linear.groups)).reshape(-1)
        bias = (bias + target_mean.reshape(-1) - sums * steps[best, columns]) * (1 if gains is None else chosen_gains)
    return Fit(
        Parameter(codes, format.width, format.signed, tuple(frac_bits[best, columns].tolist())), bias, chosen_gains
    )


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


def _best(stage: Stage, errors: np.ndarray) -> np.ndarray:
    """Each channel's try with the least error."""
    if stage.settings.scaling == "channel":
        return errors.argmin(axis=0)
    return np.full(errors.shape[1], errors.sum(axis=1).argmin())


def input_rows(stage: Stage, linear: Linear) -> np.ndarray:
    """The quantized inputs behind each observed output row, as (groups, rows, inputs)."""
    codes, rows = stage.source_codes[0], stage.observed.rows
    assert rows is not None
    if linear.spread:
        codes = linear.spread.apply(codes)
    flat = codes.reshape(len(codes), -1, codes.shape[-1])
    members = linear.window.members(codes.shape[1:-1]) if linear.window else np.arange(flat.shape[1])[:, None]
    samples, positions = np.divmod(rows, len(members))
    patches = flat[samples[:, None], members[positions]]
    patches[members[positions] < 0] = 0
    grouped = np.ascontiguousarray(geometry.grouped_rows(patches, members.shape[1], linear.groups), np.float32)
    grouped *= 2.0 ** -stage.sources[0].point
    return grouped


def _scales_to_try(stage: Stage, matrix: np.ndarray, format: Fixed) -> tuple[np.ndarray, np.ndarray | None]:
    """Fraction bits and gains, as (tries, channels). Finer scales clip the largest weights."""
    if stage.weights_frac_bits is not None:
        nudges = _OCTAVES_TO_REFIT if stage.gains is not None and stage.may_adjust_gains else np.zeros(1)
        gains = None if stage.gains is None else stage.gains * 2.0 ** nudges[:, None]
        return np.tile(stage.weights_frac_bits, (len(nudges), 1)), gains
    spread = allowed_spread(stage)
    ends = np.array([matrix.min(axis=0), matrix.max(axis=0)], np.float64)
    octaves = np.arange(3 if format.width <= 4 else 2)
    if stage.gains is None or not stage.may_adjust_gains:
        scaled = ends if stage.gains is None else ends * stage.gains
        frac_bits = channel_frac_bits(scaled, format.width, format.signed, spread) + octaves[:, None]
        return frac_bits, None if stage.gains is None else np.tile(stage.gains, (len(octaves), 1))
    # Nudging a gain moves the weights against their power-of-two scale, at some cost to the activations.
    stage.format = stage.result_format()
    nudged = [stage.gains * 2.0**quarter for quarter in (-0.5, -0.25, 0, 0.25)]
    holding = [channel_frac_bits(ends * gains, format.width, format.signed, spread) for gains in nudged]
    frac_bits = np.array([bits + octave for bits in holding for octave in octaves])
    return np.minimum(frac_bits, frac_bits.min() + np.maximum(spread, MAX_SCALE_SPREAD) + 1), np.repeat(
        nudged, len(octaves), axis=0
    )


def _activation_errors(stage: Stage, gains: np.ndarray) -> np.ndarray:
    """What rounding the activations adds to each try, on the scale of errors before the activation."""
    after, format = stage.observed.after, stage.result_format()
    assert after.sample is not None
    active = np.maximum(np.mean(after.sample != 0, axis=0), 0.02)
    return np.array([after.squared_errors(2.0**-format.frac_bits / row, format) for row in gains]) / active
