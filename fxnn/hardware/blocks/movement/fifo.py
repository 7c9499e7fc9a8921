"""fxnn_fifo: holds beats, and can send each run of them several times."""

from dataclasses import replace

import numpy as np

from fxnn.hardware.blocks.logic import counters
from fxnn.hardware.blocks.movement.ring import ring_delay
from fxnn.hardware.design import Block, Logic, Stream, Timing, repeated
from fxnn.hardware.targets.target import Target


def fifo(layer: str, source: Stream, target: Target, words: int = 1, repeats: int = 1) -> Block:
    runs, steps = source.beats // words, words * repeats
    needs, frees = repeated(np.arange(words), runs, steps), repeated(np.full(words, steps - 1), runs, steps)
    timing = Timing(source.beats * repeats, ring_delay(target), needs=(needs,), frees=frees)
    generics = {"WIDTH": source.bits}
    about = "holds beats until they are wanted"
    logic = Logic()
    if repeats > 1:
        generics |= {"WORDS": words, "REPEATS": repeats}
        about = f"holds the inputs for {repeats} passes"
        logic = counters(words, repeats)
    result = replace(source, size=source.size * repeats)
    generics |= target.generics
    frame = generics.get("WORDS", 1)
    return Block("fifo", layer, about, generics, [source], result, timing, logic=logic, ring_frame=frame)


def fifo_of_runs(layer: str, source: Stream, target: Target, words: int) -> Block:
    """It offers a run of beats only when all of it is there."""
    block = fifo(layer, source, target)
    generics = {**block.generics, "WORDS": words, "WHOLE": True}
    return replace(block, about="gathers a whole step", generics=generics, logic=counters(words), ring_frame=words)
