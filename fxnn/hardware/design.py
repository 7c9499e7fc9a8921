"""Blocks, and the streams between them."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Flag, auto
from functools import cached_property
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from fxnn.graph.graph import Graph
from fxnn.graph.primitives import Primitive
from fxnn.hardware.targets.target import Target

# An array with an entry for each beat, or what makes it. A large frame's own are never needed.
PerBeat = np.ndarray | Callable[[], np.ndarray]


def repeated(pattern: Any, runs: int, spacing: int) -> PerBeat:
    """The steps of a pattern that comes so many times, so many steps apart."""
    return lambda: (np.arange(runs)[:, None] * spacing + pattern).reshape(-1)


class Steps(NamedTuple):
    """A `Timing`, spelt out."""

    steps: int
    delay: int | np.ndarray
    gives: np.ndarray | None
    needs: tuple[np.ndarray | None, ...]
    frees: np.ndarray | None


@dataclass(frozen=True, eq=False)
class Timing:
    """A block takes `steps` for each sample, at most one in a cycle. Arrays hold a step for each beat.

    In place of an array, None means that beat n goes with step n.
    """

    steps: int
    delay: int = 0  # Cycles from a step to the beat that it gives.
    gives: PerBeat | None = None
    needs: tuple[PerBeat | None, ...] = (None,)  # For each input; never falling.
    frees: PerBeat | None = None  # Only in a ring buffer, which holds each beat until then.
    keeps: int = 0  # The beats of earlier samples that such a ring holds too.
    reads: tuple[np.ndarray, ...] = ()  # Only in a loop, which needs a step's beats before it reads any of them.
    working: int = 0  # Steps that it spends between taking a run of inputs and giving their first beat.
    lags: PerBeat | None = None  # Further cycles of delay, for beats that wait for others of their step.

    @cached_property
    def spelt_out(self) -> Steps:
        gives, frees, lags, *needs = (
            each() if callable(each) else each for each in (self.gives, self.frees, self.lags, *self.needs)
        )
        return Steps(self.steps, self.delay if lags is None else self.delay + lags, gives, tuple(needs), frees)

    @property
    def lead(self) -> int:
        """The cycles until a step can use a beat that has arrived. A ring buffer must write it first."""
        return int(self.frees is not None)

    @property
    def latency(self) -> int:
        """The least cycles from an input to a beat that needs it. The entity asserts that it takes as many."""
        return self.lead + self.working + self.delay


@dataclass(frozen=True, eq=False)
class Stream:
    """A tensor's values in Keras's order, `lanes` of them in each beat."""

    size: int
    lanes: int
    width: int
    signed: bool

    @property
    def beats(self) -> int:
        return self.size // self.lanes

    @property
    def bits(self) -> int:
        return self.lanes * self.width

    @property
    def signed_width(self) -> int:
        return self.width + (not self.signed)


@dataclass(frozen=True, eq=False)
class Constant:
    """Values for a generic. Each row is a word, or a neuron."""

    rows: np.ndarray
    width: int
    description: str
    first_number: int | None = None  # Of a table, whose rows are each written on a line with their number,
    remarks: Sequence[str] = ()  # and with one of these.


def table(rows: Sequence[tuple[int, ...]], columns: str, first_number: int, remarks: Sequence[str] = ()) -> Constant:
    return Constant(np.array(rows, np.int64), 31, columns, first_number, remarks)


@dataclass(frozen=True)
class Logic:
    """In bits, whatever the family. A gate is a choice between two values, or any function as small."""

    adders: float = 0
    gates: float = 0
    flops: float = 0
    luts: float = 0  # Where a block has counted them for its family.

    def __add__(self, other: "Logic") -> "Logic":
        return Logic(
            self.adders + other.adders, self.gates + other.gates, self.flops + other.flops, self.luts + other.luts
        )

    def __rmul__(self, count: float) -> "Logic":
        return Logic(count * self.adders, count * self.gates, count * self.flops, count * self.luts)


class Memory(NamedTuple):
    depth: int
    width: int
    writable: bool
    # The generic that tells the block where to put it. Weights lie outside their block, and have none.
    generic: str | None = "STYLE"

    def style(self, placement: "Placement", target: Target) -> str:
        styles = target.family.styles
        if placement.blocks:
            return styles.block_ram if self.writable else styles.block_rom
        return styles.ram if self.writable else styles.rom


class Placement(NamedTuple):
    """A memory in block RAM is made of banks, each with a depth that needs no logic to read."""

    banks: tuple[int, ...] = ()  # None, for a memory in logic.
    blocks: int = 0


class Multipliers(NamedTuple):
    number: int
    left_bits: int
    right_bits: int
    in_logic: bool = False  # Their block has counted their logic, and they take no DSP blocks but the `dsps`.
    around: Logic = Logic()  # The registers that a DSP block has inside,
    after: Logic = Logic()  # and the accumulators that it may have.
    dsps: float = 0


class Word(str):
    """A generic's value that VHDL spells as a bare name."""


@dataclass(frozen=True, eq=False)
class Substitute:
    """The user's entity in place of some nodes. Its port map has fields such as {in_valid} and {out_data}."""

    nodes: tuple[Primitive, ...]
    entity: str
    generics: dict[str, str]
    ports: dict[str, str]
    in_lanes: int
    out_lanes: int

    @property
    def cycles(self) -> int:
        return self.nodes[0].sources[0].size // self.in_lanes + self.nodes[-1].result.size // self.out_lanes


class Trait(Flag):
    """What a pass must know of a block, beyond its streams and its timing."""

    NONE = 0
    IS_SOURCE = auto()  # Its beats come from outside the design.
    IS_SINK = auto()  # Its beats leave the design, so the timetable must not delay it.
    IS_VIDEO = auto()  # It is a port that marks frames and lines.
    STARTS_LATE = auto()  # It gives more than it takes, so what waits should be its input.
    MAY_RUN_LATE = auto()  # It follows one that starts late, and need only be in time for its reader.
    NEEDS_NO_SKID = auto()  # Its ready is a register already, or only passes on that of its reader.
    SHARES_SKID = auto()  # Its beats are wide, so a row of such blocks has one skid.
    JOINS_STAGE = auto()  # Its logic belongs to the last stage of the block before it, so no skid parts them.
    CLOSES_LOOP = auto()  # It reads a block that comes after it.
    SENDS_TAPS = auto()  # In its windows each tap's values come in order, so a branch can take them,
    TAKES_TAP = auto()  # as this one does.
    READS_FILES = auto()  # Each of its constants can come from a file, which the generic <NAME>_FILE names.


@dataclass(frozen=True, eq=False)
class Block:
    """One instance of the entity `fxnn_<kind>`. Passes go by its traits, never by its kind, and return new blocks."""

    kind: str
    layer: str
    about: str
    generics: Mapping[str, Any]
    inputs: Sequence[Stream]
    output: Stream  # It stays the same object when a pass replaces the block.
    timing: Timing
    memories: Sequence[Memory] = ()
    multipliers: Multipliers | None = None
    substitute: Substitute | None = None
    logic: Logic = field(default_factory=Logic)  # Without its memories and its multipliers.
    weights: Constant | None = None  # Of a block that reads them from a memory outside,
    biases: Constant | None = None  # and its biases, if they are reloadable.
    traits: Trait = Trait.NONE
    ring_frame: int = 0  # The beats that the addresses of its ring buffer span, if it has one.
    loop: str = ""  # It starts each step together with the other blocks that have this name.
    adders: int = 0  # That its sums of products take.
    copies: int = 1  # Instances that work in step, each on its own pixel of every beat. The costs are those of all.
    small_generics: Mapping[str, Any] = field(default_factory=dict)  # Those that differ in the design's small frame.

    def __post_init__(self) -> None:
        object.__setattr__(self, "generics", MappingProxyType(dict(self.generics)))
        object.__setattr__(self, "inputs", tuple(self.inputs))
        object.__setattr__(self, "memories", tuple(self.memories))

    def has(self, traits: Trait) -> bool:
        """Whether it has any of these."""
        return bool(self.traits & traits)

    def with_trait(self, trait: Trait) -> "Block":
        return replace(self, traits=self.traits | trait)


@dataclass(frozen=True)
class Shell:
    """What a design has around its layers."""

    stream_width: int = 0  # In bits. With zero, each port is as wide as its layer needs.
    has_registers: bool = False  # On AXI4-Lite.
    link_cycles: float = 0  # That a sample spends on a serial line to the host, and back.
    is_endless: bool = False  # Its samples are the blocks of one signal.
    cycles_a_step: float = 0  # If its steps come from a microphone, which cannot wait.
    is_video: bool = False  # Its images come and go as AXI4-Stream video,
    pixel_bits: int = 0  # with values of so many bits, if they are plain pixels.
    pixels_per_cycle: int = 0  # With zero, the multipliers set the pace.
    logic: Logic = field(default_factory=Logic)  # Of a wrapper, for which the part must have room too.
    memories: tuple[Memory, ...] = ()


class SmallFrame(NamedTuple):
    """The same blocks with other generics, for a frame that is quickly simulated."""

    shape: tuple[int, ...]
    port_beats: dict[tuple[str, bool], int]  # By the port's layer, and whether it is an input.
    latency: int
    interval: int


@dataclass(frozen=True, eq=False)
class Design:
    graph: Graph
    blocks: list[Block]  # Each after those that it reads.
    layer_outputs: dict[str, Stream]
    layer_latencies: dict[str, int]  # The cycle in which each is done with a first sample.
    latency: int
    interval: int  # The initiation interval.
    target: Target
    placements: dict[Memory, Placement]
    shell: Shell
    has_spilled: bool = False  # Logic makes products for which the part has no DSP blocks left.
    small_frame: SmallFrame | None = None

    def style_of(self, memory: Memory) -> str:
        return memory.style(self.placements[memory], self.target)


def ceil_log(count: int, base: int = 2) -> int:
    """Returns the logarithm, rounded up: the bits that number so many things, or the depth of a tree over them."""
    return 0 if count <= 1 else 1 + ceil_log(math.ceil(count / base), base)


def pieces(width: int, limit: int) -> int:
    """How many parts of up to `limit` bits a signed number is cut into, when each part needs a sign."""
    return max(math.ceil((width - 1) / (limit - 1)), 1)
