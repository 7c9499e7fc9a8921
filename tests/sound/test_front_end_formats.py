"""A front end in fixed point: the same integers everywhere, near to float, and with room for any sound."""

import numpy as np
import pytest
from npus import assert_interpreted, timing_for
from rebuild import Rebuilt
from sounds import RATE, features_alone, random_front_end, random_spotter, save_wav, voices
from support import assert_same, cli, cli_json, dense, layer, quantize, save_h5, shared_path

import fxnn
from fxnn.graph import primitives as p
from fxnn.network.network import unwrapped
from fxnn.npu.compiler import compiled

pytestmark = pytest.mark.filterwarnings("ignore::fxnn.FxnnWarning")
LOG_MEL = {"preset": "librosa", "features": "log_mel", "sampling_rate": RATE, "n_fft": 128, "hop_length": 64}
LOG_MEL |= {"n_mels": 12, "top_db": None}


def loud_sounds(length):
    """None is among those that the formats are chosen for."""
    time = np.arange(length) / RATE
    tones = [np.sin(2 * np.pi * hertz * time + 1) for hertz in (97, 440, 1000, 3333)]
    clipped = np.clip(1000 * voices(4, length, seed=5), -1, 1)
    return np.clip([0 * time, 0 * time - 1, *tones, *clipped], -1, 1 - 2**-15).astype(np.float32)


@pytest.mark.parametrize("seed", range(30))
@pytest.mark.long_after(5)
def test_every_engine_gives_the_same_integers(tmp_path, seed):
    network, clips = random_spotter(tmp_path, seed, bits=(8, 6, 12)[seed % 3])
    codes = network.encode(np.concatenate([clips[:10], loud_sounds(clips.shape[1])]))
    expected = network.run(codes, engine="numpy")
    network.save(tmp_path / "n.fxnn")
    assert_same(fxnn.load(tmp_path / "n.fxnn").run(codes), expected)
    fxnn.export(network, tmp_path / "out")
    assert_same(Rebuilt(tmp_path / "out").run([codes]), expected)
    graph, timing = unwrapped(network).graph, timing_for("ulx3s-85f", -1)
    assert_interpreted(graph, timing.core, compiled(graph, timing, False))


def test_every_instruction_set(tmp_path, cpu_path):
    network, clips = random_spotter(tmp_path, 1)
    assert_same(network.predict(clips), network.predict(clips, engine="numpy"))


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.long_after(5)
def test_no_sound_overflows_though_the_samples_were_quiet(tmp_path, seed):
    section, shape = random_front_end(seed)
    model = features_alone(tmp_path, shape, **section)
    (length,) = model.input_shapes[0]
    network, loud = quantize(model, voices(40, length) / 8, bits=10), loud_sounds(length)
    for report in fxnn.evaluate(network, loud).layers:
        assert not report.clipped and not report.accumulator_overflows, report
    graph = unwrapped(network).graph
    for codes, node in zip(graph.run([network.encode(loud)], [each.result for each in graph.nodes]), graph.nodes):
        assert node.result.low <= codes.min() and codes.max() <= node.result.high


def spectrum_of(network):
    return next(node for node in unwrapped(network).graph.nodes if isinstance(node, p.Spectrum))


def test_the_words_of_the_fft_follow_the_data_and_the_width(tmp_path):
    model, clips = features_alone(tmp_path, (12, 16), **LOG_MEL), voices(30, 960)
    noise = np.random.default_rng(0).uniform(-0.5, 0.5, clips.shape)
    networks = quantize(model, noise, 8), quantize(model, clips, 8), quantize(model, clips, 11)
    loud, quiet, fine = (spectrum_of(network).word_bits for network in networks)
    assert loud < quiet < fine
    for network, most_db in zip(networks[1:], (0.5, 0.07)):
        assert np.sqrt(np.mean((network.predict(clips) - model.predict(clips)) ** 2)) < most_db
    config = {"layers": {"front_end_spectrum": {"accumulator": 20, "weights": 14}}}
    stated = spectrum_of(quantize(model, clips, config=config))
    assert (stated.word_bits, stated.cosines.width) == (20, 14)


@pytest.fixture
def files(tmp_path, monkeypatch):
    """A model that tells high voices from low ones by their features, its configuration, and folders of WAV files."""
    monkeypatch.chdir(tmp_path)
    clips = voices(60, 960)
    features = features_alone(tmp_path, (12, 16), **LOG_MEL).predict(clips).reshape(60, -1)
    weights = np.repeat([[1, -1], [-1, 1]], 96, axis=0) / 200
    bias = -np.median(features @ weights, axis=0)
    save_h5("spotter.h5", (12, 16), layer("Flatten"), dense(weights, bias, activation="softmax"))
    for number, (clip, label) in enumerate(zip(clips, (features @ weights + bias).argmax(axis=1))):
        save_wav(tmp_path / "clips" / ("deep", "high")[label] / f"{number}.wav", clip)
    fxnn.Config(front_end=LOG_MEL).save("sound.yaml")
    return "spotter.h5", "--config", "sound.yaml", "--data", "clips"


def test_the_commands_take_wav_files(files, tmp_path):
    assert cli_json("quantize", *files, "-o", "n.fxnn")["check"]["accuracy"] > 0.9
    assert "100.0" in cli("sweep", *files, "--bits", "4,8").stdout
    assert cli_json("eval", "n.fxnn", "--data", "clips")["accuracy"] > 0.9
    assert cli_json("quantize", "spotter.h5", "--like", "n.fxnn", "--data", "clips", "-o", "m.fxnn")["check"]
    assert "front_end:" in cli("config", "n.fxnn").stdout
    assert "sound front end" in cli("export", "n.fxnn", "--format", "onnx", "-o", "out", code=2).stderr
    save_wav(tmp_path / "fast" / "deep" / "0.wav", voices(1, 960)[0], rate=16000)
    assert "resampled to the 8,000" in cli("quantize", *files[:-1], "fast", "-o", "n.fxnn").stderr


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"preset": "kaldi"}, "unknown preset"),
        ({"n_mel": 4}, "n_mels"),
        ({"n_mels": 13}, "13 features for each frame, and the model takes 12×16"),
        ({"mels": 12}, "another name"),
        ({"n_mfcc": 4}, "does nothing"),
        ({"clip_length": 2000}, "32 frames, and the model takes 16"),
        ({"win_length": 200}, "longer than the FFT"),
        ({"hop_length": 0.01}, "not a number from 1"),
        ({"power": 1}, "20log10"),
        ({"amin": 0}, "silence"),
        ({"window": "round"}, "hamming"),
        ({"mean": [1, 2]}, "one for each of the 12"),
    ],
)
def test_a_wrong_section_is_refused(tmp_path, changes, words):
    with pytest.raises(fxnn.FxnnError, match=f"front_end.*{words}"):
        features_alone(tmp_path, (12, 16), **LOG_MEL | changes)


def test_a_section_as_people_type_it(tmp_path):
    typed = {"Preset": "Librosa", "Features": "Log-Mel", "SR": "8000", "N_FFT": 128.0, "hop_length": "64"}
    typed |= {"n_mels": 12, "top_db": "None"}
    first, second = (features_alone(tmp_path, (12, 16), **each).predict(voices(2, 960)) for each in (typed, LOG_MEL))
    assert_same(first, second)


def test_an_int8_file_takes_a_front_end():
    section = {"preset": "tf.signal", "features": "mfcc", "sampling_rate": 16000, "frame_length": 480, "mels": 40}
    section |= {"frame_step": 320, "low_hz": 20, "high_hz": 4000, "mfccs": 10}
    model, clips = fxnn.load_model(shared_path("tflite_kws"), front_end=section), voices(20, 16000)
    network = quantize(model, clips)
    assert np.mean(network.predict(clips).argmax(axis=1) == model.predict(clips).argmax(axis=1)) >= 0.9


def test_padding_a_clip_takes_little_logic(tmp_path):
    for padding in ("zeros", "reflect"):
        model = features_alone(tmp_path, (12, 126), **LOG_MEL, padding=padding)
        figures = fxnn.generate(quantize(model, voices(4, RATE)), tmp_path / padding)
        assert next(each.lut for each in figures.layers if each.layer == "front_end_frames") < 600


def test_normalized_features(tmp_path):
    clips, mean = voices(2, 960), np.linspace(-40, -20, 12)
    plain = features_alone(tmp_path, (12, 16), **LOG_MEL).predict(clips)
    normalized = features_alone(tmp_path, (16, 12, 1), **LOG_MEL, mean=mean.tolist(), deviation=5).predict(clips)
    assert np.allclose(normalized[..., 0], (plain.swapaxes(1, 2) - mean) / 5, atol=1e-4)
