"""The samples a second that a design gives, with a board's link to its host counted."""

import math
from dataclasses import replace

from fxnn.hardware.figures import Estimate, rounded
from fxnn.hardware.targets.target import Target
from fxnn.network.integer import IntegerNetwork
from fxnn.vhdl_gen.backends.interface import Request
from fxnn.vhdl_gen.boards.board import Board
from fxnn.vhdl_gen.boards.link import BITS_A_BYTE, Link
from fxnn.vhdl_gen.manifest.schema import Hardware

_LEAST_CYCLES_A_BIT = 8
_SLOWER_BAUDS = (2_000_000, 1_000_000, 460_800, 115_200, 9600)
_HEAD_BYTES = _TAIL_BYTES = 3  # A frame's first end, count and tag; its checksum and last end.
_ZYNQ_PORT_BYTES = 8  # What the processor's port to its memory carries in a cycle, each way.


def baud_for(board: Board, clock_mhz: float) -> int:
    """The board's own, unless the clock is too slow for that."""
    bauds = (board.baud, *(baud for baud in _SLOWER_BAUDS if baud < board.baud))
    return next((baud for baud in bauds if _LEAST_CYCLES_A_BIT * baud <= clock_mhz * 1e6), bauds[-1])


def link_cycles(network: IntegerNetwork, board: Board, target: Target) -> float:
    """The cycles that a sample and its answer spend on the board's serial line, if it has one."""
    if board.zynq_preset:
        return 0
    link = Link.of(network)
    bits = BITS_A_BYTE * (sum(link.input_bytes) + sum(link.output_bytes))
    return bits / baud_for(board, target.clock_mhz) * target.reachable_mhz * 1e6


def with_link_counted(figures: Estimate, request: Request, board: Board) -> Estimate:
    """Escaped bytes, USB and the host's own work are not counted."""
    link, latency = Link.of(request.network, figures.waiting is not None), figures.latency_cycles or 0
    hertz = request.target.reachable_mhz * 1e6
    if board.zynq_preset:
        beat_bytes = 1 if link.is_of_npu else request.shell.stream_width // 8
        ways = (link.input_bytes, link.output_bytes)
        beats = max(sum(math.ceil(size / beat_bytes) for size in sizes) for sizes in ways)
        on_link, in_core = beats * beat_bytes / _ZYNQ_PORT_BYTES / hertz, figures.interval_cycles / hertz
        rate = 1 / max(on_link, in_core)
    elif request.microphone:
        byte = BITS_A_BYTE / baud_for(board, request.target.clock_mhz)
        on_link = 2 * (_HEAD_BYTES + sum(link.output_bytes) + _TAIL_BYTES) * byte  # Every byte may be escaped.
        in_core = figures.interval_cycles / hertz
        rate = 1 / (on_link + in_core if link.is_of_npu else max(on_link, in_core))
    else:
        # The core starts only once a frame is whole, and the host sends the next only once it has the answer.
        count, answer_bytes = link.most_samples, sum(link.output_bytes)
        byte = BITS_A_BYTE / baud_for(board, request.target.clock_mhz)
        asking = (_HEAD_BYTES + len(link.preamble) + count * sum(link.input_bytes) + _TAIL_BYTES) * byte
        in_core = (latency + (count - 1) * figures.interval_cycles) / hertz
        first_answer = max(_HEAD_BYTES * byte, latency / hertz)
        answering = max(first_answer + count * answer_bytes * byte, in_core + answer_bytes * byte) + _TAIL_BYTES * byte
        on_link = asking + (_HEAD_BYTES + count * answer_bytes + _TAIL_BYTES) * byte
        rate = count / (asking + answering)
    rate *= request.network.input_shapes[0][0] if request.network.is_stream else 1
    return replace(figures, samples_per_second=rate, limited_by="link" if on_link > in_core else "core")


def _unit_of(hardware: Hardware) -> str:
    return "steps" if hardware.is_stream else "frames" if hardware.is_video or hardware.small_frame else "samples"


def rate_text(figures: Estimate, hardware: Hardware) -> str:
    """In whole sentences, for the command and the design's README."""
    target = Target.of(figures.part, figures.clock_mhz)
    clock = f"{target.reachable_mhz:g} MHz"
    if target.reachable_mhz < target.clock_mhz:
        clock += ", the most that this family reaches"
    assert figures.samples_per_second
    rate = f"{rounded(figures.samples_per_second)} {_unit_of(hardware)} a second"
    if hardware.serial and hardware.serial.microphone:
        return f"It can take {rate} at {clock}, and the microphone gives {hardware.serial.microphone.sampling_rate:,}."
    if not hardware.board:
        return f"The core gives {rate} at {clock}."
    steps = hardware.ports[0].shape[0] if hardware.is_stream else 1
    alone = rounded(steps * target.reachable_mhz * 1e6 / figures.interval_cycles)
    return (
        f"With the link to the host, it gives about {rate}, and the {figures.limited_by} limits that.\n"
        f"The core alone could give {alone} at {clock}."
    )
