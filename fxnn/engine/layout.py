"""Gives a graph's tensors their places in the engine's memory, and its nodes their steps."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from fxnn import _core
from fxnn.engine.bundles import bundles
from fxnn.engine.dot_plan import plan_dot
from fxnn.engine.fusion import Fused, fusable
from fxnn.engine.steps import STEPS, Placed, Site
from fxnn.graph.graph import Graph
from fxnn.graph.loops import Loop
from fxnn.graph.primitives import Dot, Input, Primitive, Requantize, Reshape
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
        self._bundles = bundles(graph, wanted, space.tile_samples) if space.path == _core.Path.avx512 else {}
        self._done = {node.result for bundle in self._bundles.values() for node in bundle.inner}
        self.inputs = [self._allocate(node.result, node.result.signed_width) for node in graph.inputs]
        for node in graph.nodes:
            if loop := graph.loops.get(node):
                self.steps += [self._loop_step(loop)] if node is loop.nodes[0] else []
            elif node.result not in self._done and not isinstance(node, Input):
                self._add(node)

    def _add(self, node: Primitive) -> None:
        if bundle := self._bundles.get(node):
            buffers = [self.placed[source].buffer for source in bundle.sources]
            self.steps.append(bundle.step(*buffers, self._allocate(node.result, 16)))
        elif isinstance(node, Dot) and (fused := fusable(self._graph, node, self._wanted)):
            self.steps += self._fused_steps(node, fused)
            self._done |= {fused.requantize.result, fused.result}
        elif isinstance(node, Reshape):
            self._share(node.result, self.placed[node.sources[0]])
        else:
            self.steps.append(STEPS[type(node)](node, self._site(node.sources, node.result)))
        self._release(bundle.sources if bundle else node.sources)

    def _site(self, sources: Sequence[Tensor], result: Tensor) -> Site:
        space, placed = self._space, [self.placed[source] for source in sources]
        return Site(placed, partial(self._allocate, result), space.tile_samples, space.path, space.keep)

    def _fused_steps(self, dot: Dot, fused: Fused) -> list[_core.Step]:
        source, result, tile_samples = self.placed[dot.sources[0]], fused.result, self._space.tile_samples
        plan, bits = plan_dot(dot, source.element_bytes, fused)
        if bits == 16:
            return [_core.dot(source.buffer, self._allocate(result, bits), tile_samples, **plan)]
        sums = self._allocate(dot.result, bits, result.size)
        last = STEPS[Requantize](fused.requantize, self._site([dot.result], result))
        self._release([dot.result])
        return [_core.dot(source.buffer, sums, tile_samples, **plan), last]

    def _loop_step(self, loop: Loop) -> _core.Step:
        graph, tensors = one_step(loop)
        exits = [node.result for node in loop.nodes if self._leaves(loop, node.result)]
        for tensor in exits:
            self._readers[tensor] -= sum(reader in loop.nodes for reader in self._graph.consumers[tensor])
            self._allocate(tensor, tensor.signed_width)
        lasting = [*(node.result for node in graph.inputs), *graph.outputs, *(tensors[tensor] for tensor in exits)]
        inner = Layout(graph, lasting, self._space)

        def pairs(outer: Sequence[Tensor]) -> list[tuple[_core.Buffer, _core.Buffer]]:
            return [(self.placed[tensor].buffer, inner.placed[tensors[tensor]].buffer) for tensor in outer]

        carries = []
        for state, fed_back in loop.states.items():
            now, after = (inner.placed[tensors[tensor]].buffer for tensor in (state.result, fed_back))
            place = self._space.keep(np.full(state.channels, state.initial))
            carries.append(_core.Carry(now, after, state.initial, place))
        self._release([source for node in loop.nodes for source in node.sources if source in loop.feeds])
        return _core.scan(inner.steps, loop.steps, pairs(loop.feeds), carries, pairs(exits))

    def _leaves(self, loop: Loop, tensor: Tensor) -> bool:
        return tensor in self._wanted or any(reader not in loop.nodes for reader in self._graph.consumers[tensor])

    def _allocate(self, tensor: Tensor, bits: int, size: int | None = None) -> _core.Buffer:
        element_bytes, size = next(each for each in (2, 4, 8, 16) if bits <= 8 * each), size or tensor.size
        self._share(tensor, Placed(self._space.free_slot(element_bytes * size), element_bytes, size))
        return self.placed[tensor].buffer

    def _share(self, tensor: Tensor, placed: Placed) -> None:
        self.placed[tensor] = placed
        # An input that nothing reads is still written, so it keeps its slot.
        self._space.pending_reads[placed.slot] += max(1, self._readers[tensor])

    def _release(self, tensors: Sequence[Tensor]) -> None:
        for tensor in tensors:
            self._space.pending_reads[self.placed[tensor].slot] -= 1
