"""Turns each primitive into a C++ step."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fxnn import _core
from fxnn.engine.dot_plan import plan_dot, plan_log_dot
from fxnn.formats.fixed import core_format
from fxnn.formats.integers import least_width
from fxnn.graph import primitives as p


class Placed(NamedTuple):
    """A tensor's place in the engine's memory."""

    slot: int
    element_bytes: int
    size: int

    @property
    def buffer(self) -> _core.Buffer:
        return _core.Buffer(*self)


# Gives the result a buffer whose elements have at least so many bits.
Allocate = Callable[[int], _core.Buffer]


def make_step(node: p.Primitive, sources: list[Placed], allocate: Allocate, tile_samples: int) -> _core.Step:
    buffers = [source.buffer for source in sources]
    source, first = node.sources[0], buffers[0]
    source_bits, result_bits = 8 * sources[0].element_bytes, node.result.signed_width
    match node:
        case p.Dot() if node.logarithms:
            return _core.log_dot(first, allocate(max(result_bits, 32)), *plan_log_dot(node, node.logarithms))
        case p.Dot():
            plan, bits = plan_dot(node, sources[0].element_bytes, None)
            return _core.dot(first, allocate(bits), tile_samples, **plan)
        case p.Requantize():
            return requantize_step(node, first, allocate(result_bits))
        case p.Reduce():
            members = node.window.members(source.shape[:-1])
            starts = np.concatenate([[0], np.cumsum((members >= 0).sum(axis=1))])
            result = allocate(max(source_bits, result_bits))
            return _core.reduce(first, result, node.maximum, source.shape[-1], starts, members[members >= 0])
        case p.Add():
            return _core.add(buffers, allocate(max(result_bits, max(node.shifts) + 2)), node.shifts, node.signs)
        case p.Multiply():
            return _core.multiply(first, buffers[1], allocate(result_bits))
        case p.Rectify():
            limit_bits = least_width(min(node.threshold, node.cap), max(node.threshold, node.cap))
            bits = max(result_bits, source.signed_width + 1, limit_bits + 1, node.slopes.width + 1, node.shift + 2)
            slopes = node.slopes.codes.reshape(-1).tolist()
            return _core.rectify(first, allocate(bits), slopes, node.shift, node.threshold, node.cap)
        case p.Lookup():
            return _core.lookup(first, allocate(result_bits), node.table.codes.tolist(), node.first_code)
        case p.Softmax():
            table, result = node.table.codes.tolist(), allocate(result_bits)
            return _core.softmax(first, result, source.shape[-1], table, node.index_shift, node.reciprocal_bits)
        case p.ArgMax():
            return _core.argmax(first, allocate(result_bits), source.shape[-1])
        case p.Rearrange():
            return _core.rearrange(first, allocate(source_bits), *_runs(node))
        case p.Concatenate():
            return _core.concatenate(buffers, allocate(result_bits), math.prod(source.shape[: node.axis]))
    raise NotImplementedError(type(node))


def requantize_step(node: p.Requantize, source: _core.Buffer, result: _core.Buffer) -> _core.Step:
    bits, format = node.sources[0].signed_width, core_format(node.format)
    return _core.requantize(source, result, node.shifts, bits, format, node.low, node.high)


def _runs(node: p.Rearrange) -> tuple[np.ndarray, int]:
    """Where each run of the result starts in the source: whole pixels, if the channels stay as they are."""
    source, selection = node.sources[0], node.selection
    indices = selection.apply(np.arange(source.size, dtype=np.int32).reshape(1, *source.shape), fill=-1)
    channels = source.shape[-1]
    keeps_channels = selection.order[-1] == len(source.shape) - 1 and selection.picks[-1] == tuple(range(channels))
    run = channels if keeps_channels else 1
    return indices.reshape(-1)[::run], run
