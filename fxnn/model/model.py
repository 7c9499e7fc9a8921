"""The float model."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fxnn._support.geometry import Shape
from fxnn.data.dataset import Dataset, joined
from fxnn.model.activations import Activation
from fxnn.model.operations import Linear, Operation
from fxnn.model.quantizers import Grid, Levels, Quantizer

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


@dataclass(frozen=True, eq=False)
class Layer:
    name: str
    # The names and kinds of the user's layers that this one stands for, those folded into it included.
    origins: tuple[tuple[str, str], ...]
    inputs: tuple[str, ...]
    shape: Shape
    operation: Operation
    activation: Activation | None = None
    quantizer: Quantizer | None = None  # Of a model that came quantized. It follows the activation.

    @property
    def kind(self) -> str:
        return self.origins[0][1]

    def finished(self, exact: np.ndarray) -> np.ndarray:
        """From the result of its operation to its own."""
        activated = self.activation(exact) if self.activation else exact
        return self.quantizer(activated) if self.quantizer else activated


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A trained network in floating point, as `load_model` returns it. One that came quantized rounds as it did."""

    name: str
    layers: tuple[Layer, ...]  # Each after its inputs; the model's inputs in the user's order.
    outputs: tuple[str, ...]
    summary: tuple[SourceLayer, ...] = ()

    def __repr__(self) -> str:
        return f"<fxnn.Model {self.name!r}: {self.input_shapes} -> {self.output_shapes}>"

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

    @property
    def is_quantized(self) -> bool:
        """Whether its file was, as an int8 TFLite file is."""
        linears = (layer.operation for layer in self.layers if isinstance(layer.operation, Linear))
        has_grids = any(isinstance(layer.quantizer, Grid | Levels) for layer in self.layers)
        return has_grids or any(linear.steps is not None for linear in linears)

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

    @cached_property
    def batch_size(self) -> int:
        """So many samples keep every temporary array, a convolution's patches included, to a few megabytes."""
        sizes = [math.prod(layer.shape) for layer in self.layers]
        for layer in self.layers:
            if isinstance(layer.operation, Linear):
                sizes.append(math.prod(layer.shape[:-1]) * len(layer.operation.matrix) // 2)
        return max(1, _BATCH_VALUES // max(sizes))

    def walk(
        self, inputs: Sequence[np.ndarray], known: Mapping[str, np.ndarray] | None = None
    ) -> Iterator[tuple[Layer, np.ndarray, np.ndarray]]:
        """Runs one batch, yielding each layer with its values before and after the activation.

        The outputs of `known` layers are taken as given.
        """
        live = {layer.name: x.astype(np.float32, copy=False) for layer, x in zip(self.inputs, inputs)}
        for layer in self.layers:
            if known and layer.name in known:
                before = live[layer.name] = known[layer.name]
            else:
                with np.errstate(all="ignore"):
                    before = layer.operation(*(live[name] for name in layer.inputs or [layer.name]))
                    live[layer.name] = layer.finished(before)
            yield layer, before, live[layer.name]
            for name in set(layer.inputs):
                if self.consumers[name][-1] is layer:
                    del live[name]

    def run(self, inputs: Sequence[np.ndarray], known: Mapping[str, np.ndarray] | None = None) -> list[np.ndarray]:
        results = {layer.name: after for layer, _, after in self.walk(inputs, known) if layer.name in self.outputs}
        return [results[name] for name in self.outputs]

    def predict(self, x: Any) -> Any:
        """The float32 result: an array, or a list of them if the model has several outputs."""
        data = Dataset.of(x, self.input_shapes)
        return joined((self.run(batch) for batch in data.batches(self.batch_size)), len(data))
