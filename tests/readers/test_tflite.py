"""TFLite files, against tflite-micro and LiteRT."""

import random
import warnings

import numpy as np
import pytest
from random_tflite import converted, litert_results, micro_results, random_codes, random_keras, saved
from rebuild import Rebuilt
from simulation import proven
from support import assert_same, cli, quantize, shared_path

import fxnn
from fxnn.formats.cpu import available_paths

keras = pytest.importorskip("keras")
pytest.importorskip("tflite_micro")


def small(*layers):
    keras.utils.set_random_seed(0)
    return keras.Sequential([keras.Input((6, 5, 2), batch_size=1), keras.layers.Conv2D(3, 2, padding="same"), *layers])


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.long_after(1)
def test_random_models_give_the_codes_of_tflite_micro(seed, tmp_path, monkeypatch):
    content = converted(random_keras(seed), seed)
    network = fxnn.quantize(saved(tmp_path, content))
    codes = random_codes(network.model.input_shapes[0], seed)
    expected = micro_results(content, codes)
    assert len(np.unique(expected)) > 3 and not network.notes
    assert_same(network.run(codes, engine="numpy"), expected)
    for path in available_paths():
        monkeypatch.setenv("FXNN_CPU_PATH", path)
        assert_same(network.run(codes), expected)
    fxnn.export(network, tmp_path / "out", "mem")
    assert_same(Rebuilt(tmp_path / "out").run([codes[:2]]), expected[:2])
    if seed < 3:
        proven(network, tmp_path / "rtl", samples=2, multipliers=24)


@pytest.mark.parametrize("ports", ["uint8", "float32"])
def test_other_ports_and_constants_that_differ_by_position(ports, tmp_path):
    constant = np.random.default_rng(0).normal(size=(6, 5, 3)).astype(np.float32)
    layers = (
        keras.layers.ReLU(0.4),
        keras.layers.Lambda(lambda x: (constant - x) * constant),
        keras.layers.ZeroPadding2D(),
    )
    content = converted(small(*layers), ports=ports)
    network, x = fxnn.quantize(saved(tmp_path, content)), random_codes((6, 5, 2), 0)
    if ports == "uint8":
        assert_same(network.run(x.view(np.uint8)), micro_results(content, x.view(np.uint8)))
    else:
        assert_same(network.predict(x / 30).astype(np.float32), micro_results(content, np.float32(x / 30)))


@pytest.mark.parametrize(("kind", "error"), [("float32", 1e-5), ("float16", 1e-5), ("weights", 0.02)])
def test_float_activations(kind, error, tmp_path):
    layers = [keras.layers.UpSampling2D(), keras.layers.PReLU("glorot_normal"), keras.layers.Activation("hard_swish")]
    content = converted(small(*layers, keras.layers.Flatten(), keras.layers.Dense(9, "softmax")), kind=kind)
    x = np.random.default_rng(0).normal(size=(40, 6, 5, 2)).astype(np.float32)
    model, expected = fxnn.load_model(saved(tmp_path, content)), litert_results(content, x)
    assert np.abs(model.predict(x) - expected).max() < error
    network = quantize(model, x)
    assert np.abs(network.predict(x) - expected).max() < 0.03
    assert any("in float" in note for note in network.notes) == (kind == "weights")


def test_an_unknown_operator_is_named_once(tmp_path):
    layers = [keras.layers.Lambda(lambda x: keras.ops.sin(x)) for _ in range(6)]
    lines = cli("export", saved(tmp_path, converted(small(*layers), kind="float32")), "-o", tmp_path / "out", code=2)
    assert lines.stderr.count("(SIN)") == 1 and "and 3 more" in lines.stderr
    assert len(lines.stderr.splitlines()) == 3 and lines.stderr.endswith("add --outputs conv_2d_0\n")


@pytest.mark.parametrize("name", ["tflite_hello_world", "tflite_micro_speech", "random"])
@pytest.mark.long
def test_a_cut_or_damaged_file_is_refused_or_runs(name, tmp_path):
    whole = converted(random_keras(3), 3) if name == "random" else shared_path(name).read_bytes()
    dice, refused = random.Random(0), 0
    for trial in range(250):
        # The tables lie at both ends, around the weights.
        at = dice.choice([dice.randrange(8, 400), len(whole) - dice.randrange(1, 2000)])
        damaged = whole[:at] + dice.choice([b"\0", b"\xff", b"\x7f", dice.randbytes(1)]) + whole[at + 1 :]
        path = saved(tmp_path, damaged if trial % 10 else whole[: dice.randrange(8, len(whole) - 32)])
        try:
            with warnings.catch_warnings(action="ignore", category=fxnn.FxnnWarning):
                network = fxnn.quantize(path)
        except fxnn.FxnnError:
            refused += 1
            continue
        assert trial % 10, "a file that is cut off was accepted"
        x = np.ones((2, *network.model.input_shapes[0]))
        assert_same(network.predict(x), network.predict(x, engine="numpy"))
    assert 50 < refused < 240


def fused_lstms(seed):
    """Only Keras 2's LSTM becomes one operator."""
    keras2 = pytest.importorskip("tf_keras")
    keras2.utils.set_random_seed(seed)
    layers, wide = keras2.layers, keras2.initializers.RandomNormal(seed % 2, 0.7, seed=seed)
    first = layers.LSTM(5, return_sequences=True, kernel_initializer=wide, bias_initializer=wide)
    second = layers.LSTM(4, kernel_initializer=wide, go_backwards=seed == 2)
    return keras2.Sequential([keras2.Input((14, 3), batch_size=1), first, second, layers.Dense(6)])


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.long
def test_lstms_give_the_codes_of_tflite_micro(seed, tmp_path):
    content = converted(fused_lstms(seed), seed)
    network, codes = fxnn.quantize(saved(tmp_path, content)), random_codes((14, 3), seed)
    expected = micro_results(content, codes)
    assert len(np.unique(expected)) > 20 and not network.notes
    assert_same(network.run(codes, engine="numpy"), expected)
    assert_same(network.run(codes), expected)
    if not seed:
        proven(network, tmp_path / "rtl", samples=2, multipliers=24)


@pytest.mark.parametrize(("kind", "error"), [("float32", 1e-5), ("weights", 0.05)])
@pytest.mark.long
def test_lstms_with_float_states(kind, error, tmp_path):
    content = converted(fused_lstms(1), kind=kind)
    x = np.random.default_rng(0).normal(1, size=(40, 14, 3)).astype(np.float32)
    model, expected = fxnn.load_model(saved(tmp_path, content)), litert_results(content, x)
    assert np.abs(model.predict(x) - expected).max() < error
    assert np.abs(quantize(model, x).predict(x) - expected).max() < 0.1
