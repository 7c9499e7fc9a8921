"""A design's manifest, in its newest version. A change here needs a step in `migrations` and a sample in the tests."""

from dataclasses import asdict, dataclass, field, replace
from typing import Annotated, Any, Literal

from msgspec import Meta

from fxnn.hardware.figures import Estimate
from fxnn.hardware.targets.target import Target
from fxnn.npu.core import Core
from fxnn.npu.memories import ExternalMemory
from fxnn.vhdl_gen.manifest.regions import Region

VERSION = 3
# Every name that reaches a path, a command line or a tool's script has this type.
Name = Annotated[str, Meta(pattern=r"^[A-Za-z0-9_][A-Za-z0-9_.-]*\Z")]
Count = Annotated[int, Meta(ge=1)]
Escapes = tuple[tuple[str, str], ...]  # In order, the bytes to replace and their replacement, in hexadecimal.


@dataclass(frozen=True)
class Port:
    """A tensor on an AXI4-Stream port. The name of an input starts with s_axis, and that of an output with m_axis.

    Those of one name share a port, and follow each other on it.
    """

    name: Name
    layer: str
    shape: tuple[int, ...]
    format: str
    lanes: Count
    beats: Count  # Of one sample.
    slot_width: Count  # The bits of a lane.
    value_bytes: Count | None = None  # Only if the lanes are bytes, with a tkeep.
    scale: float | None = None
    zero_point: int | float | None = None
    is_video: bool = False  # Its tuser starts a frame, and its tlast ends a line.

    @property
    def is_input(self) -> bool:
        return self.name.startswith("s_axis")

    @property
    def bits(self) -> int:
        """Whole bytes."""
        return -(-self.lanes * self.slot_width // 8) * 8

    @property
    def packet_beats(self) -> int:
        """From one tlast to the next."""
        return self.beats // self.shape[0] if self.is_video else self.beats


@dataclass(frozen=True)
class Probe:
    """A layer's codes can be watched in the top level, on `<signal>_valid`, `_ready` and `_data`."""

    signal: Name
    lanes: Count
    width: Count


@dataclass(frozen=True)
class MemoryShape:
    """GHDL drops a memory's attributes, so `synth` puts them back by its shape."""

    depth: int
    width: int
    writable: bool
    block: bool  # It belongs in block RAM.


@dataclass(frozen=True)
class BenchCycles:
    reset: int  # Until the reset that cuts off the first run.
    stall: int  # Of the longest random stall.
    patience: int  # Without a finished sample, after which the design counts as stuck.
    jam: int  # Of the stall that fills the design.


@dataclass(frozen=True)
class SmallFrame:
    """What the testbench of a design for large frames runs: its top level in VHDL, with the generic SMALL_FRAME."""

    ports: tuple[Port, ...]
    top: Name
    sources: tuple[Name, ...]  # In Verilog, which has no such generic, those of that netlist.


@dataclass(frozen=True)
class Microphone:
    sampling_rate: Count
    shift: int  # The bits that an input code lacks at the low end of the microphone's 24.


@dataclass(frozen=True)
class SerialWrapper:
    top: Name
    sources: tuple[Name, ...]
    baud: Count
    escapes: Escapes
    microphone: Microphone | None = None  # The samples then come from that, and the line carries only the results.


@dataclass(frozen=True)
class BoardBuild:
    name: str
    bitstream: Name
    top: Name | None = None  # A Zynq has none, since its top level is a block design.
    programmer: tuple[Name, ...] = ()
    gowin_device: Name | None = None
    fault: str | None = None  # What may keep it from working on its board, so that it must not be built.


@dataclass(frozen=True)
class Npu:
    """A core that runs whatever image its memory holds."""

    core: Core
    instruction_set: int  # Its version.
    memory: ExternalMemory
    image: Name  # The file.
    memory_bytes: Count  # What the image and its activations take.
    has_host: bool  # A serial link starts it, by transfers on its input stream.


@dataclass(frozen=True, kw_only=True)
class Hardware:
    """All that the tools know of a design. One with no `ports` has a testbench that runs vectors of its own."""

    schema_version: int = VERSION
    architecture: str | None = None  # The back end that made it, if one did.
    model_digest: str | None = None
    part: str  # An order code, which may hold a slash. `Target` checks it.
    clock_mhz: float
    language: Literal["vhdl", "verilog"] = "vhdl"
    top: Name
    clock: Name = "clk"
    has_bus_clock: bool = False  # The `clock` is then only the ports', and all else runs on core_clk.
    sources: tuple[Name, ...] = ()  # In the order of analysis.
    reads_files: bool = False  # Its top level has the generic MEMORY_FOLDER.
    units_prefix: Annotated[str, Meta(pattern=r"^\w*\Z")] = ""  # Of the entities and packages that fxnn's blocks have.
    testbench: Name | None = None
    bench: tuple[Name, ...] = ()  # The testbench's files.
    samples: int = 0
    bench_cycles: BenchCycles | None = None
    is_long: bool = False  # The run of its vectors is worth compiling for speed.
    ports: tuple[Port, ...] = ()  # The inputs, and then the outputs.
    is_stream: bool = False
    hop: int = 0  # If the stream is a sliding window, the steps from one to the next.
    is_video: bool = False
    pixels_per_cycle: int = 0  # Or steps. With zero, the multipliers set the pace.
    small_frame: SmallFrame | None = None
    is_small: bool = False  # Only of what `benched` gives.
    identity: str | None = None  # A hash of all that a host relies on.
    formats_id: int | None = None
    pins_network: bool = True  # The digest of network.fxnn must be as written. Otherwise the vectors judge that file.
    address_width: int = 0  # Of the AXI4-Lite port, if there is one.
    registers: dict[str, int] = field(default_factory=dict)  # Byte addresses.
    has_interrupt: bool = False
    regions: tuple[Region, ...] = ()
    is_reloadable: bool = False  # The testbench starts by loading weights.
    reload_locks: tuple[int, ...] = ()  # The byte addresses that hold 1 during a reload.
    probes: dict[str, Probe] = field(default_factory=dict)  # By layer.
    parameters: dict[str, str] = field(default_factory=dict)  # By file, a digest of the numbers in it.
    instances: dict[str, str] = field(default_factory=dict)  # By its label, each one's layer.
    memories: tuple[MemoryShape, ...] = ()
    largest_bits: int = 0  # Of any constant or memory.
    estimate: Estimate | None = None
    npu: Npu | None = None
    serial: SerialWrapper | None = None
    board: BoardBuild | None = None

    @property
    def target(self) -> Target:
        return Target.of(self.part, self.clock_mhz)

    @property
    def streams(self) -> list[Port]:
        """One for each port of the top level, with the beats of all that share it."""
        first = {port.name: port for port in reversed(self.ports)}
        names = dict.fromkeys(port.name for port in self.ports)
        return [
            replace(first[name], beats=sum(port.beats for port in self.ports if port.name == name)) for name in names
        ]

    @property
    def benched(self) -> "Hardware":
        """As its testbench runs it."""
        if not (small := self.small_frame):
            return self
        sources = small.sources or self.sources
        return replace(self, ports=small.ports, top=small.top, sources=sources, small_frame=None, is_small=True)

    @property
    def wrapped(self) -> "Hardware":
        """With the serial wrapper, if it has one, as its top level."""
        if not self.serial:
            return self
        return replace(self, top=self.serial.top, sources=self.sources + self.serial.sources, serial=None)


@dataclass(frozen=True)
class FileEntry:
    sha256: str = ""
    lines: int = 0  # Of a file of vectors.


@dataclass(frozen=True)
class Manifest:
    hardware: Hardware
    files: dict[Name, FileEntry]


def as_json(record: Any) -> dict[str, Any]:
    """A record's entries in a manifest, which leaves out what is None."""
    return asdict(record, dict_factory=lambda pairs: {key: value for key, value in pairs if value is not None})
