"""Binary files of arrays: .npy, .npz, HDF5 and MNIST's IDX."""

import gzip
import math
import re
import struct
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np

from fxnn._support.errors import Damaged, FxnnError, FxnnWarning, check_choice
from fxnn._support.files import GIB, check_size
from fxnn._support.hdf5 import open_hdf5, text

MAX_DATA_BYTES = 16 * GIB  # Both packed and unpacked.

# In order of preference.
_SAMPLE_NAMES = ("x", "images", "image", "inputs", "input", "features", "samples", "data", "arr0")
_LABEL_NAMES = (
    "y", "labels", "label", "targets", "target", "class", "classes", "outputs", "output", "arr1",
    "ytrue", "gt", "groundtruth", "truth",
)  # fmt: skip
SPLITS = ("test", "val", "valid", "validation", "", "train")
_IDX_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_PICKLE_REFUSAL = "it holds Python objects, which fxnn never unpickles. Save plain arrays of numbers or text."


class Loaded(NamedTuple):
    inputs: list[np.ndarray]
    labels: list[np.ndarray] | None = None
    split: str = ""  # As in x_test; labels from another file must be of the same one.
    files: Sequence[Path] = ()  # Where each sample is a file of a folder.
    feature_names: tuple[str, ...] = ()  # Where a table's header names them.


def read_npy(path: Path) -> np.ndarray:
    with _refusing_pickles():
        return np.load(path, mmap_mode="r", allow_pickle=False)


@contextmanager
def _refusing_pickles() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        if "object" in str(error).lower():
            raise FxnnError(_PICKLE_REFUSAL) from None
        raise


def read_idx(path: Path) -> np.ndarray:
    with path.open("rb") as raw:
        file = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw
        zeros, kind, rank = struct.unpack(">HBB", file.read(4))
        if zeros or kind not in _IDX_TYPES:
            raise FxnnError("it is not an IDX file. If it is a packed file of another kind, unpack it first.")
        shape = struct.unpack(f">{rank}I", file.read(4 * rank))
        dtype = np.dtype(_IDX_TYPES[kind])
        size = math.prod(shape) * dtype.itemsize
        check_size("unpacked, it", size, MAX_DATA_BYTES)
        content = file.read(size)
        if len(content) < size or file.read(1):
            raise Damaged("its length is not what its header says")
    return np.frombuffer(content, dtype).reshape(shape)


def idx_labels_beside(path: Path) -> str | None:
    labels = path.with_name(re.sub(r"images([-.])idx3", r"labels\1idx1", path.name))
    return str(labels) if labels != path and labels.is_file() else None


@contextmanager
def _opened(path: Path, kind: str) -> Iterator[tuple[list[str], Callable[[str], np.ndarray]]]:
    """The names of the arrays, and a function that reads one."""
    if kind == "npz":
        with path.open("rb") as stream, np.load(stream, allow_pickle=False) as archive, _refusing_pickles():
            check_size("unpacked, it", sum(item.file_size for item in archive.zip.infolist()), MAX_DATA_BYTES)
            if not all(name.endswith(".npy") for name in archive.zip.namelist()):
                raise FxnnError("it is a zip file, but not from numpy.savez. Save a spreadsheet as CSV; unpack images.")
            yield archive.files, archive.__getitem__
        return
    if kind == "mat" and not h5py.is_hdf5(path):
        yield _matlab_arrays(path)
        return
    with open_hdf5(path, MAX_DATA_BYTES) as file:
        names: list[str] = []
        file.visititems(lambda name, item: names.append(name) if isinstance(item, h5py.Dataset) else None)

        def read(name: str) -> np.ndarray:
            item = file[name]
            if kind == "mat":  # Version 7.3 is HDF5, with the axes reversed.
                _check_matlab_class(name, text(item.attrs.get("MATLAB_class", "double")))
                return item[()].T
            return item.asstr()[()].astype(str) if h5py.check_string_dtype(item.dtype) else item[()]

        yield [name for name in names if not name.startswith("#")], read


def _matlab_arrays(path: Path) -> tuple[list[str], Callable[[str], np.ndarray]]:
    from scipy import io

    found = {name: (shape, kind) for name, shape, kind in io.whosmat(path)}

    def read(name: str) -> np.ndarray:
        _check_matlab_class(name, found[name][1])
        check_size("unpacked, it", 8 * math.prod(found[name][0]), MAX_DATA_BYTES)
        return np.asarray(io.loadmat(path, variable_names=[name])[name])

    return list(found), read


def _check_matlab_class(name: str, kind: str) -> None:
    if not re.fullmatch(r"double|single|logical|u?int\d+", kind):
        raise FxnnError(f"{name!r} is of MATLAB's class {kind}. Save it as an array of numbers, as double() gives.")


def read_archive(
    path: Path, kind: str, chosen: list[str], inputs: list[str], outputs: int, with_labels: bool
) -> Loaded:
    with _opened(path, kind) as (names, read):
        split = ""
        if chosen:
            for name in chosen:
                check_choice("array", name, names)
            x, y = chosen[: len(inputs)], chosen[len(inputs) :]
            split = next((s for s in SPLITS if _find(x, _SAMPLE_NAMES, s, len(inputs))), "none")
        elif set(inputs) <= set(names):
            x, y = inputs, []
        elif len(names) == 1:
            x, y = names, []
        else:
            split = next((s for s in SPLITS if _find(names, _SAMPLE_NAMES, s, len(inputs))), "")
            x = _find(names, _SAMPLE_NAMES, split, len(inputs))
            y = []
        if not x:
            raise FxnnError(_which(path, names, "samples", len(inputs)))
        y = y or _find([name for name in names if name not in x], _LABEL_NAMES, split, outputs)
        others = [name for name in names if name not in x and not re.search("train|val", name.lower())]
        if with_labels and others and not y and not chosen:
            message = f"{path}: no labels are used, since {_which(path, others, 'labels', outputs, x)}"
            warnings.warn(message, FxnnWarning, stacklevel=2)
        return Loaded([read(name) for name in x], [read(name) for name in y] if y and with_labels else None, split)


def read_archive_labels(path: Path, kind: str, chosen: list[str], outputs: int, split: str) -> list[np.ndarray]:
    with _opened(path, kind) as (names, read):
        found = (_find(names, _LABEL_NAMES, part, outputs) for part in ((split, "") if split else SPLITS))
        y = chosen or (names if len(names) == 1 else next(filter(None, found), []))
        if not y:
            raise FxnnError(_which(path, names, "labels", outputs))
        for name in y:
            check_choice("array", name, names)
        return [read(name) for name in y]


def _find(names: list[str], stems: tuple[str, ...], split: str, count: int) -> list[str]:
    """Arrays named like x_test, testX or test/x; for several, x and x_1, or x_0 and x_1, or x1 and x2."""
    by_letters = {re.sub(r"[^a-z0-9]", "", name.lower()): name for name in names}
    numberings = [["", *range(1, count)], range(count), range(1, count + 1)] if count > 1 else [[""]]
    for stem in stems:
        for pattern in ("{stem}{split}{n}", "{split}{stem}{n}", "{stem}{n}{split}"):
            for numbers in numberings:
                keys = [pattern.format(stem=stem, split=split, n=n) for n in numbers]
                if all(key in by_letters for key in keys):
                    return [by_letters[key] for key in keys]
    return []


def _which(path: Path, names: list[str], what: str, count: int, before: Sequence[str] = ()) -> str:
    return (
        f"it is not clear which of its arrays ({', '.join(names[:12])}) hold the {what}. "
        f"Name {'them' if count > 1 else 'it'} after a colon: {path.name}:{','.join([*before, *['NAME'] * count])}"
    )
