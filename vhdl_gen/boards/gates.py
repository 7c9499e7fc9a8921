"""Verifies a design's gates: those that `synth` makes and, for a board, those that `build` places."""

import json
from dataclasses import replace
from pathlib import Path

from fxnn._support.errors import CheckError, FxnnError, located
from fxnn.data.dataset import Dataset
from fxnn.network.integer import IntegerNetwork
from fxnn.network.stream import in_blocks
from fxnn.vhdl_gen.boards.building import map_board, yosys_for
from fxnn.vhdl_gen.boards.lines import simulation
from fxnn.vhdl_gen.boards.npu_host import NpuHost
from fxnn.vhdl_gen.boards.npu_images import image_to_load, provide_image
from fxnn.vhdl_gen.boards.trial import connected, run_samples
from fxnn.vhdl_gen.manifest.reading import read_design
from fxnn.vhdl_gen.manifest.schema import Hardware
from fxnn.vhdl_gen.tools import routing
from fxnn.vhdl_gen.tools.completeness import check_vectors, checked_network
from fxnn.vhdl_gen.tools.gates.netlist import GATES, Gates, write_gates
from fxnn.vhdl_gen.tools.running import need, working_copy
from fxnn.vhdl_gen.tools.synthesis import FLOWS
from fxnn.vhdl_gen.tools.verification import Verification, chosen_samples, verify

# For each PLL, its pins for the clock and for the lock.
_PLLS = {
    "SB_PLL40_PAD": ("PLLOUTGLOBAL", "LOCK"),
    "SB_PLL40_CORE": ("PLLOUTGLOBAL", "LOCK"),
    "EHXPLLL": ("CLKOP", "LOCK"),
    "rPLL": ("CLKOUT", "LOCK"),
    "PLLVR": ("CLKOUT", "LOCK"),
}
_UNUSED_NET = 1 << 29


def verify_gates(
    folder: Path,
    samples: int | None = None,
    data: Dataset | None = None,
    simulator: str | None = None,
    seed: int = 0,
    reload: IntegerNetwork | None = None,
) -> Verification:
    """A board's netlist has only serial pins, so it is `synth`'s that runs under stalls."""
    hardware = read_design(folder).hardware
    family = hardware.target.family
    is_placed_here = hardware.serial and family.name in routing.ALL_PROGRAMS
    if is_placed_here:
        for program in ("verilator", yosys_for(family.name)):
            need(program)
        if family.name not in FLOWS:
            if simulator not in (None, "verilator") or reload:
                raise FxnnError(
                    f"{folder}: its gates run only in Verilator, as built. Leave out --simulator and --reload."
                )
            return _on_serial_pins(folder, samples, data)
    core = verify(folder, samples, data, simulator, seed, reload, gates=True)
    assert core.gates
    if core and is_placed_here:
        board = _on_serial_pins(folder, samples, data)
        assert board.gates
        return replace(board, gates=core.gates + board.gates)
    left_out = ["what the board adds to the design"] if hardware.board else []
    if family.tool == "vivado":
        left_out.append("the netlist that Vivado makes")
    return replace(core, gates=replace(core.gates, not_simulated=(*core.gates.not_simulated, *left_out)))


def _on_serial_pins(folder: Path, samples: int | None, data: Dataset | None) -> Verification:
    with working_copy(folder) as (scratch, hardware):
        assert hardware.serial and hardware.board and hardware.board.top
        if data is None:
            check_vectors(folder)
        network = checked_network(folder)
        data = in_blocks(network.framed, data) if network.framed and data is not None else data
        chosen = chosen_samples(network, scratch, hardware, samples, data)
        with located(folder):
            gates = _write_board_gates(scratch, hardware, hardware.board.top)
        image = image_to_load(scratch, hardware, is_simulated=True)
        wrapper = replace(hardware.serial, sources=(GATES,))
        with simulation(scratch, replace(hardware, language="verilog", sources=(), serial=wrapper)) as line:
            try:
                host = connected(line, network, hardware)
                if isinstance(host, NpuHost):
                    provide_image(host, image, hardware, folder)
                trial, _ = run_samples(host, network, chosen, lambda count: None)
                mismatches, cause = trial.mismatches, trial.first_difference
            except CheckError:
                mismatches, cause = len(chosen), "No sound answer came back."
    cause = cause and f"That is on the serial pins of the board's netlist. {cause}"
    return Verification(len(chosen), mismatches, None, None, cause, gates=gates)


def _write_board_gates(scratch: Path, hardware: Hardware, top: str) -> Gates:
    """With the pins of the serial wrapper, so that the simulation takes the place of the PLL."""
    family = hardware.target.family.name
    if hardware.npu and hardware.npu.memory.kind != "block_ram":  # Verilator cannot drive the pins of its memory.
        map_board(scratch, hardware, top, hardware.wrapped.top)
        module = json.loads((scratch / routing.CELLS).read_bytes())["modules"][hardware.wrapped.top]
        gates = write_gates(scratch, hardware.wrapped.top, module, family, "build", yosys_for(family))
        return replace(gates, not_simulated=("the board's top level, which has the PLL and the memory's pins",))
    map_board(scratch, hardware, top)
    module = json.loads((scratch / routing.CELLS).read_bytes())["modules"][top]
    ports, cells = module["ports"], module["cells"]
    clock, locked, left_out = ports["oscillator"]["bits"], [_UNUSED_NET], []
    for name in [name for name, cell in cells.items() if cell["type"] in _PLLS]:
        pll = cells.pop(name)
        clock, locked = (pll["connections"][pin] for pin in _PLLS[pll["type"]])
        left_out.append(f"the PLL ({pll['type']})")
    if not left_out:
        del ports["oscillator"]
    ports |= {"clk": {"direction": "input", "bits": clock}, "locked": {"direction": "input", "bits": locked}}
    gates = write_gates(scratch, hardware.wrapped.top, module, family, "build", yosys_for(family))
    return replace(gates, not_simulated=tuple(left_out))
