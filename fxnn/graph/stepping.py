"""One step of a loop, as a graph of its own. The engine and the hardware each run that again and again."""

from dataclasses import replace
from typing import NamedTuple

from fxnn.graph import primitives as p
from fxnn.graph.graph import Graph, stand_in
from fxnn.graph.loops import Loop
from fxnn.graph.tensor import Tensor


class Step(NamedTuple):
    graph: Graph  # Its inputs are the feeds and then the states, and its outputs what is fed back.
    tensors: dict[Tensor, Tensor]  # For each of the loop's, that of one step.


def one_step(loop: Loop) -> Step:
    given = (*loop.feeds, *(state.result for state in loop.states))
    tensors = {tensor: replace(tensor, shape=(1, tensor.shape[-1])) for tensor in given}
    nodes: list[p.Primitive] = list(map(stand_in, tensors.values()))
    for node in loop.nodes:
        if not isinstance(node, p.State):
            nodes.append(replace(node, sources=tuple(tensors[source] for source in node.sources)))
            tensors[node.result] = nodes[-1].result
    return Step(Graph(tuple(nodes), tuple(tensors[tensor] for tensor in loop.states.values())), tensors)
