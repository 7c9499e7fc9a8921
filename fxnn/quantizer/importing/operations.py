"""Each operation of a model that came quantized, up to its exact result and what that stands for."""

from typing import Any, NamedTuple

import numpy as np

from fxnn.formats.fixed import Fixed
from fxnn.formats.integers import extremes, least_width
from fxnn.graph.tensor import MAX_OPERAND_WIDTH, Parameter, Tensor
from fxnn.model import operations as ops
from fxnn.model.quantizers import Grid
from fxnn.plan.layer_plan import LayerPlan, Products, SoftmaxTable
from fxnn.quantizer.calibrating.rounding.nearest import MAX_SCALE_SPREAD, round_columns
from fxnn.quantizer.calibrating.tables import softmax_table
from fxnn.quantizer.conversions.chain import Chain
from fxnn.quantizer.conversions.grids import (
    FLOAT_BITS,
    centred,
    covering_grid,
    finest_grid,
    is_on,
    is_power_of_two,
    least_frac_bits,
    onto_grid,
)
from fxnn.quantizer.importing import tflite
from fxnn.quantizer.importing.site import Site

_MOST_SUM_SHIFT = 8  # A bias that is finer than the products by more than this is added after the sum.
_SOFTMAX_ENTRIES = 4096


class Planned(NamedTuple):
    """The result stands for its codes times `factors`, plus `offsets`; or without those for what its tensor says."""

    plan: LayerPlan
    factors: Any = None
    offsets: Any = 0.0


def plan_operation(site: Site) -> Planned:
    sources = site.sources
    match operation := site.layer.operation:
        case ops.Scale() if site.rule == "tflite":
            return Planned(LayerPlan())
        case ops.Scale():
            chain = centred(sources[0]).scaled(operation.kernel, 0 if operation.bias is None else operation.bias)
            return _after([chain], chain.factors, chain.offsets)
        case ops.Linear():
            return _linear(site, operation)
        case ops.Pool(maximum=False):
            is_raw = site.rule == "tflite_average"
            chain = _with_zero_point(site) if is_raw else centred(sources[0])
            return _after([chain], chain.tensor.step / operation.counts(sources[0].shape))
        case ops.Sum():
            terms = _terms(site)
            return _after(terms, min(term.factors[0] for term in terms) / operation.divisor)
        case ops.Product() | ops.MatMul():
            left, right = map(centred, sources)
            return _after([left, right], left.factors * right.factors)
        case ops.Concatenate():
            return _after(_parts(site))
        case ops.Softmax():
            return Planned(LayerPlan(softmax=_softmax_table(site)))
        case ops.Rearrange() if min(map(min, operation.selection.picks)) < 0:
            return _after([centred(sources[0])])
    return Planned(LayerPlan())


def _after(sources: list[Chain], factors: Any = None, offsets: Any = 0.0) -> Planned:
    return Planned(LayerPlan(before=tuple(chain.conversions for chain in sources)), factors, offsets)


def _linear(site: Site, linear: ops.Linear) -> Planned:
    source = centred(site.sources[0])
    weights, steps = _weights(site, linear, source.tensor)
    factors = source.tensor.step * steps
    points = np.array(weights.frac_bits) + source.tensor.point
    bias, offsets = None, np.zeros(1)
    if linear.bias is not None:
        is_binary = bool((factors == np.ldexp(1.0, -points)).all()) and not site.has_open_weights
        bias = _binary_bias(linear.bias, points) if is_binary else _whole_bias(site, linear.bias, factors, points)
        offsets = offsets if bias else linear.bias
    finer = np.maximum(bias.frac_bits - points, 0) if bias else 0
    plan = LayerPlan((source.conversions,), Products(weights.mapped(linear.as_kernel), bias))
    return Planned(plan, np.ldexp(factors, -finer), offsets)


def _weights(site: Site, linear: ops.Linear, source: Tensor) -> tuple[Parameter, np.ndarray]:
    """With the value of a code in each channel."""
    if linear.steps is None:
        site.has_open_weights = True
        weights = round_columns(linear.matrix, site.request("weights"), MAX_SCALE_SPREAD)
        return weights, np.ldexp(1.0, -np.array(weights.frac_bits))
    steps = np.where(linear.steps, linear.steps, 1)
    codes = np.rint(linear.matrix / steps).astype(np.int64)
    if site.rule == "trained" and codes.any():  # A dead channel's scale says nothing, and is often extreme.
        steps = np.where(codes.any(axis=0), steps, np.abs(steps[codes.any(axis=0)]).max())
    width = min(max(least_width(*extremes(codes)), linear.width), MAX_OPERAND_WIDTH)
    points = 1 - np.frexp(steps)[1] if is_power_of_two(steps) and not source.meaning else np.zeros(len(steps), int)
    return Parameter(codes, width, True, tuple(points.tolist())), steps


def _binary_bias(values: np.ndarray, points: np.ndarray) -> Parameter | None:
    frac_bits = least_frac_bits(values) if values.any() else int(points.min())
    if frac_bits > points.min() + _MOST_SUM_SHIFT or np.abs(values).max() * 2.0**frac_bits >= 2**62:
        return None
    return Parameter.narrowest(
        np.ldexp(values.astype(np.float64), frac_bits).astype(np.int64), (frac_bits,) * len(values)
    )


def _whole_bias(site: Site, values: np.ndarray, factors: np.ndarray, points: np.ndarray) -> Parameter | None:
    """In units of a product, as TFLite and ONNX store it. float32 may have moved it a little."""
    units = values / factors
    is_whole = site.has_open_weights or np.allclose(units, np.rint(units), rtol=2e-7, atol=1e-9)
    if not is_whole or np.abs(units).max() >= 2**62:
        return None
    return Parameter.narrowest(np.rint(units).astype(np.int64), tuple(points.tolist()))


def _with_zero_point(site: Site) -> Chain:
    grid = site.layer.quantizer
    assert isinstance(grid, Grid)
    return onto_grid(Chain.of(site.sources[0]), Grid.whole(grid.scale, grid.width, grid.signed, grid.zero_point))


def _terms(site: Site) -> list[Chain]:
    if isinstance(grid := site.layer.quantizer, Grid) and grid.rule.startswith("tflite"):
        return tflite.terms_of_sum(site.sources, grid)
    return _on_one_grid(list(map(centred, site.sources)))


def _on_one_grid(terms: list[Chain]) -> list[Chain]:
    """Terms that differ only in their binary points are added as they are."""
    if len({term.tensor.meaning for term in terms}) == 1:
        return terms
    step = max(max(-low, high) for low, high in map(Chain.ends, terms)) * 2.0**-30
    largest = max(term.tensor.step for term in terms)
    step = largest * 2.0 ** min(np.ceil(np.log2(step / largest)), 0)
    return [
        onto_grid(term.scaled(1 / step), covering_grid(1, *np.divide(term.ends(), step))).scaled(step) for term in terms
    ]


def _parts(site: Site) -> list[Chain]:
    sources, quantizer = site.sources, site.layer.quantizer
    if len({(source.format, source.meaning) for source in sources}) == 1:
        return list(map(Chain.of, sources))
    if isinstance(quantizer, Grid) and not site.layer.activation:
        grid = quantizer
    else:
        lows, highs = zip(*(Chain.of(source).ends() for source in sources))
        grid = finest_grid(min(lows), max(highs), FLOAT_BITS)
        if not any(source.meaning for source in sources):
            grid = covering_grid(max(grid.scale, min(source.step for source in sources)), min(lows), max(highs))
    return [Chain.of(source) if is_on(source, grid) else onto_grid(centred(source), grid) for source in sources]


def _softmax_table(site: Site) -> SoftmaxTable:
    """Its entries are so fine that all their errors together stay below a code of 8 bits."""
    (source,) = site.sources
    size = site.settings.table_size or _SOFTMAX_ENTRIES
    frac_bits = min(max(source.shape[-1].bit_length() + 10, 15), 24)
    return softmax_table(source, size, Fixed(frac_bits + 1, frac_bits, signed=False))
