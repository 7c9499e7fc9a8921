"""Gives a graph's tensors their places in the engine's memory, and its nodes their steps."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from fxnn import _core
from fxnn.engine.bundles import Bundle, bundles
from fxnn.engine.steps import STEPS, Placed, Site
from fxnn.formats.integers import least_width
from fxnn.graph.graph import Graph
from fxnn.graph.loops import Loop
from fxnn.graph.primitives import Input, Primitive, Requantize, Reshape
from fxnn.graph.stepping import one_step
from fxnn.graph.tensor import Tensor


@dataclass
class Space:
    """What a program's layouts share."""

    path: _core.Path
    tile_samples: int
    slot_bytes: list[int] = field(default_factory=list)  # For one sample.
    pending_reads: list[int] = field(default_factory=list)  # A slot is free once its last reader has run.
    kept: list[np.ndarray] = field(default_factory=list)  # What a stream keeps, before its first step.

    def free_slot(self, size_bytes: int) -> int:
        if 0 not in self.pending_reads:
            self.pending_reads.append(0)
            self.slot_bytes.append(0)
        slot = self.pending_reads.index(0)
        self.slot_bytes[slot] = max(self.slot_bytes[slot], size_bytes)
        return slot

    def keep(self, values: np.ndarray) -> int:
        self.kept.append(values)
        return sum(map(len, self.kept[:-1]))


class Layout:
    """The `wanted` tensors keep their places to the end."""

    def __init__(self, graph: Graph, wanted: Sequence[Tensor], space: Space) -> None:
        self.placed: dict[Tensor, Placed] = {}
        self.steps: list[_core.Step] = []
        self._graph, self._wanted, self._space = graph, wanted, space
        self._readers = {tensor: len(nodes) + (tensor in wanted) for tensor, nodes in graph.consumers.items()}
        self._bundles = {node: bundle for bundle in bundles(graph, wanted, space.path) for node in bundle.nodes}
        self.inputs = [self._allocate_codes(node.result) for node in graph.inputs]
        for node in graph.nodes:
            if loop := graph.loops.get(node):
                if node is loop.nodes[0]:
                    self.steps.append(self._loop_step(loop))
            elif bundle := self._bundles.pop(node, None):
                if node is bundle.nodes[-1]:
                    self._add_bundle(bundle)
            elif not isinstance(node, Input):
                self._add(node)

    def _add(self, node: Primitive) -> None:
        if isinstance(node, Reshape):
            self._share(node.result, self.placed[node.sources[0]])
        else:
            self.steps.append(STEPS[type(node)](node, self._site(node.sources, node.result)))
        self._release(node.sources)

    def _site(self, sources: Sequence[Tensor], result: Tensor) -> Site:
        return Site([self.placed[source] for source in sources], partial(self._allocate, result), self._space.keep)

    def _add_bundle(self, bundle: Bundle) -> None:
        sources = [self.placed[source].buffer for source in bundle.sources]
        work = bundle.work
        result = bundle.nodes[-1].result
        tile_samples = self._space.tile_samples
        if isinstance(work, _core.Converter):
            self.steps.append(_core.convert(sources, self._allocate_codes(result), work))
        elif work.converts:
            self.steps.append(work.step(sources[0], self._allocate_codes(result), tile_samples))
        elif last := bundle.leftover:
            pooled_sums = self._allocate(last.sources[0], work.sum_bits, result.size)
            self.steps.append(work.step(sources[0], pooled_sums, tile_samples))
            self.steps.append(STEPS[Requantize](last, self._site(last.sources, result)))
            self._release(last.sources)
        else:
            self.steps.append(work.step(sources[0], self._allocate(result, work.sum_bits), tile_samples))
        self._release(bundle.sources)

    def _bundles_that_read(self, tensor: Tensor) -> list[Bundle | None]:
        """With None for any other reader."""
        found: list[Bundle | None] = [None] if tensor in self._wanted else []
        for reader in self._graph.consumers[tensor]:
            passes_on = isinstance(reader, Reshape) and reader not in self._graph.loops
            found += self._bundles_that_read(reader.result) if passes_on else [self._bundles.get(reader)]
        return found

    def _allocate_codes(self, tensor: Tensor) -> _core.Buffer:
        """Between bundles, codes are bytes or unsigned words if they fit, unless a dot wants signed words."""
        readers = self._bundles_that_read(tensor)
        bits = least_width(tensor.low, tensor.high, tensor.low < 0)
        wants_words = any(each and each.reads_words for each in readers)
        if not all(readers) or bits > 16 or (wants_words and tensor.signed_width <= 16):
            return self._allocate(tensor, tensor.signed_width)
        element_bytes = 1 if bits <= 8 else 2
        slot = self._space.free_slot(element_bytes * tensor.size)
        self._share(tensor, Placed(slot, element_bytes, tensor.size, is_unsigned=tensor.low >= 0))
        return self.placed[tensor].buffer

    def _loop_step(self, loop: Loop) -> _core.Step:
        graph, tensors = one_step(loop)
        exits = [node.result for node in loop.nodes if self._leaves(loop, node.result)]
        for tensor in exits:
            self._readers[tensor] -= sum(reader in loop.nodes for reader in self._graph.consumers[tensor])
            self._allocate(tensor, tensor.signed_width)
        lasting = [*graph.ports, *(tensors[tensor] for tensor in exits)]
        inner = Layout(graph, lasting, self._space)

        def pairs(outer: Sequence[Tensor]) -> list[tuple[_core.Buffer, _core.Buffer]]:
            return [(self.placed[tensor].buffer, inner.placed[tensors[tensor]].buffer) for tensor in outer]

        carries = []
        for state, fed_back in loop.states.items():
            now, after = (inner.placed[tensors[tensor]].buffer for tensor in (state.result, fed_back))
            place = self._space.keep(np.full(state.channels, state.initial))
            carries.append(_core.Carry(now, after, state.initial, place))
        self._release([source for node in loop.nodes for source in node.sources if source in loop.feeds])
        return _core.scan(inner.steps, loop.steps, pairs(loop.feeds), carries, pairs(exits), loop.restarts)

    def _leaves(self, loop: Loop, tensor: Tensor) -> bool:
        return tensor in self._wanted or any(reader not in loop.nodes for reader in self._graph.consumers[tensor])

    def _allocate(self, tensor: Tensor, bits: int, size: int | None = None) -> _core.Buffer:
        element_bytes = next(each for each in (2, 4, 8, 16) if bits <= 8 * each)
        size = size or tensor.size
        self._share(tensor, Placed(self._space.free_slot(element_bytes * size), element_bytes, size))
        return self.placed[tensor].buffer

    def _share(self, tensor: Tensor, placed: Placed) -> None:
        self.placed[tensor] = placed
        # An input that nothing reads is still written, so it keeps its slot.
        self._space.pending_reads[placed.slot] += max(1, self._readers[tensor])

    def _release(self, tensors: Sequence[Tensor]) -> None:
        for tensor in tensors:
            self._space.pending_reads[self.placed[tensor].slot] -= 1
