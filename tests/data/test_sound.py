"""Every sample format and sampling rate of a WAV file gives the model the same sound."""

import struct
import wave
from pathlib import Path

import numpy as np
import pytest
from scipy.io import wavfile
from support import cli, dense, layer, quantize, save_h5

import fxnn

pytestmark = pytest.mark.filterwarnings("ignore::fxnn.FxnnWarning")
STEPS = 200
BITS = {"8": 8, "16": 16, "24": 24, "32": 32, "16 extensible": 16, "24 in 32": 24, "float": 0}


def tone(rate=8000, seconds=0.1, level=0.5):
    return level * np.sin(2 * np.pi * 300 * np.arange(round(rate * seconds)) / rate)


def write(name, signal, form="16", rate=8000):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    if form == "float":
        wavfile.write(name, rate, np.float32(signal))
        return name
    bits = BITS[form]
    size = 4 if form == "24 in 32" else bits // 8
    codes = (np.rint(signal * 2 ** (bits - 1)).astype(int) << 8 * size - bits) + 128 * (bits == 8)
    frames = b"".join(code.to_bytes(size, "little", signed=bits > 8) for code in codes.tolist())
    if form.isdecimal():
        with wave.open(name, "wb") as file:
            file.setparams((1, size, rate, 0, "NONE", ""))
            file.writeframes(frames)
        return name
    header = struct.pack("<HHIIHHHHI", 0xFFFE, 1, rate, rate * size, size, 8 * size, 22, bits, 4)
    header += bytes.fromhex("0100000000001000800000aa00389b71")
    chunks = (b"JUNK", b"odd"), (b"fmt ", header), (b"data", frames)
    body = b"".join(tag + struct.pack("<I", len(part)) + part + bytes(len(part) % 2) for tag, part in chunks)
    Path(name).write_bytes(b"RIFF" + struct.pack("<I", len(body) + 4) + b"WAVE" + body)
    return name


def own_scale(form):
    return {"scale": 2.0 ** (1 - BITS[form]) if BITS[form] else 1, "offset": -1 if form == "8" else 0}


def values(data):
    return next(data.batches(1000))[0].ravel()


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return save_h5("model.h5", (STEPS, 1), layer("Flatten"), dense(np.eye(STEPS)[:, 50:52]))


@pytest.mark.parametrize("form", BITS)
def test_the_range_and_the_silence_of_each_format(model, form):
    short = tone()[:150]
    write("clips/a.wav", short, form)
    for options in ({}, own_scale(form)):
        read = values(fxnn.load_data("clips", model, **options))
        assert np.abs(read[:150] - short).max() <= max(2.0 ** -(BITS[form] or 24), 1e-7)
        assert read[150:].tolist() == [0] * 50


@pytest.mark.parametrize("first", ["8", "16", "24", "float"])
def test_other_formats_are_rescaled_to_the_networks(model, first):
    network = quantize(model, fxnn.load_data(write("first.wav", tone(), first), model, **own_scale(first)), 16)
    expected = tone().reshape(-1, STEPS)[:, 50:52]
    for form in BITS:
        write("later.wav", tone(), form)
        for reader, options in ((network, {}), (model, {}), (network, own_scale(first))):
            error = network.predict(fxnn.load_data("later.wav", reader, **options)) - expected
            assert np.abs(error).max() < (0.01 if "8" in (first, form) else 1e-4), form


def test_a_new_scale_is_for_the_files_own_integers(model):
    network = quantize(model, fxnn.load_data(write("first.wav", tone()), model, scale=2**-15))
    data = fxnn.load_data(write("later.wav", tone(), "24"), network, scale=2**-23)
    assert np.abs(network.predict(data) - tone().reshape(-1, STEPS)[:, 50:52]).max() < 0.01


def test_raw_input_has_room_for_all_24_bits(model):
    quiet = fxnn.load_data(write("quiet.wav", tone(level=0.001), "24"), model, scale=2**-23)
    network = quantize(model, quiet, raw_input=True)
    codes = network.encode(fxnn.load_data(write("loud.wav", tone(), "24"), network))
    assert codes.ravel().tolist() == np.rint(tone() * 2**23).tolist()


@pytest.mark.parametrize("rate", [4000, 44100])
def test_other_rates_are_resampled(model, rate):
    cli("quantize", model, "--data", write("first.wav", tone()), "--scale", "1/32768", "--bits", 16, "-o", "net.fxnn")
    network = fxnn.load("net.fxnn")
    write("clips/a.wav", tone(rate), "24", rate)
    for source, frames in (("clips", 1), ("clips/a.wav", 4)):
        for reader in (network, model):
            read = network.predict(fxnn.load_data(source, reader))
            assert read.shape == (frames, 2)
            assert np.abs(read - tone().reshape(-1, STEPS)[:frames, 50:52]).max() < 0.002


def test_resampling_keeps_the_frames_of_an_open_length():
    taps = layer("Conv1D", np.ones((1, 1, 1)), filters=1, kernel_size=1, use_bias=False)
    model = save_h5("open.h5", (None, 1), taps)
    data = fxnn.load_data(write("data.wav", tone()), model)
    other = fxnn.load_data(write("other.wav", tone(4000, 0.2), rate=4000), model)
    resampled = other.under(data.contract)
    assert resampled.shapes == other.shapes and len(resampled) > 2 * len(other) - 2
    assert np.abs(values(resampled)[50:1500] - tone(seconds=0.2)[50:1500]).max() < 0.002


def test_unlike_clips_need_a_network_to_say_which_is_right(model):
    write("rates/a.wav", tone()), write("rates/b.wav", tone(16000), rate=16000)
    write("widths/a.wav", tone()), write("widths/b.wav", tone(), "24")
    with pytest.raises(fxnn.FxnnError, match=r"a.wav has 8,000 samples a second, and b.wav has 16,000"):
        fxnn.load_data("rates", model)
    with pytest.raises(fxnn.FxnnError, match=r"a.wav has 16 bits, and b.wav has 24 bits"):
        fxnn.load_data("widths", model, scale=2**-15)
    network = quantize(model, fxnn.load_data("rates/a.wav", model, scale=2**-15))
    for folder, reader in (("rates", network), ("widths", network), ("widths", model)):
        first, second = values(fxnn.load_data(folder, reader)).reshape(2, STEPS)
        assert np.abs(first - second)[20:].max() < 0.002


def test_what_cannot_be_converted_is_refused(model):
    network = quantize(model, fxnn.load_data(write("first.wav", tone()), model, scale=2**-15))
    np.save("y.npy", np.zeros(8))
    with pytest.raises(fxnn.FxnnError, match="labels are for 16,000 samples a second"):
        fxnn.load_data(write("fast.wav", tone(16000), rate=16000), network, labels="y.npy")
    with pytest.raises(fxnn.FxnnError, match="floats reach 9000"):
        fxnn.load_data(write("loud.wav", tone(level=9000), "float"), network)


@pytest.mark.parametrize("form", ["16", "24", "24 in 32", "float"])
@pytest.mark.parametrize("stated", [0xFFFFFFFF, 0x80000000, 0x7FFFF000, 0])
def test_a_file_that_was_written_to_a_pipe(form, stated, tmp_path):
    """Those are the lengths that ffmpeg, arecord and SoX state. The writer was stopped within a sample."""
    model, path = save_h5(tmp_path / "m.h5", (STEPS,), dense(np.eye(STEPS))), tmp_path / "piped.wav"
    expected = values(fxnn.load_data(write(str(path), tone(), form), model))
    content = bytearray(path.read_bytes())
    for place, length in ((4, min(stated + 36, 0xFFFFFFFF)), (content.index(b"data") + 4, stated)):
        content[place : place + 4] = struct.pack("<I", length)
    path.write_bytes(content + b"\1")
    assert np.array_equal(values(fxnn.load_data(path, model)), expected) and len(expected) == 800
