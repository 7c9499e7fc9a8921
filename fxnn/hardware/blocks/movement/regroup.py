"""fxnn_serializer and fxnn_deserializer: fewer or more values in a beat."""

import math
from dataclasses import replace

import numpy as np

from fxnn.hardware.blocks.logic import counters, pipeline
from fxnn.hardware.design import Block, Logic, Stream, Timing, repeated


def regroup(layer: str, source: Stream, lanes: int, run: int = 0) -> Block:
    """Each `run` of values starts a new beat, and is padded to fill its last. Without one, nothing needs padding."""
    run = run or max(lanes, source.lanes)
    beats_in, beats_out = math.ceil(run / source.lanes), math.ceil(run / lanes)
    runs = source.beats // beats_in
    result = replace(source, size=runs * beats_out * lanes, lanes=lanes)
    about = f"from {source.lanes} to {lanes} values a beat"
    if source.lanes < min(lanes, run):
        parts = lanes // source.lanes
        needs = None if beats_in % parts == 0 else repeated(np.arange(beats_in), runs, beats_out * parts)
        timing = Timing(result.beats * parts, 1, repeated(parts - 1, result.beats, parts), (needs,))
        generics = {"PARTS": parts, "TOTAL": beats_in, "WIDTH": source.bits}
        logic = Logic(flops=result.bits) + counters(parts, 1 if needs is None else beats_in) + pipeline(2)
        return Block("deserializer", layer, about, generics, [source], result, timing, logic=logic)
    parts = math.ceil(source.lanes / lanes)
    timing = Timing(result.beats, 1, needs=(repeated(np.arange(0, beats_out, parts), runs, beats_out),))
    generics = {"PARTS": parts, "TOTAL": beats_out, "WIDTH": result.bits}
    if spare := parts * result.bits - source.bits:
        generics["SPARE"] = spare
    logic = serializer_logic(source.bits, parts) + counters(beats_in)
    return Block("serializer", layer, about, generics, [source], result, timing, logic=logic)


def lanes_between(source: Stream, lanes: int, run: int, interval: int) -> int:
    """One block cannot go from any number of lanes to any other. This is the narrowest step that keeps up."""
    common, multiple = math.gcd(source.lanes, lanes), math.lcm(source.lanes, lanes)
    if not run or source.lanes == lanes:
        return common if source.size <= common * interval else multiple
    whole_run = _rounded_up(run, source.lanes)
    if whole_run == source.lanes:
        return whole_run
    if _rounded_up(run, lanes) <= common * interval:
        return common
    return multiple if _rounded_up(run, multiple) <= source.lanes * interval else whole_run


def _rounded_up(count: int, step: int) -> int:
    return math.ceil(count / step) * step


def serializer_logic(bits: int, parts: int) -> Logic:
    return Logic(gates=bits - bits / parts, flops=bits) + counters(parts) + pipeline(2)
