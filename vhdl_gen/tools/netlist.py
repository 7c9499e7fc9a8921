"""Synthesizes VHDL to Verilog with GHDL, and mends what GHDL 2.0 writes wrongly."""

import re
from pathlib import Path

from fxnn._support.errors import CheckError
from fxnn.vhdl_gen.emit.rendering import render
from fxnn.vhdl_gen.manifest.schema import Hardware
from fxnn.vhdl_gen.tools.running import last_lines, run

NETLIST = "netlist.v"
# The last two let older habits pass in the user's own blocks, such as std_logic_arith.
VHDL_2008 = ("--std=08", "-frelaxed", "-fsynopsys")
_STYLE = re.compile(r'\(\* r[ao]m_style = "\w+", no_rw_check \*\)\s+')
_VENDORS_STYLE = re.compile(r'syn_r[ao]mstyle = "\w+", ')  # Yosys refuses some of their values.
_LITERAL_BITS = 4096  # Verilog tools refuse very long literals.
ULTRAPLUS_CELLS = {
    frozenset(("clk", "address", "writes", "written", "word")): "SB_SPRAM256KA",  # fxnn_spram
    frozenset(("clk", "enable", "a", "b", "products")): "SB_MAC16",  # fxnn_product_pair
}


def write_netlist(folder: Path, hardware: Hardware) -> None:
    """As one file, with no memory styles."""
    text = _VENDORS_STYLE.sub("", _one_text(folder, hardware))
    (folder / NETLIST).write_text(_STYLE.sub("", text), encoding="utf-8")


def write_styled_netlist(folder: Path, hardware: Hardware) -> None:
    text = with_styles(_one_text(folder, hardware), hardware)
    text = _with_ultraplus_cells(text) if hardware.target.family.name == "ice40up" else text
    (folder / NETLIST).write_text(_VENDORS_STYLE.sub("", text), encoding="utf-8")


def _with_ultraplus_cells(verilog: str) -> str:
    """Two entities stand for cells that Yosys cannot infer. Each is known by its ports, whatever its name."""
    modules = re.split(r"(?m)^(?=module )", verilog)
    for index, module in enumerate(modules):
        header = module.partition(");")[0]
        ports = frozenset(re.findall(r"\b(?:input|output)\b[^,]*?(\w+)\s*(?:=[^,]*)?(?:,|$)", header))
        if cell := ULTRAPLUS_CELLS.get(ports):
            modules[index] = render("verilog/ultraplus_cells.v", name=header.split()[1], cell=cell).decode()
    return "".join(modules)


def _one_text(folder: Path, hardware: Hardware) -> str:
    if hardware.language == "verilog":
        return "".join((folder / file).read_text(encoding="utf-8", errors="replace") for file in hardware.sources)
    return _with_memories_in_files(ghdl_netlist(folder, hardware), folder)


def ghdl_netlist(folder: Path, hardware: Hardware) -> str:
    options = [*VHDL_2008, "--out=verilog", "--no-formal", *(["-gSMALL_FRAME=true"] if hardware.is_small else [])]
    text = run(folder, "ghdl", "--synth", *options, *hardware.sources, "-e", hardware.top)
    start = re.search(r"^module ", text, re.MULTILINE)
    if not start:
        raise CheckError(f"ghdl wrote no netlist:\n{last_lines(text)}")
    modules = re.split(r"(?m)^(?=module )", text[start.start() :])
    return mended("".join(map(_without_dead_copies, modules)))


def _without_dead_copies(module: str) -> str:
    """A ROM in a signal is also written as one huge constant, which nothing reads."""
    for copy in list(re.finditer(r"always @\*\s+(\w+) = (.{1000}.*+)\s++initial\s+\1 <?= .*+", module)):
        if len(re.findall(rf"\b{copy[1]}\b", module)) == 3:
            module = re.sub(rf"reg \[\d+:0\] {copy[1]};", "", module.replace(copy[0], ""))
    return module


def with_styles(verilog: str, hardware: Hardware) -> str:
    """Puts back the attributes that GHDL drops, by each memory's shape. Other shapes are left to Yosys.

    No block of ours reads a word while writing it, which spares Yosys the logic for that case.
    """
    is_block = {(memory.depth, memory.width, memory.writable): memory.block for memory in hardware.memories}
    family = hardware.target.family

    def styled(module: str) -> str:
        for found in list(re.finditer(r"reg (?:\[(\d+):0\] )?(\w+)\[(\d+):0\] ; // memory", module)):
            is_written = bool(re.search(rf"\b{found[2]}\[\w+\] <=", module))
            shape = int(found[3]) + 1, int(found[1] or 0) + 1, is_written
            if shape in is_block:
                style = "block" if is_block[shape] else "distributed" if is_written and family.lut_ram else "logic"
                kind = "ram" if is_written else "rom"
                vendors = getattr(family.styles, f"block_{kind}" if is_block[shape] else kind)
                attributes = f'{kind}_style = "{style}", syn_{kind}style = "{vendors}", no_rw_check'
                module = module.replace(found[0], f"(* {attributes} *) {found[0]}")
        return module

    return "".join(map(styled, re.split(r"(?m)^(?=module )", verilog)))


def _with_memories_in_files(verilog: str, folder: Path) -> str:
    """Yosys takes minutes over a long list of assignments."""

    def loaded(block: re.Match[str]) -> str:
        words = {int(index): bits for index, bits in re.findall(r"\[(\d+)\] = \d+'b(\w+);", block[0])}
        name = f"netlist_{block.start()}.bits"
        (folder / name).write_text("".join(f"{words[index]}\n" for index in range(len(words))), encoding="ascii")
        return f'initial $readmemb("{name}", {block[1]});'

    return re.sub(r"initial begin(?:\s+(\w+)\[\d+\] = \d+'b\w+;){16,}+\s+end", loaded, verilog)


def mended(verilog: str) -> str:
    """The blocks avoid the faults that cannot be mended here: `case`, signed `shift_right` and signed division."""
    verilog = re.sub(r'"([01XZ]{33,})"|\b\d+\'b([01XZ]{4097,})', lambda match: _literal(match[1] or match[2]), verilog)
    verilog = re.sub(r"\b0'b[XZ]?(?![01XZ])", "1'b0", verilog)  # A counter with a single state has no bits.
    verilog = re.sub(r"\{\d+'b([01XZ])[01XZ]*\[\d+\]\}", r"{1'b\1}", verilog)  # The sign bit of a literal.
    return re.sub(r"= (\S+) \* (\S+); // smul", r"= $signed(\1) * $signed(\2);", verilog)


def _literal(bits: str) -> str:
    """GHDL writes a constant of over 32 bits as a string, which Verilog would read as ASCII."""
    parts = [bits[start : start + _LITERAL_BITS] for start in range(0, len(bits), _LITERAL_BITS)]
    literals = [f"{len(part)}'b{part}" for part in parts]
    return literals[0] if len(parts) == 1 else "{" + ",\n".join(literals) + "}"
