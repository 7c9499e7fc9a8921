"""Turns a design's VHDL into Verilog through GHDL, so that no block is written twice."""

import re
import tempfile
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from fxnn._support.errors import CheckError, FxnnError
from fxnn._support.identifiers import distinct_identifiers
from fxnn.vhdl_gen.backends.interface import Draft
from fxnn.vhdl_gen.emit.constants import digest
from fxnn.vhdl_gen.emit.pins import Pin, pins_of
from fxnn.vhdl_gen.manifest.schema import Hardware, SmallFrame
from fxnn.vhdl_gen.testbench import bench_text
from fxnn.vhdl_gen.tools.netlist import ghdl_netlist, with_styles
from fxnn.vhdl_gen.tools.running import allow_a_large_stack
from fxnn.vhdl_gen.verilog.layers import split_into_layers
from fxnn.vhdl_gen.verilog.modules import Instance, Module, read_modules
from fxnn.vhdl_gen.verilog.pruning import prune, unread_bits
from fxnn.vhdl_gen.verilog.tidying import settle, tidy
from fxnn.vhdl_gen.verilog.writing import instance_lines, memory_files, module_text

_LONGEST_MODULE_NAME = 100


def in_verilog(draft: Draft) -> Draft:
    hardware, name = draft.hardware, draft.request.name
    top, serial, pins = hardware.top, hardware.serial, pins_of(hardware)
    modules = _modules_of(draft, hardware.wrapped, name)
    comments = {pin.name: pin.comment for pin in pins if pin.comment} | dict(draft.comments)
    commented = {top, draft.core, *(f"{name}_{label}" for label in _layer_labels(draft).values())}
    files = {}
    for module in modules.values():
        role = "top" if module.name == top else "serial" if module.name == hardware.wrapped.top else "block"
        text = module_text(module, comments if module.name in commented else {})
        files[f"{module.name}.v"] = draft.render("verilog/modules.v", role=role, modules=[text])
    sources = tuple(f"{module}.v" for module in _hierarchy(modules, top))
    if serial:
        serial = replace(serial, sources=tuple(file for file in files if file not in sources))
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
    labels = _layer_labels(draft)
    probes = {layer: replace(at, signal=f"{labels[at.signal]}.{at.signal}") for layer, at in hardware.probes.items()}
    hardware = replace(hardware, parameters=parameters, probes=probes, reads_files=modules[top].reads_files)
    return replace(draft, files=files | memories | kept, hardware=hardware)


def _small_frame_files(draft: Draft, small: SmallFrame) -> dict[str, bytes]:
    """A netlist has no generics, so the testbench gets a second one."""
    modules = _modules_of(draft, draft.hardware.benched, small.top.removesuffix("_top"))
    texts = [module_text(module, {}) for module in modules.values()]
    memories = {file: content for module in modules.values() for file, content in memory_files(module).items()}
    return {small.sources[0]: draft.render("verilog/modules.v", role="small", modules=texts)} | memories


def _layer_labels(draft: Draft) -> dict[str, str]:
    """For the label of each block, that of its layer's instance."""
    prefixes = distinct_identifiers(draft.request.network.graph.layers)
    return {label: f"{prefixes[layer]}_layer" for label, layer in draft.hardware.instances.items()}


def _modules_of(draft: Draft, hardware: Hardware, prefix: str) -> dict[str, Module]:
    """Each after those that it uses."""
    name, labels = draft.request.name, _layer_labels(draft)
    names = {each: prefix + each.removeprefix(name) for each in (hardware.top, draft.hardware.top, draft.core)}
    modules = _named_by_place(read_modules(_netlist(draft, hardware)), prefix, names, draft.core)
    top, core = modules[names[draft.hardware.top]], modules[names[draft.core]]
    for module in modules.values():
        settle(module)
    _order_like_the_vhdl(top, core, pins_of(draft.hardware), draft.port_orders)
    modules |= split_into_layers(core, modules, labels, prefix)
    for probe in draft.hardware.probes.values():
        layer = modules[f"{prefix}_{labels[probe.signal]}"]
        layer.watched |= {f"{probe.signal}_{wire}" for wire in ("valid", "ready", "data")}
    modules = {each: modules[each] for each in _hierarchy(modules, names[hardware.top])}
    prune(modules, (top.name, names[hardware.top]))
    for module in modules.values():
        tidy(module)
        for instance in module.instances:
            instance.reads_files = modules[instance.module].reads_files
            if instance.label in modules[instance.module].nets:  # It would hide that signal.
                instance.label += "_block"
        has_contents = any(memory.words for memory in module.memories.values())
        module.reads_files = has_contents or any(instance.reads_files for instance in module.instances)
        module.unread = unread_bits(module, modules)
    return modules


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


def _named_by_place(modules: dict[str, Module], prefix: str, given: dict[str, str], core: str) -> dict[str, Module]:
    """GHDL names a module by its generics, or their hash. The prefix lets two networks share a project.

    Some names are `given`, first of all the outermost module's.
    """
    uses = Counter(instance.module for module in modules.values() for instance in module.instances)
    entities = {name: re.sub(r"(_\d+|_[0-9a-f]{40})+$", "", name) for name in modules}
    names = {name: given[entity] for name, entity in entities.items() if entity in given}
    order = _hierarchy(modules, next(iter(given)))
    for parent in reversed(order):
        for instance in modules[parent].instances:
            if instance.module not in names:
                wanted = f"{prefix if entities[parent] == core else names[parent]}_{instance.label}"
                if uses[instance.module] > 1 or len(wanted) > _LONGEST_MODULE_NAME:
                    wanted = prefix + "_" + entities[instance.module].removeprefix("fxnn_")
                numbered = (wanted + (f"_{number}" if number > 1 else "") for number in range(1, len(modules) + 4))
                taken = {*names.values(), f"{prefix}_tb", f"{prefix}_board", f"{prefix}_small"}
                names[instance.module] = next(name for name in numbered if name not in taken)
            instance.module = names[instance.module]
    for old, module in modules.items():
        module.name = names[old]
    return {names[old]: modules[old] for old in order}


def _order_like_the_vhdl(top: Module, core: Module, pins: list[Pin], port_orders: Mapping[str, Sequence[str]]) -> None:
    """GHDL lists all inputs before all outputs."""
    top.nets = {pin.name: top.nets[pin.name] for pin in pins} | top.nets
    for instance in core.instances:
        ordered = (port for port in port_orders.get(instance.label, ()) if port in instance.connections)
        instance.connections = {port: instance.connections[port] for port in ordered} | instance.connections
