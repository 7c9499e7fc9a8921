"""Names a design's instances and signals, and connects them."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from fxnn._support.identifiers import comment_text, distinct_identifiers
from fxnn.exporters import operations
from fxnn.hardware.design import Block, Constant, Design, Memory, Stream, Trait, Word
from fxnn.vhdl_gen.backends.dataflow.weight_memories import WeightMemory
from fxnn.vhdl_gen.emit.constants import aggregate, integers, memory_file
from fxnn.vhdl_gen.manifest.regions import Region

_CLOCK = {"clk": "aclk", "rst": "rst"}
_MEMORY_PORTS = ("enable", "address", "data")
_MOST_INLINE_VALUES = 4
_ONE_BY_DEFAULT = ("GROUPS", "REPEATS", "PIXELS")


@dataclass(frozen=True)
class Instance:
    label: str
    entity: str
    comment: str
    generics: dict[str, str]
    ports: dict[str, str]
    copies: int = 1  # One for each pixel of a beat.
    handshakes: dict[str, str] = field(default_factory=dict)  # The signals that all copies give alike, by their ports.


@dataclass
class Section:
    """One layer's part of the architecture."""

    name: str
    comment: str
    handshakes: list[str] = field(default_factory=list)
    buses: dict[str, int] = field(default_factory=dict)
    instances: list[Instance] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)
    weight_memories: list[WeightMemory] = field(default_factory=list)
    # The blocks of a loop that starts here, which wait for each other.
    starters: list[str] = field(default_factory=list)


class Wiring:
    def __init__(
        self, name: str, design: Design, regions: Iterable[Region], uses_files: bool, file_prefix: str
    ) -> None:
        self._file_prefix = file_prefix
        self.prefixes = distinct_identifiers(design.graph.layers)
        self.constants: dict[str, Constant] = {}  # Those of the package.
        self.memory_files: dict[str, bytes] = {}
        self.inputs: dict[str, Block] = {}  # By the names of the AXI4-Stream ports.
        self.outputs: dict[str, Block] = {}
        self.signals: dict[Stream, str] = {}
        self._design_name, self._design, self._uses_files = name, design, uses_files
        self._bases = {(region.layer, region.kind): region.base for region in regions}
        self._taken: set[str] = set()
        self._sections = {
            layer: Section(self.prefixes[layer], comment_text(f"{layer}: {operations.summary(nodes)}"))
            for layer, nodes in design.graph.layers.items()
        }
        self._readers = Counter(stream for block in design.blocks for stream in block.inputs)
        self._branches: dict[Stream, list[str]] = defaultdict(list)
        instances = {block: self._add(block) for block in design.blocks}
        for block, instance in instances.items():
            if block.has(Trait.CLOSES_LOOP):
                ordered = _CLOCK | self._reading(block) | instance.ports
                instance.ports.clear()
                instance.ports.update(ordered)

    @property
    def sections(self) -> list[Section]:
        return [section for section in self._sections.values() if section.instances]

    @property
    def entities(self) -> list[str]:
        """The hand-written blocks of ours that it needs."""
        others = {block.substitute.entity for block in self._design.blocks if block.substitute}
        others |= {memory.entity for memory in self.weight_memories}
        return [item.entity for section in self.sections for item in section.instances if item.entity not in others]

    @property
    def weight_memories(self) -> list[WeightMemory]:
        return [memory for section in self.sections for memory in section.weight_memories]

    @property
    def layers_by_label(self) -> dict[str, str]:
        return {item.label: layer for layer, section in self._sections.items() for item in section.instances}

    def _name(self, wanted: str) -> str:
        name, count = wanted, 1
        while name.lower() in self._taken:
            count += 1
            name = f"{wanted}_{count}"
        self._taken.add(name.lower())
        return name

    def _reading(self, block: Block) -> dict[str, str]:
        ports: dict[str, str] = {}
        for port, stream in zip(("a", "b") if len(block.inputs) == 2 else ("in",), block.inputs):
            ports |= _handshake(port, self._branches[stream].pop(0)) | {f"{port}_data": f"{self.signals[stream]}_data"}
        return ports

    def _add(self, block: Block) -> Instance:
        section = self._sections[block.layer]
        label = self._name(f"{section.name}_{block.kind}")
        ports = _CLOCK | ({} if block.has(Trait.CLOSES_LOOP) else self._reading(block))
        if block.loop:
            self._sections[block.loop].starters.append(label)
            ports |= {"is_set": f"{label}_waits", "go": f"{self._sections[block.loop].name}_go"}
        if block.has(Trait.IS_SOURCE | Trait.IS_SINK):
            ports |= self._external(block, section)
        if not block.has(Trait.IS_SINK):
            ports |= _handshake("out", label) | {"out_data": f"{label}_data"}
        for kind, constant, memory in zip(("weights", "bias"), (block.weights, block.biases), block.memories):
            if constant:
                signal = self._add_memory(block, kind, constant, memory, section)
                ports |= {f"{kind}_{port}": f"{signal}_{port}" for port in _MEMORY_PORTS}
        entity = f"fxnn_{block.kind}"
        generics = self._generics(block, section)
        if own := block.substitute:
            actuals = (
                re.sub(r"\{(\w+)\}", lambda name: ports.get(name[1], name[0]), text) for text in own.ports.values()
            )
            entity = own.entity
            generics = own.generics
            ports = dict(zip(own.ports, actuals))
        instance = Instance(label, entity, comment_text(block.about), generics, ports)
        section.instances.append(instance := _for_each_pixel(instance, block) if block.copies > 1 else instance)
        if not block.has(Trait.IS_SINK):
            self.signals[block.output] = label
            section.handshakes.append(label)
            section.buses[f"{label}_data"] = block.output.bits
            self._share(block.output, label, section)
        return instance

    def _add_memory(self, block: Block, kind: str, constant: Constant, memory: Memory, section: Section) -> str:
        label = self._name(f"{section.name}_{kind}")
        base = self._bases[block.layer, kind] if memory.writable else None
        file = f"{self._file_prefix}{label}.mem" if self._uses_files else None
        if file:
            self.memory_files[file] = memory_file(constant)
        entity = f"{self._design_name}_{label}_memory"
        banks = self._design.placements[memory].banks
        style = self._design.style_of(memory)
        stages = 2 if self._design.target.is_deep and kind == "weights" else 1
        section.weight_memories.append(WeightMemory(label, entity, constant, banks, style, stages, file, base))
        ports = {"clk": "aclk"} | ({"host": "host", "answer": f"{label}_answer"} if memory.writable else {})
        ports |= {port: f"{label}_{port}" for port in _MEMORY_PORTS}
        generics = {"MEMORY_FOLDER": "MEMORY_FOLDER"} if file else {}
        about = f"{memory.depth:,} words of {memory.width} bits, in {'block RAM' if banks else 'logic'}"
        section.instances.append(Instance(self._name(f"{label}_memory"), entity, about, generics, ports))
        return label

    def _external(self, block: Block, section: Section) -> dict[str, str]:
        is_input = block.has(Trait.IS_SOURCE)
        shell = self._design.shell
        name = "s_axis" if is_input else "m_axis"
        if len(self._design.graph.inputs if is_input else self._design.graph.outputs) > 1:
            name += f"_{section.name}"
        name = self._name(name)
        siblings = self.inputs if is_input else self.outputs
        payload: tuple[str, ...] = ("tdata", "tkeep") if shell.stream_width else ("tdata",)
        payload += ("tuser",) if block.has(Trait.IS_VIDEO) else ()
        signals = ("tvalid", "tready", *payload, "tlast")
        ports = {signal: f"{name}_{signal}" for signal in signals}
        if is_input:
            ports["misframed"] = f"{name}_misframed"
        if shell.has_registers and is_input:
            ports |= {port: f"{port}({len(siblings)})" for port in ("hold", "is_shut", "started", "fault")}
        elif shell.has_registers:
            ports |= {"closes": f"closes({len(siblings)})", "finished": f"finished({len(siblings)})"}
        siblings[name] = block
        return ports

    def _share(self, stream: Stream, name: str, section: Section) -> None:
        """Gives each reader a handshake of its own."""
        if not self._readers[stream]:
            section.unread.append(name)
        for _ in range(self._readers[stream] - 1):
            label = self._name(f"{section.name}_fork")
            first, second = f"{label}_first", f"{label}_second"
            ports = _CLOCK | _handshake("in", name) | _handshake("a", first) | _handshake("b", second)
            section.instances.append(Instance(label, "fxnn_fork", "to two readers", {}, ports))
            section.handshakes += [first, second]
            self._branches[stream].append(first)
            name = second
        self._branches[stream].append(name)

    def _generics(self, block: Block, section: Section) -> dict[str, str]:
        generics = {}
        for key, value in block.generics.items():
            if key in block.small_generics:
                small = self._value(f"{section.name}_small", key, block.small_generics[key])
                generics[key] = f"choose(SMALL_FRAME, {small}, {self._value(section.name, key, value)})"
            elif isinstance(value, Constant) and self._uses_files and block.has(Trait.READS_FILES):
                file = self._file_prefix + self._name(f"{section.name}_{key.lower()}") + ".mem"
                self.memory_files[file] = memory_file(value)
                generics[f"{key}_FILE"] = f'MEMORY_FOLDER & "{file}"'
            elif not (key in _ONE_BY_DEFAULT and value == 1):
                generics[key] = self._value(section.name, key, value)
        generics |= {each.generic: f'"{self._design.style_of(each)}"' for each in block.memories if each.generic}
        return generics | {"LATENCY": str(block.timing.latency)}

    def _value(self, prefix: str, key: str, value: Any) -> str:
        """A long constant goes into the package."""
        if not isinstance(value, Constant):
            return literal(value)
        if (value.rows.size <= _MOST_INLINE_VALUES and key not in ("WEIGHTS", "BIAS")) or value.rows.size == 1:
            return aggregate(integers(value).reshape(-1).tolist())
        self.constants[name := self._name(f"{prefix}_{key}".upper())] = value
        return name


def _for_each_pixel(instance: Instance, block: Block) -> Instance:
    ports, handshakes = dict(instance.ports), {}
    inputs = ("a", "b") if len(block.inputs) == 2 else ("in",)
    for port, stream in zip((*inputs, "out"), (*block.inputs, block.output)):
        bits, driven = stream.bits // block.copies, "out_valid" if port == "out" else f"{port}_ready"
        ports[f"{port}_data"] += f"({bits} * pixel + {bits - 1} downto {bits} * pixel)"
        handshakes[driven], ports[driven] = ports[driven], f"each_{driven}"
    comment = f"{instance.comment}, for each of {block.copies} pixels"
    return replace(instance, comment=comment, ports=ports, copies=block.copies, handshakes=handshakes)


def _handshake(port: str, signal: str) -> dict[str, str]:
    return {f"{port}_valid": f"{signal}_valid", f"{port}_ready": f"{signal}_ready"}


def literal(value: Any) -> str:
    if isinstance(value, tuple):
        return aggregate(value)
    return value if isinstance(value, Word) else str(value).lower()
