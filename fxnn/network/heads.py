"""How a network ends: in scores, in the logits before them, or in a class."""

import math
from dataclasses import replace

import numpy as np

from fxnn._support.errors import FxnnError, check_choice
from fxnn.formats.fixed import Fixed
from fxnn.graph import primitives as p
from fxnn.graph.graph import Graph
from fxnn.graph.tensor import MAX_OPERAND_WIDTH, Parameter, Tensor
from fxnn.model.heads import ending_of, for_output, head_of
from fxnn.model.model import Model
from fxnn.network.integer import IntegerNetwork


def with_classes(model: Model, logits: Graph) -> Graph:
    deciders = [_decider(model, name, tensor) for name, tensor in zip(model.outputs, logits.outputs)]
    return Graph((*logits.nodes, *deciders), tuple(node.result for node in deciders))


def with_output(network: IntegerNetwork, output: str) -> IntegerNetwork:
    """Nothing is quantized anew, so a head that was left out cannot come back."""
    check_choice("output", output, ("scores", "logits", "class"))
    if output == network.output:
        return network
    network.model.check_is_neural()
    if output == "scores":
        raise FxnnError(f"the network ends in its {network.output}, and has no scores. Quantize its model again.")
    graph = network.graph
    if network.output == "class":
        deciders = [graph.producers[tensor] for tensor in graph.outputs]
        graph = Graph(graph.nodes[: -len(deciders)], tuple(node.sources[0] for node in deciders))
    elif network.output == "scores":
        graph = _without_heads(network.model, graph)
    return replace(network, output=output, graph=with_classes(network.model, graph) if output == "class" else graph)


def _without_heads(model: Model, graph: Graph) -> Graph:
    remaining = for_output(model, "logits").by_name
    changed: dict[str, list[p.Primitive]] = {}
    for output in model.outputs:
        if head_of(model, output):
            *later, head = ending_of(model, output)
            changed |= {layer.name: [_only_moving(graph.layers[layer.name])] for layer in later}
            own = graph.layers[head.name]
            changed[head.name] = _before_sigmoid(head.name, own) if head.activation else [_passed_on(own[0])]

    nodes: list[p.Primitive] = []
    results: dict[Tensor, Tensor] = {}  # For each of the old graph's tensors, the new one.
    for name, own in graph.layers.items():
        if name not in remaining:
            continue
        for node in changed.get(name, own):
            nodes.append(replace(node, sources=tuple(results[source] for source in node.sources)))
            results[node.result] = nodes[-1].result
        results[own[-1].result] = nodes[-1].result
    return Graph(tuple(nodes), tuple(results[tensor] for tensor in graph.outputs))


def _only_moving(nodes: list[p.Primitive]) -> p.Primitive:
    """For a layer after a head, whose rounding was made for scores."""
    moves = [node for node in nodes if isinstance(node, p.Reshape | p.Rearrange)]
    return replace(moves[-1] if moves else _passed_on(nodes[0]), sources=nodes[0].sources, meaning=None)


def _before_sigmoid(name: str, nodes: list[p.Primitive]) -> list[p.Primitive]:
    tables = [place for place, node in enumerate(nodes) if isinstance(node, p.Lookup)]
    if not tables:
        raise FxnnError(f"layer {name!r}: its sigmoid is merged with its sums. Give --output to the model's own file.")
    kept = nodes[: tables[0]] or [_passed_on(nodes[0])]
    if isinstance(index := kept[-1], p.Requantize) and index.role == "index":
        # An index stops where the sigmoid is flat, and logits must go on.
        width = min(max(index.sources[0].signed_width - int(index.shifts.min()), 2), MAX_OPERAND_WIDTH)
        kept[-1] = replace(index, format=replace(index.format, width=width), role="activations")
    return kept


def _passed_on(node: p.Primitive) -> p.Primitive:
    """In its place, a node that gives its first input."""
    return p.Reshape(node.layer, node.sources[:1], node.sources[0].shape)


def _decider(model: Model, output: str, scores: Tensor) -> p.Primitive:
    name = f"{output.removesuffix('_softmax')}_class"
    if scores.shape[-1] > 1:
        return p.ArgMax(name, (scores,))
    if head_of(model, output) != "sigmoid":
        raise FxnnError(f"layer {output!r} gives one number, not classes. Leave out `output: class`.")
    if scores.zero_point:
        least_positive = np.array([[math.floor(scores.zero_point) + 1]])
        return p.Threshold(name, (scores,), least_positive, np.ones(1, int), Parameter(np.arange(2), 1, False, (0,)))
    return p.Requantize(name, (scores,), Fixed(1, 0, signed=False, rounding="ceil"), role="class")
