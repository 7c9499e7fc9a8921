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
from fxnn.data.batches import Ports, gathered, gathered_with, holds_batches, is_loader
from fxnn.data.contract import InputContract
from fxnn.data.dataset import Dataset, for_user, joined
from fxnn.data.frames import by_name, column_names
from fxnn.data.recordings import (
    as_recording,
    frame_length,
    frames_and_labels,
    is_one_long_sample,
    steps_of,
    time_axis_of,
)
from fxnn.model.layer import Layer
from fxnn.model.loops import Loop, Values, loops_of
from fxnn.model.operations import Embed, Linear
from fxnn.model.quantizers import Grid, Staircase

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
    """A trained network in floating point, as `load_model` returns it. One that came quantized rounds as it did."""

    name: str
    layers: tuple[Layer, ...]  # Each after its inputs; the model's inputs in the user's order.
    outputs: tuple[str, ...]
    summary: tuple[SourceLayer, ...] = ()
    open_axes: tuple[int | None, ...] = ()  # For each input, the axis of time if its file leaves that length open.
    reread: Callable[[int], "Model"] | None = None  # For another such length, until one is settled.
    gives_classes: bool = False  # Its file ends in an ArgMax, so `output` is `class` unless it is set.
    is_stateful: bool = False  # In its framework, states go on from one call to the next.
    call_steps: int = 0  # If its file is one call of a stream, the steps that a call takes.
    keeps_weights: bool = False  # Its weights came quantized, and all else is for fxnn to choose.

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
        """One sample's shape for each input."""
        return [layer.shape for layer in self.inputs]

    @property
    def output_shapes(self) -> list[Shape]:
        """One sample's shape for each output."""
        return [self.by_name[name].shape for name in self.outputs]

    @property
    def ports(self) -> Ports:
        """By the names that a batch may call its parts."""
        outputs = [self.by_name[name].owner for name in self.outputs]
        return Ports([layer.name for layer in self.inputs], outputs, self.input_shapes)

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
        """The float32 result: an array, or a list of them if the model has several outputs."""
        x = gathered(x, self.ports)[0] if holds_batches(x, self.input_shapes) else x
        x = by_name(x, self.ports.inputs, "input")
        model = settled_for(self, x)
        data = Dataset.of(x, model.input_shapes)
        results = (model.run(batch) for batch in data.batches(model.batch_size))
        if model.gives_classes:
            results = ([scores.argmax(axis=-1, keepdims=True) for scores in each] for each in results)
        return for_user(joined(results, len(data)))


def settled_for(model: Model, x: Any) -> Model:
    """Where the model's file leaves the length of its sequences open, the samples settle it."""
    if not model.reread:
        return model
    length = steps_of(x, model.input_shapes, model.open_axes)
    return replace(model.reread(length) if length else model, reread=None)


def with_samples(model: Model, x: Any, y: Any = None, most: int | None = None) -> tuple[Model, Dataset]:
    """As `settled_for`, but x may also be one long recording. Of a loader, about the `most` samples are read."""
    if holds_batches(x, model.input_shapes):
        x, y = gathered_with(x, y, model.ports, most if is_loader(x) else None)
    x, y = by_name(x, model.ports.inputs, "input"), by_name(y, model.outputs, "output")
    named = InputContract(columns=column_names(x))
    shapes = model.input_shapes
    open_axis = (*model.open_axes, None)[0]
    if model.call_steps and open_axis is not None and len(shapes) == 1:
        x, y = as_recording(x, y, (model.call_steps, *shapes[0][1:]))
    if open_axis is not None and is_one_long_sample(x, shapes) and y is None:
        x = np.moveaxis(x[0], open_axis, 0)
    axis = time_axis_of(x, shapes[0], open_axis) if len(shapes) == 1 else None
    if axis is not None:
        if model.reread:
            length = frame_length(len(x), model.receptive_field, model.call_steps or 1)
            model = replace(model.reread(length), reread=None)
        x, y = frames_and_labels(x, y, model.input_shapes[0], axis, model.output_shapes)
    model = settled_for(model, x)
    data = Dataset.of(x, model.input_shapes, y, len(model.outputs)).under(named)
    return model, data if axis is None else replace(data, is_recording=True)
