"""Plans, estimates and emits a dataflow design."""

from dataclasses import replace

from fxnn.graph.primitives import Embed, WeightedSum
from fxnn.hardware import design, planning
from fxnn.hardware.blocks.products.adder_graph import Effort
from fxnn.hardware.design import Design
from fxnn.hardware.estimates import estimate
from fxnn.hardware.figures import Estimate
from fxnn.hardware.planning import check_weights
from fxnn.network.quantized import at_size
from fxnn.vhdl_gen.backends.dataflow.address_map import AddressMap
from fxnn.vhdl_gen.backends.dataflow.wiring import Wiring
from fxnn.vhdl_gen.backends.interface import Draft, Request
from fxnn.vhdl_gen.emit.constants import digest, integers
from fxnn.vhdl_gen.emit.rendering import block_files
from fxnn.vhdl_gen.manifest.schema import Probe, SmallFrame

__all__ = ["check_weights", "emit", "estimate", "plan"]


def plan(request: Request) -> Design:
    network, effort = request.network, Effort(progress=request.progress)
    check_weights(sum(node.weights.codes.size for node in network.graph.nodes if isinstance(node, WeightedSum | Embed)))
    options = request.multipliers, request.reloadable, request.substitutes, request.target, request.shell
    return planning.plan(network, *options, effort, request.demand)


def emit(request: Request, plan: Design, figures: Estimate) -> Draft:
    name, addresses = request.name, AddressMap.of(plan)
    wiring = Wiring(name, plan, addresses.regions, request.weights_in_files, f"{name}_" if request.own_name else "")
    ends = (wiring.inputs | wiring.outputs).items()
    ports = tuple(request.port(port, block.layer, block.output.lanes, block.output.beats) for port, block in ends)
    draft = Draft.of(request, estimate=figures, ports=ports, regions=addresses.regions)
    draft = draft.add({}, reads_files=bool(wiring.memory_files))
    if plan.small_frame:
        draft = _with_small_frame(draft, plan.small_frame)
    if plan.shell.has_registers:
        draft = draft.add({}, address_width=addresses.address_width, registers=addresses.registers, has_interrupt=True)
    if addresses.regions:
        header = draft.render("dataflow/weights.h", nodes=request.network.graph.nodes)
        draft = draft.add({f"{name}_weights.h": header}, reload_locks=(addresses.registers["reloading"],))
    sources = _sources(draft, wiring, addresses)
    files = sources | wiring.memory_files
    outputs = plan.layer_outputs.items()
    draft = draft.add(
        files,
        sources=tuple(sources),
        probes={layer: Probe(wiring.signals[stream], stream.lanes, stream.width) for layer, stream in outputs},
        parameters={file: digest(files[file]) for file in (f"{name}_params_pkg.vhd", *wiring.memory_files)},
        instances=wiring.layers_by_label,
        largest_bits=_largest_bits(plan, wiring),
    )
    products = sum(block.timing.steps * (block.multipliers.number if block.multipliers else 1) for block in plan.blocks)
    products = products * plan.small_frame.interval // plan.interval + 1 if plan.small_frame else products
    orders = {item.label: list(item.ports) for section in wiring.sections for item in section.instances}
    return replace(draft, products=products, placements=plan.placements, comments=_comments(wiring), port_orders=orders)


def _with_small_frame(draft: Draft, small: design.SmallFrame) -> Draft:
    tensors = at_size(draft.request.network, small.shape).graph.ports
    ports = tuple(
        replace(port, shape=tensor.shape, beats=small.port_beats[port.layer, port.is_input])
        for port, tensor in zip(draft.hardware.ports, tensors)
    )
    draft = draft.add({}, small_frame=SmallFrame(ports, draft.hardware.top, ()))
    return replace(draft, small_cycles=(small.latency, small.interval))


def _sources(draft: Draft, wiring: Wiring, addresses: AddressMap) -> dict[str, bytes]:
    """In the order of analysis."""
    name = draft.request.name
    entities = wiring.entities
    if draft.hardware.address_width:
        entities += ["fxnn_axi_lite", "fxnn_registers"]
    if addresses.regions:
        entities.append("fxnn_load_port")
    sources = block_files(entities)
    ours = ("fxnn_", f"{name}_t", f"{name}_params", f"{name}_memories", f"{name}_serial")
    for file, text in draft.request.own_sources.items():
        sources[f"own_{file}" if file.lower().startswith(ours) else file] = text
    memories = ["memories.vhd"] if wiring.weight_memories else []
    for file in ("params_pkg.vhd", *memories, "top.vhd"):
        sources[f"{name}_{file}"] = draft.render(f"dataflow/{file}", wiring=wiring, addresses=addresses)
    return sources


def _comments(wiring: Wiring) -> dict[str, str]:
    comments: dict[str, str] = {}
    for section in wiring.sections:
        comments |= {item.label: item.comment for item in section.instances}
        comments[f"{section.name}_layer"] = section.comment
    return comments


def _largest_bits(design: Design, wiring: Wiring) -> int:
    memories = (memory.depth * memory.width for block in design.blocks for memory in block.memories)
    weights = (memory.padded_depth * memory.bits for memory in wiring.weight_memories)
    constants = (32 * integers(constant).size for constant in wiring.constants.values())
    return max([*constants, *memories, *weights], default=0)
