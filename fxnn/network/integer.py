"""An integer graph with its input contract. It is all that the emulator and the back ends need."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from fxnn import _core
from fxnn._support.errors import FxnnError, check_choice, located
from fxnn._support.geometry import Shape, shape_text
from fxnn._support.progress import reporting, tracked
from fxnn.data.batches import Ports, gathered, holds_batches
from fxnn.data.columns import Columns
from fxnn.data.contract import InputContract
from fxnn.data.dataset import Dataset, for_user, joined, only_rows
from fxnn.data.encoding import Encoding
from fxnn.data.examples import Examples
from fxnn.data.frames import as_inputs
from fxnn.engine.program import Program
from fxnn.formats import reference
from fxnn.formats.cpu import current_path
from fxnn.formats.fixed import Fixed, checked_codes, decode
from fxnn.graph.graph import Graph
from fxnn.graph.primitives import Input
from fxnn.graph.sliding import hop_in_steps, sliding
from fxnn.graph.streaming import Streamed, streamed
from fxnn.graph.tensor import Tensor

_NATIVE_BATCH_VALUES, _NUMPY_BATCH_VALUES = 1 << 23, 1 << 20


@dataclass(frozen=True, eq=False, repr=False)
class IntegerNetwork:
    """It is immutable, so that threads can share it. A set of rules is no more than this."""

    name: str
    graph: Graph
    output: str  # The setting: scores, logits or class.
    _: KW_ONLY
    contract: InputContract = field(default_factory=InputContract)
    # Each layer's setting, and whether it was made for that layer or its type.
    multipliers: tuple[tuple[str, int | str, bool], ...] = ()
    framed: "IntegerNetwork | None" = None  # Of a stream, whose samples are blocks of one signal: where it came from.
    steps_per_cycle: int = 1  # Of a design for its stream, whose blocks must be so many times as long.
    hop: int = 0  # If its stream is a sliding window, the steps from one to the next.

    def __post_init__(self) -> None:
        if self.framed:
            object.__setattr__(self, "graph", self.framed.in_blocks.graph)

    def __getstate__(self) -> dict[str, Any]:
        return {item.name: getattr(self, item.name) for item in fields(self)}

    @property
    def is_stream(self) -> bool:
        return self.framed is not None

    @property
    def needs_a_stream(self) -> bool:
        """Whether a design that took each sample alone would give other results than its model."""
        return False

    @property
    def time_axes(self) -> tuple[int | None, ...]:
        """For each input, its axis of time if that is known."""
        return ()

    @cached_property
    def in_blocks(self) -> Streamed:
        if self.hop:
            return sliding(self.graph, self.hop, self.time_axes)
        return streamed(self.graph, self.time_axes, self.steps_per_cycle)

    @cached_property
    def as_stream(self) -> Self:
        return replace(self, framed=self)

    def with_hop(self, hop: Any) -> Self:
        """Its stream is then a sliding window. The hop is a number of steps, a time, or None for no change."""
        if hop is None:
            return self
        if self.needs_a_stream:
            raise FxnnError("the model keeps its own past, and so needs no sliding window. Leave out --hop.")
        return replace(self, hop=hop_in_steps(hop, self.contract.sampling_rate))

    @property
    def input_shapes(self) -> list[Shape]:
        return [node.shape for node in self.graph.inputs]

    @property
    def input_formats(self) -> list[Fixed]:
        return [node.format for node in self.graph.inputs]

    @cached_property
    def encodings(self) -> dict[str, Encoding]:
        return {node.layer: node.encoding for node in self.graph.inputs if node.encoding}

    @cached_property
    def weighted_layers(self) -> set[str]:
        """Those whose weights were trained, unlike the reciprocals of a mean."""
        return {node.layer for node in self.graph.weighted_sums}

    @cached_property
    def inner_layers(self) -> set[str]:
        """The parts of recurrent cells, attention and normalizations."""
        return set()

    def sized_for(self, x: Any) -> Self:
        """The network that runs these samples, whose frames may have another size."""
        return self

    def owner_of(self, layer: str) -> str:
        """Returns the name of the user's layer that this one is, or is a part of."""
        return layer

    @property
    def takes_raw_input(self) -> bool:
        """Whether every input's codes are the integers of a data file with this network's scale and offset."""
        return all(map(self._is_raw, self.graph.inputs))

    def _is_raw(self, node: Input) -> bool:
        if not node.conversion or not (node.conversion.is_raw or node.meaning):
            return False
        # Both are straight lines, so they agree everywhere if they do on the codes 0 and 1.
        ours = node.conversion.undone(np.ldexp([0, 1], -node.format.frac_bits))
        scale, offset = self.contract.scaling
        return np.allclose(ours, [offset, scale + offset], atol=1e-6 * abs(scale), rtol=1e-9)

    def samples(self, x: Any) -> Dataset:
        """Real inputs, each of which is one sample."""
        if holds_batches(x, self.input_shapes):
            x = gathered(x, Ports([node.layer for node in self.graph.inputs], ["y"], self.input_shapes))[0]
        return Dataset.of(self._by_name(x), self.input_shapes).under(self.contract)

    def data(self, x: Any, y: Any = None) -> Dataset:
        """As `samples`, but x may also be a table with words."""
        if self.contract.words and not isinstance(x, Dataset):
            return Columns(self.contract.columns, self.contract.words).dataset(Examples.of(x, y))
        return self.samples(x)

    def _by_name(self, x: Any) -> Any:
        inputs = (self.framed or self).graph.inputs
        return as_inputs(x, self.contract.columns, {node.layer: node.shape for node in inputs})

    def encoded(self, data: Dataset) -> Dataset:
        return data.encoded(self._conversions) if any(self._conversions) else data

    def for_decoding(self, data: Dataset) -> Dataset:
        """As the float model takes it once it is rewritten for this network's `encodings`."""
        return self.encoded(data) if self.encodings else data

    @cached_property
    def _conversions(self) -> list[Encoding | None]:
        return [node.conversion for node in self.graph.inputs]

    @cached_property
    def _numpy_batch_size(self) -> int:
        """So many samples keep every temporary array, a convolution's patches included, to a few megabytes."""
        patches = [dot.result.size // dot.matrix.shape[1] * len(dot.matrix) // 2 for dot in self.graph.weighted_sums]
        return max(1, _NUMPY_BATCH_VALUES // max([*patches, *(node.result.size for node in self.graph.nodes)]))

    @property
    def parameter_bits(self) -> int:
        return self.graph.parameter_bits

    @reporting("Predicting")
    def predict(self, x: Any, engine: str = "native", threads: int | None = None) -> Any:
        data = self.samples(x)
        outputs = self.graph.outputs
        batches = self.results(data, outputs, engine, threads)
        return for_user(joined((list(map(decoded, batch, outputs)) for batch in batches), len(data)))

    @reporting("Running")
    def run(self, codes: Any, engine: str = "native", threads: int | None = None) -> Any:
        data = Dataset.of(codes, self.input_shapes)
        return for_user(joined(self.results(data, self.graph.outputs, engine, threads, are_codes=True), len(data)))

    def encode(self, x: Any) -> Any:
        data = self.encoded(self.samples(x))
        batches = data.batches(self._numpy_batch_size, finite=True)
        return for_user(joined((list(map(Fixed.encode, self.input_formats, batch)) for batch in batches), len(data)))

    @reporting("Tracing")
    def trace(self, x: Any, engine: str = "native", threads: int | None = None) -> dict[str, np.ndarray]:
        data = self.samples(x)
        batches = self.results(data, tuple(self.graph.layer_results.values()), engine, threads)
        return dict(zip(self.graph.layer_results, joined(batches, len(data))))

    def in_short_call(self, x: Any, are_codes: bool, kept: np.ndarray | None = None) -> np.ndarray | None:
        """What `run` or `predict` gives for a few samples in a plain array, or None if they need the general way."""
        if self._short_call is None or (self.framed and kept is None):
            return None
        if are_codes or not (conversion := self._conversions[0]):
            return self._short_call.run(x, are_codes, kept)
        if type(x) is not np.ndarray or x.dtype.char not in "fd" or x.shape != (1, *self.graph.inputs[0].shape):
            return None
        return self._short_call.run(conversion.applied(x), False, kept)

    @cached_property
    def _short_call(self) -> _core.ShortCall | None:
        """It stays with the processor's path of its first use."""
        return self._program.short_call(self.graph)

    @cached_property
    def _programs(self) -> dict[object, Program]:
        return {}

    @property
    def _program(self) -> Program:
        """Weights are packed for the kernel that will run them, so each path has its own."""
        if (path := current_path()) not in self._programs:
            self._programs[path] = Program(self.graph, self.graph.outputs)
        return self._programs[path]

    def results(
        self,
        data: Dataset,
        wanted: tuple[Tensor, ...],
        engine: str = "native",
        threads: int | None = None,
        are_codes: bool = False,
        batch_size: int | None = None,
        kept: dict[Any, np.ndarray] | None = None,
    ) -> Iterator[list[np.ndarray]]:
        """For each batch, the codes of the wanted tensors. A stream goes on from what it has `kept`, or starts over."""
        check_choice("engine", engine, ("native", "numpy"))
        if threads is not None and (not isinstance(threads, int | np.integer) or not 1 <= threads <= 1024):
            raise FxnnError(f"threads is a whole number from 1 to 1024, not {threads!r}.")
        if list(data.shapes) != self.input_shapes:
            given, own = (shape_text(shapes[0]) for shapes in (data.shapes, self.input_shapes))
            raise FxnnError(f"{data.source} has samples of {given}, and this takes {own}. Give samples of that size.")
        program, size = None, self._numpy_batch_size
        if engine == "native":
            program = self._program if wanted == self.graph.outputs else Program(self.graph, wanted)
            values = sum(tensor.size for tensor in wanted) + sum(node.result.size for node in self.graph.inputs)
            size = max(1, _NATIVE_BATCH_VALUES // values)
        if data.states:  # Every frame must run, for the states that it leaves to the next.
            size = batch_size or size
            batches = self.results(replace(data, rows=None, states=()), wanted, engine, threads, are_codes, size, {})
            yield from only_rows(batches, data.row_numbers, size)
            return
        kept = {} if kept is None and self.is_stream else kept
        memory = kept.setdefault(engine, program.kept_at_first()) if program and kept is not None else None
        data = data if are_codes else self.encoded(data)
        size = batch_size or size
        for span in tracked(data.spans(size), "batch", math.ceil(len(data) / size)):
            inputs = data.batch(span)
            try:
                if are_codes:
                    inputs = self._checked(inputs)
                if program:
                    yield program.run(inputs if are_codes else self._for_native(inputs), threads, memory)
                else:
                    codes = inputs if are_codes else list(map(reference.encode, inputs, self.input_formats))
                    yield self.graph.run(codes, wanted, kept)
            except ValueError:
                data.batch(span, finite=True)  # Names the sample that cannot be encoded.
                raise

    def _checked(self, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        checked = []
        for codes, node in zip(inputs, self.graph.inputs):
            with located(f"input {node.layer!r}"):
                checked.append(checked_codes(codes, node.format))
        return checked

    def _for_native(self, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        """The engine encodes floats itself, and takes integers for codes."""
        return [
            x if x.dtype.kind == "f" and x.itemsize <= 8 else format.encode(x)
            for x, format in zip(inputs, self.input_formats)
        ]


def decoded(codes: np.ndarray, tensor: Tensor) -> np.ndarray:
    return tensor.values(codes) if tensor.meaning else decode(codes, tensor.point)
