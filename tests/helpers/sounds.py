"""Sounds, and small models with a front end."""

import wave

import numpy as np
from support import dense, layer, quantize, save_h5

import fxnn
from fxnn.config.front_end import front_end_settings

RATE = 8000


def voices(count, length, seed=0):
    """Harmonics that swell and fade, over faint noise, at levels 40 dB apart. They are 16-bit codes over 32,768."""
    random, time = np.random.default_rng(seed), np.arange(length) / RATE
    pitches = random.uniform(150, 700, (count, 1, 1)) * np.arange(1, 6)[:, None]
    tones = (random.random((count, 5, 1)) * np.sin(2 * np.pi * pitches * time)).sum(axis=1) / 5
    swell = np.sin(np.pi * np.linspace(0, 1, length)) ** 2 * 10 ** random.uniform(-2, 0, (count, 1))
    sound = tones * swell + random.normal(0, 5e-4, (count, length))
    return (np.round(sound * 32767) / 32768).astype(np.float32)


def save_wav(path, sound, rate=RATE):
    path.parent.mkdir(parents=True, exist_ok=True)
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, rate, 0, "NONE", ""))
        file.writeframes(np.round(sound * 32768).astype("<i2").tobytes())


def features_alone(folder, shape, **front_end):
    """A model that gives its front end's features as they are."""
    path = save_h5(folder / "model.h5", shape, layer("Activation", activation="linear"))
    return fxnn.load_model(path, front_end=front_end)


def random_front_end(seed):
    """Small enough for any simulator. Returns the section, and the shape of its features with time first."""
    random = np.random.default_rng(seed)

    def pick(*choices):
        return choices[random.integers(len(choices))]

    length = pick(16, 32, 20, 24, 30, 15)
    size, frames = pick(length, length - 3), pick(3, 5)
    section = {"preset": pick("librosa", "torchaudio", "tf.signal"), "sampling_rate": RATE, "fft_length": length}
    section |= {"frame_length": size, "frame_step": pick(4, 6, size), "preemphasis": pick(None, None, 0.97)}
    section["features"] = kind = ("log_mel", "mfcc", "log_spectrogram", "mel", "spectrogram")[seed % 5]
    section |= {"power": pick(2, 2, 1), "window": pick("hann", "hamming")}
    count = length // 2 + 1
    if "spectrogram" not in kind:
        section["mels"] = count = pick(4, 6)
    if kind == "mfcc":
        section["mfccs"] = count = 3
    if front_end_settings(section | {"power": 2}).has_log:
        section |= {"log": "ln"} if pick(True, False) else {"log": "10log10", "top_db": 50, "ref": pick(1, "max")}
    return section, (frames + (frames == count), count)


def random_spotter(folder, seed, bits=8, **changes):
    """Returns a network, and some clips for it."""
    section, shape = random_front_end(seed)
    weights = np.random.default_rng(seed).normal(size=(shape[0] * shape[1], 3)) / 20
    model = fxnn.load_model(
        save_h5(folder / "model.h5", shape, layer("Flatten"), dense(weights)), front_end=section | changes
    )
    clips = voices(40, *model.input_shapes[0], seed)
    return quantize(model, clips, bits), clips
