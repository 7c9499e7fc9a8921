"""Collects batches as one array of rows, in a temporary file once they are many."""

import shutil
import tempfile
import weakref
from typing import IO, Any

import numpy as np

from fxnn._support.errors import FxnnError
from fxnn._support.geometry import shape_text

MOST_BYTES_IN_MEMORY = 1 << 27
_SPARE_DISK_BYTES = 1 << 30


class SpooledRows:
    """Rows in a file, which are indexed as an array's are. Only those that are asked for come into memory."""

    def __init__(self, file: IO[bytes], shape: tuple[int, ...], dtype: np.dtype) -> None:
        self._file, self.shape, self.dtype = file, shape, dtype
        self.ndim = len(shape)
        weakref.finalize(self, file.close)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: Any) -> np.ndarray:
        # A mapping that was kept would keep every page that it has read.
        return np.array(np.memmap(self._file, self.dtype, "r", shape=self.shape)[rows])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:], dtype)

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process cannot see the file."""
        return np.asarray, (self[:],)


class Spool:
    def __init__(self) -> None:
        self.count = 0
        self._held: list[np.ndarray] = []
        self._held_bytes = 0
        self._file: IO[bytes] | None = None

    def add(self, batch: np.ndarray) -> None:
        if self._held and batch.shape[1:] != self._held[0].shape[1:]:
            shapes = " and ".join(shape_text(each.shape[1:]) for each in (self._held[0], batch))
            raise FxnnError(f"the batches differ in shape: their samples are {shapes}. Pad or crop them to one size.")
        self.count += len(batch)
        self._held.append(batch.copy())  # A loader may fill one buffer again and again.
        self._held_bytes += batch.nbytes
        if self._file or (self._held_bytes > MOST_BYTES_IN_MEMORY and batch.dtype.kind in "iufb"):
            self._write()

    def rows(self) -> Any:
        if not self._file:
            return np.concatenate(self._held)
        self._file.flush()
        return SpooledRows(self._file, (self.count, *self._held[0].shape[1:]), self._held[0].dtype)

    def _write(self) -> None:
        """It leaves an empty batch, which keeps the shape and the type."""
        folder, batch = tempfile.gettempdir(), np.concatenate(self._held)
        if self._file and batch.dtype != self._held[0].dtype:
            raise FxnnError(f"the batches change their type from {self._held[0].dtype}. Give them all one type.")
        if shutil.disk_usage(folder).free < batch.nbytes + _SPARE_DISK_BYTES:
            raise FxnnError(
                f"{folder} has no room for more than {self.count - len(batch):,} samples. Set TMPDIR to a larger "
                "disk, or give fewer batches. A loader that repeats for ever must be cut short."
            )
        self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115  The rows that it becomes close it.
        self._file.write(batch.data)
        self._held, self._held_bytes = [batch[:0].copy()], 0
