"""Open-source synthesis figures: GHDL, then Yosys, and for Lattice parts nextpnr."""

import json
import re
import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from fxnn._support.diagnostics import Option, doubt, note
from fxnn._support.errors import CheckError, FxnnError, check_choice, located, warn
from fxnn.hardware.targets.target import Target
from fxnn.vhdl_gen.manifest.schema import Hardware
from fxnn.vhdl_gen.tools import routing
from fxnn.vhdl_gen.tools.ecp5_registers import pack_registers_in_file
from fxnn.vhdl_gen.tools.netlist import NETLIST, write_netlist, write_styled_netlist
from fxnn.vhdl_gen.tools.running import keep_results, need, run, working_copy

RESULTS = "synth"  # The folder, within the design's, that keeps the logs and netlists.
_KEPT = (NETLIST, "*.bits", "harness.v", "*.log", "timing.json", routing.CELLS)
# For each figure, the names of the cells that count toward it, and how much.
_CELLS: dict[str, dict[str, float]] = {
    "lut": {
        "LUT[1-6]|INV|SRL.*|SB_LUT4": 1,
        "CCU2C|RAM(32|64)X1D|RAM128X1S": 2,
        "RAM(32M|64M|128X1D|256X1S)": 4,
        "TRELLIS_DPR16X4": 6,
        "RAM(32M16|64M8|32X16DR8|256X1D|512X1S)": 8,
        "RAM(32|64)X1S": 1,
    },
    "ff": {"FD[RSCP]E|SB_DFF.*|TRELLIS_FF": 1},
    "dsp": {"DSP48E[12]|SB_MAC16|MULT18X18D": 1},
    "bram": {"RAMB36E[12]|SB_RAM40_4K|DP16KD|PDPW16KD": 1, "RAMB18E[12]": 0.5},
}
_LATCHES = "t:$dlatch* t:$adlatch*"
# The usual coarse steps, but for `share`, whose search does not end on floating-point arithmetic.
_COARSE = "techmap -map +/cmp2lut.v -map +/cmp2lcu.v -D LUT_WIDTH=6; alumacc; opt; memory -nomap; opt_clean"
_XILINX = "synth_xilinx -family {0} -flatten -noiopad -noclkbuf"
_XILINX_FLOW = f"{_XILINX} -run :coarse; {_COARSE}; {_XILINX} -run map_memory:"
# Yosys 0.71 mixes a block RAM's unused bits into its contents, which are lost if those are undefined.
_DEFINED_RAM = "memory_libmap -lib +/ice40/brams.txt; setundef -zero -params t:$__ICE40_RAM4K_"
# The pass that infers multipliers would also overwrite the settings of those that are instantiated, so they are hidden.
_ICE40_FLOW = (
    "synth_ice40{0} -run :coarse; chtype -map SB_MAC16 $__HIDDEN_MAC16; "
    "synth_ice40{0} -run coarse:map_ram; chtype -map $__HIDDEN_MAC16 SB_MAC16; "
    f"{_DEFINED_RAM}; synth_ice40{{0}} -run map_ram:"
)


class Flow(NamedTuple):
    script: str  # Yosys's
    spare_part: str  # To route on, if the design was made for another family.


FLOWS = {
    "xc7": Flow(_XILINX_FLOW.format("xc7"), "xc7a100t"),
    "xcup": Flow(_XILINX_FLOW.format("xcup"), "xcku5p"),
    "ecp5": Flow("synth_ecp5 -nowidelut", "lfe5u-85f"),
    "ice40": Flow(_ICE40_FLOW.format(""), "ice40hx8k"),
    "ice40up": Flow(_ICE40_FLOW.format(" -dsp"), "ice40up5k"),
}


@dataclass(frozen=True)
class Synthesis:
    """The cells that Yosys made of a design, as `synthesize` returns them.

    Attributes:
        lut: The LUTs, beside the flip-flops `ff`, the `dsp` blocks and any `latches`.
        bram: The block RAMs, counted as in an `Estimate`.
        clock_mhz: The routed clock rate. This, `meets_clock`, `critical_path`, `part` and `clocks_mhz` come from
            routing.
    """

    family: str
    lut: int
    ff: int
    dsp: int
    bram: float
    latches: int
    clock_mhz: float | None = None
    meets_clock: bool | None = None
    critical_path: str | None = None
    part: str | None = None
    clocks_mhz: tuple[float, ...] = ()  # For each seed; `clock_mhz` is their median.


def synthesize(folder: Path, family: str | None = None, route: bool = False, seeds: Sequence[int] = (1,)) -> Synthesis:
    """For the design's own part, unless `family` is another."""
    with working_copy(folder) as (scratch, hardware):
        own = hardware.target
        target = _target_for(own, family, route)
        for program in ("yosys", *([routing.PROGRAMS[target.family.name]] if route else [])):
            need(program)
        try:
            (write_styled_netlist if target is own else write_netlist)(scratch, hardware)
            result = mapped(scratch, hardware, target, in_harness=route)
            if route:
                with located(folder):
                    result = routed(result, scratch, hardware, target, seeds)
        finally:
            _keep_logs(scratch, folder / RESULTS)
    if result.meets_clock is False and target is own:
        cause = (
            f"It reaches {result.clock_mhz:g} MHz, short of its {target.clock_mhz:g}. The critical path is "
            f"{result.critical_path}."
        )
        remedy = "Generate it with a lower {}, take a faster part, or try another {}."
        warn(doubt("misses-clock", cause, remedy, Option("clock_mhz"), Option("seed"), file=str(folder)))
    return result


def _target_for(own: Target, family: str | None, route: bool) -> Target:
    if family is not None:
        check_choice("family", family, FLOWS)
    elif own.family.name not in FLOWS:
        cause = f"Yosys is not used for the {own.family.title}, so these are cells of the 7 series."
        warn(note("other-family", cause, "For others, give {}.", Option("family")))
    name = family or (own.family.name if own.family.name in FLOWS else "xc7")
    if route and name not in routing.PROGRAMS:
        raise FxnnError(
            "only ECP5 and iCE40 parts can be placed and routed with open tools here. "
            "Generate the design for one with --part, or add --family ecp5 or --family ice40."
        )
    is_own = own.family.name == name or (name, own.family.name) == ("ice40", "ice40up")
    return own if is_own else Target.of(FLOWS[name].spare_part, own.clock_mhz)


def run_yosys(scratch: Path, program: str, script: str) -> None:
    """Yosys only warns when a fault in one of its passes has cut a cell off, and then leaves that cell out."""
    run(scratch, program, "-q", "-l", "yosys.log", "-p", script)
    log = (scratch / "yosys.log").read_text(encoding="utf-8", errors="replace")
    if found := re.search(r"Driver-driver conflict for \\?(\S+)", log):
        raise CheckError(
            f"Yosys gave the signal {found[1]} two drivers and dropped one, so its netlist would compute wrongly. "
            "Check any blocks of your own, or use a newer Yosys or another number of multipliers."
        )


def mapped(scratch: Path, hardware: Hardware, target: Target, in_harness: bool) -> Synthesis:
    """Maps the netlist in this folder to the family's cells."""
    verilog = (scratch / NETLIST).read_text(encoding="utf-8")
    top = hardware.top
    # Latches are counted first, since some flows turn them into loops of LUTs.
    steps = [
        f"read_verilog {NETLIST}",
        f"hierarchy -top {top}",
        "proc",
        "flatten",
        f"tee -o latches.txt select -count {_LATCHES}",
    ]
    if in_harness:
        (scratch / "harness.v").write_bytes(routing.harness(verilog, top, hardware.clock))
        steps += ["read_verilog harness.v", "hierarchy -top fxnn_harness"]
    steps += [FLOWS[target.family.name].script, f"write_json {routing.CELLS}"]
    run_yosys(scratch, "yosys", "; ".join(steps))
    if target.family.name == "ecp5":
        pack_registers_in_file(scratch / routing.CELLS, top)
    cells = json.loads((scratch / routing.CELLS).read_bytes())["modules"][top]["cells"]
    counts = Counter(cell["type"] for cell in cells.values())
    lut, ff, dsp, bram = (_total(counts, _CELLS[name]) for name in ("lut", "ff", "dsp", "bram"))
    latches = int((scratch / "latches.txt").read_text(encoding="utf-8").split()[0])
    return Synthesis(target.family.name, int(lut), int(ff), int(dsp), float(bram), latches)


def routed(result: Synthesis, scratch: Path, hardware: Hardware, target: Target, seeds: Sequence[int]) -> Synthesis:
    routes = [routing.place_and_route(scratch, target, seed, hardware.instances) for seed in seeds]
    clock_mhz, path = statistics.median_low(routes)[:2]
    return replace(
        result,
        clock_mhz=clock_mhz,
        meets_clock=clock_mhz >= target.clock_mhz,
        critical_path=path,
        part=target.part.name,
        clocks_mhz=tuple(route.clock_mhz for route in routes),
    )


def _keep_logs(scratch: Path, folder: Path) -> None:
    try:
        keep_results(scratch, folder, _KEPT)
    except FxnnError:
        cause = "The new logs are not kept, since this folder cannot be written or holds files that are not fxnn's."
        warn(note("logs-not-kept", cause, "Move those away.", file=str(folder)))


def _total(counts: dict[str, int], shares: dict[str, float]) -> float:
    """`shares` says, for each pattern of names, how much such a cell counts."""
    return sum(
        count * share
        for pattern, share in shares.items()
        for name, count in counts.items()
        if re.fullmatch(pattern, name)
    )
