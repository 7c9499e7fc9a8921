"""Opens an ONNX file, and hands its inputs and nodes to a walker."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from fxnn._support.errors import FxnnError
from fxnn._support.extras import require
from fxnn._support.geometry import Shape
from fxnn.model.building.builder import MAX_LAYERS
from fxnn.readers.onnx.masks import maskable_tensors
from fxnn.readers.onnx.names import layer_names, own_name
from fxnn.readers.onnx.node import INTEGER_TYPES, Node
from fxnn.readers.onnx.operators.quantized import DOMAINS, QUANTIZED
from fxnn.readers.onnx.operators.sequences import RECURRENT
from fxnn.readers.onnx.walking import Walker
from fxnn.readers.report import OpenInputs, Reading, reading_of, with_open_lengths

_MAX_NODES = 10 * MAX_LAYERS  # Exporters spend several nodes on each reshape.
_PASS_ON_THE_LAYOUT = ("Slice", "Split", "Gather", "Unsqueeze", "Identity", "QuantizeLinear", "DequantizeLinear")


def read_onnx(path: Path) -> Reading:
    onnx = require("onnx", "onnx", "Reading an ONNX file")
    return read_proto(onnx.load(path, format="protobuf", load_external_data=False), path)


def read_proto(proto: Any, path: Path, lengths: Shape = ()) -> Reading:
    require("onnx", "onnx", "Reading an ONNX model")
    from fxnn.readers.onnx.attributes import array_of, options_of

    graph = proto.graph
    if len(graph.node) > _MAX_NODES:
        raise FxnnError(f"its {len(graph.node):,} nodes are past the limit of {_MAX_NODES:,}. Split the model.")
    opset = max((entry.version for entry in proto.opset_import if entry.domain in ("", "ai.onnx")), default=0)

    constants = {tensor.name: array_of(tensor, path.parent) for tensor in graph.initializer}
    walker = Walker(constants, OpenInputs(lengths), partial(_float_shapes, proto))
    batch_second = _with_the_batch_second(graph)
    for source in graph.input:
        if source.name not in walker.values:
            shape = [max(axis.dim_value, 0) for axis in source.type.tensor_type.shape.dim]
            walker.add_input(source.name, shape, source.name in batch_second and len(shape) == 3)
            if walker.open_inputs.frame or _is_convolutional(graph):
                walker.put_channels_last(source.name)
            walker.integer_types[source.name] = INTEGER_TYPES.get(source.type.tensor_type.elem_type, "")
    former_names = {}
    maskable = maskable_tensors(graph)
    for entry, name in zip(graph.node, layer_names(graph.node, proto.producer_name)):
        former_names[name] = own_name(entry)
        is_known = entry.domain in ("", "ai.onnx") or (entry.domain in DOMAINS and entry.op_type in QUANTIZED)
        kind = entry.op_type if is_known else f"{entry.domain}.{entry.op_type}"
        node = Node(
            walker.builder,
            kind,
            options_of(entry, opset, path.parent),
            opset,
            walker.batch,
            outputs=tuple(entry.output),
            may_mask=maskable.issuperset(entry.output),
            has_open_batch=walker.has_open_batch,
        )
        walker.add_node(name, node, list(entry.input), list(entry.output))

    summary = [replace(layer, former_name=former_names.get(layer.name, "")) for layer in walker.summary]
    reading = reading_of(str(path), path.stem, walker.builder, summary, partial(walker.outputs, graph.output))
    return with_open_lengths(partial(read_proto, proto, path), reading, walker.open_inputs)


def _is_convolutional(graph: Any) -> bool:
    kinds = {node.op_type for node in graph.node}
    return "Conv" in kinds and kinds.isdisjoint(("Gemm", "MatMul", "Flatten", "GlobalAveragePool"))


def _float_shapes(proto: Any) -> dict[str, Shape]:
    """A length that is open is zero."""
    import onnx

    try:
        graph = onnx.shape_inference.infer_shapes(proto).graph
    except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError):
        return {}
    types = {each.name: each.type.tensor_type for each in (*graph.input, *graph.value_info, *graph.output)}
    floats = {name: each for name, each in types.items() if each.elem_type == onnx.TensorProto.FLOAT}
    return {name: tuple(axis.dim_value for axis in each.shape.dim) for name, each in floats.items()}


def _with_the_batch_second(graph: Any) -> set[str]:
    """A recurrent operator takes its steps and its states so, unless its `layout` says otherwise.

    The states of stacked layers come in one tensor, of which each layer takes a part.
    """
    steps: set[str] = set()
    states: set[str] = set()
    for node in reversed(graph.node):
        if node.op_type in RECURRENT and not any(each.name == "layout" and each.i for each in node.attribute):
            steps.update(node.input[:1])
            states.update(node.input[5:7])
        elif node.op_type in _PASS_ON_THE_LAYOUT:
            steps.update(node.input[:1] if node.op_type.endswith("Linear") and steps.intersection(node.output) else ())
            states.update(node.input[:1] if states.intersection(node.output) else ())
    return steps | states
