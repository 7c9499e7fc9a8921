"""fxnn_threshold: an activation with few levels, and any normalization before it."""

from typing import Any

import numpy as np

from fxnn.formats.integers import extremes, least_width
from fxnn.graph import primitives as p
from fxnn.hardware.blocks.conversions.constants import words
from fxnn.hardware.blocks.entity import Entity, Folding, any_lanes, lanewise, result_stream
from fxnn.hardware.design import Block, Constant, Logic, Stream
from fxnn.hardware.targets.target import Target


def _blocks(node: p.Threshold, folding: Folding, target: Target, source: Stream) -> list[Block]:
    count = len(node.thresholds)
    result, flips = result_stream(node, source.lanes), np.minimum(node.directions, 0)
    compared = node.thresholds + flips  # `not x` is one less than -x.
    width = max(source.signed_width, least_width(*extremes(compared)))
    thresholds = words(compared.T, source.lanes, f"{count} for each channel", width=width)
    flipped = words(flips, source.lanes, "-1 where the result falls as the sum rises", "FLIP_STYLE", 1)
    generics: dict[str, Any] = {"COUNT": count, "BEATS": thresholds.beats, "WIDTH": width}
    generics |= {"THRESHOLDS": thresholds.constant, "FLIPS": flipped.constant}
    generics |= {"OUTCOMES": Constant(node.outputs.codes[None], result.width, "for each number of thresholds reached")}
    lane = Logic(
        adders=count * width, gates=width + count * result.width / 4, flops=source.width + count + result.width
    )
    logic = source.lanes * lane + thresholds.logic + flipped.logic
    about, memories = f"one of {count + 1} values, by thresholds", [thresholds.memory, flipped.memory]
    return [lanewise("threshold", node.layer, about, generics, source, result, 3, logic, memories)]


ENTITY = Entity(p.Threshold, any_lanes, _blocks)
