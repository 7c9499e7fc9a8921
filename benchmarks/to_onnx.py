"""A float model as ONNX, for the models that come with no such file."""

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

import fxnn
from fxnn.model import operations as ops


class Writer:
    """Calling it adds an operator, and gives the name of its result."""

    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def __call__(self, kind: str, *inputs: str | np.ndarray | None, **options: object) -> str:
        names = []
        for item in (item for item in inputs if item is not None):
            if isinstance(item, np.ndarray):
                self.constants.append(numpy_helper.from_array(item.copy(), f"constant{len(self.constants)}"))
            names.append(item if isinstance(item, str) else self.constants[-1].name)
        self.nodes.append(helper.make_node(kind, names, [f"value{len(self.nodes)}"], **options))
        return self.nodes[-1].output[0]

    def file(self, model: fxnn.Model, result: str) -> bytes:
        source = helper.make_tensor_value_info("x", TensorProto.FLOAT, ["n", *model.input_shapes[0]])
        output = helper.make_tensor_value_info(result, TensorProto.FLOAT, None)
        graph = helper.make_graph(self.nodes, "model", [source], [output], self.constants)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9).SerializeToString()


def to_onnx(model: fxnn.Model) -> bytes:
    add = Writer()
    values = {model.layers[0].name: add("Transpose", "x", perm=[0, 3, 1, 2])}
    for layer in model.layers[1:]:
        inputs = [values[name] for name in layer.inputs]
        match operation := layer.operation:
            case ops.Linear(window=None):
                result = add("Gemm", *inputs, operation.kernel, operation.bias)
            case ops.Linear(window=window):
                kernel = operation.matrix.reshape(*window.size, -1, operation.channels).transpose(3, 2, 0, 1)
                options = {"strides": window.strides, "pads": np.ravel(window.padding, "F").tolist()}
                result = add("Conv", *inputs, kernel, operation.bias, group=operation.groups, **options)
            case ops.Pool(maximum=False):
                result = add(
                    "AveragePool", *inputs, kernel_shape=operation.window.size, strides=operation.window.strides
                )
            case _:
                result = add({ops.Sum: "Add", ops.Reshape: "Flatten", ops.Softmax: "Softmax"}[type(operation)], *inputs)
        values[layer.name] = add("Relu", result) if layer.activation else result
    return add.file(model, values[model.outputs[0]])


def _dense(add: Writer, model: fxnn.Model, name: str, x: str) -> str:
    layer = model.by_name[name]
    result = add("Add", add("MatMul", x, layer.operation.matrix), layer.operation.bias)
    return add(layer.activation.name.title(), result) if layer.activation else result


def mnist_lstm(model: fxnn.Model) -> bytes:
    """With ONNX's own LSTM, which onnxruntime runs as one kernel."""
    add = Writer()

    def in_onnx_order(array: np.ndarray) -> np.ndarray:
        return np.concatenate([np.split(array.T, 4)[gate] for gate in (0, 3, 1, 2)])[None]

    x = add("Transpose", "x", perm=[1, 0, 2])
    for name in ("lstm", "lstm_1"):
        first, second = (model.by_name[f"{name}_{part}"].operation for part in ("input", "recurrent"))
        weights, recurrent, bias = map(in_onnx_order, (first.kernel, second.kernel, first.bias))
        gate = {"sigmoid": "Sigmoid", "hard_sigmoid": "HardSigmoid"}[
            model.by_name[f"{name}_input_gate"].activation.name
        ]
        options = {"hidden_size": len(second.kernel), "activations": [gate, "Relu", "Relu"]}
        x = add("Squeeze", add("LSTM", x, weights, recurrent, np.hstack([bias, 0 * bias]), **options), np.array([1]))
    x = add("Gather", x, np.array(-1))
    for name in ("dense", "dense_1", "dense_2"):
        x = _dense(add, model, name, x)
    return add.file(model, add("Softmax", x))


def mnist_transformer(model: fxnn.Model) -> bytes:
    """With ONNX's own LayerNormalization and Gelu, which onnxruntime runs as one kernel each."""
    add, conv = Writer(), model.by_name["conv1d"].operation

    def heads(name: str, order: list[int]) -> str:
        projected = _dense(add, model, f"multi_head_attention_{name}", x)
        return add("Transpose", add("Reshape", projected, np.array([0, 0, 2, -1])), perm=order)

    def normalized(name: str, terms: tuple[str, str]) -> str:
        scale = model.by_name[name].operation
        return add("LayerNormalization", add("Add", *terms), scale.kernel, scale.bias, epsilon=1e-3)

    options = {"strides": conv.window.strides, "pads": conv.window.padding[0]}
    x = add("Conv", add("Transpose", "x", perm=[0, 2, 1]), conv.kernel.T, conv.bias, **options)
    x = add("Transpose", add("Relu", x) if model.by_name["conv1d"].activation else x, perm=[0, 2, 1])
    weights = add("Softmax", add("MatMul", heads("query", [0, 2, 1, 3]), heads("key", [0, 2, 3, 1])))
    mixed = add("Transpose", add("MatMul", weights, heads("value", [0, 2, 1, 3])), perm=[0, 2, 1, 3])
    attended = _dense(add, model, "multi_head_attention", add("Reshape", mixed, np.array([0, 0, -1])))
    x = normalized("layer_normalization", (x, attended))
    x = normalized("layer_normalization_1", (x, _dense(add, model, "dense", _dense(add, model, "dense_1", x))))
    return add.file(model, add("Softmax", _dense(add, model, "dense_2", add("Flatten", x))))
