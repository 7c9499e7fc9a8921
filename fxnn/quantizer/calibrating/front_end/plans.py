"""The plans of a front end's parts. Up to the logarithm they keep all of the sound's range, and so cannot overflow."""

import math
from dataclasses import replace

import numpy as np

from fxnn._support.errors import FxnnError
from fxnn.formats.fixed import Fixed
from fxnn.formats.integers import trailing_zeros
from fxnn.formats.notations import FormatRequest
from fxnn.graph import primitives as p
from fxnn.graph.tensor import MAX_OPERAND_WIDTH, Parameter, Tensor
from fxnn.model.activations import Curve, SampledCurve
from fxnn.model.operations import Product
from fxnn.model.sound import Spectrum, Transform
from fxnn.plan.layer_plan import Conversion, Conversions, LayerPlan, Products, SpectrumTables
from fxnn.quantizer.calibrating import tables
from fxnn.quantizer.calibrating.ranges import holding_format
from fxnn.quantizer.calibrating.stage import Stage

_COEFFICIENT_BITS = 12, 24
_FILTER_BITS, _GROWTH_BITS = 16, 6  # Of a filter on the sound itself: its weights, and what its result gains.
_WIDEST_SUM = 63


def choose_spectrum(stage: Stage, spectrum: Spectrum) -> LayerPlan:
    settings = stage.settings
    assert settings.accumulator
    if settings.accumulator.complete or settings.accumulator.width > MAX_OPERAND_WIDTH:
        raise FxnnError(f"`accumulator` is the width of its FFT's words. Give a number up to {MAX_OPERAND_WIDTH}.")
    width = settings.weights.width if "weights" in settings.specific else None
    return spectrum_plan(spectrum, stage.sources[0], settings.accumulator.width, width)


def spectrum_plan(spectrum: Spectrum, source: Tensor, word_bits: int, width: int | None = None) -> LayerPlan:
    """`width` is that of the window and the cosines."""
    if width is not None and not _COEFFICIENT_BITS[0] <= width <= _COEFFICIENT_BITS[1]:
        raise FxnnError("an FFT's `weights` have {} to {} bits.".format(*_COEFFICIENT_BITS))
    width = width or int(np.clip(word_bits - 8, *_COEFFICIENT_BITS))
    unit, steps = Fixed(width, width - 2), math.lcm(spectrum.length, 4)
    cosines = Parameter.in_format(unit.encode(np.cos(2 * np.pi * np.arange(steps) / steps)), unit)
    scaled = Fixed(width, unit.frac_bits - math.ceil(math.log2(np.abs(spectrum.window_values).max())))
    window = Parameter.in_format(scaled.encode(spectrum.window_values), scaled)

    # Each bit of the input is one more of the words, so a narrow input shows how many the transform adds.
    byte = Tensor.in_format(source.shape, Fixed(8, 0))
    growth = p.Spectrum("", (byte,), window, cosines, spectrum.length, 4, True).word_bits - 12
    spare = word_bits - growth - source.signed_width
    if word_bits - growth < 4:
        raise FxnnError(f"its FFT adds {growth} bits to the sound's. Give its `accumulator` at least {growth + 4}.")
    narrower = Fixed(source.signed_width + min(spare, 0), source.point + min(spare, 0), True, "half_up")
    before = ((Conversion(p.Requantize, format=narrower, role="inner"),),) if spare < 0 else ()
    # The roundings leave noise of about a quarter of the length in a power's code, so lower bits say nothing.
    dropped = max(spectrum.length.bit_length() - 4, 0) if spectrum.gives_power else 0
    return LayerPlan(before, spectrum=SpectrumTables(window, cosines, max(spare, 0), dropped))


def choose_transform(stage: Stage, transform: Transform) -> LayerPlan:
    """All its weights share one binary point, so that its sums do too."""
    source, matrix = stage.sources[0], transform.matrix
    width = _FILTER_BITS if stage.layer.is_wide and matrix.min() < 0 else min(stage.settings.activations.width + 2, 18)
    width = stage.settings.weights.width if "weights" in stage.settings.specific else width
    format = holding_format(FormatRequest(max(width, 2)), matrix.min(), matrix.max())
    codes = format.encode(matrix)
    zeros = trailing_zeros(codes) if codes.any() else 0
    weights = Parameter(
        codes >> zeros, format.width - zeros, format.signed, (format.frac_bits - zeros,) * codes.shape[1]
    )
    sums = p.Dot("", (source,), weights, window=transform.window).result
    if (excess := sums.width - _WIDEST_SUM) <= 0:
        return LayerPlan(products=Products(weights))
    narrower = Fixed(source.width - excess, source.point - excess, source.signed, "floor")
    return LayerPlan(((Conversion(p.Requantize, format=narrower, role="inner"),),), Products(weights))


def wide_conversions(stage: Stage, exact: Tensor) -> Conversions:
    function = stage.layer.activation
    if isinstance(function, Curve | SampledCurve):
        low, next_up, high = function(np.array([1, 2, exact.high]) * exact.step)
        format = holding_format(FormatRequest(MAX_OPERAND_WIDTH, signed=False), 0, max(high, low))
        idle = max(format.frac_bits + math.floor(math.log2(next_up - low)), 0) if next_up > low else 0
        return through_wide_table(
            stage, function, exact, Fixed(max(format.width - idle, 2), format.frac_bits - idle, False)
        )
    if isinstance(stage.layer.operation, Product):  # Of squares.
        return (Conversion(p.Requantize, format=Fixed(exact.width - 1, exact.point, False)),)
    if not (isinstance(stage.layer.operation, Transform) and exact.low < 0):
        return ()
    width = min(stage.sources[0].signed_width + _GROWTH_BITS, exact.width, MAX_OPERAND_WIDTH - 4)
    request = FormatRequest(width, signed=True, rounding="half_up")
    return (Conversion(p.Requantize, format=holding_format(request, exact.low * exact.step, exact.high * exact.step)),)


def through_wide_table(stage: Stage, function: Curve | SampledCurve, exact: Tensor, result: Fixed) -> Conversions:
    """Each doubling of the input has as many entries, so that the table is as good for quiet sound as for loud."""
    size = stage.settings.table_size or tables.default_table_size(max(stage.settings.activations.width, 8))
    nodes = [p.Compress("", (exact,), bits) for bits in range(1, 17)]
    node = max(nodes, key=lambda each: (1 << each.result.width <= size) * each.mantissa_bits)
    least, greatest = (each * exact.step for each in node.sources_of(np.arange(1 << node.result.width)))
    codes = replace(result, overflow="saturate").encode(function((least + greatest) / 2))
    used = slice(node.result.high + 1)
    error = max(np.abs(function(ends) - result.decode(codes))[used].max() for ends in (least, greatest))
    table = Parameter.in_format(codes, result)
    lookup = Conversion(p.Lookup, table=table, function=function.name, max_error=float(error))
    return Conversion(p.Compress, mantissa_bits=node.mantissa_bits), lookup
