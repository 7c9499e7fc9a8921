"""Keras's spectrograms."""

import math

import numpy as np

from fxnn._support.errors import FxnnError
from fxnn._support.framing import Framing
from fxnn._support.geometry import Window
from fxnn.model import operations as ops
from fxnn.model.activations import Curve
from fxnn.model.building.builder import Builder, Value
from fxnn.model.building.filter_banks import mel_bank
from fxnn.model.building.front_end import FrontEnd, centred_framing, features_of, frames_of
from fxnn.model.building.windows import named_window
from fxnn.model.sound import Spectrum, Transform
from fxnn.readers.keras.call import Call
from fxnn.readers.keras.lowerings import lowers

_EPSILON = 1e-7  # Keras's least power.
_OF_POWER = {"log": Curve("logarithm", (0.5, _EPSILON)), "magnitude": Curve("power", (0.5, _EPSILON)), "psd": None}
_MEL_OPTIONS = (
    "fft_length sequence_stride sequence_length window sampling_rate num_mel_bins min_freq max_freq power_to_db "
    "top_db mag_exp min_power ref_power"
)


@lowers("MelSpectrogram", _MEL_OPTIONS)
def _mel_spectrogram(call: Call, x: Value) -> Value:
    if x.rank != 1:
        raise FxnnError("its input must be one axis of samples. Give the model an input of the shape (samples,).")
    length, rate = call["fft_length"], call["sampling_rate"]
    size, window = call.get("sequence_length", length), call.get("window")
    ends = call["min_freq"], call.get("max_freq", rate // 2)
    least, exponent, factor = call["min_power"], call["mag_exp"], 10 / math.log(10)
    decibels = Curve("logarithm", (factor, least, 0, -factor * math.log(max(abs(call["ref_power"]), least))))
    depth, in_decibels = call["top_db"], call["power_to_db"]
    steps = FrontEnd(
        centred_framing(x.shape[0], size, call["sequence_stride"], length, reflects=True),
        np.ones(size) if window is None else named_window(window, size),
        length,
        magnitude=None if exponent == 2 else Curve("power", (exponent / 2,)),
        bank=mel_bank(np.linspace(0, rate / 2, length // 2 + 1), call["num_mel_bins"], ends),
        logarithm=decibels if in_decibels else None,
        depth=depth if in_decibels else None,
    )
    call.builder.sampling_rate = int(rate)
    return features_of(call.builder, call.builder.reshape(x, (-1, 1), "_signal"), steps).transposed((1, 0))


@lowers(
    "STFTSpectrogram",
    "frame_length frame_step fft_length expand_dims data_format",
    inert="window periodic scaling",  # Its kernels hold them.
    mode=("log", "magnitude", "psd", "real", "imag", "stft"),
    padding=("valid", "same"),
)
def _stft_spectrogram(call: Call, x: Value) -> Value:
    builder, mode, size = call.builder, call["mode"], call["frame_length"]
    x, stride = call.channels_last(x), call.get("frame_step", size // 2)
    length = call.get("fft_length", 1 << (size - 1).bit_length())
    window = Window.with_mode(call["padding"], x.shape[:1], (size,), (stride,), (1,))
    framing = Framing(size, stride, window.positions(x.shape[:1])[0], window.padding[0][0])
    sides = [side for side in ("real", "imag") if mode in (side, "stft", *_OF_POWER)]
    kernels = {side: call.weight((size, 1, length // 2 + 1))[:, 0] for side in sides}
    results = []
    for channel in range(x.shape[1]):
        signal = builder.part(ops.Slice(channel, channel + 1), [x], "_channel") if x.shape[1] > 1 else x
        results.append(_stft(builder, frames_of(builder, signal, framing), kernels, length, mode))
    if call.get("expand_dims"):
        results = [builder.reshape(each, (*each.shape, 1), "_image") for each in results]
    joined = results[0] if len(results) == 1 else builder.concatenate(results, results[0].rank - 1)
    return call.own_layout(joined)


def _stft(builder: Builder, frames: Value, kernels: dict[str, np.ndarray], length: int, mode: str) -> Value:
    """The kernels are weights, and training may have moved them. Only an FFT's own can take its place."""
    window = _window_in(kernels, length)
    if mode not in _OF_POWER:
        if window is None:
            return builder.part(Transform(np.hstack(list(kernels.values()))), [frames], "", is_inner=False)
        bins = builder.part(Spectrum(window, length, gives_power=False), [frames], "", is_inner=False).moved(2, 1)
        sides = builder.pick(bins, {1: [("real", "imag").index(side) for side in kernels]}, "_sides")
        return builder.reshape(sides, (frames.shape[0], -1), "_bins")
    doubling = np.diag([1] + [2] * (length // 2 - 1) + [1]).astype(np.float32) if mode == "psd" else None
    if window is not None and doubling is None:
        return builder.part(Spectrum(window, length, gives_power=True), [frames], "", _OF_POWER[mode], is_inner=False)
    if window is not None:
        squares = builder.part(Spectrum(window, length, gives_power=True), [frames], "_spectrum", is_wide=True)
        sums = np.eye(length // 2 + 1, dtype=np.float32)
    else:
        pairs = np.stack(list(kernels.values()), axis=-1).reshape(frames.shape[1], -1)
        bins = builder.part(Transform(pairs), [frames], "_bins", is_wide=True)
        squares = builder.part(ops.Product(), [bins, bins], "_squares", is_wide=True)
        sums = np.eye(length // 2 + 1, dtype=np.float32).repeat(2, axis=0)
    sums = sums if doubling is None else sums @ doubling
    return builder.part(Transform(sums), [squares], "", _OF_POWER[mode], is_inner=False)


def _window_in(kernels: dict[str, np.ndarray], length: int) -> np.ndarray | None:
    if "real" not in kernels or length % 2:
        return None
    window = kernels["real"][:, 0]
    turns = window[:, None] * np.exp(
        -2j * np.pi * np.outer(np.arange(len(window)), np.arange(length // 2 + 1)) / length
    )
    # Keras works the angles out in float32, so its own errors grow with the length.
    error = max(np.abs(kernel - getattr(turns, side)).max() for side, kernel in kernels.items())
    return window if error <= 1e-6 * length * np.abs(window).max() else None
