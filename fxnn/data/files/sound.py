"""WAV files: one recording, or a folder with a subfolder of clips for each class."""

import io
import math
import struct
import warnings
from fractions import Fraction
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from fxnn._support.diagnostics import note
from fxnn._support.errors import Damaged, FxnnError, reading, warn
from fxnn._support.files import check_size
from fxnn._support.geometry import Shape, shape_text
from fxnn.data.contract import FLOATS, InputContract
from fxnn.data.files.archives import MAX_DATA_BYTES, Loaded
from fxnn.data.files.images import class_files, classes_of

_EXTENSIBLE = 0xFFFE
_MOST_PHASES = 1 << 16  # Of the resampling filter. The ratio of any two usual rates needs fewer.
_OPEN_LENGTH = 0x7FF00000  # A writer to a pipe states a length above this, or else zero.
_LOUDEST_FLOAT = 4  # A mix may pass full scale, but not by so much.


class Clip(NamedTuple):
    values: np.ndarray  # As (time, channels): the file's own integers, or floats from -1 to 1.
    rate: int
    bits: int


def read_wav(path: Path, shape: Shape, contract: InputContract, has_labels: bool) -> Loaded:
    """Its one input is the whole signal, as (time, channels)."""
    clip = _read_clip(path, shape)
    if has_labels and contract.sampling_rate not in (None, clip.rate):
        raise FxnnError(
            f"its labels are for {clip.rate:,} samples a second, and the network takes {contract.sampling_rate:,}. "
            "Resample both, or leave out the labels."
        )
    (signal,), found = _conformed([clip], contract, path)
    return Loaded([signal], contract=found)


def read_wav_folder(folder: Path, shape: Shape, open_axis: int | None, contract: InputContract) -> Loaded:
    """Each clip is one sample."""
    files = class_files(folder, (".wav",))
    clips = []
    check_size("the folder", sum((folder / file).stat().st_size for file in files), MAX_DATA_BYTES)
    for file in files:
        with reading(file, "a WAV file", "Remove or replace it."):
            clips.append(_read_clip(folder / file, shape))
    _check_alike(files, [f"{clip.values.shape[1]} channels" for clip in clips], "Save them all alike.")
    if contract.sampling_rate is None:
        rates = [f"{clip.rate:,} samples a second" for clip in clips]
        _check_alike(files, rates, "Resample them all to the rate that the model was trained on.")
    if contract.is_scaled and contract.sample_bits is None:
        widths = ["floats" if clip.bits == FLOATS else f"{clip.bits} bits" for clip in clips]
        _check_alike(files, widths, "One scale cannot suit both. Leave it out, so that all run from -1 to 1.")
    signals, found = _conformed(clips, contract, folder)
    channels = signals[0].shape[1]
    length = math.prod(shape) // channels if open_axis is None else max(map(len, signals))
    check_size("unpacked, it", len(signals) * length * channels * signals[0].itemsize, MAX_DATA_BYTES)
    samples = np.full((len(signals), length, channels), _silence(found.sample_bits or FLOATS), signals[0].dtype)
    for sample, signal in zip(samples, signals):
        sample[: len(signal)] = signal[:length]
    if others := sum(len(signal) != length for signal in signals):
        cause = f"{others:,} clips were cut at their end, or filled with silence, to {length:,} steps."
        warn(note("clips-fitted", cause, file=str(folder)))
    is_channels_first = open_axis == 1 or (len(shape) == 2 and open_axis is None and shape[1] != channels)
    samples = samples.swapaxes(1, 2) if is_channels_first else samples
    return Loaded([samples], classes_of(files), files=files, contract=found)


def _check_alike(files: list[Path], traits: list[str], remedy: str) -> None:
    for file, trait in zip(files, traits):
        if trait != traits[0]:
            raise FxnnError(f"its clips differ: {files[0]} has {traits[0]}, and {file} has {trait}. {remedy}")


def _read_clip(path: Path, shape: Shape) -> Clip:
    from scipy.io import wavfile

    with warnings.catch_warnings():
        warnings.simplefilter("error", wavfile.WavFileWarning)  # It only warns of a file that is cut off.
        warnings.filterwarnings("ignore", "Chunk", wavfile.WavFileWarning)
        rate, values = wavfile.read(_with_lengths(path))
    if not values.size:
        raise FxnnError("it holds no sound. Give another file.")
    if not rate:
        raise Damaged("its sampling rate is 0")
    values = values.reshape(len(values), -1)
    _check_channels(values.shape[1], shape)
    if values.dtype.kind == "f":
        return Clip(values, rate, FLOATS)
    bits = 8 if values.dtype.kind == "u" else _stated_bits(path)
    if not 8 <= bits <= 8 * values.itemsize:
        raise Damaged(f"its header gives a sample {bits} bits")
    # A sample lies in the top bits of its container, and so of scipy's integer.
    return Clip((values >> (8 * values.itemsize - bits)).astype(_integer_type(bits)), rate, bits)


def _find_chunk(file: BinaryIO, wanted: bytes) -> tuple[str, int]:
    """Moves to its content. Returns the file's byte order, and the chunk's stated size."""
    file.seek(0)
    order = ">" if file.read(12).startswith(b"RIFX") else "<"
    while len(head := file.read(8)) == 8:
        name, size = struct.unpack(f"{order}4sI", head)
        if name == wanted:
            return order, size
        file.seek(size + size % 2, 1)
    raise Damaged(f"it has no {wanted.decode().strip()} chunk")


def _with_lengths(path: Path) -> Path | BinaryIO:
    """A writer to a pipe cannot go back to fill them in. Its sound runs to the end of the file."""
    with path.open("rb") as file:
        order, _ = _find_chunk(file, b"fmt ")
        (frame_bytes,) = struct.unpack(f"{order}12xH", file.read(14))
        _, stated = _find_chunk(file, b"data")
        start, end = file.tell(), path.stat().st_size
        file.seek(0)
        kind, whole = struct.unpack(f"{order}4sI", file.read(8))
        is_open = stated > max(_OPEN_LENGTH, end - start) or (not stated and whole + 8 != end)
        if kind == b"RF64" or not is_open or not frame_bytes:
            return path
        length = (end - start) // frame_bytes * frame_bytes
        header = kind + struct.pack(f"{order}I", start + length - 8) + file.read(start - 12)
        file.seek(start)
        return io.BytesIO(header + struct.pack(f"{order}I", length) + file.read(length))


def _stated_bits(path: Path) -> int:
    """The bits of a sample that carry sound, which scipy does not tell."""
    with path.open("rb") as file:
        order, _ = _find_chunk(file, b"fmt ")
        tag, bits, valid_bits = struct.unpack(f"{order}H12xH2xH", file.read(20))
    return int(valid_bits if tag == _EXTENSIBLE and valid_bits else bits)


def _check_channels(channels: int, shape: Shape) -> None:
    fits = channels in shape if len(shape) == 2 else len(shape) == channels == 1
    if not fits:
        raise FxnnError(
            f"it has {channels} channel{'s' * (channels > 1)} of raw sound, and the model takes {shape_text(shape)}. "
            "Give a file with the model's channels, such as a mono one. If the model takes spectra, describe them in "
            "a configuration, under `front_end` at its top level."
        )


def _conformed(clips: list[Clip], contract: InputContract, place: Path) -> tuple[list[np.ndarray], InputContract]:
    """The signals at the contract's rate and width, and those two. What it leaves open is as in the first clip."""
    rate = contract.sampling_rate or clips[0].rate
    bits = clips[0].bits if contract.sample_bits is None else contract.sample_bits
    if any(clip.rate != rate for clip in clips):
        check_size("resampled, it", sum(4 * clip.values.size * rate // clip.rate for clip in clips), MAX_DATA_BYTES)
        cause = f"The sound was resampled to the {rate:,} samples a second that the network takes."
        warn(note("sound-resampled", cause, file=str(place)))
    signals = [_converted(clip, rate, bits if contract.is_scaled else FLOATS) for clip in clips]
    return signals, InputContract(sampling_rate=rate, sample_bits=bits if contract.is_scaled else None)


def _converted(clip: Clip, rate: int, bits: int) -> np.ndarray:
    if (clip.rate, clip.bits) == (rate, bits) and bits != FLOATS:
        return clip.values
    signal = (clip.values.astype(np.float64) - _silence(clip.bits)) / _full_scale(clip.bits)
    if clip.rate != rate:
        from scipy.signal import resample_poly

        ratio = Fraction(rate, clip.rate).limit_denominator(_MOST_PHASES)
        signal = resample_poly(signal, ratio.numerator, ratio.denominator)
    if bits == FLOATS:
        return signal.astype(np.float32)
    if not (peak := np.abs(signal).max()) <= _LOUDEST_FLOAT:
        raise FxnnError(f"its floats reach {peak:g}, and have no equal in {bits} bits. Scale them to -1 to 1.")
    full = _full_scale(bits)
    return (np.clip(np.rint(signal * full), -full, full - 1) + _silence(bits)).astype(_integer_type(bits))


def _full_scale(bits: int) -> float:
    return 1.0 if bits == FLOATS else 2.0 ** (bits - 1)


def _silence(bits: int) -> int:
    """Only samples of one byte are unsigned."""
    return 128 if bits == 8 else 0


def _integer_type(bits: int) -> np.dtype:
    return np.dtype(np.uint8) if bits == 8 else np.min_scalar_type(-(1 << bits - 1))
