"""Chooses a layer's format, and the slopes or the table of its activation."""

from dataclasses import replace

import numpy as np

from fxnn.formats.fixed import Fixed
from fxnn.formats.integers import trailing_zeros
from fxnn.formats.notations import FormatRequest
from fxnn.graph.tensor import MAX_OPERAND_WIDTH, Parameter, Tensor
from fxnn.model import operations as ops
from fxnn.model.activations import Curve, Rectifier, SampledCurve
from fxnn.quantizer.choosing import tables
from fxnn.quantizer.choosing.ranges import choose_format, holding_format
from fxnn.quantizer.choosing.stage import Stage
from fxnn.quantizer.plan import LayerPlan, Table


def choose_activation(stage: Stage, plan: LayerPlan, exact: Tensor) -> LayerPlan:
    """Completes a plan that reaches as far as the layer's exact result."""
    if plan.format or _keeps_its_format(stage):
        return plan
    function = stage.layer.activation
    format = stage.result_format()
    plan = replace(plan, format=format)
    if isinstance(function, Rectifier) and not function.only_clips:
        return _with_slopes(stage, plan, function, exact, format)
    if isinstance(function, Curve | SampledCurve):
        return _with_table(stage, plan, function, exact, format)
    return plan


def _keeps_its_format(stage: Stage) -> bool:
    operation = stage.layer.operation
    if stage.layer.activation or not (ops.only_moves_values(operation) or isinstance(operation, ops.Embed)):
        return False
    # A concatenation gives the format to its parts, and an Identity is what is left of a dropped softmax.
    if isinstance(operation, ops.Concatenate | ops.Identity):
        return True
    return "activations" not in (stage.settings.own if stage.layer.is_inner else stage.settings.specific)


def _with_slopes(stage: Stage, plan: LayerPlan, function: Rectifier, exact: Tensor, result: Fixed) -> LayerPlan:
    width = min(max(result.width + 4, 16), MAX_OPERAND_WIDTH)
    inner = None
    if len(exact.frac_bits) > 1 or exact.width > MAX_OPERAND_WIDTH:
        request = FormatRequest(width, signed=True, rounding="half_up")
        inner = choose_format(request, stage.observed.before.scaled(stage.gains))
    format = holding_format(FormatRequest(width, signed=True), function.slopes.min(), function.slopes.max())
    format = replace(format, frac_bits=min(max(format.frac_bits, 0), width))
    codes = format.encode(function.slopes)
    # A slope such as 1/4 needs no multiplier once its trailing zeros are gone.
    zeros = trailing_zeros(np.append(codes, 1 << format.frac_bits))
    return replace(plan, inner=inner, slopes=Parameter.narrowest(codes >> zeros, (format.frac_bits - zeros,)))


def _with_table(
    stage: Stage, plan: LayerPlan, function: Curve | SampledCurve, exact: Tensor, result: Fixed
) -> LayerPlan:
    if stage.settings.curves == "shift-add" and function.name in ("sigmoid", "tanh"):
        function = Curve(f"{function.name}_by_s")
    before = stage.observed.before
    margin = 1 if before.sample is None else 1.25  # For values that calibration did not see.
    bits = max(stage.settings.activations.width, 8 if stage.is_last else 1)
    size = stage.settings.table_size or tables.default_table_size(bits)
    low, high = margin * before.low.min(), margin * before.high.max()
    index = tables.index_format(function, low, high, size, result, finest=max(exact.frac_bits))
    entries, error = tables.curve_table(function, index, result)
    return replace(plan, inner=index, table=Table(entries, function.name, error))
