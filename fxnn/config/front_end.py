"""The section `front_end`: how the features that a model takes were made from sound."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from typing import Any

from fxnn._support.errors import FxnnError, check_choice, located

_FEATURES = ("spectrogram", "log_spectrogram", "mel", "log_mel", "mfcc")
LOGARITHMS = {"ln": 1, "log2": 1 / math.log(2), "log10": 1 / math.log(10)}  # As multiples of the natural one.
LOGARITHMS |= {f"{factor}log10": factor / math.log(10) for factor in (10, 20)}


@dataclass(frozen=True)
class FrontEndSettings:
    """None leaves a step out, or leaves a number to follow from the others."""

    preset: str
    features: str
    sampling_rate: int
    fft_length: int
    frame_length: int
    frame_step: int
    clip_length: int | None = None
    preemphasis: float | None = None
    window: str = "hann"
    center: bool = True
    padding: str = "zeros"
    power: float = 2
    mels: int = 128
    low_hz: float = 0
    high_hz: float | None = None
    mel_scale: str = "htk"
    mel_norm: str | None = None
    log: str = "10log10"
    floor: float = 1e-10
    offset: float = 0
    top_db: float | None = None
    ref: float | str = 1
    mfccs: int | None = None
    mean: tuple[float, ...] = (0,)
    deviation: tuple[float, ...] = (1,)

    @property
    def has_mels(self) -> bool:
        return "spectrogram" not in self.features

    @property
    def has_log(self) -> bool:
        return self.features not in ("spectrogram", "mel")


_PRESETS: dict[str, dict[str, Any]] = {
    "librosa": {"fft_length": 2048, "mel_scale": "slaney", "mel_norm": "slaney", "top_db": 80, "mfccs": 20},
    "torchaudio": {"fft_length": 400, "padding": "reflect", "mfccs": 40},
    "tf.signal": {"center": False, "power": 1, "mels": 20, "low_hz": 125, "high_hz": 3800, "log": "ln"}
    | {"floor": 0, "offset": 1e-6},
}
# The libraries' own names for the settings.
_ALIASES = {
    "sampling_rate": "sr sample_rate",
    "fft_length": "n_fft",
    "frame_length": "win_length",
    "frame_step": "hop_length",
    "padding": "pad_mode",
    "mels": "n_mels num_mel_bins",
    "low_hz": "fmin f_min lower_edge_hertz",
    "high_hz": "fmax f_max upper_edge_hertz",
    "mel_norm": "norm",
    "floor": "amin",
    "mfccs": "n_mfcc",
}
_OWN_NAMES = {alias: key for key, aliases in _ALIASES.items() for alias in aliases.split()}
_NEEDS = {
    "has_mels": ("mels", "low_hz", "high_hz", "mel_scale", "mel_norm"),
    "has_log": ("log", "floor", "offset", "top_db", "ref"),
}


def _number(least: float, most: float = 1e30) -> Callable[[Any], float]:
    def parse(value: Any) -> float:
        try:
            number = float(str(value))
        except ValueError:
            number = math.nan
        if not least <= number <= most:
            raise FxnnError(
                f"{value!r:.60} is not a number from {least:g}{f' to {most:,.0f}' if most < 1e30 else ' up'}."
            )
        return number

    return parse


def _count(most: int) -> Callable[[Any], int]:
    def parse(value: Any) -> int:
        if (number := _number(1, most)(value)) % 1:
            raise FxnnError(f"{value!r:.60} is not a whole number. Count it in samples.")
        return int(number)

    return parse


def _word(what: str, *choices: str, **synonyms: Any) -> Callable[[Any], Any]:
    def parse(value: Any) -> Any:
        word = str(value).strip().lower().replace("-", "_").replace(" ", "_")
        check_choice(what, word, [*choices, *synonyms])
        return synonyms.get(word, word)

    return parse


def _or_none(parse: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda value: None if str(value).strip().lower() == "none" else parse(value)


def _numbers(least: float) -> Callable[[Any], tuple[float, ...]]:
    return lambda value: tuple(
        map(_number(least), value if hasattr(value, "__len__") and not isinstance(value, str) else [value])
    )


_PARSERS: dict[str, Callable[[Any], Any]] = {
    "preset": _word("preset", *_PRESETS, tensorflow="tf.signal"),
    "features": _word("kind of features", *_FEATURES),
    "sampling_rate": _count(10_000_000),
    "fft_length": _count(1 << 14),
    "frame_length": _or_none(_count(1 << 14)),
    "frame_step": _or_none(_count(1 << 14)),
    "clip_length": _or_none(_count(1 << 22)),
    "preemphasis": _or_none(_number(0, 1)),
    "window": lambda value: "boxcar" if (word := str(value).strip().lower()) == "none" else word,
    "center": _word("truth value", true=True, yes=True, false=False, no=False),
    "padding": _word("padding", "zeros", "reflect", constant="zeros"),
    "power": _number(0.1, 2),
    "mels": _count(1024),
    "low_hz": _number(0),
    "high_hz": _or_none(_number(1)),
    "mel_scale": _word("mel scale", "htk", "slaney"),
    "mel_norm": _word("norm", "slaney", none=None),
    "log": _word("logarithm", *LOGARITHMS),
    "floor": _number(0),
    "offset": _number(0),
    "top_db": _or_none(_number(0)),
    "ref": lambda value: "max" if str(value).strip().lower() in ("max", "np.max") else _number(1e-30)(value),
    "mfccs": _or_none(_count(1024)),
    "mean": _numbers(-1e30),
    "deviation": _numbers(1e-30),
}
assert _PARSERS.keys() == {item.name for item in fields(FrontEndSettings)}


def front_end_settings(entries: Mapping[str, Any]) -> FrontEndSettings:
    """What the entries leave out is as the preset's library has it by default."""
    given = _parsed(entries)
    for key, example in (("preset", "librosa"), ("features", "log_mel"), ("sampling_rate", 16000)):
        if key not in given:
            raise FxnnError(f"it lacks `{key}`. Add it, as in `{key}: {example}`.")
    chosen = _PRESETS[given["preset"]] | given
    if (chosen["preset"], chosen["features"]) == ("torchaudio", "mfcc") and "log" not in given:
        chosen = {"top_db": 80} | chosen
    if "log" in given and not given["log"].endswith("0log10") and "top_db" not in given:
        chosen["top_db"] = None
    if "floor" not in given and given.get("offset"):
        chosen["floor"] = 0
    elif "floor" not in given and (chosen["preset"], chosen.get("log")) == ("librosa", "20log10"):
        chosen["floor"] = 1e-5  # As in amplitude_to_db.
    settings = FrontEndSettings(**chosen | _lengths(chosen))
    _check(settings, given)
    return settings


def _parsed(entries: Mapping[str, Any]) -> dict[str, Any]:
    parsed: dict[str, Any] = {}
    for written, value in entries.items():
        check_choice("setting", written, [*_PARSERS, *_OWN_NAMES])
        key = _OWN_NAMES.get(written, written)
        if key in parsed:
            raise FxnnError(f"`{written}` is another name for `{key}`, which it has already. Keep one.")
        with located(written):
            parsed[key] = _PARSERS[key](value)
    return parsed


def _lengths(chosen: dict[str, Any]) -> dict[str, Any]:
    size, stride = chosen.get("frame_length"), chosen.get("frame_step")
    if chosen["preset"] == "tf.signal":
        if not (size and stride):
            raise FxnnError("tf.signal has no default for `frame_length` or `frame_step`. Give both.")
        return {"fft_length": chosen.get("fft_length") or 1 << (size - 1).bit_length()}
    size = size or chosen["fft_length"]
    of_librosa = size // 4 if "spectrogram" in chosen["features"] else 512
    return {"frame_length": size, "frame_step": stride or (of_librosa if chosen["preset"] == "librosa" else size // 2)}


def _check(settings: FrontEndSettings, given: dict[str, Any]) -> None:
    idle = [key for need, keys in _NEEDS.items() if not getattr(settings, need) for key in keys]
    for key in [*idle, *["mfccs"] * (settings.features != "mfcc")]:
        if key in given:
            raise FxnnError(f"`{key}` does nothing for `features: {settings.features}`. Remove it, or change those.")
    if settings.frame_length > settings.fft_length:
        raise FxnnError(f"a frame of {settings.frame_length:,} samples is longer than the FFT. Raise `fft_length`.")
    if settings.has_mels and not settings.low_hz < (settings.high_hz or settings.sampling_rate / 2):
        raise FxnnError("`low_hz` must lie below `high_hz`, which by default is half the sampling rate.")
    if settings.features == "mfcc" and (settings.mfccs or 0) > settings.mels:
        raise FxnnError(f"{settings.mels} mel bands give no more coefficients than that. Lower `mfccs`.")
    if settings.has_log and not (settings.floor or settings.offset):
        raise FxnnError("silence would have no logarithm. Give `floor` or `offset` a value above zero.")
    in_decibels = settings.log == "10log10" and settings.features.startswith("log")
    if in_decibels and settings.power != 2 and "log" not in given:
        raise FxnnError("the decibels of a magnitude are taken in two ways. Give `log: 20log10` or `log: 10log10`.")
