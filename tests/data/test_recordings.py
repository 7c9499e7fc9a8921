"""Recordings as data, for models of a fixed length and of an open one."""

import numpy as np
import pytest
from scipy.io import wavfile
from support import assert_same, cli, cli_json, layer, quantize, save_h5

import fxnn

SOUND = np.random.default_rng(0).integers(-120, 120, (1100, 2)) * 256


def smoother(folder, steps=None, padding="causal"):
    kernel = np.stack([np.eye(2) / 4, np.eye(2) * 3 / 4])
    conv = layer("Conv1D", kernel, name="smooth", filters=2, kernel_size=2, padding=padding, use_bias=False)
    return save_h5(folder / "model.h5", (steps, 2), conv)


def figures(model, *arguments):
    result = cli_json("eval", model, "--data", *arguments)
    return result["samples"], result["snr_db"], result["rmse"]


@pytest.mark.parametrize(("steps", "frames"), [(None, 8), (100, 11)])
def test_every_form_of_a_recording_gives_the_same(tmp_path, steps, frames):
    model = smoother(tmp_path, steps)
    np.save(tmp_path / "sound.npy", SOUND / 2**15)
    expected = figures(model, tmp_path / "sound.npy")
    assert expected[0] == frames and expected[1] > 40
    forms = [SOUND.astype(np.int16), SOUND.astype(np.int32) << 16, (SOUND // 256 + 128).astype(np.uint8)]
    for values in (*forms, np.float32(SOUND / 2**15)):
        wavfile.write(tmp_path / "sound.wav", 8000, values)
        assert figures(model, tmp_path / "sound.wav") == expected
    wavfile.write(tmp_path / "sound.wav", 8000, forms[0])
    assert figures(model, tmp_path / "sound.wav", "--scale", "1/32768") == expected
    np.savetxt(tmp_path / "sound.csv", SOUND / 2**15, delimiter=";", header="left;right", comments="")
    assert figures(model, tmp_path / "sound.csv") == expected


def test_a_filter_is_not_measured_against_its_input(tmp_path):
    np.save(tmp_path / "sound.npy", SOUND)
    assert figures(smoother(tmp_path), tmp_path / "sound.npy")[2] is None


def test_sound_that_does_not_fit_is_refused(tmp_path):
    model, path = smoother(tmp_path, 100), tmp_path / "sound.wav"
    for values, words in ((SOUND[:50], "50 steps"), (SOUND[:, 0], "1 channel of")):
        wavfile.write(path, 8000, values.astype(np.int16))
        assert words in cli("eval", model, "--data", path, code=2).stderr
    path.write_bytes(path.read_bytes()[:900])
    assert "cut off" in cli("eval", model, "--data", path, code=2).stderr


def test_a_folder_of_clips(tmp_path):
    pool, head = layer("GlobalAveragePooling1D"), layer("Softmax")
    for name, channel in (("left", 0), ("right", 1)):
        (tmp_path / "clips" / name).mkdir(parents=True)
        for length in (90, 100, 130):
            wavfile.write(tmp_path / "clips" / name / f"{length}.wav", 8000, np.float32(np.eye(2)[[channel] * length]))
    result = cli_json("eval", save_h5(tmp_path / "model.h5", (100, 2), pool, head), "--data", tmp_path / "clips")
    assert (result["samples"], result["accuracy"]) == (6, 1)


def test_an_open_length_takes_samples_of_any_length(tmp_path):
    network = quantize(smoother(tmp_path), SOUND)
    whole = network.predict(SOUND[None, :777])[0]
    assert np.abs(whole[1:] - (SOUND[:776] + 3 * SOUND[1:777]) / 4).max() < 300
    assert_same(network.stream().predict(SOUND[:777]), whole)


def test_a_layer_that_looks_ahead_is_refused_by_name(tmp_path):
    with pytest.raises(fxnn.FxnnError, match=r"'smooth'.*looks ahead"):
        quantize(smoother(tmp_path, padding="same"), SOUND).stream()
