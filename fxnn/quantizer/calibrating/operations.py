"""Chooses what each float operation needs, up to its exact result."""

import math
from dataclasses import replace

import numpy as np

from fxnn.formats.fixed import Fixed
from fxnn.formats.integers import trailing_zeros
from fxnn.formats.notations import FormatRequest
from fxnn.graph import primitives as p
from fxnn.graph.tensor import MAX_OPERAND_WIDTH, Parameter
from fxnn.model import operations as ops
from fxnn.model.sound import Spectrum, Transform
from fxnn.plan.layer_plan import Conversion, Conversions, LayerPlan, Products
from fxnn.plan.lowering import split_divisors
from fxnn.quantizer.calibrating import tables
from fxnn.quantizer.calibrating.equalization_groups import passed_on
from fxnn.quantizer.calibrating.front_end.plans import choose_spectrum, choose_transform
from fxnn.quantizer.calibrating.linear import choose_linear
from fxnn.quantizer.calibrating.ranges import choose_format, holding_format
from fxnn.quantizer.calibrating.rounding.nearest import misfit_of
from fxnn.quantizer.calibrating.stage import Stage
from fxnn.quantizer.calibrating.statistics.spread import Spread
from fxnn.quantizer.calibrating.tokens import token_format


def choose_operation(stage: Stage) -> LayerPlan:
    operation, sources = stage.layer.operation, stage.sources
    if sources and not isinstance(operation, ops.Linear):
        stage.equalization = passed_on(stage.layer, stage.source_equalization, [x.shape[-1] for x in sources])
    match operation:
        case ops.Identity() if not sources:
            request = stage.with_rules(stage.settings.input_request)
            return LayerPlan(format=choose_format(request, stage.observed.after, may_clip=stage.may_clip))
        case ops.State():
            return LayerPlan(format=stage.format)
        case ops.Mean():
            return LayerPlan(products=Products(_equal_weights(stage, sources[0].shape[-1])))
        case ops.Embed():
            last = len(operation.table) - 1
            tokens = Conversion(p.Requantize, format=token_format(operation), low=0, high=last, role="index")
            return LayerPlan(before=((tokens,),), products=Products(_embedding(stage, operation.table)))
        case Spectrum():
            return choose_spectrum(stage, operation)
        case Transform():
            return choose_transform(stage, operation)
        case ops.Softmax():
            return _softmax(stage)
        case ops.Linear():
            return choose_linear(stage, operation)
        case ops.Pool(maximum=False) | ops.Sum():
            return LayerPlan(after=_dividing(stage, split_divisors(operation, sources[0].shape)[1]))
        case ops.Concatenate() if len({x.format for x in sources}) > 1 or "activations" in stage.settings.specific:
            return LayerPlan(before=_to_one_format(stage))
    return LayerPlan()


def _to_one_format(stage: Stage) -> tuple[Conversions, ...]:
    format = choose_format(stage.activations, stage.observed.before.scaled(stage.equalization), may_clip=stage.may_clip)
    plain = Fixed(format.width, format.frac_bits, format.signed)
    return tuple(() if x.format == plain else (Conversion(p.Requantize, format=format),) for x in stage.sources)


def _equal_weights(stage: Stage, channels: int) -> Parameter:
    """A mean over channels is a neuron whose weights are all the same."""
    format = reciprocal_format(stage.activations.width, np.array([channels]))
    codes = format.encode(np.full((channels, 1), 1 / channels))
    zeros = trailing_zeros(codes)
    return Parameter.narrowest(codes >> zeros, (format.frac_bits - zeros,))


def _dividing(stage: Stage, divisors: np.ndarray) -> Conversions:
    """Multiplies the sums of a mean by the reciprocals of what a shift cannot divide by."""
    if (divisors == 1).all():
        return ()
    format, shape = reciprocal_format(stage.activations.width, divisors), stage.layer.shape
    is_uniform = divisors.min() == divisors.max()
    values = np.full(shape[-1], 1 / divisors.min()) if is_uniform else np.broadcast_to(1 / divisors, shape).ravel()
    weights = Parameter(format.encode(values), format.width, True, (format.frac_bits,) * len(values))
    dot = Conversion(p.Dot, weights=weights, groups=len(values))
    if is_uniform:
        return (dot,)
    # Each position becomes a channel, with a factor of its own.
    return Conversion(p.Reshape, shape=(math.prod(shape),)), dot, Conversion(p.Reshape, shape=shape)


def reciprocal_format(result_width: int, divisors: np.ndarray) -> Fixed:
    """Fine enough to add under half a unit to the result's last place."""
    width = min(result_width + 2 + int(divisors.max() // divisors.min()).bit_length(), MAX_OPERAND_WIDTH)
    return holding_format(FormatRequest(width, signed=True), 0, 1 / divisors.min())


def _embedding(stage: Stage, table: np.ndarray) -> Parameter:
    """Its rows are the next layer's inputs, so they share one format."""
    request = stage.settings.weights
    if request.levels or request.system or request.float_type:
        request = FormatRequest(max(request.width, 2))
    spread = Spread(table.min(axis=0), table.max(axis=0), table, len(table), has_room=True)  # Every value is known.
    format = choose_format(request, spread, may_clip=stage.may_clip)
    if misfit := misfit_of(table, request, "weights", stage.layer.name):
        stage.diagnostics.append(misfit)
    return Parameter.in_format(format.encode(table), format)


def _softmax(stage: Stage) -> LayerPlan:
    request = stage.activations
    stage.format = format = holding_format(replace(request, signed=bool(request.signed)), 0, 1)
    size = stage.settings.table_size or tables.default_table_size(max(stage.settings.activations.width, 8))
    return LayerPlan(softmax=tables.softmax_table(stage.sources[0], size, format))
