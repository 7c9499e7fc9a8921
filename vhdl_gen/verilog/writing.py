"""Writes a module as Verilog, with its memories' contents in files."""

import math
import re
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Mapping

from fxnn.vhdl_gen.verilog.modules import Instance, Memory, Module, Net

_COLUMNS = 120
_LITERAL_BITS = 256
_FOLDER = "MEMORY_FOLDER"
_SYNCHRONIZING = ("crossed_first", "crossed_second")  # In fxnn_synchronizer, whose attribute GHDL drops.


def module_text(module: Module, comments: Mapping[str, str]) -> str:
    """`comments` go before the ports, nets and instances of those names."""

    def commented(name: str, lines: list[str]) -> list[str]:
        return ["", *(f"// {line}" for line in comments[name].split("\n")), *lines] if name in comments else lines

    ports = [(name, net) for name, net in module.nets.items() if net.direction]
    lines = []
    for name, net in ports:
        lines += commented(name, [f"{net.direction:6} {_declared(name, net)}" + ("," if name != ports[-1][0] else "")])
    body = []
    for name, net in module.nets.items():
        if not net.direction:
            attribute = '(* async_reg = "true" *) ' if net.is_register and name in _SYNCHRONIZING else ""
            body += commented(name, [f"{attribute}{_declared(name, net)};"])
    for name, memory in module.memories.items():
        body += ["", *_memory_lines(module, name, memory)]
    body += ["", *(f"assign {name} = {value};" for name, value in module.assignments.items())]
    body += _update_lines(module)
    body += [line for text in module.others for line in ("", *text.replace("\n  ", "\n").split("\n"))]
    for instance in module.instances:
        body += ["", *commented(instance.label, instance_lines(instance))]
    if module.unread:
        body += ["", "// Nothing needs these bits. A linter knows that by this name."]
        body.append(f"wire unused = &{{1'b0, {', '.join(module.unread)}}};")
    parameters = (
        f'#(\n  parameter {_FOLDER} = ""  // Of the .mem files, with its closing slash\n) ' * module.reads_files
    )
    text = f"module {module.name} {parameters}(\n{_indented(lines)}\n);\n{_indented(body)}\nendmodule\n"
    return re.sub(r"\n{3,}", "\n\n", text)


def instance_lines(instance: Instance) -> list[str]:
    width = max(map(len, instance.connections))
    connections = ",\n".join(f"  .{port:{width}} ({actual})" for port, actual in instance.connections.items())
    parameters = f"#(.{_FOLDER}({_FOLDER})) " * instance.reads_files
    return [f"{instance.module} {parameters}{instance.label} (", *connections.split("\n"), ");"]


def memory_files(module: Module) -> dict[str, bytes]:
    """A word on each line, in hexadecimal. Unknown bits become zeros."""
    files = {}
    for name, memory in module.memories.items():
        if memory.words:
            words = (int(re.sub("[XZ]", "0", memory.words.get(index, "0")), 2) for index in range(memory.depth))
            digits = math.ceil(memory.bits / 4)
            files[_file_of(module, name)] = "".join(f"{word:0{digits}X}\n" for word in words).encode()
    return files


def _file_of(module: Module, memory: str) -> str:
    return f"{module.name}_{memory}.mem"


def _range(bits: int) -> str:
    return f"[{bits - 1}:0] " if bits > 1 else ""


def _declared(name: str, net: Net) -> str:
    if net.is_register:
        return f"reg  {_range(net.bits)}{name}" + (f" = {net.first}" if net.first else "")
    return f"wire {_range(net.bits)}{name}"


def _memory_lines(module: Module, name: str, memory: Memory) -> list[str]:
    lines = [*filter(None, [memory.attributes]), f"reg {_range(memory.bits)}{name} [0:{memory.depth - 1}];"]
    if memory.words:
        # In a concatenation, an empty string is a zero byte, which not every tool leaves out.
        file = f'"{_file_of(module, name)}"'
        lines += [
            f"initial if (~|{_FOLDER}) $readmemh({file}, {name});",
            f"else $readmemh({{{_FOLDER}, {file}}}, {name});",
        ]
    return lines


def _update_lines(module: Module) -> list[str]:
    by_edge = defaultdict(list)
    for each in module.updates:
        condition = f"if ({each.condition}) " if each.condition else ""
        by_edge[each.edge].append(f"  {condition}{each.target} <= {each.value};")
    return [line for edge, lines in by_edge.items() for line in ("", f"always @({edge}) begin", *lines, "end")]


def _indented(lines: Iterable[str]) -> str:
    wrapped = []
    for line in lines:
        start = "  // " if line.startswith("//") else "      "
        short = line if line.startswith("//") else re.sub(r"(\d+)'b([01XZ]{2,})", _short_literal, line)
        if len(short) + 2 <= _COLUMNS:
            wrapped.append(f"  {short}".rstrip())
        else:
            wrapped += textwrap.wrap(
                f"  {short}", _COLUMNS, subsequent_indent=start, break_long_words=False, break_on_hyphens=False
            )
    return "\n".join(wrapped).strip("\n")


def _short_literal(literal: re.Match[str]) -> str:
    bits = literal[2]
    if int(literal[1]) != len(bits):
        return literal[0]
    parts = [_in_digits(bits[start : start + _LITERAL_BITS]) for start in range(0, len(bits), _LITERAL_BITS)]
    return parts[0] if len(parts) == 1 else "{" + ", ".join(parts) + "}"


def _in_digits(bits: str) -> str:
    if set(bits) <= {"0", "1"}:
        value = int(bits, 2)
        return f"{len(bits)}'d{value}" if value < 1 << 16 else f"{len(bits)}'h{value:X}"
    if len(set(bits)) == 1:
        return f"{len(bits)}'b{bits[0].lower()}"
    return f"{len(bits)}'b{bits.lower()}"
