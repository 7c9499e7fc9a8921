"""fxnn_threshold: an activation with few levels, and any normalization before it."""

import numpy as np

from fxnn.formats.integers import extremes, least_width
from fxnn.graph import primitives as p
from fxnn.hardware.blocks.conversions.constants import words
from fxnn.hardware.blocks.entity import Entity, Folding, any_lanes, one_input, result_stream
from fxnn.hardware.blocks.logic import pipeline
from fxnn.hardware.design import Block, Constant, Logic, Stream, Timing
from fxnn.hardware.targets.target import Target


def _blocks(node: p.Threshold, sources: list[Stream], folding: Folding, target: Target) -> list[Block]:
    (source,), count = sources, len(node.thresholds)
    result, flips = result_stream(node, source.lanes), np.minimum(node.directions, 0)
    compared = node.thresholds + flips  # `not x` is one less than -x.
    width = max(source.signed_width, least_width(*extremes(compared)))
    thresholds = words(compared.T, source.lanes, f"{count} for each channel", width=width)
    flipped = words(flips, source.lanes, "-1 where the result falls as the sum rises", "FLIP_STYLE", 1)
    generics = one_input(source, result) | {"COUNT": count, "BEATS": thresholds.beats, "WIDTH": width}
    generics |= {"THRESHOLDS": thresholds.constant, "FLIPS": flipped.constant}
    generics |= {"OUTCOMES": Constant(node.levels.codes[None], result.width, "for each number of thresholds reached")}
    lane = Logic(
        adders=count * width, gates=width + count * result.width / 4, flops=source.width + count + result.width
    )
    logic = source.lanes * lane + thresholds.logic + flipped.logic + pipeline(3)
    return [
        Block(
            "threshold",
            node.layer,
            f"one of {count + 1} levels, by thresholds",
            generics,
            [source],
            result,
            Timing(source.beats, 3),
            [thresholds.memory, flipped.memory],
            logic=logic,
        )
    ]


ENTITY = Entity(p.Threshold, any_lanes, _blocks)
