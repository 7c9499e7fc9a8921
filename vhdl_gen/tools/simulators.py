"""Runs a testbench in GHDL, or its twin in Verilog, in Icarus or Verilator."""

import shutil
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from fxnn._support.progress import note_step
from fxnn.formats.cpu import usable_cores
from fxnn.vhdl_gen.emit.pins import template_values
from fxnn.vhdl_gen.emit.rendering import render
from fxnn.vhdl_gen.manifest.schema import Hardware
from fxnn.vhdl_gen.tools.netlist import NETLIST, VHDL_2008, write_netlist
from fxnn.vhdl_gen.tools.running import need, run


def run_ghdl(folder: Path, hardware: Hardware, generics: dict[str, int], is_long: bool) -> str:
    # The LLVM back end runs some three times as fast, but takes seconds to compile.
    backend = {"GHDL_BACKEND": "llvm"} if is_long and shutil.which("ghdl-llvm") else None
    options = [*VHDL_2008, "-O2"] if backend else VHDL_2008
    for earlier in folder.glob("*.cf"):
        earlier.unlink()
    run(folder, "ghdl", "-a", *options, *hardware.sources, *hardware.bench, environment=backend)
    settings = [f"-g{name}={value}" for name, value in generics.items()]
    settings += ["--ieee-asserts=disable", "--max-stack-alloc=0"]
    command = ["ghdl", "--elab-run", *options, str(hardware.testbench), *settings]
    return run(folder, *command, may_fail=True, environment=backend)


def run_icarus(folder: Path, hardware: Hardware, generics: dict[str, int], more: Sequence[str] = ()) -> str:
    """`more` are further files, each with a top level of its own."""
    settings = [f"-P{hardware.testbench}.{name}={value}" for name, value in generics.items()]
    tops = [] if more else ["-s", str(hardware.testbench)]  # Each unused model of a cell would be one too.
    files = (*hardware.sources, *hardware.bench, *more)
    run(folder, "iverilog", "-g2005", "-o", "bench.vvp", *settings, *tops, *files)
    return run(folder, "vvp", "-n", "bench.vvp", may_fail=True)


def run_verilator(folder: Path, hardware: Hardware, generics: dict[str, int], is_long: bool) -> str:
    need("verilator")
    note_step("compiling")
    write_netlist(folder, hardware)
    bench = hardware.bench if hardware.language == "verilog" and hardware.bench else verilog_bench(folder, hardware)
    settings = ["-DFXNN_OUTSIDE_CLOCK", *(f"-G{name}={value}" for name, value in generics.items())]
    top = str(hardware.testbench)
    program = build_with_verilator(folder, top, render("main.cpp"), *bench, *settings, is_long=is_long)
    return run(folder, program, may_fail=True, follow=partial(_note_progress, hardware, generics["SAMPLES"]))


def _note_progress(hardware: Hardware, samples: int, line: str) -> None:
    """The testbench says how many beats have come from the first output."""
    if line.startswith("progress "):
        beats = next(port.beats for port in hardware.streams if not port.is_input)
        note_step(f"{int(line.split()[1]) / beats / samples:.0%} of {samples:,} samples")


def verilog_bench(folder: Path, hardware: Hardware) -> tuple[str, ...]:
    """Writes the testbench in Verilog, and returns its files."""
    (folder / "bench.v").write_bytes(render("verilog/tb.v", **template_values(hardware)))
    return ("bench.v",)


def build_with_verilator(folder: Path, top: str, main: bytes, *more: str, is_long: bool = True) -> str:
    """Compiles the netlist, as the class Vtop, with a `main` in C++. Returns the program's path within the folder."""
    (folder / "main.cpp").write_bytes(main)
    quiet = ["-Wno-fatal", "-Wno-lint", "-Wno-style", "-Wno-UNOPTFLAT"]
    level = "-O1" if is_long else "-Og"  # The second compiles in half the time.
    fast = ["-O3", "--x-assign", "fast", "-MAKEFLAGS", f"OPT_FAST={level}", "-j", str(usable_cores())]
    build = ["+1364-2005ext+v", "--cc", "--exe", "--build", "--top-module", top, "--prefix", "Vtop"]
    run(folder, "verilator", *quiet, *fast, *build, *more, NETLIST, "main.cpp")
    return "./obj_dir/Vtop"
