"""Adds to a design what a board needs: a serial wrapper, a clock and pins, or a block design and its driver."""

import hashlib
from dataclasses import asdict
from pathlib import Path
from typing import Any

from fxnn._support.diagnostics import note
from fxnn._support.errors import FxnnError, warn
from fxnn.graph.primitives import WeightedSum
from fxnn.hardware.design import Shell
from fxnn.hardware.targets.parts import find_part
from fxnn.hardware.targets.target import Target
from fxnn.network.integer import IntegerNetwork
from fxnn.npu.cost import link_queue, microphone_queue
from fxnn.npu.image import resuming
from fxnn.vhdl_gen.backends.interface import Draft
from fxnn.vhdl_gen.boards.board import Board
from fxnn.vhdl_gen.boards.clocks import clock_for
from fxnn.vhdl_gen.boards.link import ESCAPES, FRAMING, LISTEN, Frame, Link
from fxnn.vhdl_gen.boards.microphone import microphone_generics
from fxnn.vhdl_gen.boards.rates import baud_for
from fxnn.vhdl_gen.emit.constants import aggregate
from fxnn.vhdl_gen.emit.contract import Crossing, contract_values
from fxnn.vhdl_gen.emit.rendering import block_files
from fxnn.vhdl_gen.emit.vectors import wire_type
from fxnn.vhdl_gen.manifest.schema import BoardBuild, Hardware, SerialWrapper

PROJECT_SCRIPT = "project.tcl"
PIN_FILES = {"ice40": "pins.pcf", "ice40up": "pins.pcf", "ecp5": "pins.lpf", "gowin": "pins.cst", "xc7": "pins.xdc"}
_ZYNQ_STREAM_WIDTH = 64  # That of the processor's ports to its memory.
_LONGEST_SHOWN_FRAME = 160


def board_target(board: Board, part: str | None, clock_mhz: float | None) -> Target:
    if part is not None and getattr(find_part(str(part)), "name", None) != board.part.name:
        raise FxnnError(f"the {board.name} has the part {board.part.name}, not {part!r}. Leave out --part.")
    wanted = Target.of(board.part.code, board.clock_mhz if clock_mhz is None else clock_mhz).clock_mhz
    made, _ = clock_for(board, wanted)
    if made < 0.995 * wanted:
        warn(note("slower-clock", f"The {board.name} cannot make {wanted:g} MHz, so the clock is {made:g} MHz."))
    return Target.of(board.part.code, made)


def board_shell(board: Board, network: IntegerNetwork, stream_width: int | None, reloadable: bool) -> Shell:
    if board.zynq_preset and network.is_stream:
        raise FxnnError(f"the {board.name}'s driver has no streams. Give --part in place of --board.")
    if board.zynq_preset:
        return Shell(stream_width or _ZYNQ_STREAM_WIDTH, has_registers=True)
    if reloadable:
        raise FxnnError(f"the {board.name} has no host on AXI4-Lite to reload weights. Leave out --reloadable.")
    if stream_width not in (None, 8):
        raise FxnnError(f"the {board.name}'s serial line carries one byte at a time. Leave out --stream-width.")
    return Link.of(network).shell


def with_serial_wrapper(draft: Draft, board: Board) -> Draft:
    """The part that is written in VHDL."""
    network, target, microphone = draft.request.network, draft.request.target, draft.request.microphone
    link, top = Link.of(network, only_answers=bool(microphone)), f"{draft.request.name}_serial"
    baud = baud_for(board, target.clock_mhz)
    if baud < board.baud:
        cause = f"{target.clock_mhz:g} MHz is too slow a clock for {board.baud:,} baud, so the line runs at {baud:,}."
        warn(note("slower-baud", cause))
    npu = draft.hardware.npu
    source = "fxnn_announcer" if microphone else "fxnn_frame_store"
    entities = ["fxnn_frame_receiver", source, *["fxnn_fifo"] * bool(link.queues), "fxnn_frame_sender"]
    entities = (["fxnn_npu_link"] if npu else entities) + ["fxnn_microphone"] * bool(microphone)
    blocks = block_files(["fxnn_uart_receiver", *entities, "fxnn_uart_transmitter"], without=draft.hardware.sources)
    # A host must not take a bitstream of the same network for its own, if that one frames bytes otherwise.
    queue = microphone_queue(network.graph.inputs[0].result) if npu else None
    sound = microphone and microphone_generics(network, microphone, target, queue)
    identity = hashlib.sha256(f"{draft.hardware.identity} {FRAMING}{sound or ''}".encode()).hexdigest()[:16]
    wrapper = SerialWrapper(top, (*blocks, f"{top}.vhd"), baud, ESCAPES, microphone)
    draft = draft.add(blocks, identity=identity, serial=wrapper)
    values: dict[str, Any] = {"step": round(baud / target.clock_mhz / 1e6 * 2**20), "microphone": sound}
    if npu:
        values |= {"queue": link_queue(target.family), "style": f'"{target.family.styles.block_ram}"'}
        return draft.add({f"{top}.vhd": draft.render("boards/npu_serial.vhd", **values)})
    styles = {memory: memory.style(draft.placements[memory], target) for memory in draft.request.shell.memories}
    values |= {"link": link, "styles": styles, "output_bytes": aggregate(link.output_bytes)}
    return draft.add({f"{top}.vhd": draft.render("boards/serial.vhd", **values)})


def with_board_files(draft: Draft, board: Board) -> Draft:
    """The part that belongs to one vendor's cells and tools."""
    name, target = draft.request.name, draft.request.target
    family, sources = target.family.name, draft.hardware.wrapped.sources
    suffix = "fs" if board.gowin_device else "bin" if "ice" in family else "bit"
    top = None if board.zynq_preset else f"{name}_board"
    if top:
        values: dict[str, Any] = {"board": board, "family": family, "pll": clock_for(board, target.clock_mhz)[1]}
        values["pins_by_port"] = board.pins_by_port | (dict(board.memory_pins) if draft.hardware.npu else {})
        values["pins_by_port"] |= board.microphone_pins_by_port if draft.request.microphone else {}
        files = {f"{top}.v": draft.render("boards/board.v", **values)}
        files[PIN_FILES[family]] = draft.render(f"boards/{PIN_FILES[family]}", **values)
        sources += (f"{top}.v",)
    else:
        files = {f"{name}_driver.py": draft.render("boards/driver.py", **_driver_values(draft))}
    if target.family.tool == "vivado":
        script = "boards/project.tcl" if top else "boards/block_design.tcl"
        memory_files = tuple(file for file in draft.files if file.endswith(".mem"))
        files[PROJECT_SCRIPT] = draft.render(script, board=board, sources=sources, memory_files=memory_files)
    build = BoardBuild(board.name, f"{name}.{suffix}", top, board.programmer, board.gowin_device or None)
    return draft.add(files, board=build)


def board_of(folder: Path, hardware: Hardware) -> BoardBuild:
    if not hardware.board:
        raise FxnnError(f"{folder}: it holds no design for a board. Write one with fxnn generate --board.")
    return hardware.board


def readme_values(draft: Draft, example: list[Crossing]) -> dict[str, Any]:
    """What the README says of a board. `example_frames` are the example's question and its answer."""
    link = Link.of(draft.request.network, bool(draft.hardware.npu))
    shown = []
    for start, crossings in (
        (link.preamble, example[: len(link.input_bytes)]),
        (b"", example[len(link.input_bytes) :]),
    ):
        frame = Frame(1, 1, start + b"".join(crossing.content for crossing in crossings)).on_the_wire()
        if len(frame) <= _LONGEST_SHOWN_FRAME:
            shown.append(frame.hex(" ").upper())
        else:
            shown.append(f"{frame[:48].hex(' ').upper()} ... {frame[-16:].hex(' ').upper()} ({len(frame):,} bytes)")
    values = {"link": link, "family": draft.request.target.family.name}
    if npu := draft.hardware.npu:
        values["resuming"] = resuming(draft.files[npu.image]).hex(" ").upper()
    listen = Frame(0, LISTEN).on_the_wire().hex(" ").upper()
    return values | {"example_frames": [] if draft.request.microphone else shown, "listen_frame": listen}


def _driver_values(draft: Draft) -> dict[str, Any]:
    """The driver takes only numbers and identifiers of ours from these, since they become Python source."""
    network, ports = draft.request.network, draft.hardware.ports
    streams = [
        {"name": port.name, "shape": tensor.shape, "type": wire_type(tensor).str, "frac_bits": tensor.point}
        | {"scale": tensor.step, "zero_point": tensor.zero_point, "sample_bytes": port.beats * port.lanes}
        for port, tensor in zip(ports, network.graph.ports)
    ]
    memories = []
    for region in draft.hardware.regions:
        entry = {key: value for key, value in asdict(region).items() if key != "layer"}
        dot = network.graph.nodes[region.node]
        assert isinstance(dot, WeightedSum)
        shifts, entry["sign_bit"] = region.shifts(dot), region.sign_bit(dot)
        memories.append(entry | {"stride": region.stride, "shifts": shifts if any(shifts) else 0})
    encodings = [node.conversion.to_dict() if node.conversion else None for node in network.graph.inputs]
    values: dict[str, Any] = {
        "streams": streams,
        "memories": memories,
        "input_nodes": network.graph.inputs,
        "encodings": encodings,
    }
    if npu := draft.hardware.npu:
        values["image_checksum"] = draft.files[npu.image][:-5:-1].hex().upper()
    return values | contract_values(network, ports)
