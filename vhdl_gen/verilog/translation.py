"""Turns a design's VHDL into Verilog through GHDL, so that no block is written twice."""

import re
import tempfile
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from fxnn._support.errors import CheckError, FxnnError
from fxnn.vhdl_gen.backends.interface import Draft
from fxnn.vhdl_gen.emit.constants import digest
from fxnn.vhdl_gen.emit.pins import Pin, pins_of
from fxnn.vhdl_gen.manifest.schema import Hardware, SmallFrame
from fxnn.vhdl_gen.testbench import bench_text
from fxnn.vhdl_gen.tools.netlist import ghdl_netlist, with_styles
from fxnn.vhdl_gen.tools.running import allow_a_large_stack
from fxnn.vhdl_gen.verilog.modules import Instance, Module, read_modules
from fxnn.vhdl_gen.verilog.tidying import tidy
from fxnn.vhdl_gen.verilog.writing import instance_lines, memory_files, module_text

_LONGEST_MODULE_NAME = 100


def in_verilog(draft: Draft) -> Draft:
    hardware, name = draft.hardware, draft.request.name
    top, serial, pins = hardware.top, hardware.serial, pins_of(hardware)
    modules = _named_by_place(read_modules(_netlist(draft, hardware.wrapped)), name, top, hardware.wrapped.top)
    for module in modules.values():
        tidy(module)
    _order_like_the_vhdl(modules[top], pins, draft.port_orders)

    blocks = [module for module in _hierarchy(modules, top) if module != top]
    groups = {f"{name}_blocks.v": ("blocks", blocks), f"{top}.v": ("top", [top])}
    sources = tuple(groups)
    if serial:
        groups[f"{name}_serial.v"] = "serial", [module for module in modules if module not in (top, *blocks)]
        serial = replace(serial, sources=(f"{name}_serial.v",))
    files = {}
    comments = {pin.name: pin.comment for pin in pins if pin.comment} | dict(draft.comments)
    for file, (role, names) in groups.items():
        texts = [module_text(modules[each], comments if each == top else {}) for each in names]
        files[file] = draft.render("verilog/modules.v", role=role, modules=texts)
    if small := hardware.small_frame:
        small = replace(small, top=f"{name}_small_top", sources=(f"{name}_small.v",))
        files |= _small_frame_files(draft, small)
        hardware = replace(hardware, small_frame=small)
    files[f"{name}_tb.v"] = bench_text(replace(draft, hardware=hardware), "verilog/tb.v")
    template = instance_lines(Instance(top, name + "_network", {pin.name: pin.name for pin in pins}))
    files[f"{top}.veo"] = draft.render("verilog/instance.veo", lines=template)
    memories = {file: content for module in modules.values() for file, content in memory_files(module).items()}
    parameters = {file: digest(content) for file, content in memories.items()}

    vhdl = {*hardware.wrapped.sources, *hardware.bench}
    kept = {file: content for file, content in draft.files.items() if file not in vhdl and not file.endswith(".mem")}
    hardware = replace(hardware, language="verilog", sources=sources, bench=(f"{name}_tb.v",), serial=serial)
    return replace(draft, files=files | memories | kept, hardware=replace(hardware, parameters=parameters))


def _small_frame_files(draft: Draft, small: SmallFrame) -> dict[str, bytes]:
    """A netlist has no generics, so the testbench gets a second one."""
    top, prefix = draft.hardware.top, small.top.removesuffix("_top")
    modules = _named_by_place(read_modules(_netlist(draft, draft.hardware.benched)), prefix, top, top)
    modules[top].name = small.top
    for module in modules.values():
        tidy(module)
    texts = [module_text(module, {}) for module in modules.values()]
    memories = {file: content for module in modules.values() for file, content in memory_files(module).items()}
    return {small.sources[0]: draft.render("verilog/modules.v", role="small", modules=texts)} | memories


def _netlist(draft: Draft, hardware: Hardware) -> str:
    allow_a_large_stack()
    with tempfile.TemporaryDirectory(prefix="fxnn-") as scratch:
        for file, content in draft.files.items():
            Path(scratch, file).write_bytes(content)
        try:
            return with_styles(ghdl_netlist(Path(scratch), hardware), draft.hardware)
        except CheckError as error:
            raise FxnnError(f"the design cannot be turned into Verilog; leave out --language. {error}") from error


def _hierarchy(modules: dict[str, Module], name: str) -> list[str]:
    """That module and all under it, each after those that it uses."""
    inner = [module for instance in modules[name].instances for module in _hierarchy(modules, instance.module)]
    return list(dict.fromkeys([*inner, name]))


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


def _order_like_the_vhdl(top: Module, pins: list[Pin], port_orders: Mapping[str, Sequence[str]]) -> None:
    """GHDL lists all inputs before all outputs."""
    top.nets = {pin.name: top.nets[pin.name] for pin in pins} | top.nets
    for instance in top.instances:
        ordered = (port for port in port_orders.get(instance.label, ()) if port in instance.connections)
        instance.connections = {port: instance.connections[port] for port in ordered} | instance.connections
