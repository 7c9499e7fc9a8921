"""Gives each layer a module, which takes its blocks and their nets out of the top level."""

from collections import defaultdict
from collections.abc import Mapping

from fxnn.vhdl_gen.verilog.modules import NAME, Instance, Module, Net


def layer_of(label: str, layers: Mapping[str, str]) -> str | None:
    """The copies of a block for several pixels, and their nets, have its label at the start of their names."""
    while label and label not in layers:
        label = label.rpartition("_")[0]
    return layers.get(label)


def split_into_layers(
    top: Module, modules: Mapping[str, Module], layers: Mapping[str, str], prefix: str
) -> dict[str, Module]:
    """`layers` has the label of the new instance for the label of each block. Returns the new modules."""
    owners: dict[str, str | None] = {}  # Of each net, the layer that drives it.
    readers: dict[str, set[str | None]] = defaultdict(set)
    parts = {label: Module(f"{prefix}_{label}") for label in layers.values()}
    kept = []
    for instance in top.instances:
        layer = layer_of(instance.label, layers)
        if not layer or not parts[layer].instances:
            kept.append(Instance(parts[layer].name, layer, {}) if layer else instance)
        if layer:
            parts[layer].instances.append(instance)
        for port, actual in instance.connections.items():
            for name in NAME.findall(actual):
                if modules[instance.module].nets[port].direction == "output":
                    owners[name] = layer
                else:
                    readers[name].add(layer)
    top.instances = kept

    _find_owners(top, owners, readers)
    for name in [name for name in top.assignments if owners[name]]:
        parts[str(owners[name])].assignments[name] = top.assignments.pop(name)
    for instance in (each for each in kept if each.label in parts):
        part = parts[instance.label]
        used = set(NAME.findall(" ".join(part.expressions()))) | set(part.assignments)
        for name in [name for name in top.nets if name in used]:
            is_own = owners.get(name) == instance.label
            is_inner = is_own and readers[name] <= {instance.label} and not top.nets[name].direction
            part.nets[name] = Net(top.nets[name].bits, "" if is_inner else "output" if is_own else "input")
            if is_inner:
                del top.nets[name]
            else:
                instance.connections[name] = name
        part.signals = top.signals & set(part.nets)
    return {part.name: part for part in parts.values() if part.instances}


def _find_owners(top: Module, owners: dict[str, str | None], readers: dict[str, set[str | None]]) -> None:
    """An assignment belongs to the layer that drives all its operands, and a constant to the one that reads it."""
    owners |= dict.fromkeys(top.assignments)
    for _ in top.assignments:
        found = {}
        for name in (name for name in top.assignments if not owners[name]):
            drivers = {owners.get(source) for source in NAME.findall(top.assignments[name])}
            if len(drivers) == 1 and None not in drivers:
                found[name] = drivers.pop()
        if not found:
            break
        owners |= found
    for name in (name for name in top.assignments if not owners[name] and not NAME.search(top.assignments[name])):
        owners[name] = next(iter(readers[name])) if len(readers[name]) == 1 else None
    for name, value in top.assignments.items():
        for source in NAME.findall(value):
            readers[source].add(owners[name])
