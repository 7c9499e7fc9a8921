"""The float front ends against librosa, torchaudio, tf.signal, Keras and onnxruntime."""

import importlib.util
import subprocess
import sys

import numpy as np
import pytest
from sounds import RATE, features_alone, voices
from support import quantize

import fxnn

CLIPS = voices(3, 4000)


def assert_near(ours, theirs, is_logarithm):
    """The libraries work in float32, whose noise shows in the logarithms of the faintest bins."""
    assert ours.shape == theirs.shape
    assert np.abs(ours - theirs).max() <= (1e-3 * np.ptp(theirs) if is_logarithm else 2e-5 * np.abs(theirs).max())


def assert_matches(folder, expected, preset, features, **settings):
    expected = np.asarray(expected)
    section = {"preset": preset, "features": features, "sampling_rate": RATE, "clip_length": 4000} | settings
    model = features_alone(folder, expected.shape[1:], **section)
    assert_near(model.predict(CLIPS), expected, features not in ("mel", "spectrogram"))


@pytest.mark.filterwarnings("ignore:Empty filters")
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"n_fft": 256, "hop_length": 80, "n_mels": 20},
        {"n_fft": 255, "win_length": 200, "hop_length": 100, "n_mels": 13, "fmin": 60, "fmax": 3400},
        {"n_fft": 400, "win_length": 301, "hop_length": 160, "n_mels": 24, "center": False, "window": "hamming"},
        {"n_fft": 128, "hop_length": 128, "n_mels": 20, "pad_mode": "reflect", "norm": None},
    ],
)
@pytest.mark.long
def test_librosa(tmp_path, settings):
    librosa = pytest.importorskip("librosa")
    mels = librosa.feature.melspectrogram(y=CLIPS, sr=RATE, **settings)
    assert_matches(tmp_path, mels, "librosa", "mel", **settings)
    decibels = np.array([librosa.power_to_db(each) for each in mels])
    assert_matches(tmp_path, decibels, "librosa", "log_mel", **settings)
    relative = [librosa.power_to_db(each, ref=np.max, top_db=40) for each in mels]
    assert_matches(tmp_path, relative, "librosa", "log_mel", ref="max", top_db=40, **settings)
    assert_matches(tmp_path, librosa.feature.mfcc(S=decibels, n_mfcc=12), "librosa", "mfcc", n_mfcc=12, **settings)
    framing = {key: value for key, value in settings.items() if key not in ("n_mels", "fmin", "fmax", "norm")}
    magnitudes = np.abs(librosa.stft(CLIPS, **framing))
    assert_matches(tmp_path, magnitudes, "librosa", "spectrogram", power=1, **framing)
    decibels = [librosa.amplitude_to_db(each) for each in magnitudes]
    assert_matches(tmp_path, decibels, "librosa", "log_spectrogram", power=1, log="20log10", **framing)


_TORCHAUDIO = """
import sys, unittest.mock, numpy, torch
# Its compiled part needs CUDA's libraries, and these transforms use none of it.
sys.modules["torchaudio._extension"] = unittest.mock.MagicMock(_IS_TORCHAUDIO_EXT_AVAILABLE=False)
import torchaudio.functional as F, torchaudio.transforms as T
x = torch.from_numpy(numpy.load("clips.npy"))
small = dict(n_fft=256, win_length=201, hop_length=80, n_mels=20, f_min=50, f_max=3500)
numpy.savez(
    "features.npz",
    T.Spectrogram()(x),
    T.MelSpectrogram(8000, n_mels=40)(x),
    T.AmplitudeToDB()(T.MelSpectrogram(8000, **small)(F.preemphasis(x))),
    T.MelSpectrogram(8000, **small, norm="slaney", mel_scale="slaney", center=False, power=1)(x),
    torch.stack([T.MFCC(8000, 13, melkwargs=small)(clip) for clip in x]),
)
"""


@pytest.mark.long
def test_torchaudio(tmp_path):
    if not importlib.util.find_spec("torchaudio"):
        pytest.skip("needs torchaudio")
    np.save(tmp_path / "clips.npy", CLIPS)
    subprocess.run([sys.executable, "-c", _TORCHAUDIO], cwd=tmp_path, check=True)
    small = {"n_fft": 256, "win_length": 201, "hop_length": 80, "n_mels": 20, "f_min": 50, "f_max": 3500}
    sections = [
        {"features": "spectrogram"},
        {"features": "mel", "n_mels": 40},
        {"features": "log_mel", "preemphasis": 0.97} | small,
        {"features": "mel", "norm": "slaney", "mel_scale": "slaney", "center": False, "power": 1} | small,
        {"features": "mfcc", "n_mfcc": 13} | small,
    ]
    for expected, section in zip(np.load(tmp_path / "features.npz").values(), sections, strict=True):
        assert_matches(tmp_path, expected, "torchaudio", **section)


@pytest.mark.parametrize(("size", "stride"), [(256, 128), (240, 80), (201, 160)])
@pytest.mark.long
def test_tf_signal(tmp_path, size, stride):
    signal = pytest.importorskip("tensorflow").signal
    framing = {"frame_length": size, "frame_step": stride}
    magnitudes = np.abs(signal.stft(CLIPS, size, stride))
    assert_matches(tmp_path, magnitudes, "tf.signal", "spectrogram", **framing)
    logarithms = np.log(magnitudes @ signal.linear_to_mel_weight_matrix().numpy() + 1e-6)
    assert_matches(tmp_path, logarithms, "tf.signal", "log_mel", **framing)
    cepstra = signal.mfccs_from_log_mel_spectrograms(logarithms)[..., :10]
    assert_matches(tmp_path, cepstra, "tf.signal", "mfcc", mfccs=10, **framing)


def assert_read(model, clips, expected, is_logarithm, least_db=38):
    """It must also quantize well, which it cannot if the front end is left as a chain of narrow layers."""
    assert_near(model.predict(clips), expected, is_logarithm)
    network = quantize(model, clips, bits=12)
    assert np.array_equal(network.predict(clips), network.predict(clips, engine="numpy"))
    errors = network.predict(clips) - expected
    assert 10 * np.log10(np.var(expected) / np.mean(errors**2)) > least_db


_MEL = {"sampling_rate": RATE, "num_mel_bins": 20, "fft_length": 256, "sequence_stride": 100}
_STFT = {"frame_length": 120, "frame_step": 50}


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("MelSpectrogram", _MEL),
        ("STFTSpectrogram", _STFT),
        ("MelSpectrogram", _MEL | {"sequence_length": 200, "window": "hamming", "top_db": 30, "ref_power": 0.1}),
        ("MelSpectrogram", _MEL | {"power_to_db": False, "mag_exp": 1.0, "min_freq": 100, "max_freq": 3000}),
        *(("STFTSpectrogram", _STFT | {"mode": mode}) for mode in ("magnitude", "psd", "real", "imag", "stft")),
        ("STFTSpectrogram", _STFT | {"padding": "same", "expand_dims": True, "scaling": "spectrum", "channels": 2}),
        ("STFTSpectrogram", _STFT | {"fft_length": 256, "periodic": True, "data_format": "channels_first"}),
        *(("STFTSpectrogram", _STFT | {"mode": mode, "is_trained": True}) for mode in ("log", "stft")),
    ],
)
@pytest.mark.long_after(2)
def test_keras(tmp_path, kind, options):
    pytest.importorskip("tensorflow")
    keras, options = pytest.importorskip("keras"), dict(options)
    channels, is_trained = options.pop("channels", 1), options.pop("is_trained", False)
    clips = np.stack([CLIPS, CLIPS[::-1]][:channels], axis=1 if "data_format" in options else 2)
    clips = CLIPS if kind == "MelSpectrogram" else clips
    theirs = keras.Sequential([keras.Input(clips.shape[1:]), getattr(keras.layers, kind)(**options)])
    for weight in theirs.weights if is_trained else ():
        weight.assign(weight + np.random.default_rng(0).normal(0, 0.01, weight.shape).astype(np.float32))
    theirs.save(tmp_path / "model.keras")
    expected = np.concatenate([theirs(clip[None]) for clip in clips])  # Its `top_db` counts from a batch's peak.
    is_logarithm = options.get("power_to_db", True) and options.get("mode", "log") == "log"
    assert_read(fxnn.load_model(tmp_path / "model.keras"), clips, expected, is_logarithm)


@pytest.mark.long
def test_integers_with_a_gain_before_the_front_end_and_an_open_length(tmp_path):
    pytest.importorskip("tensorflow")
    keras, clips = pytest.importorskip("keras"), voices(30, 2000) * 32768
    clips[3, -1] = -99  # In a table, that would mark a missing reading.
    layers = [keras.Input((None,)), keras.layers.Rescaling(0.7 / 32768), keras.layers.MelSpectrogram(**_MEL)]
    keras.Sequential(layers).save(tmp_path / "model.keras")
    network = quantize(tmp_path / "model.keras", clips[..., None], bits=4)
    assert not [each for each in network.diagnostics if "outlier" in str(each)]
    assert np.sqrt(np.mean((network.predict(clips) - network.model.predict(clips)) ** 2)) < 0.6


_PADDED = """pads = Constant<value_ints=[0, 32, 0, 0, 32, 0]>()
    padded = Pad<mode="reflect">(x, pads)
    bins = STFT(padded, step, window)"""
_POWER = "bins = STFT(x, step, window)\n power = ReduceSumSquare<keepdims=0>(bins, last)"


@pytest.mark.parametrize(
    "body",
    [
        f"{_POWER}\n mels = MatMul(power, bank)\n raised = Add(mels, tiny)\n y = Log(raised)",
        f"{_POWER}\n floored = Max(power, tiny)\n y = Log(floored)",
        f"{_POWER}\n y = Pow(power, third)",
        f"{_PADDED}\n y = ReduceL2<keepdims=0>(bins, last)",
        f"""{_PADDED}
        moved = Transpose<perm=[0, 2, 1, 3]>(bins)
        squares = Pow(moved, two)
        power = ReduceSum<keepdims=0>(squares, last)
        back = Transpose<perm=[0, 2, 1]>(power)
        mels = MatMul(back, bank)
        floored = Clip(mels, tiny)
        nepers = Log(floored)
        y = Mul(nepers, two)""",
        f"{_POWER}\n moved = Transpose<perm=[0, 2, 1]>(power)\n"
        "mels = MatMul(rows, moved)\n s = Add(mels, tiny)\n y = Log(s)",
        "size = Constant<value_int=64>()\n y = STFT(x, step, , size)",
    ],
    ids=range(7),
)
def test_onnx(tmp_path, body):
    onnx, runtime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")
    theirs = onnx.parser.parse_model(
        f'<ir_version: 9, opset_import: ["": 18]> g (float[N, 4000, 1] x) => (float[] y) {{ {body} }}'
    )
    bank = np.maximum(1 - np.abs(np.arange(33)[:, None] - 4 * np.arange(1, 8)) / 4, 0)
    floats = {"window": np.hanning(64), "bank": bank, "rows": bank.T, "tiny": 1e-6, "two": 2, "third": 0.3}
    constants = {name: np.float32(value) for name, value in floats.items()} | {"step": 24, "last": [-1]}
    theirs.graph.initializer.extend(
        onnx.numpy_helper.from_array(np.array(value), name) for name, value in constants.items() if name in body
    )
    onnx.save(theirs, tmp_path / "model.onnx")
    session = runtime.InferenceSession(tmp_path / "model.onnx")
    expected = np.concatenate([session.run(None, {"x": clip[None, :, None]})[0] for clip in CLIPS])
    assert_read(fxnn.load_model(tmp_path / "model.onnx"), CLIPS[..., None], expected, "Log" in body)
