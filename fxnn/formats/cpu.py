"""Which build of the C++ loops runs, and the form in which arrays reach them."""

import os

import numpy as np

from fxnn import _core
from fxnn._support.errors import check_choice, located

_NATIVE = frozenset(map(np.dtype, ("f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8")))


def available_paths() -> list[str]:
    """The paths that this processor can run, the fastest last."""
    return [name for name, path in _core.Path.__members__.items() if _core.can_run(path)]


_FASTEST: _core.Path = getattr(_core.Path, available_paths()[-1])


def current_path() -> _core.Path:
    name = os.environ.get("FXNN_CPU_PATH")
    if not name:
        return _FASTEST
    with located("FXNN_CPU_PATH"):
        check_choice("path for this processor", name, available_paths())
    return getattr(_core.Path, name)


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def plain_array(values: np.ndarray) -> np.ndarray:
    """The same numbers, contiguous, aligned and in a type that C++ has."""
    if values.flags.c_contiguous and values.flags.aligned and values.dtype in _NATIVE and type(values) is np.ndarray:
        return values
    dtype = values.dtype.newbyteorder("=")
    if dtype.kind == "b":
        dtype = np.dtype(np.uint8)
    elif dtype == np.float16:
        dtype = np.dtype(np.float32)
    return np.require(values, dtype, ["C", "A", "E"])
