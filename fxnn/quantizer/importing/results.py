"""From a layer's exact result, through its activation, to what its quantizer gives."""

import math
from dataclasses import replace

import numpy as np

from fxnn.graph import primitives as p
from fxnn.graph.tensor import MAX_OPERAND_WIDTH, Meaning
from fxnn.model import operations as ops
from fxnn.model.activations import Rectifier, SampledCurve
from fxnn.model.layer import Layer
from fxnn.model.model import Model
from fxnn.model.quantizers import ElementFormats, Grid, Staircase
from fxnn.quantizer.calibrating.ranges import choose_format, holding_format
from fxnn.quantizer.conversions import activations, grids, staircases
from fxnn.quantizer.conversions.chain import Chain
from fxnn.quantizer.importing import tflite, tflite_tables
from fxnn.quantizer.importing.site import Site

# Up to so many levels, comparators take less than a multiplier; and up to so many, they are exact for a curve.
_FEW_LEVELS, _MOST_LEVELS = 16, 256


def finished(site: Site, chain: Chain) -> Chain:
    function, quantizer = site.layer.activation, site.layer.quantizer
    limits = activations.limits_of(function)
    if quantizer and _is_a_mean_of_binary_values(site) and not grids.is_power_of_two(chain.factors):
        chain = grids.finely(chain)
    if isinstance(quantizer, Grid):
        if site.rule.startswith("tflite") and (result := _as_tflite(site, chain, quantizer)):
            return result
        if limits is None and _has_few_codes(chain, site.layer, quantizer):
            assert function
            values = function(staircases.every_code(chain) * chain.factors + chain.offsets)
            return staircases.by_table(chain, quantizer.codes(values), quantizer, function.name)
    if isinstance(quantizer, Grid | Staircase) and _suits_thresholds(site.layer, chain, quantizer):
        return staircases.by_thresholds(chain, site.layer.finished, quantizer)
    if limits is None:
        chain = _activated(site, chain)
        limits = grids.NO_LIMITS
    if isinstance(quantizer, Grid):
        return grids.onto_grid(_centred(chain, quantizer.within(*limits)), quantizer.within(*limits))
    if isinstance(quantizer, Staircase):
        return staircases.by_thresholds(grids.finely(chain, limits), quantizer, quantizer)
    if isinstance(quantizer, ElementFormats):
        return staircases.onto_elements(chain, quantizer, limits)
    return _unquantized(site, chain, limits)


def _is_a_mean_of_binary_values(site: Site) -> bool:
    """It can lie exactly on a tie, which a rounded reciprocal alone would miss."""
    is_plain = site.rule == "trained" and not any(source.meaning for source in site.sources)
    return is_plain and isinstance(site.layer.operation, ops.Pool | ops.Sum)


def _centred(chain: Chain, grid: Grid) -> Chain:
    """Codes that were only moved still have their zero point."""
    if not chain.tensor.zero_point or chain.conversions or grids.is_on(chain.tensor, grid):
        return chain
    return grids.centred(chain.tensor)


def _as_tflite(site: Site, chain: Chain, grid: Grid) -> Chain | None:
    """None where its arithmetic is that of real numbers, or within a code of that."""
    function = site.layer.activation
    operation = site.layer.operation
    source = site.sources[0]
    if not (limits := activations.limits_of(function)):
        return tflite_tables.by_own_table(chain.tensor, function, grid)
    if isinstance(operation, ops.Softmax):
        return None
    grid = grid.within(*limits)
    if isinstance(operation, ops.Scale):
        constant = np.zeros(1) if operation.bias is None else operation.bias.astype(np.float64)
        return tflite.with_constant(source, operation.kernel[0], constant, grid)
    if site.rule == "tflite_average":
        return tflite.average(chain, grid)
    if isinstance(operation, ops.Pool) and not operation.maximum:
        return tflite.mean(chain, source.step, math.prod(operation.window.size), grid)
    return tflite.onto_tflite_grid(_centred(chain, grid), grid)


def _has_few_codes(chain: Chain, layer: Layer, grid: Grid) -> bool:
    is_shared = not isinstance(layer.activation, Rectifier) or layer.activation.slopes.size == 1
    only_exact_way = grid.count > _MOST_LEVELS and not isinstance(layer.activation, Rectifier)
    only_exact_way |= isinstance(layer.activation, SampledCurve)
    return is_shared and chain.is_uniform and chain.tensor.width <= (16 if only_exact_way else activations.INDEX_BITS)


def _suits_thresholds(layer: Layer, chain: Chain, quantizer: Grid | Staircase) -> bool:
    function = layer.activation
    if chain.factors.ndim > 1 or chain.tensor.width > 56 or not activations.never_falls(function):
        return False
    if isinstance(quantizer, Staircase):
        return True
    if activations.limits_of(function):
        only_shifts = grids.is_power_of_two(chain.factors / quantizer.scale)
        return quantizer.count <= _FEW_LEVELS and not only_shifts
    return quantizer.count <= (_FEW_LEVELS if isinstance(function, Rectifier) else _MOST_LEVELS)


def _activated(site: Site, chain: Chain) -> Chain:
    function = site.layer.activation
    assert function
    if isinstance(function, Rectifier):
        return activations.with_slopes(chain, function)
    low, high = chain.ends()
    if seen := site.observed:
        low, high = max(low, 1.25 * seen.before.low.min()), min(high, 1.25 * seen.before.high.max())
    first, last = activations.changing_range(function, low, high)
    site.has_rough_table = True
    site.has_open_result = not activations.levels_off(function)
    return activations.by_rounded_table(chain, function, first, last)


def _unquantized(site: Site, chain: Chain, limits: tuple[float, float]) -> Chain:
    """Exact where that is affordable. What a product will read is kept narrower than what a quantizer will."""
    is_asked = "activations" in site.settings.specific and not isinstance(site.layer.operation, ops.Identity)
    is_softmax, readers = isinstance(site.layer.operation, ops.Softmax), _readers(site.model, site.layer)
    is_read = any(type(reader.operation) in (ops.Linear, ops.Product) for reader in readers)
    if not (is_asked or is_softmax):
        if ops.only_moves_values(site.layer.operation) and limits == grids.NO_LIMITS and not site.layer.activation:
            return chain
        bits = grids.FLOAT_BITS if is_read else MAX_OPERAND_WIDTH
        if grid := grids.exact_grid(chain, limits, bits):
            return grids.onto_grid(chain, grid.within(*limits))
        if chain.is_uniform and chain.tensor.width <= bits and limits == grids.NO_LIMITS:
            return _as_it_is(chain)
        if not is_read:
            return grids.finely(chain, limits, is_last=not any(other.quantizer for other in readers))
    request = site.result_request
    site.has_open_result |= not (is_softmax or request.complete)
    if site.observed and not is_softmax:
        format = choose_format(request, site.observed.after)
    else:
        format = holding_format(request, *chain.ends(limits))
    grid = Grid.whole(2.0**-format.frac_bits, format.width, format.signed, rounding=format.rounding)
    return grids.onto_grid(chain, replace(grid, low=format.min_code).within(*limits))


def _as_it_is(chain: Chain) -> Chain:
    """Only the meaning of the codes changes."""
    format = grids.holding(chain.tensor.low, chain.tensor.high)
    scale = float(chain.factors[0])
    return chain.then(
        p.Rescale,
        multipliers=np.ones(1, np.int64),
        addends=np.zeros(1, np.int64),
        product_shift=0,
        shifts=np.zeros(1, np.int64),
        format=format,
        zero_point=0,
        low=format.min_code,
        high=format.max_code,
        meaning=Meaning(scale, -float(chain.offsets[0]) / scale + 0.0),
    )


def _readers(model: Model, layer: Layer) -> list[Layer]:
    """All that its values reach, up to the first quantizers and products."""
    found = list(model.consumers[layer.name])
    for reader in found:
        if not reader.quantizer and type(reader.operation) not in (ops.Linear, ops.Product):
            found += [other for other in model.consumers[reader.name] if other not in found]
    return found
