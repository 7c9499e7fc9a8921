"""An input's format: the file's own, one that loses nothing before the file's first quantizer, or a calibrated one."""

from dataclasses import replace

import numpy as np

from fxnn._support.errors import FxnnError
from fxnn.formats.fixed import Fixed
from fxnn.graph.tensor import MAX_OPERAND_WIDTH, Meaning
from fxnn.model import operations as ops
from fxnn.model.layer import Layer
from fxnn.model.model import Model
from fxnn.model.quantizers import ElementFormats, Grid, Staircase
from fxnn.plan.layer_plan import LayerPlan
from fxnn.quantizer.calibrating.pixel_scale import pixel_scaling
from fxnn.quantizer.calibrating.ranges import choose_format, holding_format
from fxnn.quantizer.calibrating.raw_input import format_and_encoding
from fxnn.quantizer.conversions.activations import limits_of
from fxnn.quantizer.conversions.grids import FLOAT_BITS, finest_grid, format_of, least_frac_bits
from fxnn.quantizer.importing.site import OPEN_BITS, Site

BLIND_FORMAT = Fixed(24, 12, rounding="half_up")  # With no samples: it holds pixels, and standardized values too.


def plan_input(site: Site) -> LayerPlan:
    settings = site.settings
    first = first_quantized(site.model, site.layer)
    if settings.is_raw:
        return _raw(site)
    request = site.result_request
    if request.complete:
        return LayerPlan(format=request.resolve())
    is_asked = settings.input or "activations" in settings.specific
    if first and not is_asked:
        if settings.input_range:
            raise FxnnError("the file fixes the format of this input. Leave out `input_range`.")
        return _before(first)
    site.has_open_result = not settings.input_range
    if settings.input_range:
        return LayerPlan(format=holding_format(request, *settings.input_range))
    if site.observed:
        format = choose_format(request, site.observed.after)
        samples = site.observed.after.sample
        assert samples is not None
        if not (is_asked or np.array_equal(format.decode(format.encode(samples)), samples)):
            # The least error can tip a later quantizer, so it is kept as small as float32's own.
            format = choose_format(replace(request, width=FLOAT_BITS), site.observed.after)
        return LayerPlan(format=format)
    return LayerPlan(format=holding_format(request, -1, 1) if settings.input else BLIND_FORMAT)


def first_quantized(model: Model, layer: Layer) -> Layer | None:
    """The layer that quantizes an input, if its values are only moved on the way there. That layer may scale them."""
    while len(readers := model.consumers[layer.name]) == 1 and layer.name not in model.outputs:
        (layer,) = readers
        operation = layer.operation
        moves = isinstance(operation, ops.Identity | ops.Reshape | ops.Rearrange)
        scales = isinstance(operation, ops.Scale) and operation.kernel.all()
        if layer.quantizer and (moves or scales) and limits_of(layer.activation):
            return layer
        if not moves or layer.activation or layer.quantizer:
            break
    return None


def _raw(site: Site) -> LayerPlan:
    data = site.calibration.data if site.calibration else None
    index, settings = site.model.inputs.index(site.layer), site.settings
    format, _ = format_and_encoding(data, index, len(site.layer.shape), settings)
    scale, offset = data.contract.scaling if data and not settings.pixel_bits else pixel_scaling(data, index, settings)
    return LayerPlan(format=replace(format, frac_bits=0), meaning=Meaning(scale, -offset / scale + 0.0))


def _before(layer: Layer) -> LayerPlan:
    quantizer, operation = layer.quantizer, layer.operation
    is_scaled = isinstance(operation, ops.Scale)
    if isinstance(quantizer, Grid) and not is_scaled:
        format, meaning = format_of(quantizer)
        return LayerPlan(format=format, meaning=meaning)
    if isinstance(quantizer, ElementFormats) and not is_scaled:
        return LayerPlan(format=_around_elements(quantizer))
    assert quantizer
    marks = (quantizer.edges if isinstance(quantizer, Staircase) else np.array(quantizer.ends)).reshape(-1, 1)
    if isinstance(operation, ops.Scale):
        marks = (marks - (0 if operation.bias is None else operation.bias)) / operation.kernel
    reach = min(max(float(np.abs(marks).max()), 0.5), 2.0**FLOAT_BITS)
    # Rounded down, a value stays on its side of any edge that the format holds exactly.
    narrow, wide = (finest_grid(-2 * reach, 2 * reach, bits, "floor") for bits in (8, FLOAT_BITS))
    rises = not isinstance(operation, ops.Scale) or operation.kernel.min() > 0
    is_enough = isinstance(quantizer, Staircase) and rises and 2.0 ** -least_frac_bits(marks) >= narrow.scale
    return LayerPlan(format=format_of(narrow if is_enough else wide)[0])


def _around_elements(formats: ElementFormats) -> Fixed:
    """Cutting below a half changes neither rounding down nor rounding half up."""
    alive = formats.is_alive if formats.is_alive.any() else ~formats.is_alive
    frac_bits = int(formats.frac_bits[alive].max()) + {"floor": 0, "half_up": 1}.get(formats.rounding, OPEN_BITS)
    width = min(2 + int(formats.integer_bits[alive].max()) + frac_bits, MAX_OPERAND_WIDTH)
    frac_bits = width - 2 - int(formats.integer_bits[alive].max())
    return Fixed(width, frac_bits, True, "floor", "wrap" if formats.overflow == "wrap" else "saturate")
