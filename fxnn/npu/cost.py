"""The cells that a core takes, with its memory's adapter and what a host talks to."""

import math
from dataclasses import dataclass

from fxnn.graph.tensor import Tensor
from fxnn.hardware.design import Memory, Placement, ceil_log, pieces
from fxnn.hardware.figures import Estimate
from fxnn.hardware.memories import blocks_for
from fxnn.hardware.targets.families import Family
from fxnn.hardware.targets.target import Target
from fxnn.npu.core import MULTIPLIER_BITS, Core
from fxnn.npu.instructions import compute_bytes
from fxnn.npu.memories import ExternalMemory

# LUTs and flip-flops.
_ADAPTERS = {"flash": (130, 40), "sdram": (330, 190), "axi": (330, 150), "block_ram": (130, 70)}
_SERIAL_LINK, _REGISTERS, _MICROPHONE = (480, 270), (170, 120), (200, 150)
_LONE_FLOPS = 0.48  # The share of them that take a cell without using its LUT, as measured on an iCE40.
# The shares of the logic that still route. The UltraPlus has one core whatever the network, and that is known to route.
_FULLEST, _FULLEST_ULTRAPLUS = 0.85, 0.96


def microphone_queue(block: Tensor) -> Memory:
    """A microphone goes on while the core works, so a whole block may have to wait."""
    return Memory(1 << ceil_log(max(block.size, 2)), block.width, True)


def link_queue(family: Family) -> Memory:
    """As deep as one block RAM allows."""
    return Memory(max(depth for depth, width in family.block_shapes if width >= 8), 8, True)


@dataclass(frozen=True)
class Machine:
    """A core on a part."""

    core: Core
    memory: ExternalMemory
    target: Target
    has_serial_link: bool
    microphone: Memory | None = None  # Its queue, if the samples come from one.

    @property
    def memories(self) -> list[Memory]:
        """Those in block RAM."""
        core, memory = self.core, self.memory
        memories = [Memory(core.weight_words, core.lanes * core.weight_bits, True)] * core.terms
        memories += [Memory(core.channels, 8 * core.beat_bytes, True)] * (core.record_bytes // core.beat_bytes)
        if not core.has_spram:
            memories += [Memory(core.scratchpad_bytes // core.port_bytes // 2, 8, True)] * 2 * core.port_bytes
        if memory.kind == "block_ram":
            memories += [Memory(memory.size // memory.beat_bytes, 8, True)] * memory.beat_bytes
        return (
            memories + [link_queue(self.target.family)] * self.has_serial_link + list(filter(None, [self.microphone]))
        )

    @property
    def placements(self) -> dict[Memory, Placement]:
        family = self.target.family
        return {each: Placement((each.depth,), blocks_for(each.depth, each.width, family)) for each in self.memories}

    @property
    def figures(self) -> Estimate:
        """With no cycles yet."""
        core, part, placements = self.core, self.target.part, self.placements
        luts, flops = map(math.ceil, self._logic())
        bram = float(part.family.block_share * sum(placements[each].blocks for each in self.memories))
        cells = luts + _LONE_FLOPS * flops * bool(part.family.lone_flops)
        counts = {"lut": cells, "ff": flops, "dsp": self._dsp, "bram": bram}
        use = {key: round(count / (getattr(part, key) or 0.5), 4) for key, count in counts.items()}
        bits = sum(each.depth * each.width for each in self.memories) + 8 * core.scratchpad_bytes * core.has_spram
        return Estimate(
            interval_cycles=0,
            multipliers=core.multipliers,
            dsp=self._dsp,
            memory_bits=bits,
            bram=bram,
            lut=luts,
            ff=flops,
            part=self.target.code,
            clock_mhz=self.target.clock_mhz,
            use=use,
            fits=max(use.values()) <= 1 and use["lut"] <= (_FULLEST_ULTRAPLUS if core.has_spram else _FULLEST),
        )

    @property
    def _dsp(self) -> int:
        core = self.core
        if not self.target.family.dsp_bits:
            return 0
        rescaler = _pieces(core, core.sum_bits, MULTIPLIER_BITS) if core.pace == 1 else 1
        if core.pairs:
            return rescaler + core.pairs
        each = self.target.family.dsps_for(8 * core.input_bytes, core.weight_bits)
        return rescaler + math.ceil(each * (core.lanes + (core.terms - 1) * math.ceil(core.lanes / core.packed)))

    def _logic(self) -> tuple[float, float]:
        """Counted from the VHDL. `benchmarks/npu.py` compares them with what the tools make."""
        core, family = self.core, self.target.family
        address, port, sums = ceil_log(core.scratchpad_bytes), 8 * core.port_bytes, core.sum_bits
        product = min(8 * core.input_bytes + core.weight_bits, sums)
        split = _pieces(core, 8 * core.input_bytes, core.weight_bits)
        adders: float = (
            core.multipliers * split * (product + 1) + core.lanes * sums + 9 * sums + 7 * address + 6 * core.count_bits
        )
        gates = 2 * core.lanes * (sums + 4 * core.input_bytes + core.weight_bits // 2) + 26 * sums + 20 * address
        gates += port * (4 + ceil_log(core.port_bytes)) + 60 * core.beat_bytes + 300
        flops = 8 * compute_bytes(core) + 2 * core.lanes * sums + 7 * port + 16 * sums + 9 * address + 350
        flops += (
            core.multipliers * split * product * (2 - bool(core.pairs) - family.dsp_holds_product * (not core.pairs))
        )
        if core.packed > 1:  # Each product is taken out of its DSP block's result.
            adders += (core.terms - 1) * core.lanes * product * 0.4
            flops += core.multipliers * product
        in_logic = core.multipliers - 2 * core.pairs if core.pairs else 0
        luts = family.costs.adder * (adders + 90 * in_logic) + gates * (1 if family.lut_inputs == 4 else 0.6)
        if not family.dsp_bits:
            luts += family.costs.product * (core.multipliers * 8 * core.input_bytes * core.weight_bits + 16 * 16)
        around = [_ADAPTERS[self.memory.kind], _SERIAL_LINK if self.has_serial_link else _REGISTERS]
        around += [_MICROPHONE] * bool(self.microphone)
        return luts + sum(each[0] for each in around), flops + sum(each[1] for each in around)


def _pieces(core: Core, a_bits: int, b_bits: int) -> int:
    return pieces(a_bits, core.limits[0]) * pieces(b_bits, core.limits[1])
