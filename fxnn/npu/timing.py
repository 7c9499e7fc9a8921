"""The cycles that the core takes for each task. The fixed numbers are registers on the way, counted in the VHDL."""

import math
from dataclasses import dataclass
from functools import cached_property

from fxnn.hardware.blocks.products.packing import STAGES_IN_DSP
from fxnn.hardware.design import ceil_log, pieces
from fxnn.npu.core import MULTIPLIER_BITS, Core
from fxnn.npu.instructions import TRANSFER_BYTES, Compute, Operation, compute_bytes
from fxnn.npu.memories import AXI_LATENCY, ExternalMemory
from fxnn.npu.tasks import Moving

_READ_LATENCY = 4
_WORD_CYCLES = _READ_LATENCY + 3  # The least from one word that the mover sends to the next.


@dataclass(frozen=True)
class Timing:
    core: Core
    memory: ExternalMemory
    clock_mhz: float

    @cached_property
    def _times(self) -> dict[str, int]:
        return self.memory.generics(self.clock_mhz)

    @property
    def start(self) -> int:
        """From a reset to the first fetch."""
        if flash := self.memory.flash:
            pauses = (len(flash.setup) + 1) * (self._times["PAUSE_CYCLES"] + 2)
            return pauses + 8 * sum(map(len, flash.setup))
        return 1

    def reading(self, beats: int) -> float:
        """From the mover's decision, until it can make the next."""
        times = self._times
        if self.memory.flash:
            return 21 + times["DUMMY_CYCLES"] + 2 * beats
        if self.memory.sdram:
            return self._in_sdram(8 + times["RCD_CYCLES"] + beats, beats)
        return beats + (AXI_LATENCY + 5 if self.memory.kind == "axi" else 5)

    def _writing(self, beats: int) -> float:
        word_beats = self.core.port_bytes // self.core.beat_bytes
        cycles = _WORD_CYCLES + beats * max(_WORD_CYCLES / word_beats, 1)
        if self.memory.sdram:
            return self._in_sdram(cycles + 2, beats)
        return cycles + (AXI_LATENCY if self.memory.kind == "axi" else 1)

    def _in_sdram(self, cycles: float, beats: int) -> float:
        """With the changes of row and the refreshes."""
        assert self.memory.sdram
        times = self._times
        change = times["RP_CYCLES"] + times["RCD_CYCLES"]
        cycles += change * beats / (1 << self.memory.sdram.column_bits)
        return cycles / (1 - (change + times["RFC_CYCLES"]) / times["REFRESH_CYCLES"])

    @cached_property
    def fetch(self) -> float:
        return self.reading(TRANSFER_BYTES // self.core.beat_bytes)

    @cached_property
    def instruction(self) -> float:
        """The engine is idle while its next instruction comes."""
        return self.reading(compute_bytes(self.core) // self.core.beat_bytes)

    def moving(self, task: Moving) -> float:
        beats = math.ceil(task.size / self.core.beat_bytes)
        if task.is_stream:
            return _WORD_CYCLES + 2 * task.size if task.is_outward else 2 + task.size + beats
        return self._writing(beats) if task.is_outward else self.reading(beats)

    def bytes_within(self, task: Moving, cycles: float) -> int:
        """How much of it can be moved in so long."""
        return int(task.size * max(cycles - self.reading(0), 0) / (self.moving(task) - self.reading(0)))

    def port_cycles(self, task: Moving) -> float:
        """Those in which it keeps the sequencer from the scratchpad."""
        takes_port = task.is_outward or (self.core.has_spram and task.unit == 1)
        return task.size / self.core.port_bytes * takes_port

    def computing(self, given: Compute) -> tuple[float, float]:
        """Its cycles, and the share of them in which the scratchpad's port is in use."""
        core, counts = self.core, [limit + 1 for limit in given.limits]
        uses_array = Operation(given.operation).uses_array
        steps, groups, pixels = math.prod(counts[:3]), counts[3], counts[4] * counts[5]
        lanes, last = core.lanes if uses_array else 1, given.last_lane + 1
        others = float(given.role > 0)  # The other uses of the port, for each result.
        if core.has_spram:
            others += min(abs(given.result_jumps[0] if counts[3] * last > 1 else 1) / core.port_bytes, 1)
        each_pixel = (groups - 1) * max(steps + lanes * others, lanes * core.pace)
        each_pixel += max(steps + last * others, last * core.pace)
        # Nothing overlaps the first group's steps, or the last group's results.
        cycles = pixels * each_pixel + min(steps, last * core.pace) + self._pipeline(uses_array)
        return cycles, pixels * (groups * steps + ((groups - 1) * lanes + last) * others) / cycles

    def _pipeline(self, uses_array: bool) -> int:
        core = self.core
        summing = STAGES_IN_DSP if core.packed > 1 else self._product_stages(8 * core.input_bytes, core.weight_bits)
        summing += max(ceil_log(core.terms), 1)
        multiplying = self._product_stages(core.sum_bits, MULTIPLIER_BITS) + 1 if core.pace == 1 else 2
        return _READ_LATENCY + summing * uses_array + multiplying + 11

    def _product_stages(self, a_bits: int, b_bits: int) -> int:
        return 1 + ceil_log(pieces(a_bits, self.core.limits[0]) * pieces(b_bits, self.core.limits[1]))
