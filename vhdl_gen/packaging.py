"""Describes a design to the tools that put systems together: Vivado's catalogue, FuseSoC and LiteX."""

import math
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from fxnn._support.errors import FxnnError, check_choice
from fxnn.vhdl_gen.backends.interface import Draft
from fxnn.vhdl_gen.emit.pins import pins_of
from fxnn.vhdl_gen.manifest.schema import Hardware, Port

# For each package, its files' templates. NAME stands for the design's.
_FILES = {
    "ip-xact": ("component.xml",),
    "fusesoc": ("NAME.core",),
    "litex": ("NAME_litex.py", "NAME_litex.c", "NAME_litex.h"),
}
_WORDS_BEFORE_DATA = 2  # In a mailbox.


class Bus(NamedTuple):
    name: str
    is_stream: bool
    is_slave: bool
    pins: dict[str, str]  # By the names that AXI gives them.


class Mailbox(NamedTuple):
    """The registers through which a processor serves one stream, beat by beat."""

    port: Port
    sample_bytes: int
    words: int  # Of a beat.


def package_names(given: str | Iterable[str] | None) -> list[str]:
    words = given.split(",") if isinstance(given, str) else given or ()
    spelt = (re.sub(r"^ip[_ ]?xact$", "ip-xact", str(word).strip().lower()) for word in words)
    names = list(dict.fromkeys(filter(None, spelt)))
    for name in names:
        check_choice("package", name, _FILES)
    return names


def with_packages(draft: Draft, names: list[str]) -> Draft:
    hardware, files = draft.hardware, {}
    if "litex" in names and hardware.is_video:
        raise FxnnError("a LiteX module's driver sends no video. Leave out --video, or take another package.")
    values = _values(draft) if names else {}
    for template in (template for name in names for template in _FILES[name]):
        if not (hardware.npu and template.endswith((".c", ".h"))):  # An NPU has its own driver.
            files[template.replace("NAME", draft.request.name)] = draft.render(f"packages/{template}", **values)
    return draft.add(files)


def _values(draft: Draft) -> dict[str, Any]:
    hardware = draft.hardware
    mailboxes = [
        Mailbox(port, math.prod(port.shape) * (port.value_bytes or port.slot_width // 8), -(-port.bits // 32))
        for port in hardware.ports
    ]
    return {
        "buses": _buses(hardware),
        "memory_files": [file for file in draft.files if file.endswith(".mem")],
        "bench_data": [file for file in draft.files if file.endswith((".vec", ".bin"))],
        "benched": hardware.benched,
        "mailboxes": mailboxes,
        "mailbox_bits": (max(each.words for each in mailboxes) + _WORDS_BEFORE_DATA - 1).bit_length(),
    }


def _buses(hardware: Hardware) -> list[Bus]:
    names = [pin.name for pin in pins_of(hardware)]
    buses = []
    for bus in (*(port.name for port in hardware.streams), "s_axi", "m_axi"):
        is_stream = "axis" in bus
        form = rf"{bus}_(t[a-z]+)" if is_stream else rf"{bus}_([a-z]+)"
        pins = {found[1].upper(): name for name in names if (found := re.fullmatch(form, name))}
        buses += [Bus(bus, is_stream, bus.startswith("s_"), pins)] if pins else []
    return buses
