"""Sends samples to a board, real or simulated, and compares every answer with the emulator."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from fxnn._support.diagnostics import Option, note
from fxnn._support.errors import FxnnError, for_the_command, located, warn
from fxnn.analysis.measuring.evaluation import Evaluator
from fxnn.analysis.measuring.rules import measure_rules
from fxnn.analysis.results import Evaluation
from fxnn.data.dataset import Dataset
from fxnn.network.integer import IntegerNetwork
from fxnn.network.quantized import QuantizedNetwork
from fxnn.vhdl_gen.boards.host import Host, Line
from fxnn.vhdl_gen.boards.lines import opened_port, simulation
from fxnn.vhdl_gen.boards.link import BITS_A_BYTE, Link
from fxnn.vhdl_gen.boards.npu_host import NpuHost
from fxnn.vhdl_gen.boards.npu_images import image_to_load, provide_image
from fxnn.vhdl_gen.boards.wrapping import board_of
from fxnn.vhdl_gen.emit.vectors import as_bytes, as_codes
from fxnn.vhdl_gen.manifest.reading import read_design
from fxnn.vhdl_gen.manifest.schema import Hardware
from fxnn.vhdl_gen.tools.completeness import checked_network
from fxnn.vhdl_gen.tools.reloading import load_other_network
from fxnn.vhdl_gen.tools.running import working_copy
from fxnn.vhdl_gen.tools.verification import chosen_samples

_SIMULATED_CYCLES = 30_000_000  # About a minute's work for Verilator.
# Given the number of samples, it yields a function that is told how many more are done.
Progress = Callable[[int], AbstractContextManager[Callable[[int], None]]]


@dataclass(frozen=True)
class Trial:
    samples: int
    mismatches: int
    samples_a_second: float  # In a simulation, of the simulated clock.
    resent_frames: int
    first_difference: str | None
    check: Evaluation | None = None  # Of the board's own answers.


def check_has_serial_line(folder: Path) -> None:
    hardware = read_design(folder).hardware
    board_of(folder, hardware)
    if not hardware.serial:
        raise FxnnError(f"{folder}: its board has no serial line. Run the driver there, as README.md shows.")


def try_board(
    folder: Path,
    data: Dataset | None,
    count: int | None,
    port: str | None,
    progress: Progress,
    other: IntegerNetwork | None = None,
) -> Trial:
    """Without a `port` the board is simulated. Without `data`, the samples are the testbench's.

    An NPU runs the `other` network if there is one, and else its own.
    """
    with working_copy(folder) as (scratch, hardware):
        network = checked_network(folder)
        if other:
            with located(folder):
                hardware, network = load_other_network(scratch, hardware, other), other
        if port is None and count is None and data is not None:
            count = _quickly_simulated(Link.of(network, bool(hardware.npu)), hardware, len(data))
        chosen = chosen_samples(network, scratch, hardware, count, data)
        assert hardware.serial
        image = image_to_load(scratch, hardware, is_simulated=port is None)
        opened = simulation(scratch, hardware) if port is None else opened_port(port, hardware.serial.baud)
        with opened as line:
            host = connected(line, network, hardware)
            if isinstance(host, NpuHost):
                provide_image(host, image, hardware, folder)
            with progress(len(chosen)) as advance:
                trial, answers = run_samples(host, network, chosen, advance)
    return trial if data is None else replace(trial, check=_measured(network, chosen, answers))


def connected(line: Line, network: IntegerNetwork, hardware: Hardware) -> Host:
    """To a board that has this design."""
    assert hardware.serial and hardware.bench_cycles and hardware.identity
    link, seconds = Link.of(network, bool(hardware.npu)), hardware.bench_cycles.patience / 10 / hardware.clock_mhz / 1e6
    host = NpuHost(line, link, hardware) if hardware.npu else Host(line, link, hardware.serial, seconds)
    host.check_identity(hardware.identity)
    return host


def run_samples(
    host: Host, network: IntegerNetwork, data: Dataset, advance: Callable[[int], None]
) -> tuple[Trial, list[np.ndarray]]:
    """With the codes that came back, for each output."""
    line, link, tensors = host.line, host.link, network.graph.ports
    answers = bytearray()
    expected = bytearray()
    seconds = 0.0
    for codes in network.results(data, tensors):
        sent, wanted = np.split(np.hstack(list(map(as_bytes, codes, tensors))), [sum(link.input_bytes)], axis=1)
        expected += wanted.tobytes()
        for first in range(0, len(sent), link.most_samples):
            samples = sent[first : first + link.most_samples]
            start = line.now()
            answers += host.answers(samples.tobytes())
            seconds += line.now() - start
            advance(len(samples))

    ours, theirs = (_output_codes(content, network, link) for content in (expected, answers))
    is_wrong = np.any([(a != b).reshape(len(data), -1).any(axis=1) for a, b in zip(ours, theirs)], axis=0)
    difference = _difference(int(np.argmax(is_wrong)), ours, theirs) if is_wrong.any() else None
    return Trial(len(data), int(is_wrong.sum()), len(data) / seconds, host.resent, difference), theirs


def _output_codes(content: bytearray, network: IntegerNetwork, link: Link) -> list[np.ndarray]:
    rows = np.frombuffer(content, np.uint8).reshape(-1, sum(link.output_bytes))
    return list(map(as_codes, np.split(rows, np.cumsum(link.output_bytes)[:-1], axis=1), network.graph.outputs))


def _difference(sample: int, ours: list[np.ndarray], theirs: list[np.ndarray]) -> str:
    wanted, found = (np.concatenate([codes[sample].ravel() for codes in each]) for each in (ours, theirs))
    index = int(np.argmax(wanted != found))
    return f"In sample {sample}, value {index} has the code {found[index]}, where the emulator has {wanted[index]}."


def _quickly_simulated(link: Link, hardware: Hardware, available: int) -> int:
    assert hardware.serial and hardware.estimate
    cycles_a_byte = BITS_A_BYTE * hardware.clock_mhz * 1e6 / hardware.serial.baud
    cycles = cycles_a_byte * sum(link.input_bytes + link.output_bytes)
    cycles += (hardware.estimate.latency_cycles or 0) if link.most_samples == 1 else hardware.estimate.interval_cycles
    count = max(int(_SIMULATED_CYCLES / cycles), 1)
    if count < available:
        cause = f"A simulation is slow, so it runs the first {count:,} of the {available:,} samples."
        warn(note("fewer-simulated", cause, "For more, give {}.", Option("samples")))
    return count


def _measured(network: IntegerNetwork, data: Dataset, answers: list[np.ndarray]) -> Evaluation | None:
    """Labels that cannot be used take nothing from the comparison with the emulator."""
    if not isinstance(network, QuantizedNetwork):
        return measure_rules(network, data, answers)
    try:
        return Evaluator.of(network, data).examine(network, answers=answers)
    except FxnnError as error:
        warn(note("accuracy-not-measured", f"The accuracy cannot be measured: {for_the_command(error)}"))
        return None
