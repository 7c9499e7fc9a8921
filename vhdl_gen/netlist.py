"""Synthesizes VHDL to Verilog with GHDL, and mends what GHDL 2.0 writes wrongly."""

import re
from pathlib import Path
from typing import Any

from fxnn.errors import CheckError
from fxnn.vhdl_gen.tools import last_lines, run

NETLIST = "netlist.v"
_LITERAL_BITS = 4096  # Verilog tools refuse very long literals.


def write_netlist(folder: Path, hardware: dict[str, Any]) -> None:
    options = ["--std=08", "--out=verilog", "--no-formal"]
    text = run(folder, "ghdl", "--synth", *options, *hardware["sources"], "-e", hardware["top"])
    start = re.search(r"^module ", text, re.MULTILINE)
    if not start:
        raise CheckError(f"ghdl wrote no netlist:\n{last_lines(text)}")
    (folder / NETLIST).write_text(mended(text[start.start() :]), encoding="utf-8")


def mended(verilog: str) -> str:
    """The blocks avoid the faults that cannot be mended here: `case`, signed `shift_right` and signed division."""
    verilog = re.sub(r'"([01XZ]{33,})"|\b\d+\'b([01XZ]{4097,})', lambda match: _literal(match[1] or match[2]), verilog)
    verilog = re.sub(r"\b0'b(?![01XZ])", "1'b0", verilog)  # A counter with a single state has no bits.
    return re.sub(r"= (\S+) \* (\S+); // smul", r"= $signed(\1) * $signed(\2);", verilog)


def _literal(bits: str) -> str:
    """GHDL writes a constant of over 32 bits as a string, which Verilog would read as ASCII."""
    parts = [bits[start : start + _LITERAL_BITS] for start in range(0, len(bits), _LITERAL_BITS)]
    literals = [f"{len(part)}'b{part}" for part in parts]
    return literals[0] if len(parts) == 1 else "{" + ",\n".join(literals) + "}"
