"""From a model and its plan to the integer graph."""

from fxnn._support.errors import located
from fxnn.graph import primitives as p
from fxnn.graph.graph import Graph
from fxnn.graph.tensor import Tensor
from fxnn.model.decoding import decoding
from fxnn.model.heads import for_output
from fxnn.model.model import Model
from fxnn.network.heads import with_classes
from fxnn.quantizer.lowering.activations import lower_activation
from fxnn.quantizer.lowering.emitter import Emitter
from fxnn.quantizer.lowering.operations import lower_operation
from fxnn.quantizer.plan import Plan


def lower(model: Model, plan: Plan) -> Graph:
    nodes: list[p.Primitive] = []
    results: dict[str, Tensor] = {}
    for layer in decoding(for_output(model, plan.output), plan.encodings).layers:
        out = Emitter(layer, [results[name] for name in layer.inputs])
        own = plan.layers[layer.name]
        with located(f"layer {layer.name!r}"):
            results[layer.name] = lower_activation(out, own, lower_operation(out, own))
        nodes += out.nodes
    graph = Graph(tuple(nodes), tuple(results[name] for name in model.outputs))
    return with_classes(model, graph) if plan.output == "class" else graph
