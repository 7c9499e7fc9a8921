"""Chooses a core for a part. The network only sets the widths, so that the core serves as many others as it can."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from fxnn.hardware.blocks.products.packing import Factors, packing_for
from fxnn.hardware.design import Memory, ceil_log
from fxnn.hardware.targets.target import Target
from fxnn.npu.core import Core
from fxnn.npu.cost import Machine
from fxnn.npu.memories import AXI, ExternalMemory


class Widths(NamedTuple):
    input_bytes: int
    weight_bits: int
    sum_bits: int


# From the cheapest up.
WIDTHS = tuple(Widths(*each) for each in ((1, 8, 32), (2, 16, 32), (2, 16, 48), (4, 16, 48), (2, 16, 64), (4, 32, 64)))
# Lanes and terms. The rescaler gives one result in a cycle, so more than 16 lanes would only wait for it.
_SHAPES = (
    *((16, terms) for terms in (16, 12, 8, 6, 4)),
    *((8, terms) for terms in (6, 4, 3, 2)),
    *((4, terms) for terms in (4, 3, 2)),
    (2, 2), (2, 1), (1, 1),
)  # fmt: skip
SIZES = sorted({lanes * terms for lanes, terms in _SHAPES})
_SPRAM_BYTES, _SPRAM_PORT_BYTES = 1 << 17, 4
_LARGEST_SCRATCHPAD, _LARGEST_BLOCK_RAM = 1 << 19, 1 << 21


def machine_for(
    widths: Widths,
    target: Target,
    memory: ExternalMemory | None,
    has_serial_link: bool,
    most_multipliers: int | None,
    microphone: Memory | None = None,
) -> Machine | None:
    """The one with the most multipliers that the part holds. A serial board with no `memory` uses block RAM."""
    for lanes, terms in _SHAPES:
        if lanes * terms <= (most_multipliers or lanes * terms):
            for machine in _machines(widths, lanes, terms, target, memory, has_serial_link):
                if (machine := replace(machine, microphone=microphone)).figures.fits:
                    return machine
    return None


def _machines(
    widths: Widths, lanes: int, terms: int, target: Target, given: ExternalMemory | None, has_serial_link: bool
) -> Iterator[Machine]:
    """From the largest memories down."""
    family, part = target.family, target.part
    memory = given or (ExternalMemory("block_ram", 0, 4) if has_serial_link else AXI)
    has_spram, is_small = family.name == "ice40up", family.name.startswith("ice40") or not family.dsp_bits
    port_bytes = max(1 << ceil_log(max(lanes, terms) * widths.input_bytes), 4 if widths.sum_bits == 32 else 8)
    if lanes > 8 * memory.beat_bytes or (has_spram and port_bytes > _SPRAM_PORT_BYTES):
        return
    if is_small and widths.sum_bits > 32:
        return
    has_pairs = has_spram and widths == WIDTHS[0] and terms % 2 == 0
    factors = Factors(8 * widths.input_bytes, True, widths.weight_bits)
    packing = packing_for(factors, lanes, family)
    core = Core(
        lanes,
        terms,
        *widths,
        count_bits=12 if is_small else 16,
        port_bytes=port_bytes,
        scratchpad_bytes=_SPRAM_BYTES,
        weight_words=0,
        channels=256,
        beat_bytes=memory.beat_bytes,
        pace=4 if is_small else 1,
        pairs=min(lanes * terms // 2, part.dsp - 1) if has_pairs else 0,  # One block is the rescaler's.
        packed=packing.products if terms > 1 and packing.spacing == factors.product_width else 1,
        has_spram=has_spram,
        limits=family.dsp_bits or (16, 9),
    )
    block_bytes = next(depth for depth, width in family.block_shapes if width <= 9)
    on_chip = int(part.bram / family.block_share) * block_bytes
    if memory.kind == "block_ram":
        memory = replace(memory, size=min(_power_within(0.6 * on_chip), _LARGEST_BLOCK_RAM))
        on_chip -= memory.size
    largest = _SPRAM_BYTES if has_spram else min(_power_within(0.75 * on_chip), _LARGEST_SCRATCHPAD)
    for scratchpad_bytes in (largest,) if has_spram else (largest, largest // 2):
        for weight_words in (1024, 512, 256):
            sized = replace(core, scratchpad_bytes=scratchpad_bytes, weight_words=weight_words)
            yield Machine(replace(sized, channels=max(weight_words // 2, 256)), memory, target, has_serial_link)


def _power_within(size: float) -> int:
    return 1 << max(int(size), 1024).bit_length() - 1
