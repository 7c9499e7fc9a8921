"""The top level's pins."""

from dataclasses import fields
from typing import Any, NamedTuple

from fxnn._support.geometry import shape_text
from fxnn.npu.memories import ExternalMemory
from fxnn.vhdl_gen.manifest.schema import Hardware, Npu


class Pin(NamedTuple):
    name: str
    is_input: bool
    bits: int = 0  # Zero for a single wire.
    comment: str = ""


def _host_pins(address_width: int) -> list[Pin]:
    channels = (
        ("aw", True, {"addr": address_width}),
        ("w", True, {"data": 32, "strb": 4}),
        ("b", False, {"resp": 2}),
        ("ar", True, {"addr": address_width}),
        ("r", False, {"data": 32, "resp": 2}),
    )
    pins = []
    for channel, inward, payload in channels:
        pins += [Pin(f"s_axi_{channel}{signal}", inward, bits) for signal, bits in (payload | {"valid": 0}).items()]
        pins.append(Pin(f"s_axi_{channel}ready", not inward))
    return [pins[0]._replace(comment="AXI4-Lite, for a host"), *pins[1:]]


def memory_pins(memory: ExternalMemory) -> list[Pin]:
    bits = 8 * memory.beat_bytes
    if memory.flash:
        prefix, outputs, inputs = "flash", {"cs_n": 0, "pulse": 0, "out": 4, "drives": 4}, {"in": 4}
    elif memory.sdram:
        outputs = {"command": 3, "bank": 2, "address": memory.sdram.row_bits, "mask": memory.beat_bytes}
        prefix, outputs, inputs = "sdram", outputs | {"out": bits, "drives": 0}, {"in": bits}
    elif memory.kind == "block_ram":
        outputs = {"address": memory.address_bits, "writes": memory.beat_bytes}
        prefix, outputs, inputs = "ram", outputs | {"out": bits}, {"in": bits}
    else:
        address = {"addr": 32, "len": 8, "size": 3, "burst": 2, "valid": 0}
        outputs = {f"{channel}{name}": width for channel in ("aw", "ar") for name, width in address.items()}
        outputs |= {"wdata": 32, "wstrb": 4, "wlast": 0, "wvalid": 0, "bready": 0, "rready": 0}
        inputs = {"awready": 0, "arready": 0, "wready": 0, "bresp": 2, "bvalid": 0}
        prefix, inputs = "m_axi", inputs | {"rdata": 32, "rresp": 2, "rlast": 0, "rvalid": 0}
    first, *others = (Pin(f"{prefix}_{name}", name in inputs, width) for name, width in (outputs | inputs).items())
    return [first._replace(comment=f"The {memory.title}"), *others]


def npu_pins(npu: Npu) -> list[Pin]:
    if npu.has_host:
        start = Pin("from_host", True, 0, "After a reset, transfers come from s_axis until one jumps")
    else:
        start = Pin("runs_alone", True, 0, "High if no processor starts the core, which then runs from address 0")
    return [start, *memory_pins(npu.memory)]


def pins_of(hardware: Hardware) -> list[Pin]:
    pins = [Pin("aclk", True), Pin("aresetn", True)]
    if hardware.has_bus_clock:
        pins += [Pin("core_clk", True, 0, "Of all but the ports"), Pin("core_resetn", True)]
    for port in hardware.streams:
        name, inward = port.name, port.is_input
        spread = f"{port.beats} beats a sample" if port.value_bytes else f"{port.lanes} a beat"
        about = f"{shape_text(port.shape).replace('×', ' x ')} values of {port.format}, {spread}"
        about = about if port in hardware.ports else f"several tensors in turn, {spread}"
        pins += [Pin(f"{name}_tvalid", inward, 0, about), Pin(f"{name}_tready", not inward)]
        pins += [Pin(f"{name}_tdata", inward, port.bits)]
        if port.value_bytes:
            pins.append(Pin(f"{name}_tkeep", inward, port.lanes))
        if port.is_video:
            pins.append(Pin(f"{name}_tuser", inward))
        pins += [Pin(f"{name}_tlast", inward)]
        if inward:
            pins.append(Pin(f"{name}_misframed", False))
    pins += npu_pins(hardware.npu) if hardware.npu else []
    pins += _host_pins(hardware.address_width) if hardware.address_width else []
    return pins + [Pin("irq", False, 0, "An interrupt, which a register enables")] * hardware.has_interrupt


def _memory_values(hardware: Hardware) -> dict[str, Any]:
    """For an NPU's memory, and for the model that stands in for it in a simulation."""
    if not hardware.npu:
        return {"memory_pins": []}
    memory, pins = hardware.npu.memory, memory_pins(hardware.npu.memory)
    ports = {"clk": "aclk"} | ({"resetn": "aresetn"} if memory.kind == "axi" else {})
    ports |= {pin.name: pin.name for pin in pins}
    return {"memory_pins": pins, "model_ports": ports, "model_generics": memory.model_generics(hardware.clock_mhz)}


def template_values(hardware: Hardware) -> dict[str, Any]:
    """The design's fields, and what a template needs to declare and connect its top level."""
    pins = pins_of(hardware)
    host = {pin.name.removeprefix("s_axi_"): pin.name for pin in pins if pin.name.startswith("s_axi_")}
    return (
        {field.name: getattr(hardware, field.name) for field in fields(hardware)}
        | _memory_values(hardware)
        | {
            "inputs": [port for port in hardware.streams if port.is_input],
            "outputs": [port for port in hardware.streams if not port.is_input],
            "pins": pins,
            "own_names": {pin.name: pin.name for pin in pins},
            "host_ports": host,
            "write_ports": {formal: actual for formal, actual in host.items() if formal.startswith(("aw", "w", "b"))},
        }
    )
