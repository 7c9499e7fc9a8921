"""TFLite files with loops and variables, against tflite-micro and LiteRT."""

import numpy as np
import pytest
from random_streams import random_stream, wake_word_codes, with_outputs
from random_tflite import converted, converted_function, litert_results, micro_results, random_codes, saved
from simulation import proven, proven_on_the_npu
from support import assert_same, cli, quantize, shared

import fxnn

keras, tf = pytest.importorskip("keras"), pytest.importorskip("tensorflow")
pytest.importorskip("tflite_micro")
pytestmark = pytest.mark.filterwarnings("ignore::fxnn.FxnnWarning")
L = keras.layers
WAKE_WORD_LOGIT = 67  # The tensor before its sigmoid, which noise leaves at zero.
LOOPS = {
    "LSTM": lambda x: L.LSTM(4, bias_initializer="random_normal")(x),
    "GRU": lambda x: L.Dense(2)(L.GRU(4, return_sequences=True, reset_after=False)(L.GRU(3, return_sequences=True)(x))),
    "both ways": lambda x: L.Bidirectional(L.SimpleRNN(3, return_sequences=True))(x),
    "from a state": lambda x: L.GRU(4)(L.RepeatVector(3)(x[:, 0]), initial_state=L.GRU(4)(x)),
    "stacked cells": lambda x: L.RNN([L.LSTMCell(3), L.GRUCell(2)])(x),
}


def signal(*shape):
    return np.random.default_rng(0).normal(size=shape).astype(np.float32)


def assert_near(ours, theirs, decibels):
    assert 10 * np.log10(np.var(theirs) / np.mean(np.square(ours - theirs) + 1e-20)) > decibels


@pytest.mark.parametrize("use", LOOPS)
@pytest.mark.long_after(1)
def test_a_while_becomes_one_loop(use, tmp_path):
    keras.utils.set_random_seed(0)
    start, x = keras.Input((9, 3), batch_size=1), signal(200, 9, 3)
    content = converted(keras.Model(start, LOOPS[use](start)), kind="float32")
    model, expected = fxnn.load_model(saved(tmp_path, content)), litert_results(content, x)
    assert model.recurrent_layers and len(model.layers) < 80
    assert np.abs(model.predict(x) - expected).max() < 1e-5
    network = quantize(model, x)
    assert_near(network.predict(x), expected, 28)
    assert_same(network.predict(x), network.predict(x, engine="numpy"))
    network.save(tmp_path / "net.fxnn")
    assert_same(fxnn.load(tmp_path / "net.fxnn").predict(x), network.predict(x))
    proven(network, tmp_path / "rtl", samples=2)
    if use == "GRU":
        proven_on_the_npu(network, tmp_path / "npu", 2)


@pytest.mark.parametrize(("steps", "unroll"), [(3, False), (1, False), (1, True)])
@pytest.mark.long
def test_a_stateful_layer_goes_on_from_call_to_call(steps, unroll, tmp_path):
    layer = L.LSTM(4, stateful=True, return_sequences=True, unroll=unroll)
    content = converted(keras.Sequential([keras.Input((steps, 3), batch_size=1), layer, L.Dense(2)]), kind="float32")
    x = signal(300, 3)
    expected = litert_results(content, x.reshape(-1, steps, 3), is_stream=True).reshape(-1, 2)
    network = quantize(saved(tmp_path, content), x.reshape(-1, steps, 3), 12)
    assert_near(network.stream().predict(x), expected, 45)
    proven(network, tmp_path / "rtl")
    assert "endless signal" in (tmp_path / "rtl" / "README.md").read_text()


@pytest.mark.parametrize("other", [lambda: L.GRU(2, return_sequences=True), lambda: L.Conv1D(2, 2, padding="causal")])
@pytest.mark.long
def test_a_layer_that_each_call_restarts_gets_no_past(other, tmp_path):
    def content_for(steps):
        layers = L.GRU(3, stateful=True, return_sequences=True), other()
        return converted(keras.Sequential([keras.Input((steps, 3), batch_size=1), *layers]), kind="float32")

    with pytest.raises(fxnn.FxnnError, match="restarts in each call"):
        fxnn.load_model(saved(tmp_path, content_for(3)))
    content, x = content_for(1), signal(200, 1, 3)
    ours = quantize(saved(tmp_path, content), x, 12).stream().predict(x[:, 0])
    assert_near(ours, litert_results(content, x, is_stream=True).reshape(-1, 2), 40)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.long_after(1)
def test_random_streams_give_the_codes_of_tflite_micro(seed, tmp_path):
    content, shape = random_stream(seed)
    codes = random_codes(shape, seed, 200)
    expected, network = micro_results(content, codes, is_stream=True), fxnn.quantize(saved(tmp_path, content))
    assert len(np.unique(expected)) > 10
    for engine in ("native", "numpy"):
        assert_same(network.stream(engine).run(codes.reshape(-1, shape[1])), expected)
    proven(network, tmp_path / "rtl")
    if seed == 1:
        proven_on_the_npu(network, tmp_path / "npu")


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.long
def test_a_float_stream_is_calibrated_on_its_calls_as_one_signal(seed, tmp_path):
    content, shape = random_stream(seed, "float32")
    x = signal(600, *shape)
    network, expected = quantize(saved(tmp_path, content), x, 10), litert_results(content, x, is_stream=True)
    assert_near(network.stream().predict(x.reshape(-1, shape[1])), expected, 35)


def test_the_wake_word_gives_the_codes_of_tflite_micro(tmp_path):
    whole, codes = shared("cases", "files", "wake_word_with_state.tflite").read_bytes(), wake_word_codes(1000)
    for content in (whole, with_outputs(whole, WAKE_WORD_LOGIT)):
        expected = micro_results(content, codes, is_stream=True)
        assert_same(fxnn.quantize(saved(tmp_path, content)).stream().run(codes.reshape(-1, 40)), expected)
    assert len(np.unique(expected)) > 30


def test_the_design_of_a_stream_needs_no_option(tmp_path):
    path = shared("cases", "files", "wake_word_with_state.tflite")
    assert "steps a second" in cli("generate", path, "-o", tmp_path / "rtl").stdout
    refusal = cli("generate", path, "--reloadable", "-o", tmp_path / "other", code=2).stderr
    assert "stream's design" in refusal and "--stream" not in refusal


@pytest.mark.parametrize("kind", ["int8", "float32"])
@pytest.mark.long_after(1)
def test_causal_convolutions_run_as_a_stream(kind, tmp_path):
    first, second = L.Conv1D(3, 3, padding="causal", dilation_rate=2), L.Conv1D(2, 2, 2, "causal")
    model = keras.Sequential([keras.Input((24, 2), batch_size=1), first, L.ReLU(), L.MaxPooling1D(2), second])
    x = signal(30, 24, 2)
    network = quantize(saved(tmp_path, converted(model, kind=kind)), x)
    assert_same(network.stream().predict(x[0]), network.predict(x)[0])
    proven(network, tmp_path / "rtl", stream=True)


@pytest.mark.parametrize(
    ("first", "update", "message"),
    [
        (1.0, lambda past, x: past + x, "does not start at zero"),
        (0.0, lambda past, x: tf.reverse(past, [1]) + x, "more than dense layers"),
        (0.0, lambda past, x: tf.concat([x[:, :1], past[:, :3]], 1), "must hold the last steps of a signal"),
    ],
)
@pytest.mark.long
def test_other_uses_of_a_variable_are_refused(first, update, message, tmp_path):
    module = tf.Module()
    module.past = tf.Variable(tf.fill((1, 4), first))

    def call(x):
        module.past.assign(new := update(module.past, x))
        return new * 2

    with pytest.raises(fxnn.FxnnError, match=message):
        fxnn.load_model(saved(tmp_path, converted_function(call, (1, 4), kind="float32", module=module)))
