"""Variables, in which a model of a stream keeps its past from one call to the next.

A *delay line* holds the last rows of a signal, and becomes the zeros before a causal window. Any other variable is
the state of a recurrent cell, and becomes a state of a loop.
"""

import math
from dataclasses import dataclass, replace
from graphlib import TopologicalSorter
from typing import Any

import numpy as np
import scipy

from fxnn._support.errors import FxnnError
from fxnn.model.building.builder import Builder, Value
from fxnn.model.operations import Identity, Reshape
from fxnn.readers.tflite.cells import Cell
from fxnn.readers.tflite.flatbuffer import Constant, FileGraph, FileOperator, FileTensor
from fxnn.readers.tflite.operator import FUSED, Operator
from fxnn.readers.tflite.operators.shapes import RESHAPES, SLICES
from fxnn.readers.tflite.steps import Steps, rows_taken
from fxnn.readers.tflite.walking import UNKNOWN, Walker

VARIABLE_KINDS = ("CALL_ONCE", "VAR_HANDLE", "READ_VARIABLE", "ASSIGN_VARIABLE")
_CONVERSIONS = ("QUANTIZE", "DEQUANTIZE")
_OF_A_DELAY_LINE = {"READ_VARIABLE", "ASSIGN_VARIABLE", "CONCATENATION", *SLICES, *RESHAPES, *_CONVERSIONS}
_NOT_FOLLOWED = (
    "a variable must hold the last steps of a signal, each once, or the state of a recurrent cell, and be written "
    "once in a call. If you have the model from before it was made to stream, give that one."
)


@dataclass(eq=False)
class Variable:
    name: str
    initial: Constant | None = None
    is_used: bool = False  # In this call, so far.
    is_written: bool = False
    signal: Value | None = None  # Whose last rows it holds, if it is a delay line.
    last_state: Value | None = None  # Of the WHILE whose state it starts.


@dataclass(frozen=True)
class Past:
    """What a variable holds when a call starts, or its newest values."""

    variable: Variable
    tensor: FileTensor  # The first on its way that has codes, or else the variable's own.


def _name_of(operator: FileOperator | Operator) -> str:
    names = (operator.options.get(option) or b"" for option in ("Container", "SharedName"))
    return b"/".join(filter(None, names)).decode(errors="replace")


def written_variables(graph: FileGraph) -> dict[int, str]:
    """By the tensors that are their handles. One that no call writes is a constant."""
    names = {each.outputs[0]: _name_of(each) for each in graph.operators if each.kind == "VAR_HANDLE"}
    written = {names.get(each.inputs[0]) for each in graph.operators if each.kind == "ASSIGN_VARIABLE"}
    return {handle: name for handle, name in names.items() if name in written}


def in_groups(graph: FileGraph) -> list[list[int]]:
    """The operators' numbers, in an order that keeps together those between reading a variable and writing it."""
    handles, count = written_variables(graph), len(graph.operators)
    if not handles:
        return [[number] for number in range(count)]
    makers = {index: number for number, each in enumerate(graph.operators) for index in each.outputs}
    edges = [(makers[i], number) for number, each in enumerate(graph.operators) for i in each.inputs if i in makers]
    first_uses: dict[str, int] = {}
    for number, each in enumerate(graph.operators):
        if each.kind in ("READ_VARIABLE", "ASSIGN_VARIABLE") and each.inputs[0] in handles:
            first = first_uses.setdefault(handles[each.inputs[0]], number)
            edges += [(first, number), (number, first)]
    links = scipy.sparse.coo_array((np.ones(len(edges)), np.transpose(edges)), (count, count))
    labels = scipy.sparse.csgraph.connected_components(links, connection="strong")[1].tolist()
    groups: dict[int, list[int]] = {}
    needs: dict[int, set[int]] = {label: set() for label in labels}
    for number, label in enumerate(labels):
        groups.setdefault(label, []).append(number)
    for maker, reader in edges:
        needs[labels[reader]] |= {labels[maker]} - {labels[reader]}
    order = TopologicalSorter(needs).static_order()
    return sorted((groups[label] for label in order), key=lambda group: graph.operators[group[0]].kind != "CALL_ONCE")


def is_a_cell(operators: list[FileOperator]) -> bool:
    """For one of those groups."""
    kinds = {operator.kind for operator in operators}
    is_a_delay_line = "CONCATENATION" in kinds and kinds <= _OF_A_DELAY_LINE
    return len(operators) > 1 and "WHILE" not in kinds and not is_a_delay_line


class Variables:
    """The handler of the operators that read and write them."""

    def __init__(self, written: set[str]) -> None:
        self._written = written
        self._by_name: dict[str, Variable] = {}
        self.cell: Cell | None = None  # The one whose operators are being followed.

    def __call__(self, walker: Walker, op: Operator, operands: list[Any]) -> list[Any] | None:
        match op.kind, operands:
            case "CALL_ONCE", _:
                return self._set_at_the_start(walker, op)
            case "VAR_HANDLE", _:
                return [self._by_name.setdefault(_name_of(op), Variable(_name_of(op)))]
            case "READ_VARIABLE", [variable]:
                return [self._read(op, variable)]
            case "ASSIGN_VARIABLE", [variable, value]:
                if walker.graph is walker.work.file.main:
                    self._write(op, variable, value)
                else:
                    variable.initial = value
                return [None]
        if op.kind in VARIABLE_KINDS:
            raise FxnnError(_NOT_FOLLOWED)
        if op.kind == "WHILE" or not any(isinstance(each, Past) for each in operands):
            return None
        return [] if any(each is UNKNOWN for each in operands) else [_from_the_past(op, operands)]

    @property
    def are_followed(self) -> bool:
        """Whether each that a layer depends on was written as fxnn took it to be."""
        return all(each.is_written for each in self._by_name.values() if each.is_used)

    def _set_at_the_start(self, walker: Walker, op: Operator) -> list[Any]:
        if walker.graph is not walker.work.file.main:
            raise FxnnError(_NOT_FOLLOWED)
        inner = Walker(walker.work, walker.work.file.graph(op.get("InitSubgraphIndex")))
        for operator in inner.graph.operators:
            if (line := inner.run("", operator)) and line.problem:
                raise FxnnError(f"its {operator.kind}: {line.problem}")
        return [None]

    def _read(self, op: Operator, variable: Variable) -> Any:
        if variable.name not in self._written and variable.initial:
            return variable.initial
        if variable.is_written or variable.name not in self._written:
            raise FxnnError(_NOT_FOLLOWED)
        op.builder.stateful.add(op.builder.origin[0])
        if variable.initial and variable.initial.values.any():
            raise FxnnError(f"the variable {variable.name!r} does not start at zero, as a stream does. Start it there.")
        if self.cell:
            variable.is_used = True
            return self.cell.state(self._state_name(variable), math.prod(op.result.shape))
        return Past(variable, op.result)

    def _state_name(self, variable: Variable) -> str:
        return f"state_{list(self._by_name).index(variable.name)}"

    def _write(self, op: Operator, variable: Variable, value: Any) -> None:
        if value is UNKNOWN:
            return
        is_newest = (
            isinstance(value, Steps) and not value.lag and _is_the_same(op.builder, value.signal, variable.signal)
        )
        if self.cell and isinstance(value, Steps) and not variable.is_written:
            self.cell.feed_back(self._state_name(variable), value, op.source(1))
        elif variable.is_written or not (is_newest or value is variable.last_state):
            raise FxnnError(_NOT_FOLLOWED)
        variable.is_written = True


def _is_the_same(builder: Builder, x: Value, earlier: Value | None) -> bool:
    """But for its shape, and for the QUANTIZE with which an int8 model reads a variable of floats."""
    layer = x.layer
    while earlier and layer is not earlier.layer:
        if not layer.inputs or layer.activation or not isinstance(layer.operation, Identity | Reshape):
            return False
        layer = builder.source_of(layer)
    return earlier is not None


def _from_the_past(op: Operator, operands: list[Any]) -> Past | Steps:
    match op.kind, operands:
        case kind, [Past() as past, *_] if kind in RESHAPES:
            return past
        case kind, [Past() as past] if kind in _CONVERSIONS and op.result.has_codes_like(past.tensor):
            return past if past.tensor.grid() else replace(past, tensor=op.result)
        case kind, [Past() as past, *limits] if kind in SLICES:
            if (taken := rows_taken(op, limits, 1)) and taken.stop == math.prod(op.source().shape):
                return past
        case "CONCATENATION", [Past() as past, Steps() as new] if not op.get(FUSED):
            rows, rest = divmod(math.prod(op.source().shape), new.row_size)
            is_along_time = math.prod(op.source().shape[: op.get("Axis")]) == 1 and not rest
            is_whole = new == Steps(new.signal, new.rows, new.rows) and past.variable.signal in (None, new.signal)
            has_one_grid = op.result.has_codes_like(past.tensor) and op.result.has_codes_like(op.source(1))
            if (
                is_along_time
                and is_whole
                and has_one_grid
                and bool(past.tensor.grid()) <= bool(op.result.grid() or new.signal.layer.quantizer)
            ):
                past.variable.signal, past.variable.is_used = new.signal, True
                return replace(new, rows=rows + new.rows, lead=rows)
    raise FxnnError(_NOT_FOLLOWED)
