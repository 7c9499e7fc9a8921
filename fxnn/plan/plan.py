"""Every format, scale and parameter code of a network. Whatever changes a network edits this, and lowers it again."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fxnn._support.errors import FxnnError
from fxnn.data.encoding import Encoding
from fxnn.formats.fixed import Fixed
from fxnn.graph import primitives as p
from fxnn.graph.graph import Graph
from fxnn.graph.tensor import Parameter, Tensor
from fxnn.model.decoding import decoding
from fxnn.model.heads import for_output, head_of
from fxnn.model.model import Model
from fxnn.plan.layer_plan import LayerPlan
from fxnn.plan.lowering import lower_layers


@dataclass(frozen=True, eq=False)
class Plan:
    model: Model  # It gives the layers' order and geometry. Lowering does not read its weights.
    layers: dict[str, LayerPlan]  # For each layer of the `computed` model.
    output: str = "scores"  # Or logits, or class.
    calibrated: tuple[str, ...] = ()  # Of an imported model, the layers whose formats its file left to fxnn,
    approximates: bool = False  # and whether fxnn rounded weights or a curve that the file left in float.

    @cached_property
    def encodings(self) -> dict[str, Encoding]:
        return {name: layer.encoding for name, layer in self.layers.items() if layer.encoding}

    @property
    def is_equalized(self) -> bool:
        return any(layer.equalization is not None for layer in self.layers.values())

    @cached_property
    def computed(self) -> Model:
        """The float model that the integers follow: it takes the encoded inputs, and has only the heads asked for."""
        return decoding(for_output(self.model, self.output), self.encodings)

    @cached_property
    def graph(self) -> Graph:
        nodes, results = lower_layers(self.computed.layers, self.layers, {})
        if self.output == "class":
            for name in self.model.outputs:
                nodes.append(self._class_node(name, results[name]))
                results[name] = nodes[-1].result
        return Graph(tuple(nodes), tuple(results[name] for name in self.model.outputs))

    def _class_node(self, output: str, logits: Tensor) -> p.Primitive:
        name = f"{output.removesuffix('_softmax')}_class"
        if logits.shape[-1] > 1:
            return p.ArgMax(name, (logits,))
        if head_of(self.model, output) != "sigmoid":
            raise FxnnError(f"layer {output!r} gives one number, not classes. Leave out `output: class`.")
        if logits.zero_point:
            least_positive = np.array([[math.floor(logits.zero_point) + 1]])
            no_and_yes = Parameter(np.arange(2), 1, False, (0,))
            return p.Threshold(name, (logits,), least_positive, np.ones(1, int), no_and_yes)
        return p.Requantize(name, (logits,), Fixed(1, 0, signed=False, rounding="ceil"), role="class")
