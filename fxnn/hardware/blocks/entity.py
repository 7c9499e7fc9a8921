"""What an entity's module says of it, and helpers that those modules share."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from fxnn._support.errors import FxnnError
from fxnn.graph import primitives as p
from fxnn.graph.tensor import Tensor
from fxnn.hardware.blocks.logic import pipeline
from fxnn.hardware.design import Block, Constant, Logic, Memory, Multipliers, Stream, Timing
from fxnn.hardware.targets.target import Target


class Folding(NamedTuple):
    """One way to build a primitive."""

    multipliers: int
    lanes: int  # Of its input.
    cycles: int
    parallel: bool = False  # A block of another kind, which takes a whole pixel or window in each beat.
    at_once: int = 1  # Sums that a dot works on together,
    groups: int = 1  # and the groups that they span.
    out_lanes: int = 1
    terms: int = 0  # Inputs that each sum takes at a time, if they are regrouped to a number that divides nothing.
    whole_windows: bool = False  # They are cut from a whole window, since one pixel has too few.
    pixels: int = 1  # That a dot works on together.
    given_up: int = 0  # Multipliers in DSP blocks whose products a dot makes in logic instead.
    digit_width: int = 0  # The bits of its factor that a slow rescaler takes in a step.
    area: float = 0  # Of a dot, roughly, in LUTs, as if it had no DSP blocks. It serves to compare its foldings.

    @property
    def cost(self) -> tuple[float, ...]:
        return (
            self.multipliers,
            bool(self.terms),
            self.whole_windows,
            self.pixels,
            self.digit_width or math.inf,
            *self[1:],
        )


class Entity(NamedTuple):
    """How one VHDL entity builds a primitive."""

    primitive: type[p.Primitive]
    foldings: Callable[[Any, Target], Iterable[Folding]]
    # Given the node, a folding, the target and a stream for each source. Buffers come first; the last gives the result.
    blocks: Callable[..., list[Block]]
    parallel: bool = False  # As in its foldings.
    follows_lanes: bool = False  # Lanes cost so little that it takes as many as come.
    widened: Callable[[Any, tuple[Tensor, ...]], p.Primitive] | None = None  # If reloadable sums change more of it.


@cache
def divisors(number: int) -> list[int]:
    small = [n for n in range(1, math.isqrt(number) + 1) if number % n == 0]
    return sorted({*small, *(number // n for n in small)})


def lane_foldings(node: p.Primitive, channels: int = 0, values: int = 0, multipliers_each: int = 0) -> list[Folding]:
    """Any share of a pixel's channels in a beat. By default, the work is one pass over the larger tensor."""
    source = node.sources[0]
    values = max(values, source.size, node.result.size)
    lanes = divisors(channels or source.shape[-1])
    return [Folding(multipliers_each * count, count, values // count) for count in lanes]


def any_lanes(node: p.Primitive, target: Target) -> list[Folding]:
    return lane_foldings(node)


def result_stream(node: p.Primitive, lanes: int) -> Stream:
    return Stream(node.result.size, lanes, node.result.width, node.result.signed)


def one_input(source: Stream, result: Stream) -> dict[str, Any]:
    return {"LANES": source.lanes, "IN_WIDTH": source.width, "IN_SIGNED": source.signed, "OUT_WIDTH": result.width}


def lanewise(
    kind: str,
    layer: str,
    about: str,
    generics: dict[str, Any],
    source: Stream,
    result: Stream,
    stages: int,
    logic: Logic,
    memories: Sequence[Memory] = (),
    multipliers: Multipliers | None = None,
    adders: int = 0,
) -> Block:
    """Returns a block that takes each lane through so many stages. It adds the formats' generics and the handshake."""
    generics = one_input(source, result) | generics
    timing = Timing(source.beats, stages)
    logic += pipeline(stages)
    return Block(
        kind, layer, about, generics, [source], result, timing, memories, multipliers, logic=logic, adders=adders
    )


def two_inputs(a: Stream, b: Stream, result: Stream) -> dict[str, Any]:
    formats = {"A_WIDTH": a.width, "A_SIGNED": a.signed, "B_WIDTH": b.width, "B_SIGNED": b.signed}
    return {"LANES": a.lanes} | formats | {"OUT_WIDTH": result.width}


def number(value: int, width: int, description: str) -> Constant:
    return Constant(np.array([[value]], object), width, description)


def check_reloadable_width(layer: str, width: int, limit: int) -> None:
    if width > limit:
        raise FxnnError(
            f"layer {layer!r}: to be reloadable its sums need {width} bits, past the limit of {limit} there. "
            "Use narrower weights or inputs."
        )
