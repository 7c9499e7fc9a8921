"""The user's blocks with a stream interface, in place of ours."""

from fxnn._support.errors import FxnnError
from fxnn.hardware.design import Substitute
from fxnn.network.integer import IntegerNetwork
from fxnn.vhdl_gen.own_blocks.binding import Binding
from fxnn.vhdl_gen.own_blocks.conversion import type_mark
from fxnn.vhdl_gen.own_blocks.library import Cover
from fxnn.vhdl_gen.own_blocks.properties import nodes_of
from fxnn.vhdl_gen.own_blocks.vhdl.source import contents, with_dependencies
from fxnn.vhdl_gen.own_blocks.vhdl.units import substituted

_SIGNALS = ("valid", "ready", "data")
_CLOCK = {"clk": "aclk", "rst": "rst", "rst_n": "aresetn"}


def substitutes(binding: Binding, network: IntegerNetwork) -> list[Substitute]:
    if not binding.covers:
        raise FxnnError(
            f"{binding.library.path}: none of its blocks serves a layer of this model. Check `layer` and `activation`."
        )
    return [_substitute(binding, network, cover) for cover in binding.covers]


def _substitute(binding: Binding, network: IntegerNetwork, cover: Cover) -> Substitute:
    entry = cover.entry
    nodes = nodes_of(network.graph, cover)
    ends = {end: {signal: f"{{{end}_{signal}}}" for signal in _SIGNALS} for end in ("in", "out")}
    generics, ports = entry.entity.maps(binding.generics[cover], binding.port_map(cover, ends))
    for end, signal in ((end, signal) for end in ends for signal in _SIGNALS):
        if not any(ends[end][signal] in actual for actual in ports.values()):
            raise FxnnError(
                f"{binding.place(cover)}: no port is connected to {end}.{signal}, so it does not fit fxnn's streams. "
                "Connect it, or give the library a `top` and a `chain` of its own."
            )
    for key, tensor in (("in_lanes", nodes[0].sources[0]), ("out_lanes", nodes[-1].result)):
        if tensor.size % entry.layout[key]:
            raise FxnnError(f"{binding.place(cover)}: {key} must divide the {tensor.size} values of a sample.")
    converted = {}
    for port in (port for port in entry.entity.ports if port.name in ports):
        formal = port.name
        actual = substituted(ports[port.name], _CLOCK)
        mark = type_mark(port.type)
        if mark.lower() in ("signed", "unsigned") and actual == ends["in"]["data"]:
            actual = f"ieee.numeric_std.{mark}({actual})"
        elif mark.lower() in ("signed", "unsigned") and actual == ends["out"]["data"]:
            formal = f"std_logic_vector({formal})"
        converted[formal] = actual
    return Substitute(
        tuple(nodes), entry.entity.name, generics, converted, entry.layout["in_lanes"], entry.layout["out_lanes"]
    )


def library_files(binding: Binding) -> dict[str, bytes]:
    roots = [binding.package({}), *dict.fromkeys(cover.entry.file for cover in binding.covers)]
    return contents(with_dependencies(roots, binding.library.files))
