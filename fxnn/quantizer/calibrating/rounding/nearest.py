"""Rounds weights and biases, each value on its own."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from fxnn._support.diagnostics import Diagnostic, doubt
from fxnn._support.errors import FxnnError
from fxnn.formats.fixed import MAX_WIDTH, WRAPPING, Fixed
from fxnn.formats.notations import FormatRequest, small_float
from fxnn.graph.tensor import Parameter
from fxnn.model.operations import Scale
from fxnn.quantizer.calibrating.ranges import holding_format, holding_frac_bits
from fxnn.quantizer.calibrating.stage import Stage

# A channel this much smaller than the largest adds little, and a finer scale would only widen the accumulator.
MAX_SCALE_SPREAD = 7
_MAX_EXTRA_SPREAD = 32


def allowed_spread(stage: Stage) -> np.ndarray:
    """By how many bits each channel's binary point may be finer than the coarsest."""
    linear, seen = stage.layer.operation, stage.observed.before
    if stage.settings.scaling == "tensor":
        return np.array(0)
    if not isinstance(linear, Scale):
        return np.array(MAX_SCALE_SPREAD)
    # Each factor of a scale has an input of its own, so a small factor can give a large result.
    factors = np.abs(linear.kernel) + 1e-30
    spans = seen.high - seen.low + 1e-30
    smaller_factor = np.log2(factors.max()) - np.log2(factors)
    smaller_result = np.log2(spans.max() / spans)
    return MAX_SCALE_SPREAD + np.clip(smaller_factor - smaller_result, 0, _MAX_EXTRA_SPREAD).astype(int)


def channel_frac_bits(matrix: np.ndarray, width: int, signed: bool, spread: ArrayLike) -> np.ndarray:
    """For each column, the finest binary point that holds it."""
    frac_bits = holding_frac_bits(matrix.min(axis=0), matrix.max(axis=0), width, signed)
    coarsest = frac_bits.min() if np.isfinite(frac_bits).any() else width - signed
    frac_bits = np.where(np.isfinite(frac_bits), frac_bits, coarsest)
    return np.minimum(frac_bits, np.add(coarsest, spread)).astype(int)


def as_floats(values: np.ndarray, float_type: str) -> np.ndarray:
    with np.errstate(over="ignore"):
        floats = small.round(values) if (small := small_float(float_type)) else values.astype(float_type)
    if not np.isfinite(floats).all():
        raise FxnnError(f"values up to {np.abs(values).max():g} do not fit {float_type}. Use a wider type.")
    return floats


def round_columns(matrix: np.ndarray, request: FormatRequest, spread: ArrayLike = 0) -> Parameter:
    if request.float_type:
        floats = as_floats(matrix, request.float_type)
        return replace(
            round_columns(floats.astype(np.float32), replace(request, float_type=None)),
            floats=floats,
            small_float=small_float(request.float_type),
        )
    format = request.resolve(signed=bool(matrix.min() < 0))
    if request.complete:
        return Parameter(format.encode(matrix), format.width, format.signed, (format.frac_bits,) * matrix.shape[1])
    frac_bits = channel_frac_bits(matrix, format.width, format.signed, spread)
    codes = format.encode(np.ldexp(matrix, frac_bits.astype(np.int32)))
    return Parameter(codes, format.width, format.signed, tuple(frac_bits.tolist()))


def round_bias(bias: np.ndarray, request: FormatRequest | None, product_frac_bits: np.ndarray) -> Parameter:
    """Unless told otherwise, at the products' binary point and as wide as that needs."""
    if request and request.float_type:
        floats = as_floats(bias, request.float_type)
        return replace(
            round_bias(floats, None, product_frac_bits), floats=floats, small_float=small_float(request.float_type)
        )
    if request and (system := request.sign_magnitude):
        return Parameter(system.encode(bias), system.width, False, (system.frac_bits,) * len(bias), None, system)
    if request and request.complete:
        return round_columns(bias[None], request).reshaped(bias.shape)
    format = (request or FormatRequest(MAX_WIDTH)).resolve()
    frac_bits = np.minimum(holding_frac_bits(bias, bias, format.width, format.signed), product_frac_bits).astype(int)
    codes = format.encode(np.ldexp(bias.astype(np.float64), frac_bits))
    if request:
        return Parameter(codes, format.width, format.signed, tuple(frac_bits.tolist()))
    return Parameter.narrowest(codes, tuple(frac_bits.tolist()))


def out_of_range(values: np.ndarray, format: Fixed) -> np.ndarray:
    """Which values meet the overflow rule: exactly those on which two different rules disagree."""
    return replace(format, overflow="zero").encode(values) != replace(format, overflow="saturate").encode(values)


def misfit_of(values: np.ndarray, request: FormatRequest | None, what: str, layer: str) -> Diagnostic | None:
    """For parameters that the format given by the user does not serve as they might expect."""
    subject = f"layer {layer!r}:"
    if request and request.float_type:
        cause = f"its {what} will be exported as {request.float_type}, but emulated in wide fixed point, not in float."
        return doubt("float-emulated", f"{subject} {cause}", layer=layer)
    if request and (system := request.sign_magnitude):
        request = FormatRequest(system.width, system.frac_bits, True, overflow="symmetric")
    if not request or not (request.complete or request.signed is False):
        return None
    low, high = float(values.min()), float(values.max())
    format = holding_format(request, low, high)
    better = holding_format(FormatRequest(request.width, signed=format.signed or low < 0), low, high)
    if count := int(out_of_range(values, format).sum()):
        fate = "wrap around in" if format.overflow in WRAPPING else "are clipped by"
        cause = (
            f"{subject} {count:,} of {values.size:,} values of its {what} {fate} {format}; "
            f"they run from {low:.4g} to {high:.4g}."
        )
        return doubt(f"{what}-clipped", cause, f"Set `{what}: {better}` to hold them.", layer=layer)
    if what == "weights" and np.count_nonzero(format.encode(values)) < np.count_nonzero(values) / 10:
        cause = f"{subject} nearly all of its weights round to zero in {format}."
        return doubt("weights-vanish", cause, f"Set `weights: {better}`.", layer=layer)
    return None
