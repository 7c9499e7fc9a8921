"""fxnn_parallel_reduce: pools a whole window in each cycle."""

import math

from fxnn.graph import primitives as p
from fxnn.hardware.blocks.arithmetic.reduce import is_global
from fxnn.hardware.blocks.entity import Entity, Folding, result_stream
from fxnn.hardware.blocks.logic import pipeline
from fxnn.hardware.blocks.movement.plane import Plane
from fxnn.hardware.blocks.movement.window import can_be_walked, whole_windows
from fxnn.hardware.design import Block, Logic, Stream, Timing, ceil_log
from fxnn.hardware.targets.target import Target


def _foldings(node: p.Reduce, target: Target) -> list[Folding]:
    """It is worth its logic only where windows overlap."""
    source = node.sources[0]
    plane = Plane.needed(node.window, source.shape)
    if not plane or is_global(node) or not can_be_walked(plane):
        return []
    cycles = math.prod(plane.window.padded(plane.spatial))
    is_faster = cycles < math.prod(node.result.shape[:-1] + node.window.size)
    return [Folding(0, source.shape[-1], cycles, parallel=True, whole_windows=True)] if is_faster else []


def _blocks(node: p.Reduce, folding: Folding, target: Target, source: Stream) -> list[Block]:
    plane = Plane.needed(node.window, node.sources[0].shape)
    assert plane
    windows = whole_windows(node.layer, source, plane, node.maximum)
    return [windows, parallel_reduce(node, windows.output)]


def parallel_reduce(node: p.Reduce, source: Stream) -> Block:
    """Each beat holds all the pixels for one of the result's."""
    result = result_stream(node, node.result.shape[-1])
    taps = source.lanes // result.lanes
    stages = max(ceil_log(taps), 1)
    generics = {"MAXIMUM": node.maximum, "TAPS": taps, "CHANNELS": result.lanes}
    generics |= {"IN_WIDTH": source.width, "IN_SIGNED": source.signed, "OUT_WIDTH": result.width}
    bits = (taps - 1) * result.bits
    logic = Logic(adders=bits, gates=bits * node.maximum, flops=max(bits, result.bits)) + pipeline(stages)
    about = f"the {'maximum' if node.maximum else 'sum'} of {taps} pixels, all at once"
    timing = Timing(source.beats, stages)
    return Block("parallel_reduce", node.layer, about, generics, [source], result, timing, logic=logic)


ENTITY = Entity(p.Reduce, _foldings, _blocks, parallel=True)
