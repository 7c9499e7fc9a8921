"""Turns each primitive into a C++ step."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fxnn import _core
from fxnn.formats.fixed import Fixed, core_format
from fxnn.formats.integers import extremes, least_width
from fxnn.graph import primitives as p

_FLOAT_FRAC_BITS = 23  # The shift-add kernel adds logarithms as the bits of a float32.


class Placed(NamedTuple):
    """A tensor's place in the engine's memory."""

    slot: int
    element_bytes: int
    size: int
    is_unsigned: bool = False

    @property
    def buffer(self) -> _core.Buffer:
        return _core.Buffer(*self)


class Site(NamedTuple):
    """Where a step reads and writes."""

    sources: list[Placed]
    allocate: Callable[[int], _core.Buffer]  # Gives the result a buffer whose elements have at least so many bits.
    keep: Callable[[np.ndarray], int]  # Gives the place of some numbers that a stream keeps, from their first values.

    @property
    def buffers(self) -> list[_core.Buffer]:
        return [source.buffer for source in self.sources]

    @property
    def first(self) -> _core.Buffer:
        return self.sources[0].buffer

    @property
    def source_bits(self) -> int:
        return 8 * self.sources[0].element_bytes


def _shift_add_dot(node: p.ShiftAddDot, site: Site) -> _core.Step:
    source = node.sources[0]
    frac_bits = node.weight_format.frac_bits
    channels = source.shape[-1]
    members = node.window.members(source.shape[:-1]) if node.window else np.arange(source.size // channels)[:, None]

    vanishing = -60 << _FLOAT_FRAC_BITS  # That takes any input below 1.
    addends = (np.abs(node.matrix) << _FLOAT_FRAC_BITS - frac_bits) - (node.log_shift << _FLOAT_FRAC_BITS)
    addends = np.where(node.matrix, np.maximum(addends, vanishing), vanishing)
    addends += (node.matrix < 0).astype(np.int64) << 31

    result = site.allocate(max(node.result.signed_width, 32))
    sizes = members.shape[1], channels, node.groups
    bias = node.aligned_bias.tolist()
    return _core.log_dot(site.first, result, members, *sizes, addends.astype(np.int32), frac_bits, bias)


def _requantize(node: p.Requantize, site: Site) -> _core.Step:
    bits = node.sources[0].signed_width
    format = core_format(node.format)
    result = site.allocate(node.result.signed_width)
    return _core.requantize(site.first, result, node.shifts, bits, format, node.low, node.high)


def _truncate(node: p.Truncate, site: Site) -> _core.Step:
    return _core.mask(site.first, site.allocate(node.result.signed_width), node.masks.tolist())


def _offset(node: p.Offset, site: Site) -> _core.Step:
    return _core.offset(site.first, site.allocate(node.result.signed_width), node.amount)


def _channel_multiply(node: p.ChannelMultiply, site: Site) -> _core.Step:
    multipliers = node.multipliers.codes.tolist()
    result = node.result
    zeros = [0] * len(multipliers)
    format = core_format(Fixed(result.width, 0, True, "floor"))
    bits = max(result.width + 1, node.multipliers.width + 1)
    plan = _core.RescalePlan(multipliers, zeros, 0, zeros, format, 0, result.low, result.high, bits, bits)
    return _core.rescale(site.first, site.allocate(result.width), plan)


def _rescale(node: p.Rescale, site: Site) -> _core.Step:
    limits = np.array([node.low - node.zero_point, node.high - node.zero_point, node.zero_point])
    widths = [least_width(*extremes(values)) for values in (node.multipliers, limits)]
    widths += [node.sources[0].signed_width, node.result.signed_width]
    widths += [node.before_rounding.width + 1, int(node.shifts.max()) + 2]
    multipliers, addends, shifts = (array.tolist() for array in (node.multipliers, node.addends, node.shifts))
    result = core_format(node.format), node.zero_point, node.low, node.high
    bits = least_width(*node.product_range), max(widths)
    plan = _core.RescalePlan(multipliers, addends, node.product_shift, shifts, *result, *bits)
    return _core.rescale(site.first, site.allocate(node.result.signed_width), plan)


def _threshold(node: p.Threshold, site: Site) -> _core.Step:
    result = site.allocate(node.result.signed_width)
    bits = max(node.compared_width, node.result.signed_width)
    arrays = node.thresholds.tolist(), node.directions.tolist(), node.outputs.codes.tolist()
    return _core.threshold(site.first, result, bits, *arrays)


def _narrow(node: p.Narrow, site: Site) -> _core.Step:
    rules = core_format(Fixed(2, 0, True, node.rounding, "wrap" if node.wraps else "saturate"))
    dropped, lows, highs = (array.reshape(-1).tolist() for array in (node.dropped_bits, node.lows, node.highs))
    result = site.allocate(node.result.signed_width)
    return _core.narrow(site.first, result, node.working_width + 1, rules, dropped, lows, highs)


def _reduce(node: p.Reduce, site: Site) -> _core.Step:
    *spatial, channels = node.sources[0].shape
    members = node.window.members(tuple(spatial))
    starts = np.concatenate([[0], np.cumsum((members >= 0).sum(axis=1))])
    result = site.allocate(max(site.source_bits, node.result.signed_width))
    return _core.reduce(site.first, result, node.maximum, channels, starts, members[members >= 0])


def _add(node: p.Add, site: Site) -> _core.Step:
    result = site.allocate(max(node.result.signed_width, max(node.shifts) + 2))
    return _core.add(site.buffers, result, node.shifts, node.signs)


def _multiply(node: p.Multiply, site: Site) -> _core.Step:
    left, right = site.buffers
    return _core.multiply(left, right, site.allocate(node.result.signed_width))


def _rectify(node: p.Rectify, site: Site) -> _core.Step:
    limit_bits = least_width(min(node.threshold, node.cap), max(node.threshold, node.cap))
    operand_bits = max(node.sources[0].signed_width, limit_bits, node.slopes.width, node.shift + 1)
    result = site.allocate(max(node.result.signed_width, operand_bits + 1))
    slopes = node.slopes.codes.reshape(-1).tolist()
    return _core.rectify(site.first, result, slopes, node.shift, node.threshold, node.cap)


def _lookup(node: p.Lookup, site: Site) -> _core.Step:
    result = site.allocate(node.result.signed_width)
    return _core.lookup(site.first, result, node.table.codes.tolist(), node.first_code)


def _softmax(node: p.Softmax, site: Site) -> _core.Step:
    result = site.allocate(node.result.signed_width)
    classes = node.result.shape[-1]
    table = node.table.codes.tolist()
    return _core.softmax(site.first, result, classes, table, node.index_shift, node.reciprocal_bits)


def _argmax(node: p.ArgMax, site: Site) -> _core.Step:
    return _core.argmax(site.first, site.allocate(node.result.signed_width), node.sources[0].shape[-1])


def _vote(node: p.Vote, site: Site) -> _core.Step:
    return _core.vote(
        site.first, site.allocate(node.result.signed_width), node.voting.tests.tolist(), node.voting.rules
    )


def _rearrange(node: p.Rearrange, site: Site) -> _core.Step:
    source = node.sources[0]
    indices = node.selection.apply(np.arange(source.size, dtype=np.int32).reshape(1, *source.shape), fill=-1)
    run = source.shape[-1] if node.keeps_channels else 1
    return _core.rearrange(site.first, site.allocate(site.source_bits), indices.reshape(-1)[::run], run)


def _concatenate(node: p.Concatenate, site: Site) -> _core.Step:
    rows = math.prod(node.result.shape[: node.axis])
    return _core.concatenate(site.buffers, site.allocate(node.result.signed_width), rows)


def _slice(node: p.Slice, site: Site) -> _core.Step:
    result = site.allocate(node.result.signed_width)
    return _core.slice(site.first, result, node.sources[0].shape[-1], node.start, node.stop)


def _embed(node: p.Embed, site: Site) -> _core.Step:
    table = node.weights.codes
    result = site.allocate(node.result.signed_width)
    return _core.embed(site.first, result, table.reshape(-1).tolist(), table.shape[1])


def _matmul(node: p.MatMul, site: Site) -> _core.Step:
    left, right = site.buffers
    result = site.allocate(max(node.result.signed_width, 32))
    *_, rows, columns = node.result.shape
    return _core.matmul(left, right, result, rows, columns, node.sources[0].shape[-1])


def _history(node: p.History, site: Site) -> _core.Step:
    source = node.sources[0]
    result = site.allocate(site.source_bits)
    place = site.keep(np.zeros(1 + (node.reach + 1) * math.prod(source.shape[1:]), np.int64))
    window = node.taps, node.dilation, node.stride, node.phase
    return _core.history(site.first, result, source.shape[0], *window, place, False)


def _frames(node: p.Frames, site: Site) -> _core.Step:
    source, framing = node.sources[0], node.framing
    result = site.allocate(site.source_bits)
    if node.past:
        place = site.keep(np.concatenate([[0], np.tile(node.past, framing.size)]))
        window = framing.size, 1, framing.stride, framing.size - framing.before - 1
        return _core.history(site.first, result, source.shape[0], *window, place, True)
    indices = framing.apply(np.arange(source.size, dtype=np.int32).reshape(1, *source.shape), fill=-1)
    return _core.rearrange(site.first, result, indices.reshape(-1), 1)


def _spectrum(node: p.Spectrum, site: Site) -> _core.Step:
    tables = node.taper.codes.tolist(), node.cosines.codes.tolist(), node.radices
    bits = node.coefficient_bits, node.guard_bits, node.dropped_bits
    plan = _core.SpectrumPlan(*tables, node.length, *bits, node.gives_power)
    return _core.spectrum(site.first, site.allocate(node.result.signed_width), plan)


def _compress(node: p.Compress, site: Site) -> _core.Step:
    return _core.compress(site.first, site.allocate(node.result.signed_width), node.mantissa_bits)


# An input and a reshaping need no step: the layout only gives them a place. A state is part of its loop's step,
# and a dot is part of a bundle.
STEPS: dict[type[p.Primitive], Callable[[Any, Site], _core.Step]] = {
    p.ShiftAddDot: _shift_add_dot,
    p.Requantize: _requantize,
    p.Truncate: _truncate,
    p.Offset: _offset,
    p.ChannelMultiply: _channel_multiply,
    p.Rescale: _rescale,
    p.Threshold: _threshold,
    p.Narrow: _narrow,
    p.Reduce: _reduce,
    p.Add: _add,
    p.Multiply: _multiply,
    p.Rectify: _rectify,
    p.Lookup: _lookup,
    p.Softmax: _softmax,
    p.ArgMax: _argmax,
    p.Vote: _vote,
    p.Rearrange: _rearrange,
    p.Concatenate: _concatenate,
    p.Slice: _slice,
    p.Embed: _embed,
    p.MatMul: _matmul,
    p.History: _history,
    p.Frames: _frames,
    p.Spectrum: _spectrum,
    p.Compress: _compress,
}
