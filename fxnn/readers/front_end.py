"""Puts the front end that a configuration describes before a model that takes features."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from fxnn._support.errors import FxnnError, located
from fxnn._support.framing import Framing
from fxnn._support.geometry import Shape, shape_text
from fxnn.config.front_end import LOGARITHMS, FrontEndSettings, front_end_settings
from fxnn.model.activations import Curve, SampledCurve
from fxnn.model.building.builder import Builder, Value
from fxnn.model.building.filter_banks import cosine_transform, mel_bank
from fxnn.model.building.folding import folded
from fxnn.model.building.front_end import FrontEnd, centred_framing, features_of
from fxnn.model.building.spelt_out_spectra import POWERS
from fxnn.model.building.windows import named_window
from fxnn.model.model import Model, SourceLayer

_INPUT, _NAME, _KIND = "sound", "front_end", "FrontEnd"


def with_front_end(model: Model, entries: Mapping[str, Any], source: str = "configuration") -> Model:
    """A model that has this front end already stays as it is."""
    if not entries:
        return model
    with located(f"{source}: front_end"):
        settings = front_end_settings(entries)
        if model.front_end == repr(settings):
            return model
        _check_takes_features(model)
        model, length = _settled(model, settings)
        return _joined(model, settings, length)


def _check_takes_features(model: Model) -> None:
    if model.front_end:
        raise FxnnError("the network was made with another front end. Give the model's own file.")
    if model.front_end_layers:
        raise FxnnError(f"the model has one of its own, in {model.front_end_layers[0].owner!r}. Remove this section.")
    if len(model.inputs) > 1:
        raise FxnnError(f"the model has {len(model.inputs)} inputs, and a front end feeds one. Remove this section.")
    if model.is_stream:
        raise FxnnError("the model is one call of a stream. Remove this section, and give the model its features.")
    if taken := [layer.name for layer in model.layers[1:] if layer.name == _INPUT or layer.name.startswith(_NAME)]:
        raise FxnnError(f"its layers need the name {taken[0]!r}. Give the model's layer another.")


def _framing(settings: FrontEndSettings, length: int) -> Framing:
    size, stride, fft_length = settings.frame_length, settings.frame_step, settings.fft_length
    if settings.center:
        return centred_framing(length, size, stride, fft_length, settings.padding == "reflect")
    if settings.preset == "tf.signal":
        return Framing(size, stride, (length - size) // stride + 1)
    # The others cut frames as long as the FFT, and put the window in their middle.
    return Framing(size, stride, (length - fft_length) // stride + 1, -((fft_length - size) // 2))


def _feature_count(settings: FrontEndSettings) -> int:
    if settings.features == "mfcc":
        return settings.mfccs or settings.mels
    return settings.mels if settings.has_mels else settings.fft_length // 2 + 1


def _settled(model: Model, settings: FrontEndSettings) -> tuple[Model, int]:
    """Returns the model for a whole clip, and that clip's length. By default it is one second, if that suits."""
    shape, features = model.input_shapes[0], _feature_count(settings)
    length = settings.clip_length or settings.sampling_rate
    if model.reread:
        if model.open_frame:
            raise FxnnError("the model leaves both its rows and its columns open. Give --input-shape.")
        return replace(model.reread((_framing(settings, length).count,)), reread=None), length
    frames, rest = divmod(math.prod(shape), features)
    if rest or sorted(n for n in shape if n > 1) not in (
        sorted(n for n in (frames, features) if n > 1),
        [math.prod(shape)],
    ):
        raise FxnnError(
            f"it gives {features} features for each frame, and the model takes {shape_text(shape)}. "
            "Give it the settings that the model was trained with."
        )
    count = _framing(settings, max(length, settings.fft_length)).count
    if settings.clip_length and count != frames:
        raise FxnnError(f"{length:,} samples give {count} frames, and the model takes {frames}. Change `clip_length`.")
    if count == frames and length >= settings.fft_length:
        return model, length
    first = settings.frame_length if settings.preset == "tf.signal" else settings.fft_length
    return model, max((frames - 1) * settings.frame_step + (settings.fft_length % 2 if settings.center else first), 1)


def _steps(settings: FrontEndSettings, length: int) -> FrontEnd:
    is_tensorflow, size, rate = settings.preset == "tf.signal", settings.frame_length, settings.sampling_rate
    bins = settings.fft_length // 2 + 1
    bank = cepstrum = None
    logarithm: Curve | SampledCurve | None = None
    if settings.has_mels:
        # Only librosa knows that an odd FFT's last bin lies below half the sampling rate.
        last_hz = {"librosa": (bins - 1) * rate / settings.fft_length, "torchaudio": rate // 2}.get(
            settings.preset, rate / 2
        )
        ends = settings.low_hz, settings.high_hz or rate / 2
        shape = settings.mel_scale, is_tensorflow, bool(settings.mel_norm)
        bank = mel_bank(np.linspace(0, last_hz, bins), settings.mels, ends, *shape)
    if settings.has_log:
        factor = LOGARITHMS[settings.log]
        addend = 0 if isinstance(settings.ref, str) else -factor * math.log(max(settings.ref, settings.floor))
        logarithm = Curve("logarithm", (factor, max(settings.floor, settings.offset), settings.offset, addend))
        if bank is None and settings.power != 2:
            logarithm = SampledCurve("logarithm", POWERS, logarithm(POWERS ** (settings.power / 2)))
    if settings.features == "mfcc":
        cepstrum = cosine_transform(settings.mels, _feature_count(settings), is_orthonormal=not is_tensorflow)
    return FrontEnd(
        _framing(settings, length),
        named_window(settings.window, size, is_periodic=not (is_tensorflow and size % 2)),
        settings.fft_length,
        settings.preemphasis,
        None if settings.power == 2 else Curve("power", (settings.power / 2,)),
        bank,
        logarithm,
        settings.top_db if settings.has_log else None,
        settings.has_log and settings.ref == "max",
        cepstrum,
    )


def _laid_out(builder: Builder, features: Value, shape: Shape, settings: FrontEndSettings) -> Value:
    """The model's input shows which axis comes first. Where it cannot, that is as the library has it."""
    frames, count = features.shape
    lengths = [length for length in shape if length > 1]
    has_time_first = lengths[0] == frames if len(set(lengths)) == 2 else settings.preset == "tf.signal"
    for key in ("mean", "deviation"):
        if len(getattr(settings, key)) not in (1, count):
            raise FxnnError(f"`{key}` is one number, or one for each of the {count} features.")
    if (settings.mean, settings.deviation) != ((0,), (1,)):
        builder.origin = (f"{_NAME}_normalized", "Normalization")
        features = builder.scale(
            features, 1 / np.array(settings.deviation), -np.divide(settings.mean, settings.deviation)
        )
    return builder.laid_out(builder.reshape(features if has_time_first else features.moved(0, 1), shape, "_layout"))


def _joined(model: Model, settings: FrontEndSettings, length: int) -> Model:
    builder, (old,) = Builder(), model.inputs
    builder.origin = (_INPUT, "InputLayer")
    sound = builder.input((length,))
    builder.origin = (_NAME, _KIND)
    features = features_of(builder, builder.reshape(sound, (length, 1), "_signal"), _steps(settings, length))
    last = _laid_out(builder, features, old.shape, settings).layer.name

    def renamed(names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(last if name == old.name else name for name in names)

    layers = (
        *builder.layers,
        *(replace(each, inputs=renamed(each.inputs)) for each in model.layers if each is not old),
    )
    added = SourceLayer(_INPUT, "InputLayer", (length,)), SourceLayer(_NAME, _KIND, old.shape)
    summary = (*added, *(each for each in model.summary if each.name != old.name))
    joined = replace(model, layers=layers, outputs=renamed(model.outputs), summary=summary, open_axes=(), open_frame=())
    return folded(replace(joined, sampling_rate=settings.sampling_rate, front_end=repr(settings)))
