"""Rewrites a graph so that it gives the same integers with less work for the engine."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from fxnn.engine.scalings import scaling_for
from fxnn.formats.fixed import Fixed
from fxnn.graph import primitives as p
from fxnn.graph.graph import Graph
from fxnn.graph.tensor import Parameter, Tensor


def only_reader(graph: Graph, node: p.Primitive, wanted: Collection[Tensor]) -> p.Primitive | None:
    readers = graph.consumers[node.result]
    return readers[0] if len(readers) == 1 and node.result not in wanted else None


def with_multipliers_in_weights(graph: Graph, wanted: Collection[Tensor]) -> Graph:
    """Where the sums are too wide to be multiplied in 32-bit lanes."""
    nodes: list[p.Primitive | None] = list(graph.nodes)
    for index, dot in enumerate(graph.nodes):
        scale = only_reader(graph, dot, wanted)
        if not (isinstance(dot, p.Dot) and isinstance(scale, p.ChannelMultiply)):
            continue
        if not scaling_for(dot.result, only_reader(graph, scale, wanted), scale):
            nodes[index] = _multiplied(dot, scale)
            nodes[graph.nodes.index(scale)] = None
    return Graph(tuple(filter(None, nodes)), graph.outputs)


def _multiplied(dot: p.Dot, scale: p.ChannelMultiply) -> p.Dot:
    factors = scale.multipliers.codes.astype(np.int64)
    (point,) = scale.multipliers.frac_bits

    def times(parameter: Parameter, along: np.ndarray) -> Parameter:
        return Parameter.narrowest(parameter.integers * along, tuple(bits + point for bits in parameter.frac_bits))

    # A depthwise kernel has its output channels on two axes, and a transposed one on the last but one.
    shape = dot.weights.codes.shape
    along = factors[:, None] if dot.transposed else np.resize(factors, shape)
    merged = replace(dot, weights=times(dot.weights, along), bias=dot.bias and times(dot.bias, factors))
    return merged.giving(scale.result)


def with_unsigned_bytes(graph: Graph, wanted: Collection[Tensor]) -> Graph:
    """x86 multiplies unsigned bytes. So where only offsets read TFLite's signed codes, those are 128 higher."""
    changed: dict[p.Primitive, p.Primitive] = {}
    for node in graph.nodes:
        readers = graph.consumers[node.result]
        offsets = [reader for reader in readers if isinstance(reader, p.Offset) and abs(reader.amount) < 1 << 16]
        if not isinstance(node, p.Rescale) or (node.format.width, node.format.signed) != (8, True):
            continue
        if offsets != readers or node.result in wanted or node in graph.loops:
            continue
        format, limits = Fixed(8, 0, False, node.format.rounding), (node.low + 128, node.high + 128)
        raised = replace(node, format=format, zero_point=node.zero_point + 128, low=limits[0], high=limits[1])
        changed[node] = raised
        for offset in offsets:
            # Its old result stands, so this format need only hold the range that the sources' formats allow.
            moved = replace(offset, sources=(raised.result,), amount=offset.amount - 128, format=Fixed(32, 0))
            changed[offset] = moved.giving(offset.result)
    return Graph(tuple(changed.get(node, node) for node in graph.nodes), graph.outputs)
