"""The float model."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from fxnn._support.geometry import Shape, shape_text
from fxnn._support.progress import reporting
from fxnn._support.tables import Table, as_html
from fxnn.data.batches import Ports, gathered, holds_batches
from fxnn.data.dataset import Dataset, for_user, joined
from fxnn.data.frames import by_name
from fxnn.data.recordings import shape_of, steps_of
from fxnn.model.layer import Layer
from fxnn.model.loops import Loop, Values, loops_of
from fxnn.model.operations import Embed, Frames, Linear
from fxnn.model.quantizers import Grid, Staircase
from fxnn.model.sound import Spectrum, Transform
from fxnn.model.stretching import Stretch, stretched, stretches_of

Names = Sequence[str]
_BATCH_VALUES = 1 << 20


@dataclass(frozen=True)
class SourceLayer:
    """A layer as the user's file has it."""

    name: str
    kind: str
    shape: Shape | None = None  # Unknown after a layer that fxnn cannot run.
    parameters: int = 0
    weight_range: tuple[float, float] | None = None
    problem: str | None = None
    former_name: str = ""  # An ONNX node's own name, which a configuration may use too.


def summary_table(layers: Sequence[SourceLayer]) -> Table:
    columns: dict[str, Callable[[SourceLayer], Any]] = {
        "layer": lambda layer: layer.name,
        "type": lambda layer: layer.kind + (" (unsupported)" if layer.problem else ""),
        "shape": lambda layer: shape_text(layer.shape) if layer.shape else "?",
        "parameters": lambda layer: layer.parameters and f"{layer.parameters:,}",
        "their range": lambda layer: layer.weight_range and "{:.3g} to {:.3g}".format(*layer.weight_range),
    }
    return Table.of(layers, columns, 3)


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A trained model in floating point, as `load_model` returns it. A quantized file's model rounds as it did."""

    name: str
    layers: tuple[Layer, ...]  # Each after its inputs; the model's inputs in the user's order.
    outputs: tuple[str, ...]
    summary: tuple[SourceLayer, ...] = ()
    open_axes: tuple[int | None, ...] = ()  # For each input, the axis of time if its file leaves that length open.
    open_frame: tuple[int, ...] = ()  # The axes of the rows and columns, if samples may have any number of those.
    reread: Callable[[Shape], "Model"] | None = None  # For other lengths of the open axes, until they are settled.
    keeps_size: bool = False  # Only its file can tell what its layers are for another size.
    gives_classes: bool = False  # Its file ends in an ArgMax, so `output` is `class` unless it is set.
    is_stateful: bool = False  # In its framework, states go on from one call to the next.
    call_steps: int = 0  # If its file is one call of a stream, the steps that a call takes.
    keeps_weights: bool = False  # Its weights came quantized, and all else is for fxnn to choose.
    sampling_rate: int | None = None  # In hertz, if its front end states that.
    front_end: str = ""  # The configuration's section from which it got one, as text to compare.

    def __repr__(self) -> str:
        return f"<fxnn.Model {self.name!r}: {self.input_shapes} -> {self.output_shapes}>"

    def _repr_html_(self) -> str:
        return as_html([f"The model {self.name!r}, in floating point", summary_table(self.summary)])

    @property
    def weight_count(self) -> int:
        operations = [layer.operation for layer in self.layers]
        embedded = sum(each.table.size for each in operations if isinstance(each, Embed))
        return embedded + sum(each.kernel.size for each in operations if isinstance(each, Linear))

    @cached_property
    def by_name(self) -> dict[str, Layer]:
        return {layer.name: layer for layer in self.layers}

    @cached_property
    def consumers(self) -> dict[str, list[Layer]]:
        consumers: dict[str, list[Layer]] = {layer.name: [] for layer in self.layers}
        for layer in self.layers:
            for name in layer.inputs:
                consumers[name].append(layer)
        return consumers

    @cached_property
    def loops(self) -> dict[str, Loop]:
        """For each layer that is part of a loop, that loop."""
        return {layer.name: loop for loop in loops_of(self.layers) for layer in loop.layers}

    @cached_property
    def states(self) -> list[str]:
        return [name for name, loop in self.loops.items() if name in loop.states]

    @cached_property
    def recurrent_layers(self) -> list[str]:
        """By the user's names, whose settings reach all their parts."""
        names = dict.fromkeys(self.by_name[name].owner for name in self.loops)
        return [name for name in names if name in self.by_name]

    @cached_property
    def front_end_layers(self) -> list[Layer]:
        """The parts of its sound front ends."""
        owners = {layer.owner for layer in self.layers if isinstance(layer.operation, Frames | Spectrum | Transform)}
        return [layer for layer in self.layers if layer.owner in owners]

    @cached_property
    def sound_layers(self) -> list[Layer]:
        """Those before a front end, which still have the sound itself."""
        names = {layer.name for layer in self.front_end_layers}
        for layer in reversed(self.layers):
            names |= set(layer.inputs) if layer.name in names else set()
        return [layer for layer in self.layers if layer.name in names and layer not in self.front_end_layers]

    @property
    def sound_inputs(self) -> list[Layer]:
        return [layer for layer in self.sound_layers if not layer.inputs]

    @cached_property
    def origins_with_logarithms(self) -> set[tuple[str, str]]:
        return {layer.origins[0] for layer in self.layers if layer.activation and layer.activation.name == "log"}

    @property
    def is_quantized(self) -> bool:
        """Whether its file was, as an int8 TFLite file is."""
        return self.has_quantized_activations or (self.has_quantized_weights and not self.keeps_weights)

    @property
    def has_quantized_activations(self) -> bool:
        return any(isinstance(layer.quantizer, Grid | Staircase) for layer in self.layers)

    @property
    def has_quantized_weights(self) -> bool:
        return any(isinstance(layer.operation, Linear) and layer.operation.steps is not None for layer in self.layers)

    @property
    def is_stream(self) -> bool:
        """Whether a sample means nothing without the ones before it."""
        takes_one_step = bool(self.is_stateful and self.states) and self.by_name[self.states[0]].shape[0] == 1
        return takes_one_step or bool(self.call_steps)

    @property
    def inputs(self) -> list[Layer]:
        return [layer for layer in self.layers if not layer.inputs]

    @property
    def input_shapes(self) -> list[Shape]:
        """Returns the shape of one sample for each input."""
        return [layer.shape for layer in self.inputs]

    @property
    def output_shapes(self) -> list[Shape]:
        """Returns the shape of one sample for each output."""
        return [self.by_name[name].shape for name in self.outputs]

    @property
    def ports(self) -> Ports:
        """By the names that a batch may call its parts."""
        outputs = [self.by_name[name].owner for name in self.outputs]
        return Ports([layer.name for layer in self.inputs], outputs, self.input_shapes)

    @cached_property
    def stretches(self) -> dict[int, Stretch]:
        return stretches_of(self.layers)

    @cached_property
    def _sizes(self) -> dict[Shape, "Model"]:
        return {}

    def at_size(self, shape: Shape) -> "Model":
        """Returns the same model for another shape of its first input."""
        if shape == self.input_shapes[0]:
            return self
        if shape not in self._sizes:
            layers = stretched(self.layers, shape)
            shapes = {(name, old.shape): new.shape for old, new in zip(self.layers, layers) for name, _ in old.origins}
            summary = tuple(replace(each, shape=shapes.get((each.name, each.shape or ()))) for each in self.summary)
            self._sizes[shape] = replace(self, layers=layers, summary=summary, reread=None)
        return self._sizes[shape]

    def frame_of(self, x: Any) -> Shape | None:
        """The shape of the samples for its first input, if they differ from that only along the `open_frame`."""
        if not self.open_frame:
            return None
        own, first = self.input_shapes[0], x[0] if len(self.inputs) > 1 and isinstance(x, list | tuple) else x
        given = x.shapes[0] if isinstance(x, Dataset) else shape_of(first)[1:]
        others = [axis for axis in range(len(own)) if axis not in self.open_frame]
        if len(given) == 2 == len(own) - 1 and own[others[0]] == 1 < min(given):  # One channel needs no axis.
            given = (*given[: others[0]], 1, *given[others[0] :])
        fits = len(given) == len(own) and all(given[axis] == own[axis] for axis in others)
        return given if fits and min(given) > 0 else None

    def open_lengths(self, x: Any) -> Shape | None:
        """Those that samples give to the axes that its file leaves open."""
        if self.open_frame:
            return (frame := self.frame_of(x)) and tuple(frame[axis] for axis in self.open_frame)
        return (steps,) if (steps := steps_of(x, self.input_shapes, self.open_axes)) else None

    @cached_property
    def size(self) -> int:
        """The values that one sample gives in all layers, as a measure of the work."""
        return sum(math.prod(layer.shape) for layer in self.layers)

    @cached_property
    def receptive_field(self) -> int:
        """How many steps of the input its windows span, one after another."""
        spans: dict[str, int] = {}
        strides: dict[str, int] = {}
        for layer in self.layers:
            span = max((spans[name] for name in layer.inputs), default=1)
            stride = max((strides[name] for name in layer.inputs), default=1)
            if (window := getattr(layer.operation, "window", None)) and layer.shape[0] > 1:
                span += (window.spans[0] - 1) * stride
                stride *= window.strides[0]
            elif isinstance(layer.operation, Frames):
                span += (layer.operation.framing.size - 1) * stride
                stride *= layer.operation.framing.stride
            spans[layer.name], strides[layer.name] = span, stride
        return max(spans.values())

    @cached_property
    def batch_size(self) -> int:
        """So many samples keep every temporary array, a convolution's patches included, to a few megabytes."""
        sizes = [math.prod(layer.shape) for layer in self.layers]
        for layer in self.layers:
            if isinstance(layer.operation, Linear):
                sizes.append(math.prod(layer.shape[:-1]) * len(layer.operation.matrix) // 2)
        return max(1, _BATCH_VALUES // max(sizes))

    def before(self, layer: Layer) -> tuple[Layer, ...]:
        """The layers that cannot depend on it: those that come before it, or before its loop."""
        loop = self.loops.get(layer.name)
        return self.layers[: self.layers.index(loop.layers[0] if loop else layer)]

    def walk(
        self, inputs: Sequence[np.ndarray], known: Values | None = None, added: Values | None = None
    ) -> Iterator[tuple[Layer, np.ndarray, np.ndarray]]:
        """Runs one batch, yielding each layer with its values before and after the activation.

        After the arrays of the inputs, the batch may have one for each of the `states`, which else start at zero.
        The outputs of `known` layers are taken as given, and what is `added` to an output goes round any loop too.
        """
        live = {layer.name: x.astype(np.float32, copy=False) for layer, x in zip(self.inputs, inputs)}
        starts = dict(zip(self.states, inputs[len(live) :]))
        known, added = dict(known or {}), added or {}
        for layer in self.layers:
            with np.errstate(all="ignore"):
                if (loop := self.loops.get(layer.name)) and not loop.states.keys() <= known.keys():
                    known |= {name: x[:, :-1] for name, x in loop.state_values(live, added, starts).items()}
                if layer.name in known:
                    before = after = known[layer.name]
                else:
                    before = layer.operation(*(live[name] for name in layer.inputs or [layer.name]))
                    after = layer.finished(before)
            live[layer.name] = after + added[layer.name] if layer.name in added else after
            yield layer, before, live[layer.name]
            for name in set(layer.inputs):
                if self.consumers[name][-1] is layer:
                    del live[name]

    def run(
        self, inputs: Sequence[np.ndarray], known: Values | None = None, added: Values | None = None, to: Names = ()
    ) -> list[np.ndarray]:
        """Returns the outputs or, if it is to run only `to` some layers, their results. The rest is as for `walk`."""
        names = to or self.outputs
        wanted = ((layer.name, after) for layer, _, after in self.walk(inputs, known, added) if layer.name in names)
        results = dict(islice(wanted, len(set(names))))
        return [results[name] for name in names]

    def run_many(self, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        """As `run`, for a batch of any size."""
        count = len(inputs[0])
        spans = (slice(start, start + self.batch_size) for start in range(0, max(count, 1), self.batch_size))
        return joined((self.run([x[span] for x in inputs]) for span in spans), count)

    @reporting("Predicting")
    def predict(self, x: Any) -> Any:
        """Returns the float32 outputs for the samples `x`: an array, or a list of them for several outputs."""
        x = gathered(x, self.ports)[0] if holds_batches(x, self.input_shapes) else x
        x = by_name(x, self.ports.inputs, "input")
        lengths = self.open_lengths(x) if self.reread else None
        model = self.reread(lengths) if self.reread and lengths else self
        model = model.at_size(model.frame_of(x) or model.input_shapes[0])
        data = Dataset.of(x, model.input_shapes)
        results = (model.run(batch) for batch in data.batches(model.batch_size))
        if model.gives_classes:
            results = ([scores.argmax(axis=-1, keepdims=True) for scores in each] for each in results)
        return for_user(joined(results, len(data)))
