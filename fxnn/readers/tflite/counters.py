"""The counters of a WHILE loop, and the lists of steps that it reads and writes by them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fxnn._support.errors import FxnnError
from fxnn.readers.tflite.constants import folded
from fxnn.readers.tflite.flatbuffer import Constant
from fxnn.readers.tflite.operator import Operator
from fxnn.readers.tflite.operators.shapes import RESHAPES
from fxnn.readers.tflite.steps import Steps

NOT_OVER_STEPS = (
    "fxnn follows a WHILE only if it makes one pass for each step of a sequence of a fixed length, with no mask. "
    "Use a plain recurrent layer."
)
_KEEP_COUNTING = (*RESHAPES, "ADD", "SUB", "CAST", "CONCATENATION", "PACK", "STRIDED_SLICE")


@dataclass(frozen=True)
class Counted:
    """Integers that change by the same amount in every pass."""

    first: Constant
    second: Constant

    def counts_from(self, start: int) -> bool:
        """Whether its first entry goes up from there in ones, and no other changes."""
        first, change = self.first.values.reshape(-1), (self.second.values - self.first.values).reshape(-1)
        return bool(first[0] == start and change[0] == 1 and not change[1:].any())


@dataclass(frozen=True)
class Passes:
    """A condition that holds so many times."""

    count: int


@dataclass(frozen=True)
class Sequence:
    """A tensor of which each pass reads one step."""

    steps: Steps


@dataclass(frozen=True)
class Collected:
    """A tensor into which each pass writes one step, or a part of it. It has the `steps` once that is written."""

    part: str = "whole"  # Or the steps that are "earlier" or "later" than this pass's.
    steps: Steps | None = None


OF_A_LOOP = (Counted, Passes, Sequence, Collected)


def on_counters(op: Operator, operands: list[Any]) -> Any:
    """For an operator that reads any of those."""
    match op.kind, operands:
        case "LESS", [Counted() as counter, Constant() as limit] if counter.counts_from(counter.first.values.item()):
            return Passes(int(limit.values.item() - counter.first.values.item()))
        case "LOGICAL_AND", [Passes() as one, Passes() as other]:
            return Passes(min(one.count, other.count))
        case "GATHER", [Sequence() as sequence, Counted() as index] if index.counts_from(0):
            shape = op.source().shape
            if np.prod(shape[: op.get("Axis")]) == 1 and shape[op.get("Axis")] == sequence.steps.signal.shape[0]:
                return sequence.steps
        case "SLICE", [Collected("whole"), Constant() as begins, Counted() as sizes]:
            if sizes.counts_from(0) and not begins.values.any():
                return Collected("earlier")
        case "SLICE", [Collected("whole"), Counted() as begins, Constant() as sizes]:
            if begins.counts_from(1) and sizes.values[0] < 0:
                return Collected("later")
        case "CONCATENATION", [Collected("earlier"), Steps() as steps, Collected("later")] if not op.get("Axis"):
            return Collected(steps=steps)
        case "DYNAMIC_UPDATE_SLICE", [Collected("whole"), Steps() as steps, Counted() as at] if at.counts_from(0):
            return Collected(steps=steps)
        case kind, _ if kind in _KEEP_COUNTING and all(isinstance(each, Counted | Constant) for each in operands):
            passes = [(each.first, each.second) if isinstance(each, Counted) else (each, each) for each in operands]
            return Counted(*(folded(op, *constants) for constants in zip(*passes)))
    raise FxnnError(NOT_OVER_STEPS)
