"""Runs a testbench in GHDL, or its twin on the synthesized netlist in Verilator."""

import shutil
from pathlib import Path
from typing import Any

from fxnn.engine.program import usable_cores
from fxnn.vhdl_gen.emit.rendering import render
from fxnn.vhdl_gen.tools.netlist import NETLIST, VHDL_2008, write_netlist
from fxnn.vhdl_gen.tools.running import need, run


def run_ghdl(folder: Path, hardware: dict[str, Any], generics: dict[str, int], is_long: bool) -> str:
    # The LLVM back end runs some three times as fast, but takes seconds to compile.
    backend = {"GHDL_BACKEND": "llvm"} if is_long and shutil.which("ghdl-llvm") else None
    options = [*VHDL_2008, *["-O2"] * bool(backend)]
    for earlier in folder.glob("*.cf"):
        earlier.unlink()
    run(folder, "ghdl", "-a", *options, *hardware["sources"], *hardware["bench"], environment=backend)
    settings = [f"-g{name}={value}" for name, value in generics.items()]
    settings += ["--ieee-asserts=disable", "--max-stack-alloc=0"]
    command = ["ghdl", "--elab-run", *options, hardware["testbench"], *settings]
    return run(folder, *command, may_fail=True, environment=backend)


def run_verilator(folder: Path, hardware: dict[str, Any], inputs: int, generics: dict[str, int]) -> str:
    need("verilator")
    write_netlist(folder, hardware)
    ports = hardware["ports"]
    context = {key: hardware[key] for key in ("top", "address_width", "bench_cycles")}
    (folder / "bench.sv").write_bytes(render("bench.sv", inputs=ports[:inputs], outputs=ports[inputs:], **context))
    settings = [f"-G{name}={value}" for name, value in generics.items()]
    program = build_with_verilator(folder, "bench", render("main.cpp"), "bench.sv", *settings)
    return run(folder, program, may_fail=True)


def build_with_verilator(folder: Path, top: str, main: bytes, *more: str) -> str:
    """Compiles the netlist, as the class Vtop, with a `main` in C++. Returns the program's path within the folder."""
    (folder / "main.cpp").write_bytes(main)
    quiet = ["-Wno-fatal", "-Wno-lint", "-Wno-style", "-Wno-UNOPTFLAT"]
    fast = ["-O3", "--x-assign", "fast", "-MAKEFLAGS", "OPT_FAST=-O1", "-j", str(usable_cores())]
    build = ["+1364-2005ext+v", "--cc", "--exe", "--build", "--top-module", top, "--prefix", "Vtop"]
    run(folder, "verilator", *quiet, *fast, *build, *more, NETLIST, "main.cpp")
    return "./obj_dir/Vtop"
