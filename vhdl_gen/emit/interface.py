"""The top level's pins, and the cycles that its testbenches allow."""

from typing import Any, NamedTuple

from fxnn._support.geometry import shape_text

_MOST_CYCLES = 2**31 - 2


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


def describe_interface(ports: list[dict[str, Any]], inputs: int, address_width: int) -> dict[str, Any]:
    """What the templates need to declare and connect the top level. So many of the ports are `inputs`."""
    pins = [Pin("aclk", True), Pin("aresetn", True)]
    for number, port in enumerate(ports):
        inward = number < inputs
        name = port["name"]
        has_bytes = "value_bytes" in port
        spread = f"{port['beats']} beats a sample" if has_bytes else f"{port['lanes']} a beat"
        about = f"{shape_text(port['shape']).replace('×', ' x ')} values of {port['format']}, {spread}"
        pins += [Pin(f"{name}_tvalid", inward, 0, about), Pin(f"{name}_tready", not inward)]
        pins += [Pin(f"{name}_tdata", inward, port["lanes"] * port["slot_width"])]
        if has_bytes:
            pins.append(Pin(f"{name}_tkeep", inward, port["lanes"]))
        pins += [Pin(f"{name}_tlast", inward)]
        if inward:
            pins.append(Pin(f"{name}_misframed", False))
    host_pins = _host_pins(address_width) if address_width else []
    host = {pin.name.removeprefix("s_axi_"): pin.name for pin in host_pins}
    pins += host_pins
    return {
        "inputs": ports[:inputs],
        "outputs": ports[inputs:],
        "pins": pins,
        "own_names": {pin.name: pin.name for pin in pins},
        "host_ports": host,
        "write_ports": {formal: actual for formal, actual in host.items() if formal.startswith(("aw", "w", "b"))},
    }


def bench_cycles(latency: int, interval: int) -> dict[str, int]:
    cycles = {"reset": latency * 2 // 3 + 1, "stall": 2 * interval + 30, "patience": 20 * (latency + interval) + 2000}
    return {name: min(count, _MOST_CYCLES) for name, count in cycles.items()}
