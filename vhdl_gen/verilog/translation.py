"""Turns a design's VHDL into Verilog through GHDL, so that no block is written twice."""

import re
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fxnn._support.errors import CheckError, FxnnError
from fxnn.vhdl_gen.emit.accelerator import Draft
from fxnn.vhdl_gen.emit.constants import digest
from fxnn.vhdl_gen.emit.rendering import render
from fxnn.vhdl_gen.tools.netlist import ghdl_netlist, with_styles
from fxnn.vhdl_gen.tools.running import allow_a_large_stack
from fxnn.vhdl_gen.verilog.modules import Instance, Module, read_modules
from fxnn.vhdl_gen.verilog.tidying import tidy
from fxnn.vhdl_gen.verilog.writing import instance_lines, memory_files, module_text

_LONGEST_MODULE_NAME = 100


def in_verilog(draft: Draft) -> Draft:
    hardware, context = draft.hardware, draft.context
    name = context["name"]
    top = hardware["top"]
    serial = hardware.get("serial")
    modules = _named_by_place(read_modules(_netlist(draft)), name, top, serial["top"] if serial else top)
    for module in modules.values():
        tidy(module)
    _order_like_the_vhdl(modules[top], context)

    blocks = [module for module in _hierarchy(modules, top) if module != top]
    groups = {f"{name}_blocks.v": ("blocks", blocks), f"{top}.v": ("top", [top])}
    hardware = hardware | {"language": "verilog", "sources": list(groups), "bench": [f"{name}_tb.v"]}
    if serial:
        groups[f"{name}_serial.v"] = "serial", [module for module in modules if module not in (top, *blocks)]
        hardware["serial"] = serial | {"sources": [f"{name}_serial.v"]}
    files = {}
    for file, (role, names) in groups.items():
        texts = [module_text(modules[each], _comments(context) if each == top else {}) for each in names]
        files[file] = render("verilog/modules.v", **context, role=role, modules=texts)
    memories = {file: content for module in modules.values() for file, content in memory_files(module).items()}
    hardware["parameters"] = {file: digest(content) for file, content in memories.items()}
    files[f"{name}_tb.v"] = render("verilog/tb.v", **context)
    template = instance_lines(Instance(top, name + "_network", context["own_names"]))
    files[f"{top}.veo"] = render("verilog/instance.veo", **context, lines=template)

    vhdl = {*_vhdl_sources(draft), *draft.hardware["bench"]}
    kept = {file: content for file, content in draft.files.items() if file not in vhdl and not file.endswith(".mem")}
    return Draft(files | memories | kept, hardware, context)


def _vhdl_sources(draft: Draft) -> list[str]:
    return [*draft.hardware["sources"], *draft.hardware.get("serial", {}).get("sources", [])]


def _netlist(draft: Draft) -> str:
    allow_a_large_stack()
    with tempfile.TemporaryDirectory(prefix="fxnn-") as scratch:
        for file, content in draft.files.items():
            Path(scratch, file).write_bytes(content)
        try:
            text = ghdl_netlist(
                Path(scratch), _vhdl_sources(draft), draft.hardware.get("serial", draft.hardware)["top"]
            )
        except CheckError as error:
            raise FxnnError(f"the design cannot be turned into Verilog; leave out --language. {error}") from error
    return with_styles(text, draft.hardware["memories"], draft.context["design"].target.family.lut_ram is not None)


def _hierarchy(modules: dict[str, Module], name: str) -> list[str]:
    """That module and all under it, each after those that it uses."""

    def walk(module: str) -> Iterator[str]:
        for instance in modules[module].instances:
            yield from walk(instance.module)
        yield module

    return list(dict.fromkeys(walk(name)))


def _named_by_place(modules: dict[str, Module], prefix: str, top: str, outermost: str) -> dict[str, Module]:
    """GHDL names a module by its generics, or their hash. The prefix lets two networks share a project."""
    uses = Counter(instance.module for module in modules.values() for instance in module.instances)
    names = {outermost: outermost, top: top}
    order = _hierarchy(modules, outermost)
    for parent in reversed(order):
        for instance in modules[parent].instances:
            if instance.module not in names:
                wanted = f"{prefix if parent == top else names[parent]}_{instance.label}"
                if uses[instance.module] > 1 or len(wanted) > _LONGEST_MODULE_NAME:
                    wanted = prefix + "_" + re.sub(r"^fxnn_|(_\d+|_[0-9a-f]{40})+$", "", instance.module)
                numbered = (wanted + (f"_{number}" if number > 1 else "") for number in range(1, len(modules) + 4))
                taken = {*names.values(), f"{prefix}_tb", f"{prefix}_board"}
                names[instance.module] = next(name for name in numbered if name not in taken)
            instance.module = names[instance.module]
    for old, module in modules.items():
        module.name = names[old]
    return {names[old]: modules[old] for old in order}


def _order_like_the_vhdl(top: Module, context: dict[str, Any]) -> None:
    """GHDL lists all inputs before all outputs."""
    top.nets = {pin.name: top.nets[pin.name] for pin in context["pins"]} | top.nets
    formals = {item.label: list(item.ports) for section in context["wiring"].sections for item in section.instances}
    for instance in top.instances:
        first = {
            port: instance.connections[port] for port in formals.get(instance.label, ()) if port in instance.connections
        }
        instance.connections = first | instance.connections


def _comments(context: dict[str, Any]) -> dict[str, str]:
    comments = {pin.name: pin.comment for pin in context["pins"] if pin.comment}
    for section in context["wiring"].sections:
        comments |= {item.label: item.comment for item in section.instances}
        comments[section.instances[0].label] = f"{'-' * 100}\n{section.comment}\n\n{section.instances[0].comment}"
        comments |= {f"{stream}_valid": section.name for stream in section.handshakes[:1]}
    return comments
