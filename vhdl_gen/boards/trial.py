"""Sends samples to a board, real or simulated, and compares every answer with the emulator."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fxnn._support.diagnostics import Option, note
from fxnn._support.errors import FxnnError, for_the_command, located, warn
from fxnn.analysis.measuring.evaluation import Evaluator
from fxnn.analysis.measuring.rules import measure_rules
from fxnn.analysis.results import Evaluation
from fxnn.data.dataset import Dataset, joined
from fxnn.formats.fixed import Fixed
from fxnn.network.integer import IntegerNetwork, decoded
from fxnn.network.quantized import QuantizedNetwork
from fxnn.network.storage import NETWORK_FILE, load
from fxnn.network.stream import in_blocks
from fxnn.vhdl_gen.boards.host import Host, Line
from fxnn.vhdl_gen.boards.lines import Simulation, opened_port, simulation
from fxnn.vhdl_gen.boards.link import BITS_A_BYTE, Link
from fxnn.vhdl_gen.boards.microphone import WORD_BITS
from fxnn.vhdl_gen.boards.npu_host import NpuHost
from fxnn.vhdl_gen.boards.npu_images import image_to_load, provide_image
from fxnn.vhdl_gen.boards.wrapping import board_of
from fxnn.vhdl_gen.emit.vectors import as_bytes, as_codes
from fxnn.vhdl_gen.framing import as_another
from fxnn.vhdl_gen.manifest.reading import read_design
from fxnn.vhdl_gen.manifest.schema import Hardware
from fxnn.vhdl_gen.tools.completeness import checked_network
from fxnn.vhdl_gen.tools.reloading import load_other_network
from fxnn.vhdl_gen.tools.running import working_copy
from fxnn.vhdl_gen.tools.verification import chosen_samples

_OVERRUN = 0x80  # In the tag of a result.
_SIMULATED_CYCLES = 30_000_000  # About a minute's work for Verilator.
# Given the number of samples, it yields a function that is told how many more are done.
Progress = Callable[[int], AbstractContextManager[Callable[[int], None]]]


@dataclass(frozen=True)
class Trial:
    samples: int
    mismatches: int
    samples_a_second: float  # Or a stream's steps. In a simulation, of the simulated clock.
    resent_frames: int
    first_difference: str | None
    check: Evaluation | None = None  # Of the board's own answers.
    overruns: int = 0  # The results before which a microphone's sound was lost.


def with_serial_line(folder: Path) -> Hardware:
    """Returns the folder's design, which must have one."""
    hardware = read_design(folder).hardware
    board_of(folder, hardware)
    if not hardware.serial:
        raise FxnnError(f"{folder}: its board has no serial line. Run the driver there, as README.md shows.")
    return hardware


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
    with _design_in(folder, other) as (scratch, hardware, network):
        if port and hardware.serial and hardware.serial.microphone:
            raise FxnnError(f"{folder}: it takes its sound from its microphone. Leave out --data, or give --simulate.")
        blocks = in_blocks(network.framed, data) if network.framed and data is not None else data
        each = len(blocks) / len(data) if blocks and data else 1
        if port is None and count is None and data is not None:
            link = Link.of(network, bool(hardware.npu))
            count = _quickly_simulated(link, hardware, len(data), each)
        count = count and max(int(count * each), 1)
        chosen = chosen_samples(network, scratch, hardware, count, blocks)
        with _host_of(folder, scratch, hardware, network, port) as host, progress(len(chosen)) as advance:
            trial, answers = run_samples(host, network, chosen, advance)
    return trial if data is None else replace(trial, check=_measured(network, data, answers))


class Heard(NamedTuple):
    outputs: list[np.ndarray]  # Their real values.
    is_after_overrun: bool


def listen_to_board(folder: Path, port: str, other: IntegerNetwork | None = None) -> Iterator[Heard]:
    """Yields what a board makes of its microphone's sound, without end."""
    with (
        _design_in(folder, other) as (scratch, hardware, network),
        _host_of(folder, scratch, hardware, network, port) as host,
    ):
        for frame in host.listen(_seconds_a_block(network)):
            codes = _output_codes(frame.content, network, host.link)
            yield Heard([decoded(each[0], x) for each, x in zip(codes, network.graph.outputs)], frame.tag >= _OVERRUN)


@contextmanager
def _design_in(folder: Path, other: IntegerNetwork | None) -> Iterator[tuple[Path, Hardware, IntegerNetwork]]:
    with working_copy(folder) as (scratch, hardware):
        network = checked_network(folder)
        if other:
            with located(folder):
                network = as_another(other, load(folder / NETWORK_FILE), hardware)
                hardware = load_other_network(scratch, hardware, network)
        yield scratch, hardware, network


@contextmanager
def _host_of(
    folder: Path, scratch: Path, hardware: Hardware, network: IntegerNetwork, port: str | None
) -> Iterator[Host]:
    assert hardware.serial
    image = image_to_load(scratch, hardware, is_simulated=port is None)
    with simulation(scratch, hardware) if port is None else opened_port(port, hardware.serial.baud) as line:
        host = connected(line, network, hardware)
        if isinstance(host, NpuHost):
            provide_image(host, image, hardware, folder)
        yield host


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
    if host.microphone:
        return _run_from_microphone(host, network, data, advance)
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
    return _compared(ours, theirs, _steps_in(network, data) / seconds, host.resent), theirs


def _run_from_microphone(
    host: Host, network: IntegerNetwork, data: Dataset, advance: Callable[[int], None]
) -> tuple[Trial, list[np.ndarray]]:
    """A simulated microphone plays the samples, as nearly as its words can."""
    assert isinstance(host.line, Simulation) and host.microphone
    format, word = (
        network.input_formats[0],
        Fixed(WORD_BITS, network.input_formats[0].frac_bits + host.microphone.shift),
    )
    words = word.encode(next(data.batches(len(data), finite=True))[0])
    heard = Dataset((format.encode(word.decode(words)),), data.shapes)
    ours = joined(network.results(heard, network.graph.outputs, are_codes=True), len(data))
    host.line.play(words.reshape(-1))
    frames, times = [], [host.line.now()]
    for frame in islice(host.listen(_seconds_a_block(network)), len(data)):
        frames.append(frame)
        times.append(host.line.now())
        advance(1)
    theirs = _output_codes(b"".join(frame.content for frame in frames), network, host.link)
    # The first result also waits for the design's latency.
    seconds = (times[-1] - times[1]) / (len(data) - 1) if len(data) > 1 else times[1] - times[0]
    trial = _compared(ours, theirs, network.input_shapes[0][0] / seconds, host.resent)
    return replace(trial, overruns=sum(frame.tag >= _OVERRUN for frame in frames)), theirs


def _seconds_a_block(network: IntegerNetwork) -> float:
    assert network.contract.sampling_rate
    return network.input_shapes[0][0] / network.contract.sampling_rate


def _steps_in(network: IntegerNetwork, data: Dataset) -> int:
    return len(data) * (network.input_shapes[0][0] if network.is_stream else 1)


def _compared(ours: list[np.ndarray], theirs: list[np.ndarray], rate: float, resent: int) -> Trial:
    is_wrong = np.any([(a != b).reshape(len(a), -1).any(axis=1) for a, b in zip(ours, theirs)], axis=0)
    difference = _difference(int(np.argmax(is_wrong)), ours, theirs) if is_wrong.any() else None
    return Trial(len(is_wrong), int(is_wrong.sum()), rate, resent, difference)


def _output_codes(content: bytes | bytearray, network: IntegerNetwork, link: Link) -> list[np.ndarray]:
    rows = np.frombuffer(content, np.uint8).reshape(-1, sum(link.output_bytes))
    return list(map(as_codes, np.split(rows, np.cumsum(link.output_bytes)[:-1], axis=1), network.graph.outputs))


def _difference(sample: int, ours: list[np.ndarray], theirs: list[np.ndarray]) -> str:
    wanted, found = (np.concatenate([codes[sample].ravel() for codes in each]) for each in (ours, theirs))
    index = int(np.argmax(wanted != found))
    return f"In sample {sample}, value {index} has the code {found[index]}, where the emulator has {wanted[index]}."


def _quickly_simulated(link: Link, hardware: Hardware, available: int, blocks_each: float) -> int:
    assert hardware.serial and hardware.estimate
    cycles_a_byte = BITS_A_BYTE * hardware.clock_mhz * 1e6 / hardware.serial.baud
    cycles = cycles_a_byte * sum(link.input_bytes + link.output_bytes)
    cycles += (hardware.estimate.latency_cycles or 0) if link.most_samples == 1 else hardware.estimate.interval_cycles
    if microphone := hardware.serial.microphone:
        cycles = hardware.ports[0].shape[0] * hardware.clock_mhz * 1e6 / microphone.sampling_rate
    count = max(int(_SIMULATED_CYCLES / cycles / blocks_each), 1)
    if count < available:
        cause = f"A simulation is slow, so it runs the first {count:,} of the {available:,} samples."
        warn(note("fewer-simulated", cause, "For more, give {}.", Option("samples")))
    return count


def _measured(network: IntegerNetwork, data: Dataset, answers: list[np.ndarray]) -> Evaluation | None:
    """Labels that cannot be used take nothing from the comparison with the emulator."""
    if network.framed:
        # Only a window that ends with a clip holds that clip.
        hops, rest = divmod(network.framed.graph.inputs[0].result.size, network.graph.inputs[0].result.size)
        if not network.hop or rest or len(answers[0]) < hops:
            return None
        network, answers = network.framed, [codes[hops - 1 :: hops, 0] for codes in answers]
    data = data.take(np.arange(len(answers[0])))
    if not isinstance(network, QuantizedNetwork):
        return measure_rules(network, data, answers)
    try:
        return Evaluator.of(network, data).examine(network, answers=answers)
    except FxnnError as error:
        warn(note("accuracy-not-measured", f"The accuracy cannot be measured: {for_the_command(error)}"))
        return None
