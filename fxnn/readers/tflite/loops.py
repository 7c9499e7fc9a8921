"""WHILE, as converters write a recurrent layer. Its body becomes one loop of ordinary layers."""

import math
from dataclasses import replace
from typing import Any

from fxnn._support.errors import FxnnError
from fxnn.model.building.builder import Value
from fxnn.model.building.cells import at_first_step
from fxnn.model.model import SourceLayer
from fxnn.readers.report import finite_float32
from fxnn.readers.tflite.cells import Cell
from fxnn.readers.tflite.counters import NOT_OVER_STEPS, Collected, Counted, Passes, Sequence
from fxnn.readers.tflite.flatbuffer import Constant, FileGraph
from fxnn.readers.tflite.operator import Operator
from fxnn.readers.tflite.steps import Steps
from fxnn.readers.tflite.variables import Past
from fxnn.readers.tflite.walking import UNKNOWN, Walker, Work

_WRITE_A_STEP = ("SLICE", "DYNAMIC_UPDATE_SLICE")


def run_while(outer: Walker, op: Operator, operands: list[Any]) -> list[Any] | None:
    if op.kind != "WHILE":
        return None
    work = outer.work
    condition, body = (work.file.graph(op.get(f"{role}SubgraphIndex")) for role in ("Cond", "Body"))
    if outer.graph is not work.file.main:
        raise FxnnError("a loop inside a loop is not supported. Use a plain recurrent layer.")
    if any(each is UNKNOWN for each in operands):
        _walked(work, body, [UNKNOWN] * len(operands))
        return []
    loop = _Loop(work, op, body, _passes(work, condition, op, operands))
    return loop.results(
        operands, [bool(outer.graph.readers(i)) or i in outer.graph.outputs for i in _outputs(outer, op)]
    )


def _outputs(outer: Walker, op: Operator) -> list[int]:
    return next(each.outputs for each in outer.graph.operators if each.options is op.options)


def _walked(work: Work, graph: FileGraph, inputs: list[Any]) -> tuple[list[Any], list[SourceLayer]]:
    """Returns its outputs and its lines of the summary. Those with a problem are added to the file's."""
    walker, owner, lines = Walker(work, graph), work.builder.origin[0], []
    walker.values |= dict(zip(graph.inputs, inputs, strict=True))
    for number, operator in enumerate(graph.operators):
        suffix = f"_{operator.kind.lower()}_{number}"
        if line := walker.run(owner + suffix, operator, suffix):
            lines.append(line)
    work.summary += [line for line in lines if line.problem]
    return list(map(walker.operand, graph.outputs)), lines


def _counter(start: Constant) -> Counted:
    return Counted(start, start.mapped(lambda values: values + 1))


def _passes(work: Work, condition: FileGraph, op: Operator, operands: list[Any]) -> int:
    body = work.file.graph(op.get("BodySubgraphIndex"))
    inputs = [
        _counter(each) if op.source(place).holds_indices and body.inputs[place] != body.outputs[place] else each
        for place, each in enumerate(operands)
    ]
    (passes,), _ = _walked(replace(work, summary=[]), condition, inputs)
    if not isinstance(passes, Passes) or passes.count < 1:
        raise FxnnError(NOT_OVER_STEPS)
    return passes.count


class _Loop:
    def __init__(self, work: Work, op: Operator, body: FileGraph, passes: int) -> None:
        self._work, self._op, self._body, self._passes = work, op, body, passes
        self._builder = work.builder

    def results(self, operands: list[Any], are_read: list[bool]) -> list[Any]:
        roles = [self._role(place) for place in range(len(operands))]
        x = next((each for each in operands if isinstance(each, Value)), None)
        if x is None or self._op.batch > 1 or any(isinstance(each, Steps) for each in operands):
            raise FxnnError(
                f"{NOT_OVER_STEPS} Convert it from keras.Input(..., batch_size=1)." if x else NOT_OVER_STEPS
            )
        inputs = [self._given(role, each, x) for role, each in zip(roles, operands)]
        signals = (each.steps if isinstance(each, Sequence) else each for each in inputs)
        feeds = [each.signal for each in signals if isinstance(each, Steps)]
        cell = Cell(self._builder, feeds[0] if feeds else next(each for each in inputs if isinstance(each, Value)))
        places = [place for place, role in enumerate(roles) if role == "state"]
        states = {place: f"state_{number}" for number, place in enumerate(places)}
        for place, name in states.items():
            inputs[place] = cell.state(name, math.prod(self._op.source(place).shape), inputs[place])
        outputs, lines = _walked(self._work, self._body, inputs)
        self._work.summary += [line for line in lines if line.parameters and not line.problem]
        if any(line.problem for line in lines):
            return []
        for place, name in states.items():
            cell.feed_back(name, outputs[place], self._op.source(place))
        cell.check()
        each = zip(roles, operands, outputs, are_read, self._op.results)
        return [self._result(role, first, last, is_read, tensor.shape) for role, first, last, is_read, tensor in each]

    def _role(self, place: int) -> str:
        index = self._body.inputs[place]
        kinds = {reader.kind for reader in self._body.readers(index)}
        if index == self._body.outputs[place]:
            return "sequence" if "GATHER" in kinds else "fixed"
        if self._op.source(place).holds_indices:
            return "counter"
        if not kinds and index not in self._body.outputs:
            return "last"
        is_written = kinds and kinds <= set(_WRITE_A_STEP) and self._op.source(place).shape[0] == self._passes
        return "collected" if is_written else "state"

    def _given(self, role: str, operand: Any, x: Value) -> Any:
        """What the body takes for it. For a state, that is what starts it."""
        builder, passes = self._builder, self._passes
        if role in ("counter", "collected", "last"):
            return _counter(operand) if role == "counter" else Collected()
        if role == "state":
            if isinstance(operand, Past):
                operand.variable.is_used = True
                builder.stateful.add(builder.origin[0])
                return None
            if isinstance(operand, Constant) and not operand.values.any():
                return None
            first = builder.constant(x, finite_float32(operand.values)) if isinstance(operand, Constant) else operand
            first = builder.reshape(first, (-1,), "_initial")
            return at_first_step(builder, first, (passes, first.shape[0]), "_initial")
        if not isinstance(operand, Value):
            return operand
        if role == "sequence":
            if math.prod(operand.shape) % passes:
                raise FxnnError(NOT_OVER_STEPS)
            return Sequence(Steps(builder.reshape(operand, (passes, -1), "_steps")))
        return Steps(builder.pick(builder.reshape(operand, (1, -1), "_row"), {0: [0] * passes}, "_repeated"))

    def _result(self, role: str, first: Any, last: Any, is_read: bool, shape: tuple[int, ...]) -> Any:
        if role == "counter":
            if not (isinstance(last, Counted) and last.counts_from(first.values.item() + 1)):
                raise FxnnError(NOT_OVER_STEPS)
            return first.mapped(lambda values: values + self._passes)
        if role in ("sequence", "fixed") or not is_read:
            return first
        steps = last.steps if isinstance(last, Collected) else last
        if not isinstance(steps, Steps) or (role == "collected") != isinstance(last, Collected):
            raise FxnnError(NOT_OVER_STEPS)
        x = self._builder.named(steps.signal)
        if role != "collected":
            x = self._builder.pick(x, {0: [self._passes - 1]}, "_last")
        x = self._op.shaped(x, shape, "_reshape")
        if isinstance(first, Past):
            first.variable.last_state = x
        return x
