"""Opens HDF5 files from anywhere without following them out of themselves."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import h5py

from fxnn._support.errors import FxnnError
from fxnn._support.files import check_size

MAGIC = b"\x89HDF\r\n\x1a\n"
MAX_LINKS = 200_000


@contextmanager
def open_hdf5(source: Path | IO[bytes], max_unpacked_bytes: int) -> Iterator[h5py.File]:
    # Given a path, HDF5 would refuse a file that this process has open in another way.
    with source.open("rb") if isinstance(source, Path) else source as stream, h5py.File(stream, "r") as file:
        _check_contents(file, max_unpacked_bytes)
        yield file


def _check_contents(file: h5py.File, max_unpacked_bytes: int) -> None:
    links: list[tuple[bytes, int]] = []

    def collect(name: bytes, info: Any) -> bool | None:
        links.append((name, info.type))
        return len(links) > MAX_LINKS or None

    if file.id.links.visit(collect, info=True):
        raise FxnnError(f"it is past the limit of {MAX_LINKS:,} HDF5 objects. Save only what is needed.")
    unpacked = 0
    for name, kind in links:
        item = file[name] if kind == h5py.h5l.TYPE_HARD else None
        stored_outside = isinstance(item, h5py.Dataset) and (item.is_virtual or item.external)
        if stored_outside or kind not in (h5py.h5l.TYPE_HARD, h5py.h5l.TYPE_SOFT):
            raise FxnnError(
                f"{name.decode(errors='replace')!r} leads to another file, and fxnn follows no such link. "
                "Save everything in one file."
            )
        if isinstance(item, h5py.Dataset):
            unpacked += item.dtype.itemsize * math.prod(item.shape or ())
    check_size("unpacked, it", unpacked, max_unpacked_bytes)


def text(value: Any) -> str:
    """An attribute that h5py gives as bytes or as str, depending on the writer."""
    return value.decode() if isinstance(value, bytes) else str(value)
