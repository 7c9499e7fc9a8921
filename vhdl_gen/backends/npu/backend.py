"""Plans, estimates and emits an NPU."""

from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any, NamedTuple

from fxnn._support.errors import CheckError, FxnnError, located
from fxnn.config.settings import parse_setting
from fxnn.hardware.demands import is_fit
from fxnn.hardware.design import Memory, Placement
from fxnn.hardware.figures import Estimate
from fxnn.npu.compiler import Program, compiled
from fxnn.npu.core import INSTRUCTION_SET, TooLarge, TooWide
from fxnn.npu.cost import Machine, microphone_queue
from fxnn.npu.memories import AXI
from fxnn.npu.sizing import SIZES, WIDTHS, machine_for
from fxnn.npu.timing import Timing
from fxnn.vhdl_gen.backends.interface import Draft, Request
from fxnn.vhdl_gen.emit.constants import aggregate
from fxnn.vhdl_gen.emit.npu_programs import shared_ports, with_cycles
from fxnn.vhdl_gen.emit.rendering import block_files
from fxnn.vhdl_gen.manifest.schema import Npu

_ADAPTERS = {"flash": "fxnn_flash", "sdram": "fxnn_sdram", "axi": "fxnn_axi_master", "block_ram": "fxnn_block_ram_port"}
_REGISTERS = ("identity_low", "identity_high", "control", "status", "base", "send_word", "send_byte", "receive")


class Plan(NamedTuple):
    machine: Machine
    program: Program
    steps: int  # Of a signal, in one sample.


def check_weights(count: int) -> None:
    if count > AXI.size:
        raise FxnnError(f"its weights are past the NPU's limit of {AXI.size:,}. Use a smaller model.")


def plan(request: Request) -> Plan:
    largest = _within(request, _most_multipliers(request))
    if not (demand := request.demand):
        return largest
    products = sum(dot.result.size * len(dot.matrix) for dot in request.network.graph.weighted_sums)
    fewest = products / demand.most_cycles(request.target, largest.steps)
    plans = [largest]
    # On a small network a small core may be the faster, so they are tried in turn.
    for size in (size for size in SIZES if fewest <= size < largest.machine.core.multipliers):
        with suppress(CheckError):  # So small a core may not run the network at all.
            plans.append(_within(request, size))
            if demand.is_met_by(estimate(plans[-1])):
                return plans[-1]
    return min(plans, key=lambda each: demand.shortfall(estimate(each)))


def _within(request: Request, most: int | None) -> Plan:
    """With the narrowest core that can run the network, and up to so many multipliers."""
    network, target = request.network, request.target
    refusal = f"the {target.part.name} is too small for an NPU. Use a larger part."
    microphone = microphone_queue(network.graph.inputs[0].result) if request.microphone else None
    for widths in WIDTHS:
        if not (machine := machine_for(widths, target, request.memory, request.has_serial_link, most, microphone)):
            continue
        try:
            program = compiled(network.graph, Timing(machine.core, machine.memory, target.clock_mhz), network.is_stream)
        except TooWide as error:
            refusal = str(error)
        except TooLarge as error:
            raise CheckError(str(error)) from error
        else:
            return Plan(machine, program, network.input_shapes[0][0] if network.is_stream else 1)
    raise CheckError(refusal)


def _most_multipliers(request: Request) -> int | None:
    """It also refuses what only the dataflow back end can give."""
    if request.substitutes or request.reloadable or request.weights_in_files:
        raise FxnnError("an NPU loads all its weights from an image. Leave out --blocks, --reloadable and --memory.")
    if request.shell.is_video or request.shell.pixels_per_cycle:
        raise FxnnError("an NPU works on whole samples in its memory. Leave out --video and --pixels-per-cycle.")
    if request.shell.stream_width > 8 and not request.shell.has_registers:
        raise FxnnError("an NPU's streams carry one byte at a time. Leave out --stream-width.")
    if request.multipliers is None or is_fit(request.multipliers):
        return None
    with located("multipliers"):
        most = None if isinstance(request.multipliers, dict) else parse_setting("multipliers", request.multipliers)
    if not isinstance(most, int):
        raise FxnnError("an NPU's layers share their multipliers. Give --multipliers a number, or leave it out.")
    return most


def estimate(plan: Plan) -> Estimate:
    return with_cycles(plan.machine.figures, plan.program, plan.steps)


def emit(request: Request, plan: Plan, figures: Estimate) -> Draft:
    (machine, program, _), name = plan, request.name
    core, memory, image = machine.core, machine.memory, f"{name}_image.bin"
    npu = Npu(core, INSTRUCTION_SET, memory, image, program.image.memory_bytes, request.has_serial_link)
    draft = Draft.of(request, estimate=figures, ports=shared_ports(request.network.graph), npu=npu)
    draft = draft.add({image: program.image.content}, identity=core.identity)
    entities = ["fxnn_npu", _ADAPTERS[memory.kind]]
    if not npu.has_host:
        entities.append("fxnn_npu_registers")
        draft = draft.add({}, address_width=5, registers={register: 4 * at for at, register in enumerate(_REGISTERS)})
        driver = {f"{name}_npu.{suffix}": draft.render(f"npu/driver.{suffix}") for suffix in "hc"}
        draft = draft.add(driver, has_interrupt=True)
    placements = machine.placements | {Memory(depth, 8 * core.beat_bytes, True): Placement() for depth in (8, 16)}
    top = draft.render(
        "npu/top.vhd", core_fields=_core_fields(machine), adapter=_ADAPTERS[memory.kind], **_generics(machine)
    )
    sources = block_files(entities) | {f"{name}_top.vhd": top}
    draft = draft.add(
        sources,
        sources=tuple(sources),
        largest_bits=max(each.depth * each.width for each in machine.memories),
    )
    return replace(draft, products=program.interval * (core.multipliers + 8), placements=placements)


def _core_fields(machine: Machine) -> dict[str, str]:
    return {name: str(value).lower() for name, value in asdict(machine.core).items()}


def _generics(machine: Machine) -> dict[str, Any]:
    memory, styles = machine.memory, machine.target.family.styles
    generics: dict[str, Any] = dict(memory.generics(machine.target.clock_mhz))
    if memory.flash:
        generics["OFFSET"] = memory.flash.offset
        generics["SETUP"] = aggregate([byte for command in memory.flash.setup for byte in (*command, -1)])
    elif memory.sdram:
        generics |= {"ROW_BITS": memory.sdram.row_bits, "COLUMN_BITS": memory.sdram.column_bits}
        generics |= {"BEAT_BYTES": memory.beat_bytes, "STYLE": f'"{styles.ram}"'}
    elif memory.kind == "block_ram":
        generics |= {"BEAT_BYTES": memory.beat_bytes, "ADDRESS_BITS": memory.address_bits}
    return {"adapter_generics": generics, "style": f'"{styles.block_ram}"'}
