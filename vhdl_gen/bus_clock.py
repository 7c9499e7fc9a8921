"""Puts a top level round a back end's, with the ports on a clock of their own."""

import re
from dataclasses import replace
from typing import NamedTuple

from fxnn.vhdl_gen.backends.interface import Draft
from fxnn.vhdl_gen.emit.constants import aggregate
from fxnn.vhdl_gen.emit.pins import Pin, pins_of
from fxnn.vhdl_gen.emit.rendering import block_files


class Channel(NamedTuple):
    """A handshake, and the pins that it carries."""

    prefix: str  # Of all their names.
    is_inward: bool
    payload: dict[str, str]  # For each pin, its bits in the crossing's word.
    bits: int


def with_bus_clock(draft: Draft) -> Draft:
    hardware, top = draft.hardware, draft.hardware.top
    pins = pins_of(hardware)[2:]
    channels = [_channel(pin, pins) for pin in pins if pin.name.endswith("valid")]
    carried = {name for each in channels for name in (f"{each.prefix}valid", f"{each.prefix}ready", *each.payload)}
    buses = [bus for bus in ("s_axi", "m_axi") if f"{bus}_arvalid" in carried]
    beats = [0 if port.is_video and port.is_input else port.beats for port in hardware.streams]
    beats = [-1, -1] if hardware.npu else beats  # It runs networks of any size.
    # The probes of `verify` look for the layers in the top level.
    draft = draft.add({}, has_bus_clock=True, probes={})
    values = {"core": draft.core, "core_pins": pins, "channels": channels, "buses": buses, "beats": aggregate(beats)}
    if small := hardware.small_frame:
        fewer = [0 if port.is_video and port.is_input else port.beats for port in small.ports]
        values["beats"] = f"choose(SMALL_FRAME, {aggregate(fewer)}, {aggregate(beats)})"
    entities = ["fxnn_reset_bridge", "fxnn_crossing", "fxnn_stream_watch", *["fxnn_axi_watch"] * bool(buses)]
    files = block_files(entities, without=hardware.sources)
    files[f"{draft.core}.vhd"] = re.sub(rf"\b{top}\b".encode(), draft.core.encode(), draft.files[f"{top}.vhd"])
    files[f"{top}.vhd"] = draft.render("bus_clock.vhd", **values, levels=[x for x in pins if x.name not in carried])
    sources = (*(file for file in hardware.sources if file not in files), *files)
    return replace(draft, files=draft.files | files).add({}, sources=sources)


def _channel(valid: Pin, pins: list[Pin]) -> Channel:
    prefix, payload, bits = valid.name.removesuffix("valid"), {}, 0
    for pin in pins:
        if re.fullmatch(rf"{prefix}(data|keep|user|last|addr|strb|resp|len|size|burst)", pin.name):
            payload[pin.name] = f"{bits + pin.bits - 1} downto {bits}" if pin.bits else str(bits)
            bits += pin.bits or 1
    return Channel(prefix, valid.is_input, payload, bits)
