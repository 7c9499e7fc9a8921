"""Finds what a dot's step can do along with its sums, while they are still in registers."""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fxnn.graph import primitives as p
from fxnn.graph.graph import Graph
from fxnn.graph.tensor import Parameter, Tensor

# For each rounding that is an addition and a shift, the addend as a function of 2^shift.
_ADDENDS = {
    "floor": lambda unit: 0 * unit,
    "ceil": lambda unit: unit - 1,
    "half_up": lambda unit: unit // 2,
    "half_down": lambda unit: (unit - 1) // 2,
}


class Narrowing(NamedTuple):
    addends: np.ndarray
    shifts: np.ndarray
    low: int
    high: int


class Fused(NamedTuple):
    """Saturating never reorders values, so a maximum can be taken before it, of fewer."""

    requantize: p.Requantize
    pool: p.Reduce | None

    @property
    def result(self) -> Tensor:
        return (self.pool or self.requantize).result


def only_reader(graph: Graph, node: p.Primitive, wanted: Collection[Tensor]) -> p.Primitive | None:
    readers = graph.consumers[node.result]
    return readers[0] if len(readers) == 1 and node.result not in wanted else None


def with_multipliers_in_weights(graph: Graph, wanted: Collection[Tensor]) -> Graph:
    """The kernels' weights have bits to spare, so there a channel's multiplier costs nothing."""
    nodes: list[p.Primitive | None] = list(graph.nodes)
    for index, dot in enumerate(graph.nodes):
        if isinstance(dot, p.Dot) and isinstance(scale := only_reader(graph, dot, wanted), p.Magnify):
            nodes[index], nodes[graph.nodes.index(scale)] = _multiplied(dot, scale), None
    return Graph(tuple(filter(None, nodes)), graph.outputs)


def _multiplied(dot: p.Dot, scale: p.Magnify) -> p.Dot:
    factors, (point,) = scale.multipliers.codes.astype(np.int64), scale.multipliers.frac_bits

    def times(parameter: Parameter, along: np.ndarray) -> Parameter:
        return Parameter.narrowest(parameter.integers * along, tuple(bits + point for bits in parameter.frac_bits))

    # A depthwise kernel has its output channels on two axes, and a transposed one on the last but one.
    shape = dot.weights.codes.shape
    along = factors[:, None] if dot.transposed else np.resize(factors, shape)
    merged = replace(dot, weights=times(dot.weights, along), bias=dot.bias and times(dot.bias, factors))
    object.__setattr__(merged, "result", scale.result)
    return merged


def fusable(graph: Graph, dot: p.Primitive, wanted: Collection[Tensor]) -> Fused | None:
    requantize = only_reader(graph, dot, wanted)
    if not isinstance(dot, p.Dot) or not isinstance(requantize, p.Requantize):
        return None
    if requantize.format.overflow not in ("saturate", "symmetric"):
        return None
    pool = only_reader(graph, requantize, wanted)
    if not isinstance(pool, p.Reduce) or not pool.maximum or pool.window.is_padded:
        return Fused(requantize, None)
    overlaps = any(stride < span for stride, span in zip(pool.window.strides, pool.window.spans))
    return Fused(requantize, None if overlaps else pool)


def narrowing_of(node: p.Requantize) -> Narrowing | None:
    """None unless 32-bit sums become 16-bit codes by an addition, a shift and a clamp."""
    source, format = node.sources[0], node.format
    shifts = np.broadcast_to(node.shifts, source.shape[-1:])
    fits = source.width <= 31 and node.result.signed_width <= 16 and 0 <= shifts.min() <= shifts.max() <= 30
    if not fits or format.rounding not in _ADDENDS:
        return None
    return Narrowing(
        _ADDENDS[format.rounding](1 << shifts), shifts, max(node.result.low, format.min_code), node.result.high
    )
