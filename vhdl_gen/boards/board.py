"""A board, as its small YAML file describes it."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from fxnn._support.errors import FxnnError, reading, suggestion
from fxnn._support.files import PathLike
from fxnn._support.identifiers import comment_text
from fxnn.config.yaml_files import parse_yaml, read_text
from fxnn.hardware.targets.parts import Part, find_part
from fxnn.npu.memories import ExternalMemory
from fxnn.vhdl_gen.boards.entries import PIN_FORM, entries_of, in_plain_spelling, number, word
from fxnn.vhdl_gen.boards.memory_chips import memory_of
from fxnn.vhdl_gen.tools.routing import package_of

FORMAT_VERSION = 1
_KNOWN = Path(__file__).with_name("known")
_FAMILIES = ("ice40", "ice40up", "ecp5", "gowin", "xc7")
_PINS = ("clock", "rx", "tx")
_KEYS = (
    *("version", "part", "oscillator_mhz", "clock_mhz", "baud", "pins", "io_standard"),
    *("hold_high", "hold_low", "programmer", "pll_pad", "gowin_device", "zynq_preset", "flash", "sdram", "microphone"),
)
_MICROPHONE_PINS, _MOST_GAIN_BITS = ("sck", "ws", "sd"), 8


class HeldPin(NamedTuple):
    """An output that stays at one level, for another chip on the board."""

    port: str
    pin: str
    level: int


@dataclass(frozen=True)
class Board:
    name: str
    part: Part
    clock_mhz: float  # Unless the user asks for another.
    oscillator_mhz: float = 0
    baud: int = 0
    pins: tuple[str, ...] = ()  # The oscillator's, and those on which the FPGA receives and sends.
    held_pins: tuple[HeldPin, ...] = ()
    io_standard: str = ""
    programmer: tuple[str, ...] = ()  # The word `board` or `cable`, and openFPGALoader's name for that.
    pll_pad: bool = False  # On an iCE40, the oscillator's pin is the one that belongs to the PLL.
    gowin_device: str = ""
    zynq_preset: str = ""  # Vivado's name for a board whose processor talks to the design, in place of a serial line.
    memory: ExternalMemory | None = None  # For an NPU.
    memory_pins: tuple[tuple[str, str], ...] = ()
    microphone_pins: tuple[str, ...] = ()  # Its clock, its word select and its data.
    gain_bits: int = 0  # Its sound is doubled so many times.

    @property
    def microphone_pins_by_port(self) -> dict[str, str]:
        return {f"i2s_{name}": pin for name, pin in zip(_MICROPHONE_PINS, self.microphone_pins)}

    @property
    def pins_by_port(self) -> dict[str, str]:
        serial = dict(zip(("oscillator", "uart_rx", "uart_tx"), self.pins))
        return serial | {held.port: held.pin for held in self.held_pins}


def known_boards() -> list[Board]:
    return [_read(path) for path in sorted(_KNOWN.iterdir())]


def find_board(name: PathLike) -> Board:
    """By its name, or the path of its file."""
    known = {_plain(path.stem): path for path in sorted(_KNOWN.iterdir())}
    if _plain(str(name)) in known and re.fullmatch(r"[\w -]+", str(name)):
        return _read(known[_plain(str(name))])
    if Path(name).suffix or Path(name).is_file():
        return _read(Path(name))
    names = [path.stem for path in known.values()]
    sisters = [each for each in names if _plain(each).startswith(_plain(str(name)))]
    hint = f"Choose from: {', '.join(sisters)}." if sisters else suggestion(name, names)
    raise FxnnError(
        f"unknown board {str(name)!r}. {hint} fxnn parts lists them all. Another board, even of a like name, has "
        "other pins: give a YAML file for it."
    )


def _plain(name: str) -> str:
    return re.sub(r"[-_ ]", "", name.lower())


def _read(path: Path) -> Board:
    with reading(path, "a board's file", "The manual's page on boards has an example."):
        entries = entries_of(parse_yaml(read_text(path)), "the file", _KEYS)
        if entries.get("version", FORMAT_VERSION) != FORMAT_VERSION:
            raise FxnnError(
                f"its version is {entries['version']!r}, and this fxnn reads {FORMAT_VERSION}. Upgrade fxnn."
            )
        name = comment_text(path.stem)
        part = _part(word(entries, "part", r"[\w/-]+", "LFE5U-25F-6BG381C"))
        if "zynq_preset" in entries:
            if not part.name.startswith("xc7z"):
                raise FxnnError(f"`zynq_preset` is for a Zynq-7000, which the {part.name} is not. Leave it out.")
            if entries.keys() & {"hold_high", "hold_low", "flash", "sdram", "microphone"}:
                raise FxnnError(
                    "a Zynq's block design has no pins of its own. Leave out held pins, memories and the microphone."
                )
            preset = word(entries, "zynq_preset", r"[\w.-]+(:[\w.-]+){3}", "tul.com.tw:pynq-z2:part0:1.0")
            return Board(name, part, number(entries, "clock_mhz", 1, 250, 100), zynq_preset=preset)
        return _serial_board(name, part, entries)


def _serial_board(name: str, part: Part, entries: dict[str, Any]) -> Board:
    oscillator_mhz = number(entries, "oscillator_mhz", 1, 800)
    given = entries_of(entries.get("pins"), "`pins`", _PINS)
    pins = tuple(word(given, pin, PIN_FORM, "35 or G2").upper() for pin in _PINS)
    held_pins = (*_held_pins(entries, "high"), *_held_pins(entries, "low"))
    is_gowin = part.family.name == "gowin"
    memory, memory_pins = memory_of(entries, part.family.name)
    microphone = entries_of(entries.get("microphone", {}), "`microphone`", (*_MICROPHONE_PINS, "gain_bits"))
    microphone_pins = tuple(
        word(microphone, pin, PIN_FORM, "35 or G2").upper() for pin in _MICROPHONE_PINS if microphone
    )
    used = [*pins, *(held.pin for held in held_pins), *memory_pins.values(), *microphone_pins]
    if len(set(used)) < len(used):
        raise FxnnError(f"it names {max(used, key=used.count)} twice. Give each signal its own.")
    programmer = entries_of(entries.get("programmer", {}), "`programmer`", ("board", "cable"))
    if len(programmer) > 1:
        raise FxnnError("`programmer` has both `board` and `cable`. Keep one.")
    return Board(
        name,
        part,
        clock_mhz=number(entries, "clock_mhz", 1, 800, min(oscillator_mhz, part.family.usual_mhz)),
        oscillator_mhz=oscillator_mhz,
        baud=round(number(entries, "baud", 9600, 12_000_000, 115_200)),
        pins=pins,
        held_pins=held_pins,
        io_standard=word(entries, "io_standard", r"\w+", "LVCMOS33", "LVCMOS33").upper(),
        programmer=tuple(each for key in programmer for each in (key, word(programmer, key, r"\w[\w.-]*", "ulx3s"))),
        pll_pad=word(entries, "pll_pad", "(?i)true|false|yes|no", "true", "false").lower() in ("true", "yes"),
        gowin_device=word(entries, "gowin_device", r"\w[\w-]*", "GW2A-18C").upper() if is_gowin else "",
        memory=memory,
        memory_pins=tuple(memory_pins.items()),
        microphone_pins=microphone_pins,
        gain_bits=int(word(microphone, "gain_bits", f"[0-{_MOST_GAIN_BITS}]", f"4, up to {_MOST_GAIN_BITS}", "0")),
    )


def _held_pins(entries: dict[str, Any], level: str) -> list[HeldPin]:
    key = f"hold_{level}"
    given = entries.get(key, {})
    if not isinstance(given, dict):
        raise FxnnError(f"`{key}` gives each pin a name, as in `{key}: {{wifi_gpio0: L2}}`.")
    pins = in_plain_spelling(given, f"`{key}`")
    for name in pins:
        if not re.fullmatch(r"[a-z][a-z0-9_]{0,63}", name):
            raise FxnnError(f"`{key}` cannot have the name {name!r:.60}. Write it like wifi_gpio0.")
    # The level in a port's name keeps that apart from keywords and from the other ports.
    return [
        HeldPin(f"{name}_{level}", word(pins, name, PIN_FORM, "35 or G2").upper(), int(level == "high"))
        for name in pins
    ]


def _part(code: str) -> Part:
    part = find_part(code)
    if not part:
        raise FxnnError(f"the part {code!r} is unknown. fxnn parts lists the known ones.")
    if part.family.name not in _FAMILIES:
        raise FxnnError(
            f"fxnn has no board files for the {part.family.title}. Use --part, and a top level of your own."
        )
    if part.code.lower() != code.lower():
        raise FxnnError(f"pins depend on the package. Give the part's full order code, such as {part.code}.")
    if part.family.name in ("ice40", "ice40up", "ecp5"):
        package_of(part)
    return part
