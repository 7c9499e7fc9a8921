"""Lays a graph out in memory and runs it in C++."""

import os
from collections.abc import Sequence
from functools import partial

import numpy as np

from fxnn import _core
from fxnn.engine.bundles import bundles
from fxnn.engine.dot_plan import plan_dot
from fxnn.engine.fusion import Fused, fusable, with_multipliers_in_weights
from fxnn.engine.steps import STEPS, Placed, Site
from fxnn.formats.cpu import current_path, plain_array
from fxnn.formats.fixed import core_format
from fxnn.graph.graph import Graph
from fxnn.graph.primitives import Dot, Input, Primitive, Requantize, Reshape
from fxnn.graph.tensor import Tensor

_TILE_VALUES = 40_000  # The largest tensor of a tile then stays in the L2 cache.
_KERNEL_ROWS = 24  # A multiple of the rows that each dot kernel takes at once.
_WIDE = np.dtype([("low", np.uint64), ("high", np.int64)])


class Program:
    """For the processor's path as it is chosen now. Immutable once built, so that threads can share it."""

    def __init__(self, graph: Graph, wanted: Sequence[Tensor]) -> None:
        self.path, graph = current_path(), with_multipliers_in_weights(graph, wanted)
        fitting = max(1, _TILE_VALUES // max(node.result.size for node in graph.nodes))
        tile_samples = next(n for n in (2 * _KERNEL_ROWS, _KERNEL_ROWS, 12, 6, fitting) if n <= fitting)
        memory = _Memory(graph, wanted)
        inputs = [
            _core.Input(memory.allocate(node.result, node.result.signed_width), core_format(node.format))
            for node in graph.inputs
        ]
        steps: list[_core.Step] = []
        bundled = bundles(graph, wanted, tile_samples) if self.path == _core.Path.avx512 else {}
        done = {node.result for bundle in bundled.values() for node in bundle.inner}
        for node in graph.nodes:
            if node.result in done:
                continue
            if bundle := bundled.get(node):
                buffers = [memory.placed[source].buffer for source in bundle.sources]
                steps.append(bundle.step(*buffers, memory.allocate(node.result, 16)))
                memory.release(bundle.sources)
                continue
            sources = [memory.placed[source] for source in node.sources]
            if isinstance(node, Dot) and (fused := fusable(graph, node, wanted)):
                steps += _fused_steps(node, fused, memory, tile_samples)
                done |= {fused.requantize.result, fused.result}
            elif isinstance(node, Reshape):
                memory.share(node.result, sources[0])
            elif not isinstance(node, Input):
                site = Site(sources, partial(memory.allocate, node.result), tile_samples, self.path)
                steps.append(STEPS[type(node)](node, site))
            memory.release(node.sources)
        self._outputs = [(tensor, memory.placed[tensor]) for tensor in wanted]
        buffers = [placed.buffer for _, placed in self._outputs]
        self._program = _core.Program(tile_samples, memory.slot_bytes, inputs, steps, buffers)

    def run(self, inputs: Sequence[np.ndarray], threads: int | None = None) -> list[np.ndarray]:
        """Float inputs are encoded on the way; integer inputs are codes, known to be in range."""
        samples = len(inputs[0])
        outputs = [
            np.empty((samples, *tensor.shape), _WIDE if placed.element_bytes == 16 else f"i{placed.element_bytes}")
            for tensor, placed in self._outputs
        ]
        arrays = [plain_array(x) for x in inputs]
        self._program.run(self.path, threads or usable_cores(), samples, arrays, outputs)
        return [_narrowed(codes, tensor) for codes, (tensor, _) in zip(outputs, self._outputs)]


def _fused_steps(dot: Dot, fused: Fused, memory: "_Memory", tile_samples: int) -> list[_core.Step]:
    source, result = memory.placed[dot.sources[0]], fused.result
    plan, bits = plan_dot(dot, source.element_bytes, fused)
    if bits == 16:
        return [_core.dot(source.buffer, memory.allocate(result, bits), tile_samples, **plan)]
    sums = memory.allocate(dot.result, bits, result.size)
    site = Site([memory.placed[dot.result]], partial(memory.allocate, result), tile_samples, current_path())
    last = STEPS[Requantize](fused.requantize, site)
    memory.release([dot.result])
    return [_core.dot(source.buffer, sums, tile_samples, **plan), last]


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _narrowed(codes: np.ndarray, tensor: Tensor) -> np.ndarray:
    if codes.dtype != _WIDE:
        return codes.astype(tensor.dtype, copy=False)
    if tensor.width <= 64:
        return codes["low"].astype(tensor.dtype)
    return (codes["high"].astype(object) << 64) | codes["low"].astype(object)


class _Memory:
    """Hands out slots, and takes one back when its last reader has run."""

    def __init__(self, graph: Graph, wanted: Sequence[Tensor]) -> None:
        self.placed: dict[Tensor, Placed] = {}
        self.slot_bytes: list[int] = []
        self._readers = {tensor: len(nodes) + (tensor in wanted) for tensor, nodes in graph.consumers.items()}
        self._pending_reads: list[int] = []

    def allocate(self, tensor: Tensor, bits: int, size: int | None = None) -> _core.Buffer:
        if 0 not in self._pending_reads:
            self._pending_reads.append(0)
            self.slot_bytes.append(0)
        element_bytes = next(size for size in (2, 4, 8, 16) if bits <= 8 * size)
        placed = Placed(self._pending_reads.index(0), element_bytes, size or tensor.size)
        self.slot_bytes[placed.slot] = max(self.slot_bytes[placed.slot], element_bytes * placed.size)
        self.share(tensor, placed)
        return placed.buffer

    def share(self, tensor: Tensor, placed: Placed) -> None:
        self.placed[tensor] = placed
        # An input that nothing reads is still written, so it keeps its slot.
        self._pending_reads[placed.slot] += max(1, self._readers[tensor])

    def release(self, tensors: Sequence[Tensor]) -> None:
        for tensor in tensors:
            self._pending_reads[self.placed[tensor].slot] -= 1


def run_nodes(nodes: Sequence[Primitive], given: dict[Tensor, np.ndarray]) -> np.ndarray:
    """The last node's result, from the codes of the tensors that the nodes read."""
    stand_ins: list[Primitive] = []
    for tensor in given:
        stand_ins.append(Input("", (), tensor.shape, tensor.format))
        object.__setattr__(stand_ins[-1], "result", tensor)
    wanted = (nodes[-1].result,)
    return Program(Graph((*stand_ins, *nodes), wanted), wanted).run(list(given.values()))[0]
