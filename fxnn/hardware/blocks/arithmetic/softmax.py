"""fxnn_softmax: a class at a time, with no multiplier."""

from typing import Any

import numpy as np

from fxnn.graph import primitives as p
from fxnn.hardware.blocks.entity import Entity, Folding, result_stream
from fxnn.hardware.blocks.logic import counters
from fxnn.hardware.design import Block, Constant, Logic, Memory, Stream, Timing, ceil_log, repeated
from fxnn.hardware.targets.target import Target


def table_stages(target: Target) -> int:
    return 3 + target.is_deep


def _dividing_steps(node: p.Softmax, target: Target) -> int:
    return 1 + table_stages(target) + node.table.frac_bits[0] + 3


def _steps(node: p.Softmax, target: Target) -> int:
    """For each value: one to load it, a pass to fetch, look up and sum, and a pass to divide bit by bit."""
    return 1 + (table_stages(target) + 2) + _dividing_steps(node, target)


def _foldings(node: p.Softmax, target: Target) -> list[Folding]:
    return [Folding(0, 1, node.result.size * _steps(node, target))]


def table_logic(node: p.Softmax, source: Stream, target: Target) -> Logic:
    index = ceil_log(node.table.codes.size)
    entry = node.table.frac_bits[0] + 1
    return Logic(
        adders=2 * source.width + index, gates=source.width, flops=source.width + index + entry * target.is_deep
    )


def softmax_generics(node: p.Softmax, source: Stream) -> dict[str, Any]:
    frac_bits = node.table.frac_bits[0]
    return {
        "CLASSES": node.result.shape[-1],
        "IN_WIDTH": source.width,
        "IN_SIGNED": source.signed,
        "INDEX_SHIFT": node.index_shift,
        "FRAC_BITS": frac_bits,
        "ENTRIES": Constant(node.table.codes[None], frac_bits + 1, "exp(-distance from the maximum)"),
    }


def table_memory(node: p.Softmax) -> Memory:
    return Memory(node.table.codes.size, node.table.frac_bits[0] + 1, False)


def _blocks(node: p.Softmax, folding: Folding, target: Target, source: Stream) -> list[Block]:
    result = result_stream(node, source.lanes)
    classes = node.result.shape[-1]
    places, runs, run_steps = np.arange(classes), source.size // classes, classes * _steps(node, target)
    ends = classes * (table_stages(target) + 3) + (places + 1) * _dividing_steps(node, target) - 1
    gives, needs = repeated(ends, runs, run_steps), repeated(places, runs, run_steps)
    timing = Timing(runs * run_steps, 1, gives, (needs,), working=int(ends[0]) - (classes - 1))
    generics = softmax_generics(node, source) | target.generics
    sum_width = node.table.frac_bits[0] + 2 + ceil_log(classes)
    memories = [table_memory(node), Memory(classes, source.width + 1, True, "VALUE_STYLE")]
    working = 3 * sum_width + result.width + source.width
    logic = Logic(working, working, working - sum_width) + table_logic(node, source, target) + counters(classes, 32, 32)
    about = "a class at a time"
    return [Block("softmax", node.layer, about, generics, [source], result, timing, memories, logic=logic)]


ENTITY = Entity(p.Softmax, _foldings, _blocks)
