"""Simulates a generated design, and compares it with the emulator."""

import re
import shutil
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from fxnn._support.diagnostics import note
from fxnn._support.errors import CheckError, FxnnError, check_choice, check_count, located, warn
from fxnn._support.progress import reporting
from fxnn.data.dataset import Dataset
from fxnn.exporters.network import random_values, sample_inputs
from fxnn.exporters.writers.memory_files import word_lines
from fxnn.network.integer import IntegerNetwork
from fxnn.network.quantized import at_size
from fxnn.network.storage import NETWORK_FILE, load
from fxnn.vhdl_gen.emit.constants import digest
from fxnn.vhdl_gen.emit.rendering import render
from fxnn.vhdl_gen.emit.vectors import stored_inputs, vector_batches
from fxnn.vhdl_gen.framing import as_another, as_in, cut_to_fit, samples_as_built
from fxnn.vhdl_gen.manifest.schema import Hardware
from fxnn.vhdl_gen.testbench import bench_cycles_for
from fxnn.vhdl_gen.tools.completeness import check_vectors, checked_network
from fxnn.vhdl_gen.tools.gates.netlist import Gates
from fxnn.vhdl_gen.tools.gates.simulation import gate_simulator, synthesized
from fxnn.vhdl_gen.tools.reloading import load_other_network, prepare_reload
from fxnn.vhdl_gen.tools.running import last_lines, working_copy
from fxnn.vhdl_gen.tools.simulators import run_ghdl, run_icarus, run_verilator

_LONG_IN_GHDL, _LONG_IN_VERILATOR = 400_000, 50_000_000  # With more work, optimizing the simulation pays.
_FRAMES_TO_TIME, _MOST_FRAMES = 3, 16
_SAMPLES_TO_FILL, _GATE_CYCLES = 64, 500_000


@dataclass(frozen=True)
class Verification:
    """The result of `verify`. It is true if the design gave the emulator's codes for every sample.

    Attributes:
        samples: The number of samples that were simulated.
        mismatches: How many came out wrong, or not at all. The `first_difference` describes the first.
        latency_cycles: The measured latency, without stalls.
        interval_cycles: The measured initiation interval, without stalls.
        gates: After a simulation of gates, whose models of the cells ran.
    """

    samples: int
    mismatches: int
    latency_cycles: int | None
    interval_cycles: int | None
    first_difference: str | None = None
    stage_cycles: tuple[int, ...] = ()  # Of the backpropagation machine.
    gates: Gates | None = None
    small_frame: tuple[int, ...] | None = None  # The shape of the samples, if it is not the design's own.

    def __bool__(self) -> bool:
        return not (self.mismatches or self.first_difference)


@reporting("Simulating")
def verify(
    folder: Path,
    samples: int | None = None,
    data: Dataset | None = None,
    simulator: str | None = None,
    seed: int = 0,
    reload: IntegerNetwork | None = None,
    gates: bool = False,
    whole_frame: bool = False,
) -> Verification:
    """Runs the stored samples, or `data`. If more are asked for than are stored, the rest are random.

    With `reload`, the testbench first loads that network's weights, and expects its results.
    With `gates`, it runs the netlist that `synth` makes.
    A design for large frames runs a small one, or with `whole_frame` its own, in Verilator.
    """
    with working_copy(folder) as (scratch, hardware):
        simulator = "icarus" if simulator == "iverilog" else simulator
        other = None
        with located(folder):
            if hardware.ports and (not hardware.samples or (whole_frame and hardware.small_frame)):
                hardware, simulator = _for_whole_frames(hardware, simulator), "verilator"
            hardware = hardware.benched
            if reload and hardware.npu:
                other, reload = as_another(reload, load(folder / NETWORK_FILE), hardware), None
                hardware = load_other_network(scratch, hardware, other)
            simulator = gate_simulator(hardware, simulator) if gates else _simulator_for(hardware, simulator)
        if data is None:
            check_vectors(folder)
        if not hardware.ports:
            has_options = simulator != "ghdl" or data is not None or reload is not None
            return _on_own_vectors(folder, scratch, hardware, samples, has_options)
        if gates and not (samples or hardware.npu) and data is None and hardware.estimate:
            samples = max(hardware.samples, min(_SAMPLES_TO_FILL, _GATE_CYCLES // hardware.estimate.interval_cycles))
        network = other or checked_network(folder, data is None and (samples or 0) <= hardware.samples)
        if data is not None:
            data = samples_as_built(data, network if other else load(folder / NETWORK_FILE), network)
        if hardware.is_small:
            network, reload = at_size(network, hardware.ports[0].shape), reload and as_in(reload, hardware)
            data = data and (cut_to_fit(data, network) or data)
        chosen = chosen_samples(network, scratch, hardware, samples, data)
        layers = dict(zip(network.graph.layers, (reload or network).graph.layers))
        if reload:
            with located(folder):
                prepare_reload(scratch, hardware, network, reload)
            network = reload
        # The stored results are the user's to edit, so they are replaced only along with the inputs.
        # A video's broken frames are part of one sequence.
        is_another = len(chosen) != hardware.samples if hardware.is_video else len(chosen) > hardware.samples
        if reload or data is not None or is_another:
            _write_vectors(scratch, network, chosen, hardware)
        generics = {"SAMPLES": len(chosen), "SEED": seed % 2_000_000_000 + 1}
        if (
            gates and not hardware.npu
        ):  # A dropped enable shows only in a layer that stands still, so every sample goes to fill the design.
            generics["TIMED"] = 0
        with located(folder):
            simulated, covered = synthesized(scratch, hardware) if gates else (hardware, None)
        work = _work_of(hardware, len(chosen))
        if simulator == "verilator":
            printed = run_verilator(scratch, simulated, generics, work > _LONG_IN_VERILATOR)
        elif simulator == "icarus":
            printed = run_icarus(scratch, simulated, generics)
        else:
            printed = run_ghdl(scratch, hardware, generics, work > _LONG_IN_GHDL)
        result, wrong = _result(printed, len(chosen))
        if hardware.has_bus_clock:  # Its cycles would be those of the testbench's two clocks.
            result = replace(result, latency_cycles=None, interval_cycles=None)
        if covered and not hardware.npu and "the design is full" not in printed:
            covered = replace(covered, not_simulated=("a standstill of every layer, which takes more samples",))
        result = replace(result, gates=covered, small_frame=hardware.ports[0].shape if hardware.is_small else None)
        flag = re.search(r"^wrong flag before sample (\d+)", printed, re.MULTILINE)
        if flag and not hardware.has_bus_clock:
            return replace(result, first_difference=f"Before sample {flag[1]}, `misframed` is wrong.")
        if not wrong:
            return replace(result, first_difference=_edited_parameters(scratch, hardware))
        first_wrong = min(*wrong, len(chosen) - 1)
        start = 0 if network.is_stream else first_wrong  # In a stream, all that came before plays a part.
        cause = _first_difference(scratch, hardware, network, chosen.take(np.arange(start, first_wrong + 1)), layers)
    return replace(result, first_difference=f"In sample {min(wrong)}, {cause}")


def _for_whole_frames(hardware: Hardware, simulator: str | None) -> Hardware:
    """It has no stored samples, and no testbench but the one that is written for Verilator."""
    if simulator not in (None, "verilator"):
        raise FxnnError(f"a whole frame would take {simulator} hours. Leave out --simulator, to run it in Verilator.")
    assert hardware.estimate
    cycles = bench_cycles_for(hardware.estimate.latency_cycles or 0, hardware.estimate.interval_cycles)
    return replace(hardware, small_frame=None, samples=0, bench=(), bench_cycles=cycles, probes={})


def _on_own_vectors(
    folder: Path, scratch: Path, hardware: Hardware, samples: int | None, has_options: bool
) -> Verification:
    """For a design that has no stream ports of ours: a learning machine, or the user's own top level."""
    if not hardware.testbench:
        raise FxnnError(f"{folder}: it has no testbench. Name one under `testbench` in the block library.")
    if has_options:
        raise FxnnError(
            f"{folder}: its testbench runs its own vectors, in GHDL. Leave out --simulator, --data and --reload."
        )
    if samples and samples != hardware.samples:
        warn(note("fixed-samples", f"Its testbench always runs its {hardware.samples} samples.", file=str(folder)))
    return _result(run_ghdl(scratch, hardware, {}, hardware.is_long), hardware.samples)[0]


def _simulator_for(hardware: Hardware, wanted: str | None) -> str:
    language, usual = ("Verilog", "icarus") if hardware.language == "verilog" else ("VHDL", "ghdl")
    # An NPU or an FFT takes many cycles for a sample, and Verilator runs some hundred times as many in a second.
    simulator = wanted or ("verilator" if (hardware.npu or hardware.is_long) and shutil.which("verilator") else usual)
    check_choice("simulator", simulator, ("ghdl", "icarus", "verilator"))
    if simulator not in (usual, "verilator"):
        raise FxnnError(f"it is in {language}, which {simulator} cannot run. Use {usual} or verilator.")
    return simulator


def _edited_parameters(scratch: Path, hardware: Hardware) -> str | None:
    """A wrong weight behind a neuron that never fired shows in no sample."""
    for file in scratch.iterdir():
        if (written := hardware.parameters.get(file.name)) and digest(file.read_bytes()) != written:
            return f"Yet the numbers in {file.name} are not those that fxnn wrote, so other samples may."
    return None


def _work_of(hardware: Hardware, samples: int) -> int:
    """The cycles of a simulation, times a measure of the design's size."""
    figures = hardware.estimate
    assert figures
    interval = (
        hardware.bench_cycles.stall // 2 if hardware.is_small and hardware.bench_cycles else figures.interval_cycles
    )
    return samples * interval * (figures.multipliers + 8)


def chosen_samples(
    network: IntegerNetwork, scratch: Path, hardware: Hardware, count: int | None, data: Dataset | None
) -> Dataset:
    if data is not None:
        if not len(data):
            raise FxnnError(f"{data.source} has no samples to run.")
        return data.take(np.arange(min(count or len(data), len(data))))
    if not hardware.samples:
        return _random_frames(network, count or _FRAMES_TO_TIME)
    inputs = stored_inputs(network, scratch, hardware.ports)
    missing = (count or 0) - len(inputs[0])
    if missing > 0:
        inputs = [np.concatenate(parts) for parts in zip(inputs, sample_inputs(network, None, missing).inputs)]
    return Dataset(tuple(x[:count] for x in inputs), tuple(network.input_shapes))


def _random_frames(network: IntegerNetwork, count: int) -> Dataset:
    check_count("for whole frames, the number of samples", count, 1, _MOST_FRAMES)
    random = np.random.default_rng(0)
    inputs = (
        [random_values(node, 1, random).astype(np.float32) for _ in range(count)] for node in network.graph.inputs
    )
    return Dataset(tuple(map(np.concatenate, inputs)), tuple(network.input_shapes))


def _write_vectors(scratch: Path, network: IntegerNetwork, data: Dataset, hardware: Hardware) -> None:
    for number, batch in enumerate(vector_batches(network, data, hardware.ports)):
        for name, content in batch.items():
            with (scratch / name).open("ab" if number else "wb") as file:
                file.write(content)


def _result(printed: str, samples: int) -> tuple[Verification, set[int]]:
    """From the lines that the testbenches print."""
    finished = re.search(r"^finished after (\d+) samples", printed, re.MULTILINE)
    if not finished:
        raise CheckError(f"the simulation ended early:\n{last_lines(printed)}")
    wrong = {int(number) for number in re.findall(r"^mismatch in sample (\d+)", printed, re.MULTILINE)}
    wrong |= set(range(int(finished[1]), samples))
    ends: dict[int, int] = defaultdict(int)
    for sample, cycle in re.findall(r"^sample (\d+) ends in cycle (\d+)", printed, re.MULTILINE):
        ends[int(sample)] = max(ends[int(sample)], int(cycle))
    interval = ends[len(ends) - 1] - ends[len(ends) - 2] if len(ends) > 1 else None
    if stated := re.search(r"^an interval takes (\d+)", printed, re.MULTILINE):
        interval = int(stated[1])
    stages = tuple(map(int, re.findall(r"^stage \d takes (\d+)", printed, re.MULTILINE)))
    return Verification(samples, len(wrong), ends.get(0), interval, None, stages), wrong


def _probed_run(scratch: Path, hardware: Hardware, samples: int) -> str:
    probes = list(hardware.probes.values())
    if hardware.language == "verilog":
        (scratch / "probes.v").write_bytes(render("verilog/probes.v", probes=probes, testbench=hardware.testbench))
        return run_icarus(scratch, hardware, {"SAMPLES": samples}, ["probes.v"]) if shutil.which("iverilog") else ""
    top = scratch / f"{hardware.top}.vhd"
    before, ending, after = top.read_bytes().rpartition(b"end architecture")
    if not ending:
        return ""
    top.write_bytes(before + render("probes.vhd", probes=probes) + ending + after)
    return run_ghdl(scratch, hardware, {"SAMPLES": samples}, _work_of(hardware, samples) > _LONG_IN_GHDL)


def _first_difference(
    scratch: Path, hardware: Hardware, network: IntegerNetwork, sample: Dataset, layers: dict[str, str]
) -> str:
    """Runs one sample again, with every layer's stream watched. `layers` gives the network's names for the design's."""
    _write_vectors(scratch, network, sample, hardware)
    probes = hardware.probes
    printed = _probed_run(scratch, hardware, len(sample)).rpartition("probe reset\n")[2] if probes else ""
    if not printed:
        return "the output differs."
    seen = defaultdict(list)
    for number, bits in re.findall(r"^probe (\d+) (\S+)", printed, re.MULTILINE):
        seen[int(number)].append(bits)
    trace = network.trace(sample)
    for number, (name, probe) in enumerate(probes.items()):
        layer = layers[name]
        lanes, width = probe.lanes, probe.width
        for beat, wanted in enumerate(word_lines(trace[layer].reshape(-1, lanes), width).decode().split()):
            if beat >= len(seen[number]):
                return f"layer {layer!r} is the first that stops: it sent {beat * lanes} values."
            for lane in range(lanes):
                got, expected = (
                    bits[len(bits) - (lane + 1) * width :][:width] for bits in (seen[number][beat], wanted)
                )
                if got != expected:
                    index = beat * lanes + lane
                    return (
                        f"layer {layer!r} is the first that differs: value {index} has the bits {got}, "
                        f"where the emulator has {expected} ({trace[layer].flat[index]})."
                    )
    return (
        "the output differs, yet run alone every layer agrees. "
        "The cause lies in the stored vectors, in stalls or a reset, or in synthesis."
    )
