"""Follows an ONNX graph. Shape arithmetic is done here with numpy, for a batch of one."""

from pathlib import Path
from typing import Any

import numpy as np

from fxnn._support.errors import FxnnError
from fxnn._support.extras import require
from fxnn.model.builder import MAX_LAYERS, Builder, Codes, Value
from fxnn.model.model import SourceLayer
from fxnn.model.quantizers import Grid
from fxnn.readers.onnx.constants import FOLDERS
from fxnn.readers.onnx.lowerings import LOWERINGS, Node
from fxnn.readers.onnx.quantized import DOMAINS, MOVES, QUANTIZED, Coded, Weights
from fxnn.readers.report import Reading, describe

_MAX_NODES = 10 * MAX_LAYERS  # Exporters spend several nodes on each reshape.


def read_onnx(path: Path) -> Reading:
    onnx = require("onnx", "onnx", "Reading an ONNX file")
    proto = onnx.load(path, format="protobuf", load_external_data=False)
    graph = proto.graph
    if len(graph.node) > _MAX_NODES:
        raise FxnnError(f"its {len(graph.node):,} nodes are past the limit of {_MAX_NODES:,}. Split the model.")
    opset = next(entry.version for entry in proto.opset_import if entry.domain in ("", "ai.onnx"))

    def array(tensor: Any) -> np.ndarray:
        # onnx itself refuses a weights file outside the model's folder.
        return np.asarray(onnx.numpy_helper.to_array(tensor, str(path.parent)))

    def attribute(entry: Any) -> Any:
        value = onnx.helper.get_attribute_value(entry)
        if isinstance(value, onnx.TensorProto):
            return array(value)
        return value.decode() if isinstance(value, bytes) else value

    walker = _Walker({tensor.name: array(tensor) for tensor in graph.initializer})
    for source in graph.input:
        if source.name not in walker.values:
            walker.add_input(source.name, [axis.dim_value for axis in source.type.tensor_type.shape.dim])
    for entry in graph.node:
        is_known = entry.domain in ("", "ai.onnx") or (entry.domain in DOMAINS and entry.op_type in QUANTIZED)
        kind = entry.op_type if is_known else f"{entry.domain}.{entry.op_type}"
        options = {item.name: attribute(item) for item in entry.attribute}
        node = Node(walker.builder, kind, options, opset, walker.batch)
        walker.add_node(entry.name or entry.output[0], node, list(entry.input), list(entry.output))

    summary = tuple(walker.summary)
    if any(layer.problem for layer in summary):
        return Reading(str(path), summary, None)
    outputs = [walker.values[output.name] for output in graph.output]
    if not all(isinstance(output, Value) for output in outputs):
        raise FxnnError("one of its outputs is a constant, or a node's second output. Export the model without it.")
    return Reading(str(path), summary, walker.builder.model(path.stem, outputs, summary))


class _Unknown:
    """The output of a node that fxnn cannot run."""


class _Walker:
    def __init__(self, constants: dict[str, np.ndarray]) -> None:
        self.values: dict[str, Any] = {"": None, **constants}
        self.codes: dict[str, Codes] = {}  # Of the constants that came quantized.
        self.grids: dict[str, Grid] = {}  # Of the tensors that the file holds as integers.
        self.builder = Builder()
        self.summary: list[SourceLayer] = []
        self.batch = 1

    def add_input(self, name: str, lengths: list[int]) -> None:
        self.builder.origin = (name, "InputLayer")
        if len(lengths) < 2 or 0 in lengths[1:]:
            problem = "it needs a batch axis first, and fixed lengths after it. Export the model that way."
            self.values[name] = _Unknown
            self.summary.append(SourceLayer(name, "InputLayer", problem=problem))
        else:
            self.batch = lengths[0] or 1
            self.values[name] = self.builder.input(tuple(lengths[1:]))
            self.summary.append(SourceLayer(name, "InputLayer", tuple(lengths[1:])))

    def add_node(self, name: str, node: Node, input_names: list[str], output_names: list[str]) -> None:
        inputs = [self.values[source] for source in input_names]
        self.values |= dict.fromkeys(filter(None, output_names), _Unknown)
        unknown = any(item is _Unknown for item in inputs)
        takes_tensor = any(isinstance(item, Value) for item in inputs)
        if node.kind in FOLDERS and (node.kind == "Shape" or not takes_tensor):
            if not unknown:
                shapes = [np.broadcast_to(0, (self.batch, *x.shape)) if isinstance(x, Value) else x for x in inputs]
                self.values[output_names[0]] = np.asarray(FOLDERS[node.kind](node.options, *shapes))
                if node.kind in MOVES and (codes := self.codes.get(input_names[0])):
                    steps = FOLDERS[node.kind](node.options, codes.steps, *inputs[1:])
                    self.codes[output_names[0]] = codes._replace(steps=steps)
            return
        name = name.strip("/")
        self.builder.origin = (name, node.kind)
        node.codes = {place: self.codes[source] for place, source in enumerate(input_names) if source in self.codes}
        result, problem = None, None
        try:
            if node.kind in QUANTIZED:
                QUANTIZED[node.kind].check(node.options)
            else:
                node.check()
            if not unknown:
                self._keep(output_names[0], self._lowered(node, input_names))
                result = self.values[output_names[0]]
        except FxnnError as error:
            problem = str(error)
        if isinstance(result, np.ndarray) or (node.kind == "DequantizeLinear" and not problem):
            return
        weights = [item for item in inputs if isinstance(item, np.ndarray) and item.dtype.kind == "f"]
        if node.kind in QUANTIZED:  # Its other constants are scales and zero points.
            weights = self.builder.weights_of(name) if node.kind in ("QLinearConv", "QLinearMatMul", "QGemm") else []
        self.summary.append(describe(name, node.kind, result.shape if result else None, weights, problem))

    def _keep(self, name: str, result: Value | np.ndarray | Coded | Weights) -> None:
        if isinstance(result, Weights):
            self.values[name], self.codes[name] = result
        elif isinstance(result, Coded):
            self.values[name] = result.value
            self.grids |= {name: result.grid} if result.grid else {}
        else:
            self.values[name] = result

    def _lowered(self, node: Node, names: list[str]) -> Value | np.ndarray | Coded | Weights:
        inputs, grids = [self.values[name] for name in names], [self.grids.get(name) for name in names]
        takes_codes = node.kind in ("DequantizeLinear", "QGemm") or node.kind.startswith("QLinear")
        if takes_codes:
            inputs = [Coded(x, grid) if isinstance(x, Value) else x for x, grid in zip(inputs, grids)]
            if any(isinstance(x, Coded) and not x.grid and x.value.layer.inputs for x in inputs):
                raise FxnnError("its input does not come from a quantizer. Quantize the model with a static method.")
        elif any(grids) and node.kind not in MOVES:
            raise FxnnError("it works on integer codes, which is not supported. Export the model in the QDQ form.")
        try:
            result = (QUANTIZED | LOWERINGS)[node.kind].function(node, *inputs)
            return Coded(result, grids[0]) if node.kind in MOVES else result
        except (AttributeError, KeyError, ValueError, TypeError, IndexError) as error:
            raise FxnnError(
                f"this use of {node.kind} is not supported ({error}). Weights and shapes must be constants."
            ) from error
