"""A network of primitives, and the numpy engine that runs it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np

from fxnn.formats.fixed import Fixed
from fxnn.graph.loops import Loop, loops_of
from fxnn.graph.primitives import (
    ChannelMultiply,
    Frames,
    History,
    Input,
    MatMul,
    Multiply,
    Primitive,
    Truncate,
    WeightedSum,
)
from fxnn.graph.tensor import MAX_OPERAND_WIDTH, Parameter, Tensor

_Node = TypeVar("_Node", bound=Primitive)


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
    def layer_results(self) -> dict[str, Tensor]:
        return {name: nodes[-1].result for name, nodes in self.layers.items()}

    @property
    def ports(self) -> tuple[Tensor, ...]:
        """The inputs, and then the outputs."""
        return (*(node.result for node in self.inputs), *self.outputs)

    @cached_property
    def loops(self) -> dict[Primitive, Loop]:
        """For each node that is part of a loop, that loop."""
        return {node: loop for loop in loops_of(self.nodes) for node in loop.nodes}

    @cached_property
    def weighted_sums(self) -> list[WeightedSum]:
        return [node for node in self.nodes if isinstance(node, WeightedSum)]

    @property
    def parameter_bits(self) -> int:
        return sum(constant.bits for name, constant in layer_constants(self.nodes) if name != "table")

    @property
    def bit_operations(self) -> int:
        """For each product in one sample, the width of one factor times that of the other."""
        return sum(
            node.result.size * node.sources[0].width * self._factor_bits(node) for node in self.nodes if node.sources
        )

    def _factor_bits(self, node: Primitive) -> int:
        """Of all that the first source is multiplied by, for one value of the result."""
        if isinstance(node, WeightedSum):
            return len(node.matrix) * node.weights.stored_width
        if isinstance(node, MatMul):
            return node.sources[0].shape[-1] * node.sources[1].width
        if isinstance(node, Multiply) and node in self.loops:
            return node.sources[1].width
        return node.multipliers.width if isinstance(node, ChannelMultiply) else 0

    def run(
        self, inputs: Sequence[np.ndarray], wanted: Sequence[Tensor], kept: dict[Primitive, np.ndarray] | None = None
    ) -> list[np.ndarray]:
        """The reference result for one batch of input codes.

        With `kept`, the samples are the blocks of one signal, and it holds what the nodes remember from call to call.
        """
        codes = {node.result: x for node, x in zip(self.inputs, inputs, strict=True)}
        for node in self.nodes:
            if (loop := self.loops.get(node)) and node is loop.nodes[0]:
                codes |= loop.state_codes(codes, kept)
            if isinstance(node, History) or (isinstance(node, Frames) and node.past):
                assert kept is not None
                codes[node.result], kept[node] = node.continued(codes[node.sources[0]], kept.get(node))
            elif node.result not in codes:
                codes[node.result] = node.run(*(codes[source] for source in node.sources))
            for source in set(node.sources):
                if self.consumers[source][-1] is node and source not in wanted:
                    del codes[source]
        return [codes[tensor].astype(tensor.dtype) for tensor in wanted]


def stand_in(tensor: Tensor) -> Input:
    """An input that gives this very tensor, so that a part of a graph can run alone."""
    node = Input("", (), tensor.shape, tensor.format if tensor.width <= MAX_OPERAND_WIDTH else Fixed(1, 0))
    return node.giving(tensor)


def layer_constants(nodes: Sequence[Primitive]) -> Iterator[tuple[str, Parameter]]:
    for node in nodes:
        yield from node.constants().items()


def narrowing(nodes: Sequence[Primitive]) -> Primitive:
    """The node that gives a layer its format."""
    return nodes[-2] if isinstance(nodes[-1], Truncate) else nodes[-1]


def first_of(nodes: Sequence[Primitive], kind: type[_Node]) -> _Node | None:
    return next((node for node in nodes if isinstance(node, kind)), None)
