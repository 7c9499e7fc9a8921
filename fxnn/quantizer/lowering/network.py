"""From a model and its plan to the integer graph."""

import math

import numpy as np

from fxnn._support.errors import FxnnError, located
from fxnn.formats.fixed import Fixed
from fxnn.graph import primitives as p
from fxnn.graph.graph import Graph
from fxnn.graph.tensor import Parameter, Tensor
from fxnn.model.decoding import decoding
from fxnn.model.heads import for_output, head_of
from fxnn.model.model import Model
from fxnn.quantizer.lowering.activations import lower_activation
from fxnn.quantizer.lowering.emitter import Emitter
from fxnn.quantizer.lowering.operations import lower_operation
from fxnn.quantizer.plan import Plan


def lower(model: Model, plan: Plan) -> Graph:
    nodes: list[p.Primitive] = []
    results: dict[str, Tensor] = {}
    for layer in decoding(for_output(model, plan.output), plan.encodings).layers:
        out, own = Emitter(layer, [results[name] for name in layer.inputs]), plan.layers[layer.name]
        with located(f"layer {layer.name!r}"):
            results[layer.name] = lower_activation(out, own, lower_operation(out, own))
        nodes += out.nodes
    if plan.output != "class":
        return Graph(tuple(nodes), tuple(results[name] for name in model.outputs))
    deciders = [_decider(model, name, results[name]) for name in model.outputs]
    return Graph((*nodes, *deciders), tuple(node.result for node in deciders))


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
