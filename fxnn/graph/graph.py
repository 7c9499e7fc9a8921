"""A network of primitives, and the numpy engine that runs it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fxnn.graph.primitives import Input, Primitive, Truncate, WeightedSum
from fxnn.graph.tensor import Parameter, Tensor


@dataclass(frozen=True, eq=False)
class Graph:
    """Nodes come after their sources, and inputs in the model's order."""

    nodes: tuple[Primitive, ...]
    outputs: tuple[Tensor, ...]

    @cached_property
    def inputs(self) -> list[Input]:
        return [node for node in self.nodes if isinstance(node, Input)]

    @cached_property
    def producers(self) -> dict[Tensor, Primitive]:
        return {node.result: node for node in self.nodes}

    @cached_property
    def consumers(self) -> dict[Tensor, list[Primitive]]:
        consumers: dict[Tensor, list[Primitive]] = {node.result: [] for node in self.nodes}
        for node in self.nodes:
            for source in node.sources:
                consumers[source].append(node)
        return consumers

    @cached_property
    def layers(self) -> dict[str, list[Primitive]]:
        """Each layer's nodes; the last one gives the layer's output."""
        layers: dict[str, list[Primitive]] = {}
        for node in self.nodes:
            layers.setdefault(node.layer, []).append(node)
        return layers

    @cached_property
    def weighted_sums(self) -> list[WeightedSum]:
        return [node for node in self.nodes if isinstance(node, WeightedSum)]

    @property
    def bit_operations(self) -> int:
        """For each product in one sample, the width of one factor times that of the other."""
        dots = self.weighted_sums
        return sum(dot.result.size * len(dot.matrix) * dot.weights.width * dot.sources[0].width for dot in dots)

    def run(self, inputs: Sequence[np.ndarray], wanted: Sequence[Tensor]) -> list[np.ndarray]:
        """The reference result for one batch of input codes."""
        codes = {node.result: x for node, x in zip(self.inputs, inputs, strict=True)}
        for node in self.nodes:
            if not isinstance(node, Input):
                codes[node.result] = node.run(*(codes[source] for source in node.sources))
            for source in set(node.sources):
                if self.consumers[source][-1] is node and source not in wanted:
                    del codes[source]
        return [codes[tensor].astype(tensor.dtype) for tensor in wanted]


def layer_constants(nodes: Sequence[Primitive]) -> Iterator[tuple[str, Parameter]]:
    for node in nodes:
        yield from node.constants().items()


def narrowing(nodes: Sequence[Primitive]) -> Primitive:
    """The node that gives a layer its format."""
    return nodes[-2] if isinstance(nodes[-1], Truncate) else nodes[-1]
