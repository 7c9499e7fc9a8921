"""Recurrent layers, made of ordinary ones. Gates are in Keras's order: i, f, c, o for an LSTM; z, r, h for a GRU."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from fxnn._support.errors import FxnnError
from fxnn._support.geometry import shape_text
from fxnn.model import operations as ops
from fxnn.model.activations import Activation
from fxnn.model.building.builder import Builder, Value
from fxnn.model.quantizers import Quantizer

_ADD, _SUBTRACT = ops.Sum((1, 1)), ops.Sum((1, -1))


class Cell(NamedTuple):
    kind: str  # lstm, rnn, gru; or gru_after, whose reset gate acts after the recurrent weights.
    input: ops.Linear
    recurrent: ops.Linear
    gate: Activation | None = None
    candidate: Activation | None = None
    output: Activation | None = None  # Of an LSTM's cell state.
    quantizers: Mapping[str, Quantizer] = {}  # By the names of the parts, in a model that came quantized.
    limit: Activation | None = None  # Clips an LSTM's cell state.


class Run(NamedTuple):
    """A cell's states at every step, in the order in which it ran."""

    builder: Builder
    states: list[Value]  # The hidden one, and an LSTM's cell state.
    prefix: str

    def last(self, index: int = 0) -> Value:
        steps, units = self.states[index].shape
        suffix = f"{self.prefix}_last{'_cell' if index else ''}"
        return self.builder.reshape(self.builder.pick(self.states[index], {0: [steps - 1]}, suffix), (units,), suffix)


def reversed_in_time(builder: Builder, x: Value, suffix: str) -> Value:
    return builder.pick(x, {0: range(x.shape[0])[::-1]}, suffix)


def run_cell(builder: Builder, cell: Cell, x: Value, initial: Sequence[Value | None] = (), prefix: str = "") -> Run:
    """x is (steps, channels). States that have no `initial` value start from zero."""
    if x.rank != 2:
        raise FxnnError(f"it takes steps and channels, but its input is {shape_text(x.shape)}. Reshape that first.")
    parts = _Parts(builder, cell, prefix)
    parts.starts = {
        name: at_first_step(builder, value, (x.shape[0], parts.units), f"{prefix}_initial_{name}")
        for name, value in zip(("hidden", "cell"), initial)
        if value
    }
    make = {"lstm": _lstm, "rnn": _simple, "gru": _gru, "gru_after": _gru}[cell.kind]
    return Run(builder, make(parts, parts.add("input", cell.input, x)), prefix)


def at_first_step(builder: Builder, value: Value, shape: tuple[int, int], suffix: str) -> Value:
    """An initial state, and then zeros. It is added to what the state gives."""
    if value.shape != shape[1:]:
        raise FxnnError(f"its initial state is {shape_text(value.shape)}, but it has {shape[1]} units.")
    return builder.pad(builder.reshape(value, (1, shape[1]), suffix), {0: (0, shape[0] - 1)}, suffix)


@dataclass
class _Parts:
    builder: Builder
    cell: Cell
    prefix: str
    starts: dict[str, Value] = field(default_factory=dict)  # Each holds a state's initial value, and then zeros.
    states: dict[str, Value] = field(default_factory=dict)

    @property
    def units(self) -> int:
        return len(self.cell.recurrent.matrix)

    def add(self, name: str, operation: ops.Operation, *inputs: Value, function: Activation | None = None) -> Value:
        part = self.builder.part(operation, inputs, f"{self.prefix}_{name}", function, self.cell.quantizers.get(name))
        if name in self.states:
            self.builder.feed_back(part, self.states[name])
        return part

    def previous(self, name: str, sums: Value) -> Value:
        """What the part of this name will have given one step earlier."""
        state = self.states[name] = self.add(f"previous_{name}", ops.State("", self.units), sums)
        return self.add(f"started_{name}", _ADD, state, self.starts[name]) if name in self.starts else state

    def share(self, name: str, x: Value, first: int, count: int = 1, function: Activation | None = None) -> Value:
        """Some of the gates that x holds side by side."""
        return self.add(name, ops.Slice(first * self.units, (first + count) * self.units), x, function=function)


def _simple(parts: _Parts, sums: Value) -> list[Value]:
    recurrent = parts.add("recurrent", parts.cell.recurrent, parts.previous("hidden", sums))
    return [parts.add("hidden", _ADD, sums, recurrent, function=parts.cell.candidate)]


def _lstm(parts: _Parts, sums: Value) -> list[Value]:
    cell = parts.cell
    hidden = parts.previous("hidden", sums)
    memory = parts.previous("cell", sums)
    gates = parts.add("gates", _ADD, sums, parts.add("recurrent", cell.recurrent, hidden))
    input_gate = parts.share("input_gate", gates, 0, function=cell.gate)
    forget_gate = parts.share("forget_gate", gates, 1, function=cell.gate)
    candidate = parts.share("candidate", gates, 2, function=cell.candidate)
    output_gate = parts.share("output_gate", gates, 3, function=cell.gate)
    kept = parts.add("kept", ops.Product(), forget_gate, memory)
    memory = parts.add(
        "cell", _ADD, kept, parts.add("added", ops.Product(), input_gate, candidate), function=cell.limit
    )
    shown = parts.add("shown", ops.Identity(), memory, function=cell.output) if cell.output else memory
    return [parts.add("hidden", ops.Product(), output_gate, shown), memory]


def _gru(parts: _Parts, sums: Value) -> list[Value]:
    """It gives candidate + update * (hidden - candidate), which takes one product fewer than the usual form."""
    cell = parts.cell
    hidden = parts.previous("hidden", sums)
    gate_count = 2 * parts.units
    if cell.kind == "gru_after":
        recurrent = parts.add("recurrent", cell.recurrent, hidden)
        for_gates = parts.share("recurrent_gates", recurrent, 0, 2)
    else:
        for_gates = parts.add("recurrent", _columns(cell.recurrent, slice(gate_count)), hidden)
    gates = parts.add("gates", _ADD, parts.share("input_gates", sums, 0, 2), for_gates)
    update = parts.share("update_gate", gates, 0, function=cell.gate)
    reset = parts.share("reset_gate", gates, 1, function=cell.gate)
    if cell.kind == "gru_after":
        recalled = parts.add("recalled", ops.Product(), reset, parts.share("recurrent_candidate", recurrent, 2))
    else:
        masked = parts.add("reset_hidden", ops.Product(), reset, hidden)
        recalled = parts.add("recalled", _columns(cell.recurrent, slice(gate_count, None)), masked)
    candidate = parts.add("candidate", _ADD, parts.share("input_candidate", sums, 2), recalled, function=cell.candidate)
    kept = parts.add("kept", ops.Product(), update, parts.add("difference", _SUBTRACT, hidden, candidate))
    return [parts.add("hidden", _ADD, candidate, kept)]


def _columns(linear: ops.Linear, columns: slice) -> ops.Linear:
    part = dense(linear.kernel[:, columns], None)
    return part if linear.steps is None else replace(part, steps=linear.steps[columns], width=linear.width)


def dense(kernel: np.ndarray, bias: np.ndarray | None) -> ops.Linear:
    return ops.Linear(np.ascontiguousarray(kernel), bias, kernel.shape[1])
