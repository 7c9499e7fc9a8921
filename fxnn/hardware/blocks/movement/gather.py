"""fxnn_gather: each lane of a beat is one of the input's, or zero."""

from dataclasses import replace

import numpy as np

from fxnn.hardware.blocks.logic import counters
from fxnn.hardware.design import Block, Constant, Logic, Stream, Timing, Trait


def gather(layer: str, about: str, source: Stream, picks: np.ndarray, group: int = 1, words: int = 1) -> Block:
    """The rows of `picks` take turns, each for so many beats. A pick is a `group` of lanes, or -1 for zeros."""
    turns, count = picks.shape
    result = replace(source, size=source.beats * count * group, lanes=count * group)
    generics = {"IN_LANES": source.lanes // group, "OUT_LANES": count, "WIDTH": source.width * group}
    chosen = {"PICKS": Constant(picks, 31, "for each lane of the result, that of the input; -1 for zero")}
    logic = Logic()
    if turns > 1:
        generics |= {"TURNS": turns, "WORDS": words}
        logic = counters(words, turns) + Logic(gates=(turns - 1) * result.bits)
    timing, traits = Timing(source.beats), Trait.NEEDS_NO_SKID
    return Block("gather", layer, about, generics | chosen, [source], result, timing, logic=logic, traits=traits)
