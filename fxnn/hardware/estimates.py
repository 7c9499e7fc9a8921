"""A design's cycles and resources, with no tool."""

import math
from dataclasses import replace

from fxnn.hardware.design import Block, Design, Logic, Memory, Multipliers, Placement, Timing
from fxnn.hardware.figures import Estimate
from fxnn.hardware.memories import cost_in_logic
from fxnn.hardware.targets.families import Family
from fxnn.hardware.targets.parts import RESOURCES, Part
from fxnn.hardware.targets.target import Target

# A part fuller than this is hard to route, and the estimate may be low.
_MOST_LOGIC = 0.9


def estimate(design: Design) -> Estimate:
    by_layer: dict[str, list[Block]] = {}
    for block in design.blocks:
        by_layer.setdefault(block.layer, []).append(block)
    target, placements = design.target, design.placements
    layers = tuple(
        replace(_total(blocks, target, placements), layer=name, latency_cycles=design.layer_latencies[name])
        for name, blocks in by_layer.items()
    )
    total = estimate_blocks([*design.blocks, _shell(design)], target, placements)
    steps = design.graph.inputs[0].shape[0] if design.shell.is_endless else 1
    rate = steps * target.reachable_mhz * 1e6 / total.interval_cycles
    return replace(total, latency_cycles=design.latency, samples_per_second=rate, limited_by="core", layers=layers)


def estimate_blocks(blocks: list[Block], target: Target, placements: dict[Memory, Placement]) -> Estimate:
    total = replace(_total(blocks, target, placements), part=target.code, clock_mhz=target.clock_mhz)
    total = replace(total, use=_use(total, target.part))
    return replace(total, fits=max(overuse(total).values()) <= 1)


def _shell(design: Design) -> Block:
    """The registers and any wrapper, as a block that belongs to no layer."""
    shell = design.shell
    ports = len(design.graph.ports)
    logic = shell.logic
    if shell.has_registers:
        logic += Logic(adders=40 * ports, gates=200, flops=130 + 48 * ports)
        inputs = len(design.graph.inputs)  # fxnn_drain compares each one's count with every other's.
        logic += Logic(adders=32 * inputs * (inputs - 1), gates=6 * inputs, flops=3 + inputs * (inputs + 3))
    return Block("shell", "", "", {}, [], design.blocks[0].output, Timing(1), list(shell.memories), logic=logic)


def overuse(figures: Estimate) -> dict[str, float]:
    """For each resource, what the design takes as a share of what it may take."""
    return {key: share / (_MOST_LOGIC if key in ("lut", "ff") else 1) for key, share in (figures.use or {}).items()}


def _use(figures: Estimate, part: Part) -> dict[str, float]:
    counts = {key: getattr(figures, key) for key in RESOURCES}
    counts["lut"] += part.family.lone_flops * figures.ff + part.family.chain_ends * figures.adders
    return {key: round(count / (getattr(part, key) or 0.5), 4) for key, count in counts.items()}


def _total(blocks: list[Block], target: Target, placements: dict[Memory, Placement]) -> Estimate:
    family = target.family
    logic = Logic()
    luts = 0.0
    bram = 0
    for block in blocks:
        logic += block.logic
        for memory in block.memories:
            banks, count = placements[memory]
            bram += count
            if count:
                logic += Logic(gates=0.8 * (len(banks) - 1) * memory.width)
            else:
                holding, around = cost_in_logic(memory, family)
                luts, logic = luts + holding, logic + around
            if memory.generic is None and target.is_deep:
                logic += Logic(flops=max(len(banks), 1) * memory.width)
        if multipliers := block.multipliers:
            each = _dsp_each(multipliers, family)
            if not (each or multipliers.in_logic):
                luts += family.costs.product * multipliers.number * multipliers.left_bits * multipliers.right_bits
            if not each:
                logic += multipliers.around + multipliers.after
            elif not family.dsp_accumulates:
                logic += multipliers.after
            if each and not family.dsp_holds_product:
                logic += Logic(flops=multipliers.number * (multipliers.left_bits + multipliers.right_bits))
    return Estimate(
        interval_cycles=max(block.timing.steps for block in blocks),
        multipliers=sum(block.multipliers.number for block in blocks if block.multipliers),
        dsp=math.ceil(dsps_of(blocks, family)),
        memory_bits=sum(memory.depth * memory.width for block in blocks for memory in block.memories),
        bram=float(bram * family.block_share),
        lut=math.ceil(luts + luts_of(logic, family)),
        ff=math.ceil(logic.flops),
        adders=sum(block.adders for block in blocks),
    )


def luts_of(logic: Logic, family: Family) -> float:
    return logic.luts + family.costs.adder * logic.adders + family.costs.gate * logic.gates


def dsps_of(blocks: list[Block], family: Family) -> float:
    all_multipliers = (block.multipliers for block in blocks if block.multipliers)
    return sum(each.dsps + each.number * _dsp_each(each, family) for each in all_multipliers)


def _dsp_each(multipliers: Multipliers, family: Family) -> float:
    return 0 if multipliers.in_logic else family.dsps_for(multipliers.left_bits, multipliers.right_bits)
