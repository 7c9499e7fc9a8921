"""Finds the runs of nodes that the vector kernels compute at once, while their values are in cache."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fxnn import _core
from fxnn.engine.dot_input import is_depthwise
from fxnn.engine.dot_plan import DotPlan
from fxnn.engine.fusion import only_reader
from fxnn.engine.scalings import Scaling, at_the_ends, saturates, scaling_for, scaling_of
from fxnn.engine.winograd import WinogradPlan, suits_winograd
from fxnn.graph import primitives as p
from fxnn.graph.graph import Graph
from fxnn.graph.tensor import Tensor


class Bundle(NamedTuple):
    """It reads integers of any type. Its last node's result is its own."""

    nodes: list[p.Primitive]
    sources: list[Tensor]
    work: DotPlan | WinogradPlan | _core.Converter
    # What is left to do with a dot's pooled sums, if its plan does not convert them.
    leftover: p.Requantize | None = None

    @property
    def reads_words(self) -> bool:
        return not isinstance(self.work, _core.Converter) and self.work.reads_words


class _Term(NamedTuple):
    """Of a sum. The scaling does the work of the nodes, on their source."""

    nodes: list[p.Primitive]
    source: Tensor
    scaling: Scaling


def bundles(graph: Graph, wanted: Collection[Tensor], path: _core.Path) -> Iterator[Bundle]:
    """Every dot outside a loop is in one."""
    finder = _Finder(graph, wanted, path)
    taken = set(graph.loops)
    # A sum's terms are conversions too, so the larger bundles choose first.
    for kind, find in ((p.Dot, finder.of_dot), (p.Add, finder.of_sum), (p.Primitive, finder.of_conversion)):
        for node in graph.nodes:
            if isinstance(node, kind) and node not in taken and (bundle := find(node, taken)):
                taken.update(bundle.nodes)
                yield bundle


class _Finder(NamedTuple):
    graph: Graph
    wanted: Collection[Tensor]
    path: _core.Path

    def of_dot(self, dot: p.Primitive, taken: set[p.Primitive]) -> Bundle:
        assert isinstance(dot, p.Dot)
        offsets, source, amount = self._before_offset(dot.sources[0], taken)
        per_channel, last = self._conversion_from(self._reader(dot))
        if suits_winograd(dot, self.path):
            fewer = WinogradPlan(dot, self.path, amount, scaling_of(last, per_channel))
            fused = filter(None, (per_channel, last)) if fewer.converts else ()
            return Bundle([*offsets, dot, *fused], [source], fewer)
        pool = self._pool_after(last) if last and _keeps_order(last) and not is_depthwise(dot) else None
        plan = DotPlan(dot, self.path, amount, scaling_of(last, per_channel), pool.window if pool else None)
        if plan.converts:
            return Bundle([*offsets, dot, *filter(None, (per_channel, last, pool))], [source], plan)
        if pool and isinstance(last, p.Requantize) and not per_channel:
            return Bundle([*offsets, dot, last, pool], [source], plan, last)
        return Bundle([*offsets, dot], [source], DotPlan(dot, self.path, amount) if pool else plan)

    def of_sum(self, add: p.Primitive, taken: set[p.Primitive]) -> Bundle | None:
        assert isinstance(add, p.Add)
        last = self._reader(add)
        if not last or add.signs != (1, 1) or max(add.shifts) > 30 or not (scaling := scaling_for(add.result, last)):
            return None
        first, second = (self._term(source, shift, taken) for source, shift in zip(add.sources, add.shifts))
        converter = scaling.converter(add.result.shape[-1], (first.scaling, second.scaling))
        return Bundle([*first.nodes, *second.nodes, add, last], [first.source, second.source], converter)

    def of_conversion(self, first: p.Primitive, taken: set[p.Primitive]) -> Bundle | None:
        per_channel, last = self._conversion_from(first)
        if not last or not (scaling := scaling_for(first.sources[0], last, per_channel)):
            return None
        return Bundle(
            [*filter(None, (per_channel, last))], [first.sources[0]], scaling.converter(last.result.shape[-1])
        )

    def _reader(self, node: p.Primitive) -> p.Primitive | None:
        reader = only_reader(self.graph, node, self.wanted)
        return None if reader in self.graph.loops else reader

    def _producer(self, tensor: Tensor, taken: set[p.Primitive]) -> p.Primitive | None:
        """None if others need its result too."""
        node = self.graph.producers[tensor]
        return node if node not in taken and self._reader(node) else None

    def _conversion_from(
        self, node: p.Primitive | None
    ) -> tuple[p.ChannelMultiply | None, p.Requantize | p.Rescale | None]:
        per_channel = node if isinstance(node, p.ChannelMultiply) else None
        last = self._reader(per_channel) if per_channel else node
        return (per_channel, last) if isinstance(last, p.Requantize | p.Rescale) else (None, None)

    def _pool_after(self, node: p.Primitive) -> p.Reduce | None:
        pool = self._reader(node)
        if not isinstance(pool, p.Reduce) or not pool.maximum or pool.window.is_padded:
            return None
        return None if any(stride < span for stride, span in zip(pool.window.strides, pool.window.spans)) else pool

    def _before_offset(self, tensor: Tensor, taken: set[p.Primitive]) -> tuple[list[p.Primitive], Tensor, int]:
        node = self._producer(tensor, taken)
        if isinstance(node, p.Offset) and max(tensor.signed_width, node.sources[0].signed_width) <= 30:
            return [node], node.sources[0], node.amount
        return [], tensor, 0

    def _term(self, tensor: Tensor, shift: int, taken: set[p.Primitive]) -> _Term:
        """TFLite rescales each term of a sum."""
        node = self._producer(tensor, taken)
        is_term = not shift and isinstance(node, p.Rescale) and _never_clips(node)
        if node and is_term and (scaling := scaling_for(node.sources[0], node)):
            offsets, source, amount = self._before_offset(node.sources[0], taken)
            return _Term([*offsets, node], source, replace(scaling, offset=amount))
        return _Term([], tensor, Scaling(lefts=np.array([shift])))


def _keeps_order(node: p.Primitive) -> bool:
    """Then a maximum can be taken before it, and it has fewer values to convert."""
    return saturates(node) or (isinstance(node, p.Rescale) and node.multipliers.min() >= 0)


def _never_clips(node: p.Rescale) -> bool:
    ends = at_the_ends(node)
    return not node.zero_point and bool(node.low < ends.min() and ends.max() < node.high)
