"""One refusal names all that a file needs, also what only shows once a layer's input is known."""

import numpy as np
import pytest

import fxnn


def refusal(source):
    with pytest.raises(fxnn.FxnnError) as caught:
        fxnn.load_model(source)
    return [line for line in str(caught.value).splitlines() if line.startswith("  layer")]


def test_keras(keras, tmp_path):
    layers = keras.layers
    unknown, later = layers.UnitNormalization(name="first"), layers.Softmax([1, 2], name="second")
    keras.Sequential([keras.Input((3, 4)), unknown, layers.Dense(2), later]).save(tmp_path / "model.keras")
    first, second = refusal(tmp_path / "model.keras")
    assert "'first'" in first and "'second'" in second and "axis=[1, 2]" in second


def test_onnx():
    body = "a = Sin(x) b = Relu(a) c = Constant<value_float=3.0>() d = Pow(b, c) y = Cos(d)"
    text = f'<ir_version: 9, opset_import: ["": 20]> g (float[n,2] x) => (y) {{{body}}}'
    sine, power, cosine = refusal(pytest.importorskip("onnx").parser.parse_model(text))
    assert "(Sin)" in sine and "only a square" in power and "(Cos)" in cosine


def test_tflite(tmp_path):
    graph = pytest.importorskip("written_tflite").Graph()
    x = graph.operator("SIN", [graph.input((1, 2))], graph.tensor((1, 2)))
    x = graph.operator("RELU", [x], graph.tensor((1, 2)))
    operands = [x, graph.constant(np.eye(2, dtype=np.float32))]
    graph.operator("FULLY_CONNECTED", operands, graph.tensor((1, 2)), "FullyConnected", fusedActivationFunction=4)
    sine, dense = refusal(graph.saved(tmp_path))
    assert "(SIN)" in sine and "fused activation TANH" in dense


@pytest.mark.long
def test_what_a_loop_lacks_is_named_too(tmp_path):
    keras = pytest.importorskip("keras")
    from random_tflite import converted, saved

    layers = [keras.layers.Lambda(keras.ops.cos), keras.layers.SimpleRNN(2, keras.ops.sin)]
    content = converted(keras.Sequential([keras.Input((4, 3), batch_size=1), *layers]), kind="float32")
    cosine, sine = refusal(saved(tmp_path, content))
    assert "(COS)" in cosine and "(SIN)" in sine and "'while_" in sine
