"""Reads GHDL's Verilog netlist into modules of plain data."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from fxnn.vhdl_gen.verilog.keywords import without_keywords

NAME = re.compile(r"(?<![\w$'])[a-z_]\w*")


@dataclass
class Net:
    bits: int
    direction: str = ""  # Of a port.
    is_register: bool = False
    first: str = ""  # A register's value at the start.


@dataclass
class Memory:
    bits: int
    depth: int
    attributes: str
    words: dict[int, str] = field(default_factory=dict)  # In binary.


@dataclass
class Update:
    """What happens on a clock's edge, perhaps under a condition."""

    edge: str
    condition: str
    target: str
    value: str


@dataclass
class Instance:
    module: str
    label: str
    connections: dict[str, str]
    reads_files: bool = False


@dataclass
class Module:
    name: str
    nets: dict[str, Net] = field(default_factory=dict)
    memories: dict[str, Memory] = field(default_factory=dict)
    assignments: dict[str, str] = field(default_factory=dict)
    updates: list[Update] = field(default_factory=list)
    instances: list[Instance] = field(default_factory=list)
    others: list[str] = field(default_factory=list)  # Statements that stay as GHDL wrote them.
    signals: set[str] = field(default_factory=set)  # The names that the VHDL declares.
    watched: set[str] = field(default_factory=set)  # Those that `verify` may probe, and that must therefore stay.
    unread: list[str] = field(default_factory=list)  # Bits that nothing needs.
    reads_files: bool = False  # It, or a module under it.

    @property
    def ports(self) -> list[str]:
        return [name for name, net in self.nets.items() if net.direction]

    def rewrite(self, change: Callable[[str], str]) -> None:
        """Changes every expression, and the names that updates and instances drive."""
        self.assignments = {name: change(value) for name, value in self.assignments.items()}
        self.updates = [
            Update(each.edge, change(each.condition), change(each.target), change(each.value)) for each in self.updates
        ]
        for instance in self.instances:
            instance.connections = {port: change(actual) for port, actual in instance.connections.items()}

    def expressions(self) -> list[str]:
        updates = [text for each in self.updates for text in (each.condition, each.target, each.value)]
        connections = [actual for instance in self.instances for actual in instance.connections.values()]
        return [*self.assignments.values(), *updates, *connections]


def read_modules(netlist: str) -> dict[str, Module]:
    texts = re.findall(r"(?ms)^module (\w+)(.*?);\n(.*?)^endmodule", without_keywords(netlist))
    return {name: _module(name, ports, body) for name, ports, body in texts}


def _module(name: str, ports: str, body: str) -> Module:
    module = Module(name)
    for direction, highest, port in re.findall(r"\b(input|output|inout)\s+(?:\[(\d+):0\])?\s*(\w+)", ports):
        module.nets[port] = Net(int(highest or 0) + 1, direction)
    module.signals = set(re.findall(r"(\w+) = .*// \(i?signal\)", body))
    body = re.sub(r"/\*.*?\*/|//.*", "", body)
    # GHDL starts each statement two columns in, and indents its further lines more.
    for statement in re.split(r"(?m)^  (?=\S)", body):
        if statement.strip():
            _add(module, " ".join(statement.split()), statement.rstrip())
    return module


def _add(module: Module, line: str, original: str) -> None:
    width = r"(?:\[(\d+):0\] )?"
    if found := re.fullmatch(rf"(wire|reg|localparam) {width}(\w+)(?: = (.*))?;", line):
        module.nets[found[3]] = Net(int(found[2] or 0) + 1, is_register=found[1] == "reg")
        if found[4]:
            module.assignments[found[3]] = found[4]
    elif found := re.fullmatch(rf"(\(\*.*\*\))? ?reg {width}(\w+)\[(\d+):0\] ;", line):
        module.memories[found[3]] = Memory(int(found[2] or 0) + 1, int(found[4]) + 1, found[1] or "")
    elif found := re.fullmatch(r"(?:assign|always @\*) (\w+) = ([^;]*);", line):
        module.assignments[found[1]] = found[2]
        module.nets[found[1]].is_register = False
    elif found := re.fullmatch(r"initial (\w+) <?= ([^;]*);", line):
        module.nets[found[1]].first = found[2]
    elif re.match(r"initial begin \w+\[", line):
        for memory, index, bits in re.findall(r"(\w+)\[(\d+)\] = ([^;]*);", line):
            module.memories[memory].words[int(index)] = "".join(re.findall(r"'b(\w+)", bits))
    elif found := re.fullmatch(r"always @\((\w+ \w+)\) (?:if \((\w+)\) )?(\S+) <= ([^;]*);", line):
        module.updates.append(Update(found[1], found[2] or "", found[3], found[4]))
    elif found := re.fullmatch(r"(\w+) (\w+) \( (\..*)\);", line):
        module.instances.append(Instance(found[1], found[2], dict(re.findall(r"\.(\w+)\((.*?)\)", found[3]))))
    elif line.startswith("always @* case"):
        module.others.append(original.replace(" <= ", " = "))
    else:
        module.others.append(original)
