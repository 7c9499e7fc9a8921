"""Writes a complete accelerator, with its testbench and tool scripts."""

import io
import re
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from fxnn.data.dataset import Dataset
from fxnn.errors import FxnnError, FxnnWarning, check_choice
from fxnn.exporters.folder import publish
from fxnn.exporters.names import comment_text, identifier
from fxnn.exporters.network import sample_inputs
from fxnn.files import PathLike
from fxnn.graph.primitives import Dot
from fxnn.hardware.design import Design
from fxnn.hardware.estimates import Estimate, estimate
from fxnn.hardware.planning import MAX_WEIGHTS, fits_on_chip, plan
from fxnn.quantizer import storage
from fxnn.quantizer.network import Network
from fxnn.vhdl_gen.address_map import address_map, address_width
from fxnn.vhdl_gen.constants import digest
from fxnn.vhdl_gen.interface import bench_cycles, describe_interface
from fxnn.vhdl_gen.rendering import block_files, render
from fxnn.vhdl_gen.vectors import port_vectors
from fxnn.vhdl_gen.wiring import Port, Wiring

DEFAULT_PART = "xc7a100tcsg324-1"
NETWORK_FILE = "network.fxnn"
_PRODUCTS_TO_SIMULATE = 300_000  # GHDL takes some seconds over so many.


def generate(
    network: Network,
    folder: PathLike,
    *,
    multipliers: int | str | Mapping[str, int | str] | None = None,
    memory: str = "package",
    reloadable: bool = False,
    part: str = DEFAULT_PART,
    clock_mhz: float = 100,
    x: Any = None,
    force: bool = False,
) -> Estimate:
    """Writes VHDL that gives the network's integers, and returns its cycles and resources.

    `multipliers` is a budget for the whole design, "full", or a dict with either for some layers. Weights come
    from the `memory` "package" or from "mem" files, and if `reloadable` can be rewritten over AXI4-Lite.
    `part` and `clock_mhz` go into the Vivado script. The testbench gets random samples, and some of `x`.
    """
    _check(network, memory, part, clock_mhz)
    design = plan(network, multipliers, reloadable)
    figures, regions = estimate(design), address_map(design)
    if str(multipliers).isdecimal() and figures.multipliers > int(str(multipliers)):
        message = f"the design has {figures.multipliers:,} multipliers, the fewest that its layers and settings allow."
        warnings.warn(message, FxnnWarning, stacklevel=2)
    wiring = Wiring(design, regions, memory == "mem")
    data = _test_samples(network, design, x)
    name = identifier(network.model.name, "model").removeprefix("fxnn_")
    ports = [_port_entry(network, port) for port in (*wiring.inputs, *wiring.outputs)]
    context = {
        "name": name,
        "top": f"{name}_top",
        "title": comment_text(network.model.name),
        "wiring": wiring,
        "estimate": figures,
        "ports": ports,
        "regions": regions,
        "address_width": address_width(regions),
        "samples": len(data),
        "bench_cycles": bench_cycles(design.latency, design.interval),
    } | describe_interface(wiring, ports, address_width(regions))
    sources = block_files([*wiring.entities, *["fxnn_axi_lite"] * bool(regions)])
    sources |= {f"{name}_params_pkg.vhd": render("params_pkg.vhd", **context)}
    sources |= {f"{name}_top.vhd": render("top.vhd", **context)}
    bench = block_files(["fxnn_bench_source", "fxnn_bench_sink", *["fxnn_bench_loader"] * bool(regions)])
    bench = {file: text for file, text in bench.items() if file not in sources}
    bench[f"{name}_tb.vhd"] = render("tb.vhd", **context)

    context |= {"sources": list(sources), "bench": list(bench), "memory_files": list(wiring.memory_files)}
    context |= {"part": part, "clock_mhz": clock_mhz, "clock": "aclk", "largest_bits": _largest_bits(design, wiring)}
    texts = sources | bench | {file: render(file, **context) for file in ("vivado.tcl", "clock.xdc", "files.txt")}
    texts |= wiring.memory_files | {"README.md": render("README.md", **context), NETWORK_FILE: _saved(network)}
    files: dict[str, Iterable[bytes]] = {file: [text] for file, text in texts.items()}
    files |= port_vectors(network, data, ports)
    if regions:
        files[f"{name}_weights.h"] = [render("weights.h", **context)]
        files["writes.vec"] = (f"{at:032b}{word:032b}\n".encode() for region in regions for at, word in region.writes())
    hardware = {
        key: context[key] for key in ("top", "sources", "bench", "ports", "samples", "address_width", "bench_cycles")
    }
    hardware |= {"testbench": f"{name}_tb", "probes": _probes(design, wiring), "estimate": asdict(figures)}
    hardware["parameters"] = {file: digest(texts[file]) for file in (f"{name}_params_pkg.vhd", *wiring.memory_files)}
    manifest = {"model": network.model.name, "hardware": hardware, "files": {file: {} for file in files}}
    publish(Path(folder), files, manifest, force)
    return figures


def _check(network: Network, memory: str, part: str, clock_mhz: float) -> None:
    if not isinstance(network, Network):
        raise FxnnError("generate takes a quantized network. Call fxnn.quantize or fxnn.load first.")
    check_choice("memory", memory, ("package", "mem"))
    if not isinstance(part, str) or not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}", part):
        raise FxnnError(f"{part!r} is not the name of a part. Write it like {DEFAULT_PART}.")
    if not isinstance(clock_mhz, int | float) or not 0.001 <= clock_mhz <= 2000:
        raise FxnnError(f"the clock is from 0.001 to 2,000 MHz, not {clock_mhz!r}.")
    dots = [node for node in network._graph.nodes if isinstance(node, Dot)]
    for dot in dots:
        if dot.weights.floats is not None or (dot.bias and dot.bias.floats is not None):
            raise FxnnError(f"layer {dot.layer!r}: the blocks have no float arithmetic. Give it fixed-point formats.")
    if not fits_on_chip(network):
        raise FxnnError(
            f"its weights are past the limit of {MAX_WEIGHTS:,} for on-chip memory. "
            "Use a smaller model, or fxnn export for RTL with external memory."
        )


def _test_samples(network: Network, design: Design, x: Any) -> Dataset:
    """Enough to time a steady flow, and more where they are quickly simulated.

    Every other one is random, since real data never reaches some weights, such as those of an image's corners.
    """
    work = sum(block.timing.steps * (block.multipliers.number if block.multipliers else 1) for block in design.blocks)
    count = min(max(_PRODUCTS_TO_SIMULATE // work, 6), 64)
    data = sample_inputs(network, None, count)
    if x is not None:
        given = Dataset.of(x, data.shapes)
        for inputs, real in zip(data.inputs, next(given.batches((count + 1) // 2, finite=True))):
            inputs[: 2 * len(real) : 2] = real
    return data


def _port_entry(network: Network, port: Port) -> dict[str, Any]:
    tensor, stream = network._graph.layers[port.layer][-1].result, port.stream
    sizes = {"lanes": stream.lanes, "beats": stream.beats, "slot_width": port.slot_width}
    return {"name": port.name, "layer": port.layer, "shape": tensor.shape, "format": tensor.format_text} | sizes


def _probes(design: Design, wiring: Wiring) -> dict[str, Any]:
    """The signal on which each layer's codes can be watched."""
    return {
        layer: {"signal": wiring.signals[stream], "lanes": stream.lanes, "width": stream.width}
        for layer, stream in design.layer_outputs.items()
    }


def _largest_bits(design: Design, wiring: Wiring) -> int:
    memories = (memory.depth * memory.width for block in design.blocks for memory in block.memories)
    rings = (block.generics.get("DEPTH", 0) * block.output.bits for block in design.blocks)
    return max(wiring.package.largest_bits, *memories, *rings)


def _saved(network: Network) -> bytes:
    content = io.BytesIO()
    storage.write(network, content)
    return content.getvalue()
