"""A C header. Values stay separate elements, however they are packed for hardware."""

from collections.abc import Iterator

import numpy as np

from fxnn.exporters.memory import Package
from fxnn.exporters.options import Options

_PER_LINE = 16


def write(package: Package, options: Options) -> Iterator[bytes]:
    guard = f"{package.name.upper()}_H_INCLUDED"
    head = [f"// {comment}" for comment in package.comments]
    yield "\n".join([*head, "", f"#ifndef {guard}", f"#define {guard}", "", "#include <stdint.h>\n"]).encode()
    if package.formats_id is not None:
        yield _formats_check(package.name.upper(), package.formats_id).encode()
    for section in package.sections:
        yield f"\n// {section.comment}\n{_defines(section.numbers)}".encode()
        for memory in section.memories:
            array = memory.array(options.values, flat=True)
            if array.dtype == np.float16:  # C has no such type, and float holds it exactly.
                array = array.astype(np.float32)
            kind = {"float32": "float", "float64": "double"}.get(array.dtype.name, f"{array.dtype.name}_t")
            yield f"\n// {memory.description}\n{_defines(memory.sizes)}".encode()
            yield f"static const {kind} {memory.name}[{len(array)}] = {{\n".encode()
            suffix = {"float": "f", "uint64_t": "u"}.get(kind, "")
            for start in range(0, len(array), _PER_LINE):
                literals = (_literal(value) + suffix for value in array[start : start + _PER_LINE].tolist())
                yield f"    {', '.join(literals)},\n".encode()
            yield b"};\n"
    yield f"\n#endif  // {guard}\n".encode()


def _formats_check(name: str, formats_id: int) -> str:
    """A reloadable design's header has the other half, for when it is included second."""
    own = f"{name}_FORMATS_ID"
    designs = f"{name.removesuffix('_PARAMS')}_DESIGN_FORMATS_ID"
    return (
        "\n// Networks that differ only in their weights and biases share this number.\n"
        f"#define {own} 0x{formats_id:08X}u\n"
        f"#if defined({designs}) && {designs} != {own}\n"
        '#error "These weights have other formats or shifts than the design. '
        "Export them with --like and the design's folder.\"\n#endif\n"
    )


def _literal(value: float) -> str:
    return "INT64_MIN" if isinstance(value, int) and value == -(1 << 63) else repr(value)


def _defines(numbers: dict[str, int]) -> str:
    return "".join(
        f"#define {name.upper()} {f'({value})' if value < 0 else value}\n" for name, value in numbers.items()
    )
