"""A network of primitives, and the numpy engine that runs it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fxnn.graph.primitives import Input, Magnify, Primitive, Truncate, WeightedSum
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
        factors = [(dot, len(dot.matrix) * dot.weights.stored_width) for dot in self.weighted_sums]
        total = sum(dot.result.size * bits * dot.sources[0].width for dot, bits in factors)
        scales = [node for node in self.nodes if isinstance(node, Magnify)]
        return total + sum(node.result.size * node.multipliers.width * node.sources[0].width for node in scales)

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


def multipliers_of(nodes: Sequence[Primitive]) -> np.ndarray | None:
    """The real values by which a layer multiplies its sums, if it does."""
    found = (node.multipliers for node in nodes if isinstance(node, Magnify))
    return next((np.ldexp(each.unscaled, -each.frac_bits[0]) for each in found), None)
