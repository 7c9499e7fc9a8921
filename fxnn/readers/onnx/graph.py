"""Follows an ONNX graph. Shape arithmetic is done here with numpy, for a batch of one."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from fxnn._support.errors import FxnnError
from fxnn._support.extras import require
from fxnn.data.recordings import USUAL_STEPS
from fxnn.model.building.builder import MAX_LAYERS, Builder, Codes, Value
from fxnn.model.model import SourceLayer
from fxnn.model.quantizers import Grid
from fxnn.readers.onnx.constants import FOLDERS
from fxnn.readers.onnx.lifting import results_of
from fxnn.readers.onnx.lowerings import LOWERINGS, Lifted, Node, Tokens
from fxnn.readers.onnx.quantized import DOMAINS, MOVES, QUANTIZED, Coded, Weights
from fxnn.readers.onnx.sequences import RECURRENT
from fxnn.readers.report import Reading, describe, with_open_length

_MAX_NODES = 10 * MAX_LAYERS  # Exporters spend several nodes on each reshape.


def read_onnx(path: Path, steps: int = USUAL_STEPS) -> Reading:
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

    walker = _Walker({tensor.name: array(tensor) for tensor in graph.initializer}, steps)
    # A recurrent operator takes the steps first and the batch second, unless its `layout` says otherwise.
    recurrent = (node for node in graph.node if node.op_type in RECURRENT)
    steps_first = {node.input[0] for node in recurrent if not any(a.name == "layout" and a.i for a in node.attribute)}
    for source in graph.input:
        if source.name not in walker.values:
            lengths = [axis.dim_value for axis in source.type.tensor_type.shape.dim]
            walker.add_input(source.name, lengths, source.name in steps_first and len(lengths) == 3)
    for entry in graph.node:
        is_known = entry.domain in ("", "ai.onnx") or (entry.domain in DOMAINS and entry.op_type in QUANTIZED)
        kind = entry.op_type if is_known else f"{entry.domain}.{entry.op_type}"
        options = {item.name: attribute(item) for item in entry.attribute}
        node = Node(walker.builder, kind, options, opset, walker.batch, outputs=len(entry.output))
        walker.add_node(entry.name or entry.output[0], node, list(entry.input), list(entry.output))

    summary = tuple(walker.summary)
    if any(layer.problem for layer in summary):
        return Reading(str(path), summary, None)
    outputs = [walker.output(output.name) for output in graph.output]
    if not all(isinstance(output, Value) for output in outputs):
        raise FxnnError("one of its outputs is a constant, or a node's second output. Export the model without it.")
    reading = Reading(str(path), summary, walker.builder.model(path.stem, outputs, summary))
    return with_open_length(partial(read_onnx, path), reading, walker.open_axes)


class _Unknown:
    """The output of a node that fxnn cannot run."""


class _Walker:
    def __init__(self, constants: dict[str, np.ndarray], steps: int) -> None:
        self.steps = steps
        self.open_axes: list[int | None] = []
        self.values: dict[str, Any] = {"": None, **constants}
        self.codes: dict[str, Codes] = {}  # Of the constants that came quantized.
        self.grids: dict[str, Grid] = {}  # Of the tensors that the file holds as integers.
        self.builder = Builder()
        self.summary: list[SourceLayer] = []
        self.batch = 1

    def add_input(self, name: str, lengths: list[int], has_steps_first: bool) -> None:
        """A length that the file leaves open is zero."""
        self.builder.origin = (name, "InputLayer")
        batch, *sample = [lengths[1], lengths[0], lengths[2]] if has_steps_first else lengths or [0]
        if not sample or sample.count(0) > 1 or (0 in sample and len(sample) > 2):
            problem = "it needs a batch axis first, and fixed lengths after it. Export the model that way."
            self.values[name] = _Unknown
            self.summary.append(SourceLayer(name, "InputLayer", problem=problem))
            return
        self.batch = batch or 1
        self.open_axes.append(sample.index(0) if 0 in sample else None)
        x = self.builder.input(tuple(length or self.steps for length in sample))
        self.values[name] = Lifted(self.builder.viewed(x, (x.shape[0], 1, x.shape[1]))) if has_steps_first else x
        self.summary.append(SourceLayer(name, "InputLayer", x.shape))

    def output(self, name: str) -> Any:
        """One sample's part of it."""
        if not isinstance(result := self.values[name], Lifted):
            return result
        shape = list(result.value.shape)
        if 1 in shape[1:]:
            del shape[shape.index(1, 1)]
        return self.builder.viewed(result.value, shape)

    def add_node(self, name: str, node: Node, input_names: list[str], output_names: list[str]) -> None:
        inputs = [self.values[source] for source in input_names]
        self.values |= dict.fromkeys(filter(None, output_names), _Unknown)
        unknown = any(item is _Unknown for item in inputs)
        takes_tensor = any(item is not None and not isinstance(item, np.ndarray) for item in inputs) and not unknown
        reads_no_values = node.kind == "Shape" or (node.kind == "CastLike" and isinstance(inputs[0], np.ndarray))
        if node.kind in FOLDERS and (reads_no_values or not takes_tensor):
            if not unknown:
                shapes = list(map(self._as_array, inputs))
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
                results = self._lowered(node, input_names)
                for output, each in zip(output_names, results):
                    self._keep(output, each)
                result = results[0].value if isinstance(results[0], Coded | Lifted | Tokens) else results[0]
        except FxnnError as error:
            problem = str(error)
        if isinstance(result, np.ndarray | Weights) or (node.kind == "DequantizeLinear" and not problem):
            return
        weights = [item for item in inputs if isinstance(item, np.ndarray) and item.dtype.kind == "f"]
        if node.kind in QUANTIZED:  # Its other constants are scales and zero points.
            weights = self.builder.weights_of(name) if node.kind in ("QLinearConv", "QLinearMatMul", "QGemm") else []
        self.summary.append(describe(name, node.kind, getattr(result, "shape", None), weights, problem))

    def _as_array(self, x: Any) -> Any:
        """Zeros in the shape that the file gives a tensor."""
        x = x.value if isinstance(x, Tokens) else x
        if isinstance(x, Lifted | Value):
            return np.broadcast_to(np.float32(0), x.value.shape if isinstance(x, Lifted) else (self.batch, *x.shape))
        return x

    def _keep(self, name: str, result: Any) -> None:
        if not name:
            return
        if isinstance(result, Weights):
            self.values[name], self.codes[name] = result
        elif isinstance(result, Coded):
            self.values[name] = result.value
            self.grids |= {name: result.grid} if result.grid else {}
        else:
            self.values[name] = result

    def _lowered(self, node: Node, names: list[str]) -> list[Any]:
        inputs, grids = [self.values[name] for name in names], [self.grids.get(name) for name in names]
        takes_codes = node.kind in ("DequantizeLinear", "QGemm") or node.kind.startswith("QLinear")
        if takes_codes:
            inputs = [Coded(x, grid) if isinstance(x, Value) else x for x, grid in zip(inputs, grids)]
            if any(isinstance(x, Coded) and not x.grid and x.value.layer.inputs for x in inputs):
                raise FxnnError("its input does not come from a quantizer. Quantize the model with a static method.")
        elif any(grids) and node.kind not in MOVES:
            raise FxnnError("it works on integer codes, which is not supported. Export the model in the QDQ form.")
        try:
            results = results_of(node, (QUANTIZED | LOWERINGS)[node.kind].function, inputs)
            return [Coded(results[0], grids[0])] if node.kind in MOVES and grids[0] else results
        except (AssertionError, AttributeError, KeyError, ValueError, TypeError, IndexError) as error:
            raise FxnnError(
                f"this use of {node.kind} is not supported ({error}). Weights and shapes must be constants."
            ) from error
