"""Serial lines: a real port, and the pins of the wrapper as Verilator simulates it."""

import errno
import math
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import serial
from serial.tools.list_ports import comports

from fxnn._support.errors import CheckError, FxnnError
from fxnn._support.processes import end_with_descendants
from fxnn.vhdl_gen.emit.pins import template_values
from fxnn.vhdl_gen.emit.rendering import render
from fxnn.vhdl_gen.manifest.schema import Hardware
from fxnn.vhdl_gen.tools.netlist import write_netlist
from fxnn.vhdl_gen.tools.simulators import build_with_verilator

_WRITE_SECONDS, _WRITE_BYTES = 5, 2048  # So many take under half that time, at the lowest rate.


class Port:
    delay = 0.1  # USB adapters hold bytes back for up to 16 ms, and a busy computer for longer.

    def __init__(self, port: serial.Serial) -> None:
        self.name, self._port = str(port.name), port

    def write(self, content: bytes) -> None:
        for start in range(0, len(content), _WRITE_BYTES):
            self._port.write(content[start : start + _WRITE_BYTES])

    def read(self, seconds: float) -> bytes:
        """Setting a timeout configures the port anew, so it keeps one short one."""
        return self._port.read(max(self._port.in_waiting, 1))

    def now(self) -> float:
        return time.perf_counter()


@contextmanager
def opened_port(name: str, baud: int) -> Iterator[Port]:
    try:
        port = serial.Serial(name, baud, timeout=Port.delay / 10, write_timeout=_WRITE_SECONDS, exclusive=True)
    except (OSError, ValueError) as error:
        raise FxnnError(f"{name}: {_why_it_stays_shut(error, baud)}") from error
    try:
        with port:
            # An FTDI bridge otherwise holds each short answer for 16 ms. Only some of Linux's drivers can be asked.
            with suppress(AttributeError, NotImplementedError, ValueError):
                port.set_low_latency_mode(True)
            yield Port(port)
    except OSError as error:
        raise CheckError(f"{name}: the port has failed ({error}). Check the board's cable.") from error


def _why_it_stays_shut(error: Exception, baud: int) -> str:
    number = getattr(error, "errno", None)
    if number == errno.EACCES:
        return "no permission to open it. On Linux, join its group, often dialout, and log in again."
    if number in (errno.EAGAIN, errno.EBUSY):
        return "another program has it open. Close that one."
    cause = "no such port" if number == errno.ENOENT else f"it is no serial port for {baud:,} baud ({error})"
    ports = ", ".join(sorted(port.device for port in comports()))
    return f"{cause}. " + (f"This computer has: {ports}." if ports else "Plug the board in, or use --simulate.")


class Simulation:
    """Its time is that of the simulated clock, and passes only while it is read."""

    name = "the simulated board"

    def __init__(self, process: subprocess.Popen[str], clock_mhz: float, folder: Path) -> None:
        self._process, self._folder = process, folder
        self._hertz = clock_mhz * 1e6
        self._unsent, self._cycles = b"", 0
        self.delay = 200 / self._hertz  # The wrapper's own registers.

    def write(self, content: bytes) -> None:
        self._unsent += content

    def play(self, words: np.ndarray) -> None:
        """The microphone gives these in its next frames, and then silence."""
        np.savetxt(self._folder / "sound.txt", words, "%d")
        self._run(-1)

    def read(self, seconds: float) -> bytes:
        return self._run(math.ceil(seconds * self._hertz))

    def _run(self, cycles: int) -> bytes:
        assert self._process.stdin and self._process.stdout
        print(cycles, *self._unsent, file=self._process.stdin, flush=True)
        self._unsent = b""
        reply = self._process.stdout.readline().split()
        if not reply or not reply[0].isdecimal():
            raise CheckError(f"the simulation ended early. {' '.join(reply)}".strip())
        self._cycles, *received = map(int, reply)
        return bytes(received)

    def now(self) -> float:
        return self._cycles / self._hertz


@contextmanager
def simulation(scratch: Path, hardware: Hardware) -> Iterator[Simulation]:
    assert hardware.serial
    write_netlist(scratch, hardware.wrapped)
    cycles_a_bit = hardware.clock_mhz * 1e6 / hardware.serial.baud
    main = render("boards/serial_pins.cpp", cycles_a_bit=cycles_a_bit, has_microphone=bool(hardware.serial.microphone))
    if hardware.npu and hardware.npu.memory.kind != "block_ram":
        (scratch / "board.v").write_bytes(render("boards/simulated_board.v", **template_values(hardware)))
        program = build_with_verilator(scratch, "fxnn_simulated_board", main, "board.v")
    else:
        program = build_with_verilator(scratch, hardware.serial.top, main)
    pipe = subprocess.PIPE
    with subprocess.Popen([scratch / program], cwd=scratch, stdin=pipe, stdout=pipe, encoding="latin-1") as process:
        try:
            yield Simulation(process, hardware.clock_mhz, scratch)
        finally:
            end_with_descendants(process)
