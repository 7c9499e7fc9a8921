"""Recurrent and attention layers, against Keras 3, Keras 2 and onnxruntime."""

import numpy as np
import pytest
from random_keras import Maker, assert_matches, random_inputs, saved_forms
from support import SAMPLES, as_list, assert_same, quantize

import fxnn

# Each is a function of Keras's layers and of x, which is (steps, channels).
USES = {
    "LSTM": lambda L, x: L.LSTM(3, return_sequences=True, return_state=True)(x),
    "LSTM backwards": lambda L, x: L.LSTM(3, "relu", "hard_sigmoid", go_backwards=True, return_sequences=True)(x),
    "LSTM from a state": lambda L, x: L.LSTM(3, use_bias=False)(x, initial_state=L.LSTM(3, return_state=True)(x)[1:]),
    "GRU": lambda L, x: L.GRU(3, reset_after=False, return_state=True)(L.GRU(4, return_sequences=True)(x)),
    "SimpleRNN": lambda L, x: L.SimpleRNN(3, "linear")(L.SimpleRNN(2, return_sequences=True)(x)),
    "RNN": lambda L, x: L.RNN(L.GRUCell(3), return_sequences=True)(x),
    "Bidirectional": lambda L, x: L.Bidirectional(L.LSTM(2, return_sequences=True, return_state=True))(x),
    "Bidirectional merged": lambda L, x: [
        L.Bidirectional(L.GRU(2, return_sequences=mode != "sum"), mode)(x) for mode in ("sum", "mul", "ave")
    ],
    "Bidirectional apart": lambda L, x: L.Bidirectional(
        L.LSTM(2), None, backward_layer=L.LSTM(2, "relu", go_backwards=True)
    )(x),
    "Bidirectional unlike": lambda L, x: L.Bidirectional(
        L.LSTM(2, use_bias=False), backward_layer=L.GRU(3, go_backwards=True)
    )(x),
    "stacked cells": lambda L, x: L.RNN([L.LSTMCell(4), L.GRUCell(3, use_bias=False), L.LSTMCell(2)])(x),
    "stacked cells both ways": lambda L, x: L.Bidirectional(
        L.RNN([L.SimpleRNNCell(3), L.GRUCell(3)], return_sequences=True)
    )(x),
    "stacked states": lambda L, x: L.RNN([L.GRUCell(3), L.GRUCell(2)], return_state=True)(
        x, initial_state=[L.GRU(3)(x), L.GRU(2)(x)]
    ),
    "EinsumDense": lambda L, x: [
        L.EinsumDense("abc,cde->abde", (None, 2, 3), "relu", "de")(x),
        L.EinsumDense("abc,bcd->adb", (3, 6), bias_axes="b")(x),
        L.EinsumDense("abc,bd->adc", (2, 4), bias_axes="dc")(x),
        L.EinsumDense("...c,cd->...d", 5, bias_axes="d")(x),
    ],
    "RepeatVector": lambda L, x: L.TimeDistributed(L.Dense(2, "tanh"))(L.RepeatVector(3)(L.GRU(4)(x))),
    "TimeDistributed": lambda L, x: _at_each_step(L, L.Reshape((2, 6, 2))(x)),
    "MultiHeadAttention": lambda L, x: L.MultiHeadAttention(2, 3)(x, x),
    "MultiHeadAttention causal": lambda L, x: L.MultiHeadAttention(2, 3, 2)(x, x, use_causal_mask=True),
    "MultiHeadAttention across": lambda L, x: L.MultiHeadAttention(1, 3, use_bias=False, output_shape=5)(
        L.Cropping1D(1)(x), L.Dense(3)(x), key=x
    ),
    "Attention": lambda L, x: L.Attention(use_scale=True)([L.Dense(4)(x), x]),
    "LayerNormalization": lambda L, x: [L.LayerNormalization()(x), L.LayerNormalization([1, 2], center=False)(x)],
    "RMSNormalization": lambda L, x: getattr(L, "RMSNormalization", L.LayerNormalization)()(x),
}


def _at_each_step(layers, x):
    for layer in (layers.Conv1D(3, 2), layers.BatchNormalization(), layers.MaxPooling1D(2)):
        x = layers.TimeDistributed(layer)(x)
    return [layers.TimeDistributed(layer)(x) for layer in (layers.Flatten(), layers.GlobalAveragePooling1D())]


def assert_quantizes(model, x, expected):
    network = quantize(model, x, bits=20, config={"model": {"table_size": 65536}})
    assert_same(network.predict(x), network.predict(x, engine="numpy"))
    for mine, theirs in zip(as_list(network.predict(x)), expected, strict=True):
        assert np.abs(mine - theirs).max() <= 3e-3 * np.ptp(theirs)


@pytest.mark.parametrize("use", USES)
@pytest.mark.long_after(7)
def test_keras_layers_in_every_container(keras, use, tmp_path):
    start = keras.Input((6, 4))
    outputs = USES[use](keras.layers, start)
    outputs = list(outputs) if isinstance(outputs, tuple) else outputs
    model = Maker(keras, 0, False).with_random_weights(keras.Model(start, outputs))
    x = random_inputs(model, 0)
    ours, expected = assert_matches(model, saved_forms(model, tmp_path, saved_model=use == "LSTM"), x)
    assert_quantizes(ours, x, expected)


def test_an_embedding_takes_whole_tokens(keras, tmp_path):
    layers = keras.layers
    model = keras.Sequential([keras.Input((5,), dtype="int32"), layers.Embedding(3000, 4), layers.LSTM(3)])
    tokens = np.random.default_rng(0).integers(3000, size=(20, 5))
    ours, (expected,) = assert_matches(model, saved_forms(model, tmp_path), tokens)
    assert np.abs(quantize(ours, tokens).predict(tokens) - expected).max() < 0.05 * np.ptp(expected)


def test_the_position_embeddings_of_keras_hub():
    """The sample holds all three, and was saved and run with keras-hub 0.32."""
    model, known = fxnn.load_model(SAMPLES / "keras_hub_positions.keras"), np.load(SAMPLES / "keras_hub_positions.npz")
    assert np.abs(model.predict(known["x"]) - known["y"]).max() < 1e-6
    assert_quantizes(model, known["x"], [known["y"]])


@pytest.mark.parametrize(
    "use",
    [
        lambda L, x: L.LSTM(2)(L.Masking(name="culprit")(x)),
        lambda L, x: L.GRU(2)(L.Embedding(9, 3, mask_zero=True, name="culprit")(L.Flatten()(x))),
        lambda L, x: L.MultiHeadAttention(1, 2, name="culprit")(x, x, attention_mask=L.Dense(6)(x)),
    ],
)
def test_masks_are_refused_by_name(keras, use, tmp_path):
    start = keras.Input((6, 4))
    for source in saved_forms(keras.Model(start, use(keras.layers, start)), tmp_path):
        with pytest.raises(fxnn.FxnnError, match=r"'culprit'.*mask"):
            fxnn.load_model(source)


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("LSTM", 'direction="bidirectional"'),
        ("LSTM", 'direction="reverse", activations=["HardSigmoid", "Relu", "Softsign"]'),
        ("GRU", "linear_before_reset=0"),
        ("GRU", 'linear_before_reset=1, direction="bidirectional"'),
        ("RNN", 'activations=["Relu"]'),
    ],
)
def test_onnx_cells(kind, options, tmp_path):
    onnx, onnxruntime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")
    body = f"t = Transpose<perm=[1,0,2]>(x) a, b = {kind}<hidden_size=3, {options}>(t, W, R, B) "
    body += "y = Transpose<perm=[2,0,1,3]>(a) z = Transpose<perm=[1,0,2]>(b)"
    proto = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": 20]> g (float[n,6,4] x) => (y, z) {{{body}}}')
    directions, rows, random = (
        1 + ("bidi" in options),
        3 * {"LSTM": 4, "GRU": 3, "RNN": 1}[kind],
        np.random.default_rng(0),
    )
    for name, shape in {"W": (rows, 4), "R": (rows, 3), "B": (2 * rows,)}.items():
        values = random.normal(0, 0.5, (directions, *shape)).astype(np.float32)
        proto.graph.initializer.append(onnx.numpy_helper.from_array(values, name))
    onnx.save(proto, tmp_path / "cell.onnx")
    x = random.normal(size=(16, 6, 4)).astype(np.float32)
    expected = onnxruntime.InferenceSession(tmp_path / "cell.onnx").run(None, {"x": x})
    model = fxnn.load_model(tmp_path / "cell.onnx")
    for mine, theirs in zip(model.predict(x), expected, strict=True):
        assert mine.shape == theirs.shape and np.abs(mine - theirs).max() < 1e-5
    assert_quantizes(model, x, expected)
