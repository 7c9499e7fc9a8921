"""fxnn_spectrum: the window and the FFT of each frame."""

from typing import Any

import numpy as np

from fxnn.graph import primitives as p
from fxnn.hardware.blocks.entity import Entity, Folding, result_stream
from fxnn.hardware.blocks.logic import counters
from fxnn.hardware.blocks.sound.slow_sum import SlowSum
from fxnn.hardware.design import Block, Constant, Logic, Memory, Stream, Timing, Trait, ceil_log, repeated
from fxnn.hardware.targets.target import Target

_CYCLES_AROUND = 4  # Each product is addressed, read and started before its sum is busy, and finished after that.
_LUTS_A_MULTIPLIER = 300


def _slow_sum(node: p.Spectrum, is_bit_by_bit: bool, target: Target) -> SlowSum:
    factor_bits = max(node.cosines.width, node.word_bits * node.gives_power)
    sum_bits = max(node.word_bits + node.coefficient_bits, node.result.width + node.dropped_bits)
    return SlowSum(node.word_bits, factor_bits, sum_bits, is_bit_by_bit, target)


def _timing(node: p.Spectrum, summing: SlowSum) -> Timing:
    size, frames = len(node.taper.codes), node.sources[0].size // len(node.taper.codes)
    term = _CYCLES_AROUND + summing.cycles(node.cosines.width)
    result = 2 * (_CYCLES_AROUND + summing.cycles(node.word_bits if node.gives_power else 2))
    transformed = term * node.length * (1 + sum(2 * radix - 1 for radix in node.radices))
    results = node.result.size // frames
    frame = transformed + result * results
    gives = repeated(transformed + result * np.arange(1, results + 1) - 1, frames, frame)
    needs = repeated(2 + term * np.arange(size), frames, frame)
    return Timing(frames * frame, 0, gives, (needs,), working=term)


def _foldings(node: p.Spectrum, target: Target) -> list[Folding]:
    foldings = []
    for summing in (_slow_sum(node, is_bit_by_bit, target) for is_bit_by_bit in (True, False)):
        count, cycles = summing.multiplier_count, _timing(node, summing).steps
        foldings.append(
            Folding(count, 1, cycles, digit_width=int(summing.is_bit_by_bit), area=count * _LUTS_A_MULTIPLIER)
        )
    return foldings


def _blocks(node: p.Spectrum, folding: Folding, target: Target, source: Stream) -> list[Block]:
    summing, result = _slow_sum(node, bool(folding.digit_width), target), result_stream(node, 1)
    turn, size, width = len(node.cosines.codes), len(node.taper.codes), node.cosines.width
    table = np.concatenate([node.cosines.codes, node.taper.codes])
    generics: dict[str, Any] = {
        "FRAME_SIZE": size,
        "RADICES": tuple(node.radices),
        "IN_WIDTH": source.width,
        "IN_SIGNED": source.signed,
    }
    generics |= {"GUARD_BITS": node.guard_bits, "WORD_WIDTH": node.word_bits, "TABLE_WIDTH": width}
    generics |= {"TABLE": Constant(table[None], width, f"{turn} cosines of one turn, and then the window")}
    generics |= {"GIVES_POWER": node.gives_power, "DROPPED_BITS": node.dropped_bits, "OUT_WIDTH": result.width}
    memories = [Memory(2 * node.length, node.word_bits, True), Memory(len(table), width, False, "TABLE_STYLE")]
    address = ceil_log(turn)
    logic = summing.logic + counters(node.length, node.length, len(node.radices), max(node.radices))
    logic += Logic(adders=11 * address, gates=14 * address + summing.a_bits + summing.b_bits, flops=11 * address + 12)
    how = "bit by bit" if summing.is_bit_by_bit else "on one multiplier"
    about = f"the window, an FFT of {node.length} points{' and its powers' * node.gives_power}, {how}"
    costs = _timing(node, summing), memories, summing.multipliers
    generics |= summing.generics
    return [
        Block(
            "spectrum", node.layer, about, generics, [source], result, *costs, logic=logic, traits=Trait.NEEDS_NO_SKID
        )
    ]


ENTITY = Entity(p.Spectrum, _foldings, _blocks)
