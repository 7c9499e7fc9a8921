"""A VHDL package, legal in VHDL-93 and 2008; with `sfixed`, in 2008 only."""

from collections.abc import Iterator

from fxnn._support.errors import FxnnError
from fxnn.exporters.memory import Memory, Package, listed, separated
from fxnn.exporters.options import Options


def write(package: Package, options: Options) -> Iterator[bytes]:
    head = [f"-- {comment}" for comment in package.comments]
    head += ["", "library ieee;", "use ieee.std_logic_1164.all;", "use ieee.numeric_std.all;"]
    if options.sfixed:
        head.append("use ieee.fixed_pkg.all;")
    yield "\n".join([*head, "", f"package {package.name}_pkg is\n"]).encode()
    for section in package.sections:
        yield f"\n  -- {section.comment}\n{_integers(section.numbers)}".encode()
        for memory in section.memories:
            yield from _constant(memory, options)
    yield f"\nend package {package.name}_pkg;\n".encode()


def _integers(numbers: dict[str, int]) -> str:
    longest = max(map(len, numbers), default=0)
    # VHDL promises integers only up to 2^31 - 1 either way.
    return "".join(
        f"  constant {name.upper():{longest}} : integer := {value};\n"
        if abs(value) < 1 << 31
        else f'  constant {name.upper():{longest}} : signed(71 downto 0) := x"{value % (1 << 72):018X}";\n'
        for name, value in numbers.items()
    )


def _constant(memory: Memory, options: Options) -> Iterator[bytes]:
    name = memory.name.upper()
    yield (
        f"\n  -- {memory.description}\n{_integers(memory.sizes)}"
        f"  type {memory.name}_t is array (0 to {name}_DEPTH - 1) of {_word_type(memory, options)};\n"
        f"  constant {name} : {memory.name}_t := (\n"
        # An aggregate of one element must name its index.
        f"{'    0 =>' if memory.depth == 1 else ''}"
    ).encode()
    # In VHDL-93, a hexadecimal literal has a multiple of four bits.
    is_hex = memory.word_width % 4 == 0 and options.radix == "hex"
    yield from separated(listed(memory, 4 if is_hex else 1, b'x"' if is_hex else b'"', b'"'), b"\n  );\n")


def _word_type(memory: Memory, options: Options) -> str:
    if memory.pack > 1 or memory.is_float:
        return f"std_logic_vector({memory.word_width - 1} downto 0)"
    if not options.sfixed:
        return f"{'signed' if memory.signed else 'unsigned'}({memory.width - 1} downto 0)"
    if memory.frac_bits is None:
        raise FxnnError(
            f"{memory.name} has several binary points, and an sfixed array has one. "
            "Quantize with --scaling tensor or --precision, and keep the bias apart."
        )
    return f"{'s' if memory.signed else 'u'}fixed({memory.width - memory.frac_bits - 1} downto {-memory.frac_bits})"
