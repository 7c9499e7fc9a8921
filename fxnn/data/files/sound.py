"""WAV files: one recording, or a folder with a subfolder of clips for each class."""

import math
import warnings
from pathlib import Path

import numpy as np

from fxnn._support.errors import FxnnError, FxnnWarning, reading
from fxnn._support.files import check_size
from fxnn._support.geometry import Shape
from fxnn.data.files.archives import MAX_DATA_BYTES, Loaded
from fxnn.data.files.images import class_files, classes_of


def read_wav(path: Path, as_integers: bool) -> np.ndarray:
    """As (time, channels), and from -1 to 1 unless the file's own integers are wanted."""
    from scipy.io import wavfile

    with warnings.catch_warnings():
        warnings.simplefilter("error", wavfile.WavFileWarning)  # It only warns of a file that is cut off.
        warnings.filterwarnings("ignore", "Chunk", wavfile.WavFileWarning)
        signal = np.asarray(wavfile.read(path)[1])
    if not signal.size:
        raise FxnnError("it holds no sound. Give another file.")
    signal = signal.reshape(len(signal), -1)
    if as_integers or signal.dtype.kind == "f":
        return signal
    half = 2.0 ** (8 * signal.itemsize - 1)
    return (signal / half - (signal.dtype.kind == "u")).astype(np.float32)


def check_channels(signal: np.ndarray, shape: Shape) -> None:
    channels = signal.shape[1]
    fits = channels in shape if len(shape) == 2 else len(shape) == channels == 1
    if not fits:
        raise FxnnError(
            f"it has {channels} channels of raw sound, which do not fit the model's input. Give a file with the "
            "model's channels or, if the model takes spectra, an .npz file of those."
        )


def read_wav_folder(folder: Path, shape: Shape, open_axis: int | None, as_integers: bool) -> Loaded:
    """Each clip is one sample."""
    files = class_files(folder, (".wav",))
    clips = []
    check_size("the folder", sum((folder / file).stat().st_size for file in files), MAX_DATA_BYTES)
    for file in files:
        with reading(file, "a WAV file", "Remove or replace it."):
            clips.append(read_wav(folder / file, as_integers))
            check_channels(clips[-1], shape)
    if len({(clip.shape[1], clip.dtype) for clip in clips}) > 1:
        raise FxnnError("its clips differ in their channels or their bits. Save them all alike.")
    channels = clips[0].shape[1]
    length = math.prod(shape) // channels if open_axis is None else max(map(len, clips))
    check_size("unpacked, it", len(clips) * length * channels, MAX_DATA_BYTES)
    samples = np.zeros((len(clips), length, channels), clips[0].dtype)
    for sample, clip in zip(samples, clips):
        sample[: len(clip)] = clip[:length]
    if others := sum(len(clip) != length for clip in clips):
        message = f"{folder}: {others:,} clips were cut, or filled with zeros, to {length:,} steps."
        warnings.warn(message, FxnnWarning, stacklevel=2)
    is_channels_first = open_axis == 1 or (len(shape) == 2 and open_axis is None and shape[1] != channels)
    return Loaded([samples.swapaxes(1, 2) if is_channels_first else samples], classes_of(files), files=files)
