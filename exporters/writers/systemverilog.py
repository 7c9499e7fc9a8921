"""A SystemVerilog package."""

from collections.abc import Iterator

from fxnn.exporters.memory import Package, listed, separated
from fxnn.exporters.options import Options


def write(package: Package, options: Options) -> Iterator[bytes]:
    yield "".join([*(f"// {comment}\n" for comment in package.comments), f"\npackage {package.name}_pkg;\n"]).encode()
    for section in package.sections:
        yield f"\n  // {section.comment}\n{_integers(section.numbers)}".encode()
        for memory in section.memories:
            name = memory.name.upper()
            width = memory.word_width
            signed = memory.signed and memory.pack == 1
            yield (
                f"\n  // {memory.description}\n{_integers(memory.sizes)}"
                f"  localparam logic {'signed ' if signed else ''}[{width - 1}:0] {name} [0:{name}_DEPTH-1] = '{{\n"
            ).encode()
            prefix = f"{width}'{'s' if signed else ''}{options.radix[0]}".encode()
            yield from separated(listed(memory, options.bits_per_digit, prefix, b""), b"\n  };\n")
    yield b"\nendpackage\n"


def _integers(numbers: dict[str, int]) -> str:
    return "".join(
        f"  localparam int {name.upper()} = {value};\n"
        if abs(value) < 1 << 31
        else f"  localparam logic signed [71:0] {name.upper()} = 72'sh{value % (1 << 72):X};\n"
        for name, value in numbers.items()
    )
