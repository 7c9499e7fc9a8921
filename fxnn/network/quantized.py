"""A neural network that was quantized: its plan, the float model in that, and what is known of how it was made."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from fxnn._support.diagnostics import Diagnostic
from fxnn._support.errors import FxnnError
from fxnn._support.geometry import Shape
from fxnn.data.dataset import Dataset
from fxnn.graph.graph import Graph
from fxnn.model.frames import size_bound_layer
from fxnn.model.heads import winners
from fxnn.model.model import Model
from fxnn.model.operations import Linear
from fxnn.model.quantizers import Grid
from fxnn.model.settling import sized_for, with_input_shape, with_samples
from fxnn.network.integer import IntegerNetwork
from fxnn.network.origin import Origin, Tuning
from fxnn.network.scaled_weights import with_quantized_weights
from fxnn.network.verdict import Verdict
from fxnn.plan import heads
from fxnn.plan.plan import Plan


@dataclass(frozen=True, eq=False, repr=False)
class QuantizedNetwork(IntegerNetwork):
    # These three follow from the plan, and cannot be given.
    name: str = field(init=False)
    graph: Graph = field(init=False)
    output: str = field(init=False)

    plan: Plan
    diagnostics: tuple[Diagnostic, ...] = ()  # Of how it was made.
    fingerprints: np.ndarray = field(default_factory=lambda: np.zeros(0, np.uint64))  # Of its calibration samples.
    verdict: Verdict = field(default_factory=Verdict)
    carries_states: bool = False  # It was calibrated as a stream, whose states go on from one frame to the next.
    origin: Origin | None = None  # The files of earlier releases have none.
    tuning: Tuning | None = None  # With one, only its outputs follow the float model's, and not each layer.

    def __post_init__(self) -> None:
        vars(self).update(name=self.model.name, graph=self.plan.graph, output=self.plan.output)
        super().__post_init__()

    @property
    def model(self) -> Model:
        return self.plan.model

    @property
    def needs_a_stream(self) -> bool:
        return self.model.is_stream or (self.carries_states and self.model.is_stateful)

    @property
    def time_axes(self) -> tuple[int | None, ...]:
        return self.model.open_axes

    @cached_property
    def weighted_layers(self) -> set[str]:
        return {layer.name for layer in self.model.layers if isinstance(layer.operation, Linear)}

    @cached_property
    def inner_layers(self) -> set[str]:
        return {layer.name for layer in self.model.layers if layer.is_inner}

    def owner_of(self, layer: str) -> str:
        return self.model.by_name[layer].owner if layer in self.model.by_name else layer

    def equalization_of(self, layer: str) -> np.ndarray | None:
        return self.plan.layers[layer].equalization if layer in self.plan.layers else None

    @property
    def all_diagnostics(self) -> tuple[Diagnostic, ...]:
        return self.diagnostics + self.verdict.diagnostics

    @property
    def is_tflites_own(self) -> bool:
        """Whether a TFLite file fixed all its integers. Its float model then only imitates their rounding."""
        grids = [layer.quantizer for layer in self.model.layers if isinstance(layer.quantizer, Grid)]
        has_own_inputs = all(node.meaning for node in self.graph.inputs)
        is_whole = has_own_inputs and not (self.plan.calibrated or self.plan.approximates or self.tuning)
        return any(grid.rule == "tflite" for grid in grids) and is_whole and not self.pixel_bits

    @property
    def pixel_bits(self) -> int:
        """Zero unless its images are plain pixels."""
        return int(self.origin.config.model.get("pixel_bits") or 0) if self.origin else 0

    @property
    def black_and_white(self) -> tuple[float, float] | None:
        """The model's values for those, if its images are plain pixels."""
        if not self.pixel_bits:
            return None
        first = self.graph.inputs[0]
        ends = first.real_values(np.array([0, first.format.max_code]).reshape(2, *[1] * len(first.shape)))
        return float(ends.min()), float(ends.max())

    @property
    def has_given_biases(self) -> bool:
        """Whether the user gave any bias a format, which training must then keep to."""
        return bool(self.origin and self.origin.config.gives("bias"))

    @property
    def trained_on(self) -> np.ndarray:
        """Those of its `fingerprints` that fine-tuning trained it on."""
        return (self.tuning or Tuning()).trained_on

    def tuned(self, plan: Plan, tuning: Tuning) -> "QuantizedNetwork":
        """With trained weights. What was found of the earlier ones no longer holds."""
        return replace(self, plan=plan, tuning=tuning, verdict=Verdict())

    def data(self, x: Any, y: Any = None) -> Dataset:
        """As `samples`, but x may also be a recording."""
        return with_samples(self.model, self._by_name(x), y)[1].under(self.contract)

    def results_in_float(self, data: Dataset, batch_size: int) -> Iterator[list[np.ndarray]]:
        """For each batch, the outputs that the quantized weights give if no activation is rounded."""
        model = with_quantized_weights(self.plan)
        for batch in self.for_decoding(data).batches(batch_size, finite=True):
            outputs = model.run_many(batch)
            yield [winners(each, 0)[..., None] for each in outputs] if self.output == "class" else outputs

    def with_input_shape(self, shape: Any) -> "QuantizedNetwork":
        """The same integers, for frames of another size or sequences of another length."""
        model = with_input_shape(self.model, shape)
        if model.input_shapes != self.model.input_shapes and (layer := size_bound_layer(self.model)):
            raise FxnnError(
                f"layer {layer!r} takes a mean, whose integers depend on the size. Quantize the model for that size."
            )
        return self.with_model(model)

    def with_model(self, model: Model) -> "QuantizedNetwork":
        """For the same model at another size."""
        return self if model is self.model else replace(self, plan=replace(self.plan, model=model))

    def sized_for(self, x: Any) -> "QuantizedNetwork":
        model = sized_for(self.model, x)
        if model is not self.model and model not in self._sizes:
            self._sizes.clear()  # Each holds a program that is as large as its frame.
            self._sizes[model] = self.with_model(model)
        return self._sizes.get(model) or self.with_model(model)

    @cached_property
    def _sizes(self) -> dict[Model, "QuantizedNetwork"]:
        return {}

    def with_output(self, output: str) -> "QuantizedNetwork":
        return self if output == self.output else replace(self, plan=heads.with_output(self.plan, output))


def at_size(network: IntegerNetwork, shape: Shape) -> IntegerNetwork:
    """For another shape of its first input."""
    if shape == network.input_shapes[0]:
        return network
    quantized = as_quantized(network)
    return quantized.with_model(quantized.model.at_size(shape))


def as_quantized(network: IntegerNetwork) -> QuantizedNetwork:
    """For where a user's network enters work that needs a float model."""
    if not isinstance(network, QuantizedNetwork):
        raise FxnnError(
            f"{network.name!r} is a set of rules, with no weights to quantize, measure or export. "
            "Give it to fxnn generate with no settings for quantizing, or to fxnn learn rules --apply."
        )
    return network
