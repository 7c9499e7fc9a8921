"""Finds the runs of nodes in an int8 model that one AVX-512 step computes."""

from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np

from fxnn import _core
from fxnn.engine.byte_plan import byte_dot_plan, high_half_plan
from fxnn.engine.fusion import only_reader
from fxnn.graph import primitives as p
from fxnn.graph.graph import Graph
from fxnn.graph.tensor import Tensor


class Bundle(NamedTuple):
    """It ends in a rescaling. Its sources and its result have 16 bits in memory."""

    inner: list[p.Primitive]  # The nodes before that last one.
    sources: list[Tensor]
    step: Callable[..., _core.Step]  # From the buffers of the sources and of the result.


def bundles(graph: Graph, wanted: Collection[Tensor], tile_samples: int) -> dict[p.Primitive, Bundle]:
    """By their last nodes."""
    finder, found = _Finder(graph, wanted), {}
    for node in graph.nodes:
        if isinstance(node, p.Rescale) and node.result.signed_width <= 16 and node not in graph.loops:
            before = finder.producer(node.sources[0])
            if isinstance(before, p.Dot):
                found[node] = finder.of_dot(before, node, tile_samples)
            elif isinstance(before, p.Add):
                found[node] = finder.of_sum(before, node)
    return {node: bundle for node, bundle in found.items() if bundle and all(map(finder.is_short, bundle.sources))}


class _Finder(NamedTuple):
    graph: Graph
    wanted: Collection[Tensor]

    def producer(self, tensor: Tensor) -> p.Primitive | None:
        """None if others need its result too."""
        node = self.graph.producers[tensor]
        return node if only_reader(self.graph, node, self.wanted) else None

    def is_short(self, tensor: Tensor) -> bool:
        """Whether the engine holds it in 16 bits."""
        node = self.graph.producers[tensor]
        while isinstance(node, p.Reshape | p.Rearrange) or (isinstance(node, p.Reduce) and node.maximum):
            node = self.graph.producers[node.sources[0]]
        converts = isinstance(node, p.Input | p.Rescale | p.Offset | p.Lookup | p.Threshold | p.Concatenate)
        return converts and tensor.signed_width <= 16

    def before_offset(self, tensor: Tensor) -> tuple[list[p.Primitive], Tensor, int]:
        node = self.producer(tensor)
        return ([node], node.sources[0], node.amount) if isinstance(node, p.Offset) else ([], tensor, 0)

    def of_dot(self, dot: p.Dot, last: p.Rescale, tile_samples: int) -> Bundle | None:
        offsets, source, amount = self.before_offset(dot.sources[0])
        if not ((rescaling := high_half_plan(last, dot.result.shape[-1])) and (plan := byte_dot_plan(dot, amount))):
            return None
        return Bundle(
            [*offsets, dot], [source], lambda x, result: _core.byte_dot(x, result, plan, rescaling, tile_samples)
        )

    def of_sum(self, add: p.Add, last: p.Rescale) -> Bundle | None:
        terms = [node for node in map(self.producer, add.sources) if isinstance(node, p.Rescale) and _never_clips(node)]
        if add.signs != (1, 1) or any(add.shifts) or len(terms) < 2 or any(len(n.shifts) > 1 for n in (*terms, last)):
            return None
        first, second, rescaling = map(high_half_plan, (*terms, last))
        if not (first and second and rescaling):
            return None
        offsets, sources, amounts = zip(*(self.before_offset(term.sources[0]) for term in terms))
        plan = _core.SumPlan(amounts, (first, second), rescaling)
        inner = [*offsets[0], *offsets[1], *terms, add]
        return Bundle(inner, list(sources), lambda x, y, result: _core.rescaled_sum(x, y, result, plan))


def _never_clips(node: p.Rescale) -> bool:
    ends = node.run(np.array([[node.sources[0].low], [node.sources[0].high]]))
    return not node.zero_point and bool(node.low < ends.min() and ends.max() < node.high)
