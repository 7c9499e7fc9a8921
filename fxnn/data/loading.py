"""Tells what a data file is, by its first bytes, and fits what it holds to a model."""

import gzip
import math
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fxnn._support import hdf5
from fxnn._support.errors import FxnnError, located, reading
from fxnn._support.files import GZIP_MAGIC, check_size, first_bytes
from fxnn._support.geometry import Shape
from fxnn.data.contract import InputContract
from fxnn.data.dataset import Dataset
from fxnn.data.files import archives
from fxnn.data.files.archives import MAX_DATA_BYTES
from fxnn.data.files.images import has_images, read_image_folder
from fxnn.data.files.label_tables import read_label_table
from fxnn.data.files.sheets import PARQUET_MAGIC, is_workbook, read_cells
from fxnn.data.files.sound import read_wav, read_wav_folder
from fxnn.data.files.tables import read_table
from fxnn.data.names import all_places, places_of
from fxnn.data.recordings import in_frames

_REMEDY = "If it is cut off or damaged, save it again."


def load_data(
    source: str,
    inputs: dict[str, Shape],
    output_shapes: Sequence[Shape],
    labels: str | None = None,
    label_column: str | None = None,
    contract: InputContract = InputContract(),  # noqa: B008
    classifies: bool = True,
    fit: Callable[[Any, Any], Dataset] | None = None,
    open_axis: int | None = None,
    has_open_frame: bool = False,
    output_names: Sequence[str] = (),
    check_guess: Callable[[Dataset, str], None] | None = None,
) -> Dataset:
    """`source` and `labels` are paths, which may end in `:name,name` to pick arrays, or in a sheet's name.

    `fit` makes samples of what was read, if that may be a recording or have a length of its own.
    `check_guess` is given the samples and the name of a column that was only guessed to hold their labels.
    """
    path, names = split_names(source)
    shapes = list(inputs.values())
    outputs = list(output_names) or [f"output {index}" for index in range(len(output_shapes))]
    with reading(path, "data", _REMEDY):
        kind = kind_of(path)
        if label_column is not None and kind != "table":
            raise FxnnError("--label-column is for tables, such as CSV files. Leave it out.")
        if kind == "folder" and is_sound(path):
            loaded = read_wav_folder(path, shapes[0], open_axis, contract)
        elif kind == "folder":
            loaded = read_image_folder(path, shapes, has_open_frame)
        elif kind == "wav":
            loaded = read_wav(path, shapes[0], contract, bool(labels))
            loaded = loaded._replace(inputs=[_framed_sound(loaded.inputs[0], shapes[0], open_axis)])
        elif kind == "table":
            sheet, named_outputs = ",".join(names), dict(zip(outputs, output_shapes))
            loaded = read_table(path, sheet, inputs, named_outputs, label_column, contract, classifies, bool(labels))
        else:
            loaded = archives.read_archive(path, kind, names, list(inputs), outputs, labels is None)
    if labels is None and kind == "idx":
        labels = archives.idx_labels_beside(path)
    if kind == "mat":
        loaded = loaded._replace(inputs=list(map(_samples_first, loaded.inputs, shapes)))
    count = len(np.atleast_1d(loaded.inputs[0]))
    y, label_names = loaded.labels, loaded.contract.label_columns
    if labels and Path(labels).is_dir() and has_images(Path(labels)) and len(output_shapes[0]) == 3:
        y = [_target_images(Path(labels), output_shapes, has_open_frame, loaded.files)]
    elif labels:
        y, label_names = load_labels(labels, outputs, loaded.split, count, loaded.files)
    if (
        label_column is not None
        and contract.label_columns
        and set(places_of(label_names, contract.label_columns)) == {None}
    ):
        label_names = ()  # The user says that these stand for the contract's, in this order.
    # Labels may lie in a row, with a column for each sample.
    y = y and [each.T if each.ndim == 2 and len(each) != count == each.shape[1] else each for each in y]
    with located(f"{path} with {labels}" if labels else path):
        if len(loaded.inputs) != len(inputs):
            raise FxnnError(f"the model has {len(inputs)} inputs. Give an .npz file with an array named after each.")
        x = loaded.inputs if len(inputs) > 1 else loaded.inputs[0]
        targets = y[0] if y and len(outputs) == 1 else y
        data = fit(x, targets) if fit else Dataset.of(x, shapes, targets, len(outputs))
    found = replace(loaded.contract, label_columns=label_names)
    data = replace(data, contract=found, is_from_file=True, source=str(path)).under(contract)
    if loaded.guessed_column and not labels and check_guess:
        check_guess(data, loaded.guessed_column)
    return data


def _target_images(folder: Path, shapes: Sequence[Shape], keeps_size: bool, inputs: Sequence[Path]) -> np.ndarray:
    with reading(folder, "labels", _REMEDY):
        targets = read_image_folder(folder, shapes, keeps_size)
        names = [[file.with_suffix("") for file in files] for files in (inputs, targets.files)]
        if inputs and names[0] != names[1]:
            odd = min(set(names[0]) ^ set(names[1]), default=names[0][0])
            raise FxnnError(f"the image {str(odd)!r} is not in both folders. Give each target its input's name.")
    return targets.inputs[0]


def _samples_first(x: np.ndarray, shape: Shape) -> np.ndarray:
    """MATLAB's users often lay samples along the last axis."""
    is_last = math.prod(x.shape[1:]) != math.prod(shape) == math.prod(x.shape[:-1])
    return np.moveaxis(x, -1, 0) if is_last else x


def _framed_sound(signal: np.ndarray, shape: Shape, open_axis: int | None) -> np.ndarray:
    """Unlike an array, it is surely a recording, so that one frame is enough."""
    if open_axis is not None:
        return signal
    length = math.prod(shape) // signal.shape[1]
    if len(signal) < length:
        raise FxnnError(f"it has {len(signal):,} steps, and the model takes {length:,}. Give a longer recording.")
    return in_frames(signal, length, int(len(shape) == 2 and shape[1] != signal.shape[1]))


def is_sound(path: Path) -> bool:
    if path.is_dir():
        return not has_images(path) and any(path.rglob("*.[wW][aA][vV]"))
    return path.is_file() and kind_of(path) == "wav"


def load_labels(
    source: str, outputs: Sequence[str], split: str, count: int | None = None, files: Sequence[Path] = ()
) -> tuple[list[np.ndarray], tuple[str, ...]]:
    """The labels for each of the named outputs, and the names of their columns if they come from a table."""
    path, names = split_names(source)
    with reading(path, "labels", _REMEDY):
        kind = kind_of(path)
        if kind in ("folder", "wav"):
            raise FxnnError(f"it is {'a folder' if kind == 'folder' else 'sound'}. Give a file of labels.")
        if kind == "table":
            table, header = read_label_table(read_cells(path, ",".join(names)), count, files)
            if len(outputs) == 1 or table.shape[1:] != (len(outputs),):
                return [table], header
            order = all_places(outputs, header) or range(len(outputs))
            return [table[:, place] for place in order], header and tuple(header[place] for place in order)
        return archives.read_archive_labels(path, kind, names, outputs, split), ()


def split_names(source: str) -> tuple[Path, list[str]]:
    path, _, names = source.rpartition(":")
    if os.path.exists(source) or not os.path.isfile(path):
        return Path(source), []
    return Path(path), names.split(",")


def kind_of(path: Path) -> str:
    if path.is_dir():
        return "table" if any(path.rglob("*.parquet")) and not has_images(path) else "folder"
    head = first_bytes(path, MAX_DATA_BYTES)
    if head.startswith(GZIP_MAGIC):
        with gzip.open(path) as file:
            head = file.read(len(head))
            if head.startswith(b"\x00\x00"):
                return "idx"
            if b"\x00" in head or head.startswith((b"\x80", b"PK", hdf5.MAGIC)):
                raise FxnnError("it is packed with gzip, and holds neither a table nor an IDX file. Unpack it first.")
            check_size("unpacked, it", file.seek(MAX_DATA_BYTES + 1), MAX_DATA_BYTES)
        return "table"
    kinds = {
        b"\x93NUMPY": "npy",
        b"PK": "npz",
        hdf5.MAGIC: "hdf5",
        b"\x00\x00": "idx",
        b"MATLAB 5": "mat",
        b"MATLAB 7": "mat",
    }
    if head.startswith(PARQUET_MAGIC) or (head.startswith(b"PK") and is_workbook(path)):
        return "table"
    if head[8:12] == b"WAVE":
        return "wav"
    for magic, kind in kinds.items():
        if head.startswith(magic):
            return kind
    if head.startswith(b"\x80"):
        raise FxnnError("it is a pickle, which fxnn never loads. Save the arrays with numpy.savez.")
    if b"\x00" in head:
        raise FxnnError(
            "it is neither UTF-8 text nor a data file that fxnn knows. "
            "Give .npz, .npy, HDF5, .mat, IDX, WAV, Parquet, .xlsx, a CSV file saved as UTF-8, or a folder of images."
        )
    return "table"
