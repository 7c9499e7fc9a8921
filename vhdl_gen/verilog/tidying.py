"""Takes the go-betweens out of a netlist's module, which has a numbered net for every operation."""

import re
from collections import Counter
from graphlib import CycleError, TopologicalSorter

from fxnn.vhdl_gen.verilog.modules import NAME, Module

_LITERAL = r"\d+'b\w+"
_LONGEST_EXPRESSION = 100


def settle(module: Module) -> None:
    """What must be done while the netlist is still in GHDL's own forms."""
    for net in module.nets.values():
        net.first = _constant(module, net.first)
    _count_addresses_upward(module)
    _name_memories(module)


def tidy(module: Module) -> None:
    _name_nets_after_their_signals(module)
    _inline(module)


def _fixed_names(module: Module) -> set[str]:
    in_others = {
        name for text in (*module.others, *(each.edge for each in module.updates)) for name in NAME.findall(text)
    }
    return in_others | module.signals | module.watched | {name for name, net in module.nets.items() if net.direction}


def _constant(module: Module, text: str) -> str:
    """A first value may be part of a named constant, which a declaration cannot refer to."""
    found = re.fullmatch(r"(\w+)(?:\[(\d+)(?::(\d+))?\])?", text)
    if not found:
        return NAME.sub(lambda name: _constant(module, name[0]), text)
    bits = "".join(re.findall(r"'b(\w+)", _constant(module, module.assignments[found[1]])))
    if found[2]:
        bits = bits[len(bits) - 1 - int(found[2]) : len(bits) - int(found[3] or found[2])]
    return f"{len(bits)}'b{bits}"


def _name_memories(module: Module) -> None:
    """GHDL numbers those that are only read, and their files would bear that number."""
    numbered = [name for name in module.memories if re.fullmatch(r"n\d+", name) and name not in _fixed_names(module)]
    for number, name in enumerate(numbered, start=1):
        new = "rom" + (f"_{number}" if number > 1 else "")
        if new not in module.nets and new not in module.memories:
            module.memories[new] = module.memories.pop(name)
            _replace_text(module, f"{name}[", f"{new}[")


def _count_addresses_upward(module: Module) -> None:
    """GHDL stores an array that counts up backwards, and subtracts each address from the last."""
    for name, memory in module.memories.items():
        indices = {index for text in module.expressions() for index in re.findall(rf"\b{name}\[(.*?)\]", text)}
        mirrors = {index: re.fullmatch(r"\d+'b([01]+) - (\w+)", module.assignments.get(index, "")) for index in indices}
        addresses = {
            index: found[2] for index, found in mirrors.items() if found and int(found[1], 2) == memory.depth - 1
        }
        if addresses.keys() == indices and name not in _fixed_names(module):
            memory.words = {memory.depth - 1 - index: word for index, word in memory.words.items()}
            for index, address in addresses.items():
                _replace_text(module, f"{name}[{index}]", f"{name}[{address}]")


def _replace_text(module: Module, old: str, new: str) -> None:
    module.rewrite(lambda text: re.sub(rf"\b{re.escape(old)}", new, text))


def _name_nets_after_their_signals(module: Module) -> None:
    """Where one net only copies another, the better name stays."""
    fixed = _fixed_names(module)
    names: dict[str, str] = {}

    def final(name: str) -> str:
        while name in names:
            name = names[name]
        return name

    for name in list(module.assignments):
        source = final(module.assignments.get(name, ""))
        if source not in module.nets or source == name or module.nets[source].bits != module.nets[name].bits:
            continue
        if name not in fixed:
            names[name] = source
            del module.assignments[name], module.nets[name]
        elif source not in fixed:
            names[source], net = name, module.nets.pop(source)
            module.nets[name].is_register, module.nets[name].first = net.is_register, net.first
            del module.assignments[name]
            if source in module.assignments:
                module.assignments[name] = module.assignments.pop(source)
    module.rewrite(lambda text: NAME.sub(lambda name: final(name[0]), text))


def _inline(module: Module) -> None:
    """Writes a net's expression in its place, if it is used once or is a constant. Unused ones go.

    Verilog takes an expression's width from its surroundings. That is harmless here, since GHDL gives the operands of
    each operation the width of its result, but not in an index, or for a product.
    """
    fixed = _fixed_names(module)
    texts = module.expressions()
    uses = Counter(name for text in texts for name in NAME.findall(text))
    indexing = (part for text in texts for part in re.findall(r"\w+\[.*?\]", text))
    fixed |= {name for part in indexing for name in NAME.findall(part)}
    inlined: dict[str, str] = {}

    def expanded(text: str) -> str:
        return inlined.get(text) or NAME.sub(lambda name: _enclosed(inlined.get(name[0], name[0])), text)

    for name in _in_order_of_use(module, fixed):
        value = expanded(module.assignments[name])
        is_plain = len(value) <= _LONGEST_EXPRESSION and not re.search(r"[*/%]|>>>", value)
        waits = any(used in module.assignments and used not in fixed for used in NAME.findall(value))
        if not uses[name] or (is_plain and not waits and (uses[name] == 1 or re.fullmatch(_LITERAL, value))):
            inlined[name] = value
            del module.assignments[name], module.nets[name]
        else:
            fixed.add(name)
    module.rewrite(expanded)


def _in_order_of_use(module: Module, fixed: set[str]) -> list[str]:
    """The numbered nets, each after its operands."""
    free = {name: value for name, value in module.assignments.items() if name not in fixed}
    operands = {name: [used for used in NAME.findall(value) if used in free] for name, value in free.items()}
    try:
        return list(TopologicalSorter(operands).static_order())
    except CycleError:
        return list(free)


def _enclosed(value: str) -> str:
    is_one_term = re.fullmatch(rf"{_LITERAL}|\w+(\[[^][]*\])?|\{{[^{{}}]*\}}", value)
    return value if is_one_term else f"({value})"
