"""Fits each module to its instances: constants move in, and what nothing reads goes, ports included."""

import re
from collections import defaultdict
from collections.abc import Container

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from fxnn.vhdl_gen.tools.netlist import ULTRAPLUS_CELLS
from fxnn.vhdl_gen.verilog.modules import NAME, Instance, Module, Net
from fxnn.vhdl_gen.verilog.simplifying import simplify

_Modules = dict[str, Module]  # Each after those that it uses.


def prune(modules: _Modules, tops: Container[str]) -> None:
    """The `tops` keep their ports, and so do the modules that stand for a part's cells."""
    fixed = {name for name, module in modules.items() if name in tops or frozenset(module.ports) in ULTRAPLUS_CELLS}
    users = _users(modules)
    for name in reversed(modules):
        if name not in fixed:
            _take_in_constants(modules[name], users[name])
        simplify(modules[name])
        _sweep(modules[name], modules)
        if in_loops := _in_loops(modules[name], modules):
            simplify(modules[name], in_loops)
    changed = set(modules)
    while changed:
        for name in changed:
            _sweep(modules[name], modules)
        users, changed = _users(modules), set()
        read = {name: read_names(module, modules) for name, module in modules.items()}
        for name in (name for name in modules if name not in fixed):
            if _drop_idle_ports(modules[name], users[name], read):
                changed |= {name, *(parent.name for parent, _ in users[name])}
        for name in [name for name in modules if not users[name] and name not in tops]:
            changed |= {instance.module for instance in modules.pop(name).instances}
        changed &= set(modules)
    for module in modules.values():
        _connect_open_outputs(module, modules)


def _users(modules: _Modules) -> dict[str, list[tuple[Module, Instance]]]:
    users = defaultdict(list)
    for module in modules.values():
        for instance in module.instances:
            users[instance.module].append((module, instance))
    return users


def _actuals(instance: Instance, modules: _Modules, direction: str) -> list[str]:
    ports = modules[instance.module].nets
    return [actual for port, actual in instance.connections.items() if ports[port].direction == direction]


def read_texts(module: Module, modules: _Modules) -> list[str]:
    """Every expression that the module reads."""
    texts = [*module.assignments.values(), *(re.sub(r"\b\w+ <?= ", "", text) for text in module.others)]
    for update in module.updates:
        texts += [update.edge, update.condition, update.value, update.target.partition("[")[2]]
    return texts + [actual for instance in module.instances for actual in _actuals(instance, modules, "input")]


def read_names(module: Module, modules: _Modules) -> set[str]:
    outputs = (name for name, net in module.nets.items() if net.direction == "output")
    return {*NAME.findall(" ".join(read_texts(module, modules))), *outputs, *module.watched}


def _take_in_constants(module: Module, users: list[tuple[Module, Instance]]) -> None:
    for port in [port for port in module.ports if module.nets[port].direction == "input"]:
        actuals = ((parent, instance.connections[port]) for parent, instance in users)
        values = {parent.assignments.get(actual, actual) for parent, actual in actuals}
        if len(values) == 1 and re.fullmatch(r"\d+'b[01]+", value := values.pop()):
            module.nets[port].direction, module.assignments[port] = "", value
            for _, instance in users:
                del instance.connections[port]


def _drop_idle_ports(module: Module, users: list[tuple[Module, Instance]], read: dict[str, set[str]]) -> bool:
    def is_idle(port: str) -> bool:
        if module.nets[port].direction == "input":
            return port not in read[module.name]
        return all(instance.connections.get(port) not in read[parent.name] for parent, instance in users)

    idle = list(filter(is_idle, module.ports))
    for port in idle:
        module.nets[port].direction = ""
        for _, instance in users:
            instance.connections.pop(port, None)
    return bool(idle)


def _sources(module: Module, modules: _Modules, with_registers: bool) -> dict[str, list[str]]:
    """What each name depends on. An instance stands between its inputs and its outputs, as `.label`."""
    sources = defaultdict(list, {name: NAME.findall(value) for name, value in module.assignments.items()})
    for each in module.updates if with_registers else ():
        sources[each.target.partition("[")[0]] += NAME.findall(
            f"{each.edge} {each.condition} {each.target} {each.value}"
        )
    for instance in module.instances:
        sources[f".{instance.label}"] = NAME.findall(" ".join(_actuals(instance, modules, "input")))
        for actual in filter(None, _actuals(instance, modules, "output")):
            sources[actual].append(f".{instance.label}")
    return sources


def _sweep(module: Module, modules: _Modules) -> None:
    sources = _sources(module, modules, with_registers=True)
    live = {name for name, net in module.nets.items() if net.direction} | module.watched
    live |= set(NAME.findall(" ".join(module.others)))
    waiting = list(live)
    while waiting:
        found = set(sources[waiting.pop()]) - live
        live |= found
        waiting += found
    module.nets = {name: net for name, net in module.nets.items() if name in live}
    module.memories = {name: memory for name, memory in module.memories.items() if name in live}
    module.assignments = {name: value for name, value in module.assignments.items() if name in live}
    module.updates = [each for each in module.updates if each.target.partition("[")[0] in live]
    module.instances = [each for each in module.instances if f".{each.label}" in live]
    for instance in module.instances:
        outputs = _actuals(instance, modules, "output")
        instance.connections |= {port: "" for port, x in instance.connections.items() if x in outputs and x not in live}


def _in_loops(module: Module, modules: _Modules) -> set[str]:
    """The vectors that depend on themselves, through no register of this module."""
    sources = _sources(module, modules, with_registers=False)
    numbers = {name: number for number, name in enumerate(sources)}
    edges = [(numbers[name], numbers[each]) for name in numbers for each in sources[name] if each in numbers]
    if not edges:
        return set()
    graph = coo_array((np.ones(len(edges)), tuple(np.transpose(edges))), (len(numbers), len(numbers)))
    groups = connected_components(graph, connection="strong")[1]
    is_looped = np.bincount(groups)[groups] > 1
    looped = (name for name, number in numbers.items() if is_looped[number])
    values = {name: module.assignments.get(name, "") for name in looped}
    return {name for name, value in values.items() if values.get(value, value).startswith("{")}


def _connect_open_outputs(module: Module, modules: _Modules) -> None:
    """Another instance of the same module needs that port."""
    for instance in module.instances:
        for port in [port for port, actual in instance.connections.items() if not actual]:
            instance.connections[port] = name = f"{instance.label}_{port}_open"
            module.nets[name] = Net(modules[instance.module].nets[port].bits)


def unread_bits(module: Module, modules: _Modules) -> list[str]:
    """What is left for a linter to remark on: the bits of nets whose other bits count, and idle ports of a top."""
    text = " ".join(read_texts(module, modules))
    masks: dict[str, int] = defaultdict(int)
    for name, high, low in re.findall(rf"({NAME.pattern})(?:\[(\d+)(?::(\d+))?\])?", text):
        masks[name] |= (2 << int(high)) - (1 << int(low or high)) if high else -1
    parts = []
    for name, net in module.nets.items():
        unread = "" if net.direction == "output" else f"{~masks[name] % (1 << net.bits):0{net.bits}b}"
        for run in re.finditer("1+", unread):
            high, low = net.bits - 1 - run.start(), net.bits - run.end()
            parts.append(name if "0" not in unread else f"{name}[{high}:{low}]" if high > low else f"{name}[{high}]")
    return parts
