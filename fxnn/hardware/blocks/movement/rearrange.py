"""fxnn_rearrange: transposing, padding, cropping and repeating."""

import math
from dataclasses import replace

import numpy as np

from fxnn._support.geometry import shape_text
from fxnn.graph import primitives as p
from fxnn.hardware.blocks.entity import Entity, Folding, lane_foldings
from fxnn.hardware.blocks.logic import counters, pipeline
from fxnn.hardware.blocks.movement.ring import ring_timing
from fxnn.hardware.blocks.sequences.slice import slice_block
from fxnn.hardware.design import Block, Constant, Logic, Stream, ceil_log
from fxnn.hardware.targets.target import Target

_ENTRIES_PER_BREAK, _ENTRIES_PER_ADDER = 32, 12


def _foldings(node: p.Rearrange, target: Target) -> list[Folding]:
    return lane_foldings(node, channels=node.sources[0].shape[-1] if node.keeps_channels else 1)


def _blocks(node: p.Rearrange, folding: Folding, target: Target, source: Stream) -> list[Block]:
    shape = node.sources[0].shape
    selection = node.selection
    shape = (*shape[:-1], shape[-1] // source.lanes)
    picks = selection.picks if source.lanes == 1 else (*selection.picks[:-1], tuple(range(shape[-1])))
    counts = tuple(map(len, picks))
    steps = math.prod(counts)
    result = replace(source, size=steps * source.lanes)

    def addresses() -> np.ndarray:
        return replace(selection, picks=picks).apply(np.arange(source.beats).reshape(1, *shape), fill=-1).reshape(-1)

    loops = [
        np.array([-1 if index < 0 else index * math.prod(shape[axis + 1 :]) for index in chosen])
        for axis, chosen in zip(selection.order, picks)
    ]
    inner = sum(loop[loop >= 0].min(initial=source.beats) for loop in loops[1:])
    least = np.minimum(np.where(loops[0] < 0, source.beats, loops[0] + inner), source.beats)
    keeps = np.minimum.accumulate(least[::-1])[::-1]
    offsets = np.concatenate(loops[::-1])[None]
    tail = range(source.beats)[-steps:]
    if steps < source.beats and keeps[0] == tail[0] and np.array_equal(addresses(), tail):  # As a last step is.
        return [slice_block(node.layer, f"the last {result.size} values", source, result, source.beats, tail)]

    def reads() -> tuple[np.ndarray, np.ndarray]:
        words, firsts = np.unique(addresses(), return_index=True)
        needs = np.full(source.beats, steps - 1)
        needs[words[words >= 0]] = firsts[words >= 0]
        return needs, keeps

    generics = {
        "SIZE": source.beats,
        "COUNTS": counts[::-1],
        "OFFSETS": Constant(offsets, 31, "address offsets, loop after loop"),
        "KEEP": Constant(keeps[None], 31, "the first word still needed"),
        "WIDTH": source.bits,
    }
    about = f"to {shape_text([len(chosen) for chosen in selection.picks])}"
    timing = ring_timing(steps, reads, target)
    address = ceil_log(source.beats) + 1
    entries = sum(map(_entries_in_logic, (*loops, keeps)))
    logic = counters(*counts) + pipeline(4) + Logic(gates=address * entries / 12 + source.bits)
    logic += (len(counts) + 1) * Logic(adders=address / 2, gates=address / 2, flops=1.3 * address)
    generics |= target.generics
    frame = source.beats
    return [Block("rearrange", node.layer, about, generics, [source], result, timing, logic=logic, ring_frame=frame)]


def _entries_in_logic(table: np.ndarray) -> int:
    """About as fxnn_table_walk builds it. The adder of a run counts as one more break."""
    rises = np.diff(table)
    breaks = 1 + np.count_nonzero(rises != rises[(len(table) - 1) // 2]) if rises.size else 1
    turns = 1 + np.count_nonzero(np.diff(rises))
    breaks = turns if 2 * turns < breaks else breaks
    return len(table) if (breaks + 1) * _ENTRIES_PER_BREAK > len(table) else int(breaks + 1) * _ENTRIES_PER_ADDER


ENTITY = Entity(p.Rearrange, _foldings, _blocks, follows_lanes=True)
