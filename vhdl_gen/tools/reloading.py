"""Checks that a network suits a design that is already built, and has the testbench load it."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from fxnn._support.errors import CheckError, FxnnError
from fxnn.exporters.network import sample_inputs
from fxnn.network.formats_id import node_outlines
from fxnn.network.integer import IntegerNetwork
from fxnn.vhdl_gen.emit.npu_programs import for_another_network
from fxnn.vhdl_gen.emit.pins import template_values
from fxnn.vhdl_gen.emit.rendering import render
from fxnn.vhdl_gen.emit.units import with_prefix
from fxnn.vhdl_gen.emit.vectors import WRITES_FILE, vector_files, writes_file
from fxnn.vhdl_gen.manifest.schema import Hardware
from fxnn.vhdl_gen.testbench import npu_bench_cycles


def prepare_reload(scratch: Path, hardware: Hardware, built: IntegerNetwork, new: IntegerNetwork) -> None:
    if not hardware.regions:
        raise FxnnError("the design cannot load other weights. Generate it, with this fxnn, with --reloadable.")
    if difference := first_difference(built, new):
        raise CheckError(
            f"the new network does not suit the design: {difference}. "
            "Quantize it with --like and the design's folder, or generate and build a new design."
        )
    (scratch / WRITES_FILE).write_bytes(writes_file(new, hardware))


def load_other_network(scratch: Path, hardware: Hardware, new: IntegerNetwork) -> Hardware:
    """Gives the copy of an NPU's design that network's image, with a testbench and vectors for it."""
    changed, image = for_another_network(hardware, new)
    changed = replace(changed, bench_cycles=npu_bench_cycles(changed))
    assert changed.npu and changed.testbench
    data = sample_inputs(new, None, hardware.samples)
    values = template_values(changed) | {"name": changed.testbench.removesuffix("_tb")}
    bench = render("tb.vhd" if hardware.language == "vhdl" else "verilog/tb.v", **values)
    bench = with_prefix(bench, hardware.units_prefix)
    files = vector_files(new, data, changed.ports) | {changed.npu.image: image, hardware.bench[-1]: bench}
    for name, content in files.items():
        (scratch / name).write_bytes(content)
    return changed


def first_difference(built: IntegerNetwork, new: IntegerNetwork) -> str | None:
    """Of what a design cannot change."""
    theirs, ours = node_outlines(built), node_outlines(new)
    for (_, fixed), (layer, wanted) in zip(theirs, ours):
        if keys := [key for key in fixed | wanted if fixed.get(key) != wanted.get(key)]:
            what = "operation" if "op" in keys else keys[0].replace("_", " ")
            return f"layer {layer!r} has another {what}"
    if len(theirs) != len(ours):
        return "it has other layers at its end"
    if _conversions(built) != _conversions(new):
        return "its inputs have another encoding"
    return None


def _conversions(network: IntegerNetwork) -> list[dict[str, Any]]:
    return [node.conversion.to_dict() for node in network.graph.inputs if node.conversion]
