"""Runs a graph in C++."""

from collections.abc import Sequence

import numpy as np

from fxnn import _core
from fxnn.engine.fusion import with_multipliers_in_weights, with_unsigned_bytes
from fxnn.engine.layout import Layout, Space
from fxnn.engine.pruning import without_dead_channels
from fxnn.formats.cpu import current_path, plain_array, usable_cores
from fxnn.formats.fixed import core_format
from fxnn.graph.graph import Graph, stand_in
from fxnn.graph.primitives import Primitive
from fxnn.graph.tensor import MAX_OPERAND_WIDTH, Tensor

_TILE_VALUES = 40_000  # The largest tensor of a tile then stays in the L2 cache.
_SEQUENCE_VALUES = 1 << 22
_KERNEL_ROWS = 24  # A multiple of the rows that each dot kernel takes at once.
_WIDE = np.dtype([("low", np.uint64), ("high", np.int64)])


class Program:
    """For the processor's path as it is chosen now. Immutable once built, so that threads can share it."""

    def __init__(self, graph: Graph, wanted: Sequence[Tensor]) -> None:
        self.path = current_path()
        graph = with_multipliers_in_weights(without_dead_channels(graph, wanted), wanted)
        if _core.Kernels(self.path).bytes != _core.Bytes.signed_inputs:
            graph = with_unsigned_bytes(graph, wanted)
        space = Space(self.path, _tile_samples(graph))
        layout = Layout(graph, wanted, space)
        inputs = [_core.Input(buffer, core_format(node.format)) for buffer, node in zip(layout.inputs, graph.inputs)]
        self._outputs = [(tensor, layout.placed[tensor]) for tensor in wanted]
        self._kept = space.kept
        buffers = [placed.buffer for _, placed in self._outputs]
        self._program = _core.Program(space.tile_samples, space.slot_bytes, inputs, layout.steps, buffers)

    def short_call(self, graph: Graph) -> _core.ShortCall | None:
        """For calls of so few samples that their time would go into Python. `graph` is the one that it was made of."""
        (output, placed), *others = self._outputs
        if others or len(graph.inputs) > 1 or placed.element_bytes > 8 or len(output.frac_bits) > 1:
            return None
        shapes = graph.inputs[0].shape, output.shape
        return _core.ShortCall(
            self._program, self.path, *shapes, np.ndarray, output.dtype, output.zero_point, output.step
        )

    def kept_at_first(self) -> np.ndarray:
        """What a stream remembers before its first step."""
        return np.concatenate([*self._kept, [0]], dtype=np.int64)

    def run(
        self, inputs: Sequence[np.ndarray], threads: int | None = None, kept: np.ndarray | None = None
    ) -> list[np.ndarray]:
        """Float inputs are encoded on the way; integer inputs are codes, known to be in range.

        With `kept`, the samples are the blocks of one signal, and it holds what the steps remember from call to call.
        """
        samples = len(inputs[0])
        outputs = [
            np.empty((samples, *tensor.shape), _WIDE if placed.element_bytes == 16 else f"i{placed.element_bytes}")
            for tensor, placed in self._outputs
        ]
        arrays = [plain_array(x) for x in inputs]
        self._program.run(self.path, threads or usable_cores(), samples, arrays, outputs, kept)
        return [_narrowed(codes, tensor) for codes, (tensor, _) in zip(outputs, self._outputs)]


def _tile_samples(graph: Graph) -> int:
    """A loop works on one step at a time, and needs enough samples to fill the kernel's rows."""
    sizes = (node.result.shape[-1] if node in graph.loops else node.result.size for node in graph.nodes)
    largest = max(sizes)
    fitting = max(_TILE_VALUES // largest, min(_SEQUENCE_VALUES // largest, _KERNEL_ROWS) if graph.loops else 0, 1)
    return next(n for n in (2 * _KERNEL_ROWS, _KERNEL_ROWS, 12, 6, fitting) if n <= fitting)


def _narrowed(codes: np.ndarray, tensor: Tensor) -> np.ndarray:
    if codes.dtype.itemsize == tensor.dtype.itemsize and tensor.dtype.kind == "u":
        return codes.view(tensor.dtype)
    if codes.dtype != _WIDE:
        return codes.astype(tensor.dtype, copy=False)
    if tensor.width <= 64:
        return codes["low"].astype(tensor.dtype)
    return (codes["high"].astype(object) << 64) | codes["low"].astype(object)


def run_nodes(
    nodes: Sequence[Primitive], given: dict[Tensor, np.ndarray], wanted: Sequence[Tensor]
) -> list[np.ndarray]:
    """From the codes of the tensors that the nodes read."""
    graph = Graph((*map(stand_in, given), *nodes), tuple(wanted))
    if any(tensor.width > MAX_OPERAND_WIDTH for tensor in given):  # A spectrum's powers are no input for a program.
        return graph.run(list(given.values()), wanted)
    return Program(graph, wanted).run(list(given.values()))
