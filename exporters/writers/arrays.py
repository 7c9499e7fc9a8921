"""JSON and .npz, for scripts. Both map each name in the package to a number or an array."""

import io
import json
import zipfile
from collections.abc import Iterator

import numpy as np

from fxnn.exporters.memory import Package
from fxnn.exporters.options import Options

_UNIX = 3


def _entries(package: Package, options: Options) -> Iterator[tuple[str, np.ndarray]]:
    for section in package.sections:
        yield from ((name, np.array(value)) for name, value in section.numbers.items())
        for memory in section.memories:
            yield from ((name, np.array(value)) for name, value in memory.sizes.items())
            yield memory.name, memory.array(options.values, options.flat)


def write_json(package: Package, options: Options) -> Iterator[bytes]:
    for index, (name, array) in enumerate(_entries(package, options)):
        yield f'{"," if index else "{"}\n  "{name}": {json.dumps(array.tolist())}'.encode()
    yield b"\n}\n"


def write_npz(package: Package, options: Options) -> Iterator[bytes]:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, array in _entries(package, options):
            # With a fixed date and system, the same input gives the same bytes. Pythons differ in their Zip64 headers.
            entry = zipfile.ZipInfo(f"{name}.npy")
            entry.create_system = _UNIX
            with archive.open(entry, "w", force_zip64=array.nbytes > 1 << 30) as file:
                np.save(file, array.copy(order="C"), allow_pickle=False)
    yield content.getvalue()
