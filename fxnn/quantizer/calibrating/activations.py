"""Chooses the conversions from a layer's exact result, through its activation, to its format."""

from dataclasses import replace

import numpy as np

from fxnn.formats.fixed import Fixed
from fxnn.formats.integers import trailing_zeros
from fxnn.formats.notations import FormatRequest
from fxnn.graph import primitives as p
from fxnn.graph.tensor import MAX_OPERAND_WIDTH, Parameter, Tensor
from fxnn.model import operations as ops
from fxnn.model.activations import Curve, Rectifier, SampledCurve
from fxnn.model.quantizers import ElementFormats
from fxnn.model.sound import Spectrum, Transform
from fxnn.plan.layer_plan import Conversion, Conversions
from fxnn.quantizer.calibrating import tables
from fxnn.quantizer.calibrating.front_end.plans import through_wide_table, wide_conversions
from fxnn.quantizer.calibrating.ranges import choose_format, holding_format
from fxnn.quantizer.calibrating.stage import Stage
from fxnn.quantizer.conversions.activations import limits_of, rectifying
from fxnn.quantizer.conversions.chain import Chain
from fxnn.quantizer.conversions.grids import NO_LIMITS
from fxnn.quantizer.conversions.staircases import at_most, onto_elements


def choose_activation(stage: Stage, exact: Tensor) -> Conversions:
    function = stage.layer.activation
    if isinstance(formats := stage.layer.quantizer, ElementFormats):
        # The formats that the model was trained with are cut to the width that is asked for.
        narrowed = at_most(formats, stage.activations.width)
        return onto_elements(Chain.of(exact), narrowed, limits_of(function) or NO_LIMITS).conversions
    if not stage.sources or isinstance(stage.layer.operation, ops.State) or _keeps_its_format(stage):
        return ()
    if stage.layer.is_wide:
        return wide_conversions(stage, exact)
    format = stage.result_format()
    if function is None:
        return (Conversion(p.Requantize, format=format),)
    if not isinstance(function, Rectifier):
        is_of_power = isinstance(stage.layer.operation, Spectrum | Transform) and exact.low == 0
        return (through_wide_table if is_of_power else _through_table)(stage, function, exact, format)
    if not function.only_clips:
        return (*_through_slopes(stage, function, exact, format), Conversion(p.Requantize, format=format))
    # Rounding never reorders values, so the limits can be applied after it.
    cap = None if function.cap is None else int(Fixed(64, format.frac_bits, True, format.rounding).encode(function.cap))
    return (Conversion(p.Requantize, format=format, low=0, high=cap),)


def _keeps_its_format(stage: Stage) -> bool:
    operation = stage.layer.operation
    if stage.layer.activation or not (ops.only_moves_values(operation) or isinstance(operation, ops.Embed)):
        return False
    # A concatenation gives the format to its parts, and an Identity is what is left of a dropped softmax.
    if isinstance(operation, ops.Concatenate | ops.Identity):
        return True
    return "activations" not in (stage.settings.own if stage.layer.is_inner else stage.settings.specific)


def _through_slopes(stage: Stage, function: Rectifier, exact: Tensor, result: Fixed) -> Conversions:
    width = min(max(result.width + 4, 16), MAX_OPERAND_WIDTH)
    chain = Chain.of(exact)
    if len(exact.frac_bits) > 1 or exact.width > MAX_OPERAND_WIDTH:
        request = FormatRequest(width, signed=True, rounding="half_up")
        inner = choose_format(request, stage.observed.before.scaled(stage.equalization))
        chain = chain.then(p.Requantize, format=inner, role="inner")
    format = holding_format(FormatRequest(width, signed=True), function.slopes.min(), function.slopes.max())
    format = replace(format, frac_bits=min(max(format.frac_bits, 0), width))
    codes = format.encode(function.slopes)
    # A slope such as 1/4 needs no multiplier once its trailing zeros are gone.
    zeros = trailing_zeros(np.append(codes, 1 << format.frac_bits))
    return rectifying(chain, function, Parameter.narrowest(codes >> zeros, (format.frac_bits - zeros,))).conversions


def _through_table(stage: Stage, function: Curve | SampledCurve, exact: Tensor, result: Fixed) -> Conversions:
    if stage.settings.curves == "shift-add" and function.name in ("sigmoid", "tanh"):
        function = Curve(f"{function.name}_by_s")
    before = stage.observed.before
    margin = 1 if before.sample is None else 1.25  # For values that calibration did not see.
    bits = max(stage.settings.activations.width, 8 if stage.is_last else 1)
    size = stage.settings.table_size or tables.default_table_size(bits)
    low, high = margin * before.low.min(), margin * before.high.max()
    index = tables.index_format(function, low, high, size, result, finest=max(exact.frac_bits))
    entries, error = tables.curve_table(function, index, result)
    lookup = Conversion(p.Lookup, table=entries, function=function.name, max_error=error)
    return Conversion(p.Requantize, format=index, role="index"), lookup
