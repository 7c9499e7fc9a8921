"""Trained models from other people, against their own frameworks' outputs."""

import json

import numpy as np
import pytest
from support import as_list, assert_same, cli, cli_json, quantize, shared, shared_model, shared_names, shared_path

import fxnn
from fxnn.formats.cpu import available_paths

FLOAT_MODELS = shared_names(None)
LATER_MODELS = shared_names("sequence") + [name for name in shared_names("quantized") if "lstm" in name]
NOT_CLASSIFIERS = ("mlperf_ad_autoencoder", "mnist_ae_nested", "housing_concat_k3_h5")
REFUSED = {
    "mnist_lstm": ["'lstm', 'lstm_1' (LSTM)"],
    "tflite_mnist_lstm": ["(UNIDIRECTIONAL_SEQUENCE_LSTM)"],
}


def test_every_model_is_listed():
    names = [entry["name"] for entry in json.loads(shared("manifest.json").read_text())["models"]]
    assert sorted(names) == sorted({*FLOAT_MODELS, *LATER_MODELS, *shared_names("quantized")})


@pytest.mark.parametrize("name", LATER_MODELS)
def test_a_model_that_is_not_supported_is_refused_cleanly(name, tmp_path):
    message = cli("export", shared_path(name), "-o", tmp_path / "out", code=2).stderr
    assert shared_path(name).name in message and "damaged" not in message
    assert "not supported" in message
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", FLOAT_MODELS)
def test_float_and_both_engines(name, monkeypatch):
    model, x, expected = shared_model(name)
    assert np.abs(model.predict(x) - expected).max() <= 1e-4 * np.ptp(expected)
    count = 6 if name.startswith(("mlperf", "mini", "mnist_ae")) else 100
    few = [part[:count] for part in x] if isinstance(x, list) else x[:count]
    for bits in (8, 16):
        network = quantize(model, x, bits=bits)
        reference = network.trace(few, engine="numpy")
        for path in available_paths():
            monkeypatch.setenv("FXNN_CPU_PATH", path)
            assert all(np.array_equal(codes, reference[key]) for key, codes in network.trace(few).items())
    result = network.predict(x)
    if name not in NOT_CLASSIFIERS:
        assert np.mean(result.argmax(axis=1) == expected.argmax(axis=1)) >= 0.99
    assert np.abs(result - expected).max() < 0.01 * np.ptp(expected)


@pytest.mark.parametrize("name", ["fashion_mlp", "fashion_cnn", "iris_sigmoid_k2", "hls4ml_jet3"])
@pytest.mark.parametrize("bits", [2, 12, 24, 32])
def test_other_widths(name, bits, cpu_path):
    model, x, _ = shared_model(name)
    network, few = quantize(model, x, bits=bits), as_list(x)[0][:7]
    assert_same(network.predict(few), network.predict(few, engine="numpy"))


@pytest.mark.parametrize("name", REFUSED)
def test_refused_by_name_and_still_inspected(name):
    with pytest.raises(fxnn.FxnnError) as error:
        fxnn.load_model(shared_path(name))
    assert all(layer in str(error.value) for layer in REFUSED[name])
    listing = cli_json("inspect", shared_path(name))
    assert not listing["supported"]
    assert any(
        layer["kind"] in ("Dense", "Activation", "FULLY_CONNECTED") and not layer["problem"]
        for layer in listing["layers"]
    )
    assert "(unsupported)" in cli("inspect", shared_path(name)).stdout


def test_mnist_loses_at_most_a_tenth_of_a_point_at_8_bits():
    arguments = "--data", shared("data", "mnist_test.npz"), "--scale", "1/255", "--bits", "2,8"
    narrow, wide = cli_json("sweep", shared_path("mnist_cnn_k3"), *arguments)["points"]
    assert wide["samples"] == 9000 and wide["calibration_samples"] == 0
    assert wide["float_accuracy"] - wide["accuracy"] <= 0.001
    assert narrow["accuracy"] < wide["accuracy"] and narrow["parameter_bits"] < wide["parameter_bits"] / 3


def test_weights_beside_a_json_are_found_by_their_fit(tmp_path):
    for name in ("hls4ml_jet3", "hls4ml_conv1d", "hls4ml_jet3_bn"):
        for file in shared("models", name).glob("KERAS*"):
            (tmp_path / file.name).symlink_to(file)
    _, x, expected = shared_model("hls4ml_jet3")
    assert np.allclose(fxnn.load_model(tmp_path / "KERAS_3layer.json").predict(x), expected, atol=1e-5)
    (tmp_path / "copy.h5").symlink_to(tmp_path / "KERAS_3layer_weights.h5")
    with pytest.raises(fxnn.FxnnError, match="several weights files"):
        fxnn.load_model(tmp_path / "KERAS_3layer.json")
    with pytest.raises(fxnn.FxnnError, match="belong to this model"):
        fxnn.load_model(tmp_path / "KERAS_3layer.json", weights=tmp_path / "KERAS_conv1d_small_weights.h5")
