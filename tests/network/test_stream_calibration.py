"""A stream is calibrated and checked as it runs: with states that build up from frame to frame."""

import numpy as np
import pytest
from scipy.signal import lfilter
from support import cli, cli_json, dense, layer, model_of, quantize

import fxnn
from fxnn.data.dataset import Dataset
from fxnn.model.carrying import with_states

KEPT = 0.9998
pytestmark = pytest.mark.filterwarnings("ignore::fxnn.FxnnWarning")


def decibels(expected, actual):
    return 10 * np.log10(np.sum(expected**2) / np.sum((expected - actual.reshape(expected.shape)) ** 2))


def averager(folder, steps=None, **config):
    cell = layer(
        "SimpleRNN", [[1 - KEPT]], [[KEPT]], [0], units=1, activation="linear", return_sequences=True, **config
    )
    return model_of(folder, (steps, 1), cell, dense([[1]]))


def slow_levels():
    signal = np.repeat([0.9, -0.7, 0.4, 1.0], 12288).astype(np.float32)
    return signal, lfilter([1 - KEPT], [1, -np.float32(KEPT)], signal)


@pytest.mark.parametrize(("bits", "least"), [(16, 20), (20, 40), (None, 36)])
@pytest.mark.long
def test_a_slow_state_builds_up(tmp_path, bits, least):
    signal, expected = slow_levels()
    network = quantize(averager(tmp_path), signal, bits)
    found = decibels(expected, network.stream().predict(signal))
    assert found > least and fxnn.evaluate(network, signal).snr_db == pytest.approx(found, abs=3)


@pytest.mark.long
def test_frames_of_a_fixed_length_are_a_stream_when_the_user_says_so(tmp_path):
    averager(tmp_path, 256)
    signal, expected = slow_levels()
    np.save(tmp_path / "signal.npy", signal)
    data = ["--data", tmp_path / "signal.npy"]
    cli("quantize", tmp_path / "model.h5", *data, "--bits", 20, "-o", tmp_path / "frames.fxnn")
    cli("generate", tmp_path / "frames.fxnn", *data, "--stream", "-o", tmp_path / "rtl", code=1)
    check = cli_json("generate", tmp_path / "model.h5", *data, "--bits", 20, "--stream", "-o", tmp_path / "rtl")[
        "check"
    ]
    found = decibels(expected, fxnn.load(tmp_path / "rtl/network.fxnn").stream().predict(signal))
    assert found > 40 and check["snr_db"] == pytest.approx(found, abs=2)


def lstms(random, **config):
    curves = {"activation": "tanh", "recurrent_activation": "sigmoid"}

    def cell(inputs):
        weights = random.normal(0, 0.5, (inputs, 16)), random.normal(0, 0.5, (4, 16)), np.repeat([0, 2, 0, 0], 4)
        return layer("LSTM", *weights, units=4, return_sequences=True, **curves, **config)

    return cell(2), cell(4), dense(random.normal(size=(4, 2)))


@pytest.mark.parametrize(("bits", "least"), [(8, 18), (16, 45)])
@pytest.mark.long
def test_a_stateful_lstm_of_one_step(tmp_path, bits, least):
    signal = np.sin(np.arange(600)[:, None] * [0.05, 0.13]).astype(np.float32)
    expected = model_of(tmp_path, (600, 2), *lstms(np.random.default_rng(0))).predict(signal[None])[0]
    model = model_of(tmp_path, (1, 2), *lstms(np.random.default_rng(0), stateful=True))
    network = quantize(model, signal, bits)
    found = decibels(expected, network.stream().predict(signal))
    assert found > least and fxnn.evaluate(network, signal).snr_db == pytest.approx(found, abs=1)
    assert decibels(expected, quantize(model, signal, like=network).stream().predict(signal)) > least
    fxnn.generate(network, tmp_path / "rtl")
    assert "This design takes an endless signal" in (tmp_path / "rtl/README.md").read_text()


def test_a_stateful_lstm_that_gives_its_last_step(tmp_path):
    signal = np.sin(np.arange(600)[:, None] * [0.05, 0.13]).astype(np.float32)
    expected = model_of(tmp_path, (600, 2), *lstms(np.random.default_rng(0))).predict(signal[None])[0]
    first, second, last = lstms(np.random.default_rng(0), stateful=True)
    second[2]["return_sequences"] = False
    network = quantize(model_of(tmp_path, (1, 2), first, second, last), signal, 16)
    assert decibels(expected, network.stream().predict(signal)) > 45


@pytest.mark.long
def test_a_stateful_filter_is_no_autoencoder(tmp_path):
    signal, _ = slow_levels()
    assert fxnn.evaluate(quantize(averager(tmp_path, 64, stateful=True), signal, 20), signal).rmse is None


@pytest.mark.parametrize("steps", [1, 7, 300])
@pytest.mark.long_after(1)
def test_frames_with_their_states_give_what_the_whole_signal_gives(tmp_path, steps):
    signal = np.random.default_rng(0).normal(size=(2100, 2)).astype(np.float32)
    expected = model_of(tmp_path, (2100, 2), *lstms(np.random.default_rng(1))).predict(signal[None])[0]
    model = model_of(tmp_path, (steps, 2), *lstms(np.random.default_rng(1)))
    frames = with_states(model, Dataset.of(signal.reshape(-1, steps, 2), model.input_shapes))
    assert np.allclose(model.run(frames.batch(slice(None)))[0].reshape(-1, 2), expected, atol=1e-4)


def test_frames_are_longer_than_the_receptive_field(tmp_path):
    shape = {"filters": 1, "kernel_size": [16], "dilation_rate": [200], "padding": "causal", "use_bias": False}
    model = model_of(tmp_path, (None, 1), layer("Conv1D", np.ones((16, 1, 1)), **shape))
    signal, taps = slow_levels()[0], np.arange(3001) % 200 == 0
    assert decibels(lfilter(taps, 1, signal), quantize(model, signal, 8).stream().predict(signal)) > 35
