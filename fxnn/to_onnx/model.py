"""Puts a network's steps together as a whole ONNX model, and says where that can differ from the emulator."""

from typing import Any

from fxnn._support.diagnostics import Diagnostic, note
from fxnn._support.errors import check_choice, first_few, located
from fxnn._support.progress import tracked
from fxnn._support.version import VERSION
from fxnn.graph.graph import Graph
from fxnn.graph.tensor import Tensor
from fxnn.to_onnx.dialects import DIALECTS, QONNX_DOMAIN, Dialect
from fxnn.to_onnx.steps import Steps
from fxnn.to_onnx.writer import Value, Writer, onnx

_IR_VERSION = 10  # That of the newest operators that are used, so that older runtimes open the file.


def onnx_model(graph: Graph, title: str, form: str) -> tuple[Any, list[Diagnostic]]:
    form = str(form).strip().lower()
    check_choice("form of ONNX", form, DIALECTS)
    dialect = DIALECTS[form]
    input_names = [node.layer for node in graph.inputs]
    output_names = _output_names(graph, input_names)
    writer = Writer([*input_names, *output_names])
    steps = Steps(graph, writer, dialect)
    values: dict[Tensor, Value] = {}
    for node in tracked(graph.nodes, "step"):
        writer.layer = node.layer
        sources = [values[source] for source in node.sources] or [Value.plain(node.layer, node.result.shape)]
        with located(f"layer {node.layer!r}"):
            value = steps.write(node, sources)
        is_same_rank = len(value.order) == len(node.result.shape)
        values[node.result] = (
            value._replace(shape=node.result.shape) if is_same_rank else Value.plain(value.name, node.result.shape)
        )
    for tensor, name in zip(graph.outputs, output_names):
        writer.layer = graph.producers[tensor].layer
        _finish(writer, values[tensor], tensor, name, is_only=len(graph.outputs) == 1)

    inputs = [_port(node.layer, node.result, dialect) for node in graph.inputs]
    outputs = [_port(name, tensor, dialect) for name, tensor in zip(output_names, graph.outputs)]
    body = onnx.helper.make_graph(writer.nodes, title, inputs, outputs, writer.constants)
    remarks = " ".join(f"In {first_few(map(repr, layers))}, {how}." for how, layers in writer.inexact.items())
    inexact = note("onnx-inexact", f"{dialect.title} cannot express every step exactly. {remarks}")
    return _with_header(body, dialect, remarks), [inexact] if remarks else []


def _output_names(graph: Graph, taken: list[str]) -> list[str]:
    names: list[str] = []
    for tensor in graph.outputs:
        name = graph.producers[tensor].layer
        while name in (*taken, *names):
            name += "_output"
        names.append(name)
    return names


def _finish(writer: Writer, value: Value, tensor: Tensor, name: str, is_only: bool) -> None:
    """Gives an output its real values, fxnn's order of axes, and its name."""
    if tensor.meaning:
        value = writer.times(writer.plus(value, -tensor.meaning.zero_point), tensor.meaning.scale)
    value = writer.channels_last(value)
    if not (is_only and writer.nodes[-1].output[0] == value.name):
        writer.apply("Identity", value)
    writer.nodes[-1].output[0] = name


def _port(name: str, tensor: Tensor, dialect: Dialect) -> Any:
    return onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [dialect.batch, *tensor.shape])


def _with_header(body: Any, dialect: Dialect, remarks: str) -> Any:
    opsets = [onnx.helper.make_opsetid("", dialect.opset)]
    opsets += [onnx.helper.make_opsetid(QONNX_DOMAIN, 1)] * any(node.domain for node in body.node)
    header = {"producer_name": "fxnn", "producer_version": VERSION, "doc_string": remarks, "ir_version": _IR_VERSION}
    model = onnx.helper.make_model(body, opset_imports=opsets, **header)
    # QONNX's tools want every tensor's shape. Its quantizers keep theirs, as an Identity does, which ONNX knows.
    plain = onnx.ModelProto.FromString(model.SerializeToString())
    for node in (node for node in plain.graph.node if node.domain):
        node.CopyFrom(onnx.helper.make_node("Identity", node.input[:1], node.output))
    model.graph.value_info.extend(onnx.shape_inference.infer_shapes(plain, strict_mode=True).graph.value_info)
    return model
