"""fxnn_concatenate: two streams in turn."""

import math
from dataclasses import replace

import numpy as np

from fxnn.graph import primitives as p
from fxnn.hardware.blocks.entity import Entity, Folding, lane_foldings
from fxnn.hardware.blocks.logic import counters, pipeline
from fxnn.hardware.design import Block, Logic, Stream, Timing, repeated
from fxnn.hardware.targets.target import Target


def _foldings(node: p.Concatenate, target: Target) -> list[Folding]:
    return lane_foldings(node, channels=math.gcd(*(part.shape[-1] for part in node.sources)))


def _blocks(node: p.Concatenate, folding: Folding, target: Target, a: Stream, *others: Stream) -> list[Block]:
    runs = math.prod(node.result.shape[: node.axis])
    blocks = []
    for b in others:
        result = replace(a, size=a.size + b.size)
        parts = np.split(np.arange(result.beats // runs), [a.beats // runs])
        needs = tuple(repeated(part, runs, result.beats // runs) for part in parts)
        generics = {"A_BEATS": a.beats // runs, "B_BEATS": b.beats // runs, "WIDTH": a.bits}
        timing = Timing(result.beats, 1, needs=needs)
        logic = Logic(gates=a.bits, flops=a.bits) + counters(result.beats // runs) + pipeline(3)
        blocks.append(Block("concatenate", node.layer, "in turn", generics, [a, b], result, timing, logic=logic))
        a = result
    return blocks


ENTITY = Entity(p.Concatenate, _foldings, _blocks)
