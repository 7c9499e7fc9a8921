"""LSTM, GRU and SimpleRNN, in one direction or in both."""

from typing import Any

import numpy as np

from fxnn._support.diagnostics import note
from fxnn._support.errors import FxnnError, warn
from fxnn.model import operations as ops
from fxnn.model.activations import Activation
from fxnn.model.building.builder import Value
from fxnn.model.building.cells import Cell, dense, reversed_in_time, run_cell
from fxnn.readers.keras.call import Call
from fxnn.readers.keras.lowerings import CURVES, RECTIFIERS, SYNONYMS, activation_name, elementwise, lowers

_GATES = {"LSTM": 4, "GRU": 3, "SimpleRNN": 1}
_LAYER = "return_sequences return_state go_backwards stateful"
_LAYER_INERT = "unroll zero_output_for_mask use_cudnn"
_CELL = "units activation recurrent_activation use_bias reset_after"
_CELL_INERT = "unit_forget_bias dropout recurrent_dropout seed implementation enable_caching_device"
_MERGES = {"sum": ops.Sum((1, 1)), "ave": ops.Sum((1, 1), 2), "mul": ops.Product()}


def _function(call: Call, option: str) -> Activation | None:
    name = activation_name(call, option)
    if name not in ("linear", *RECTIFIERS, *SYNONYMS, *CURVES):
        raise FxnnError(f"{option}={name!r:.60} is not supported. Use one of Keras's elementwise activations.")
    return None if name == "linear" else elementwise(call, name)


def _cell(call: Call, channels: int) -> Cell:
    kind = call.layer.kind.removesuffix("Cell")
    units = int(call["units"])
    if kind not in _GATES or call.layer.is_custom:
        raise FxnnError(f"a cell of the kind {call.layer.kind} is not supported. Use LSTM, GRU or SimpleRNN.")
    columns = _GATES[kind] * units
    resets_after = bool(call.get("reset_after"))
    kernel, recurrent = call.weight((channels, columns)), call.weight((units, columns))
    biases: list[np.ndarray | None] = [None, None]
    if call.get("use_bias", True):
        biases = [*call.weight((2, columns))] if resets_after else [call.weight((columns,)), None]
    call.check_all_weights_taken()
    name = {"LSTM": "lstm", "SimpleRNN": "rnn", "GRU": "gru_after" if resets_after else "gru"}[kind]
    gate, candidate = _function(call, "recurrent_activation"), _function(call, "activation")
    return Cell(name, dense(kernel, biases[0]), dense(recurrent, biases[1]), gate, candidate, candidate)


def _one_direction(call: Call, x: Value, initial: tuple[Value, ...], prefix: str = "") -> list[Value]:
    """Its output, and then the states if it returns them."""
    if call.layer.kind not in ("RNN", *_GATES) or call.layer.is_custom:
        raise FxnnError(f"{call.layer.kind} is not supported in it. Use LSTM, GRU or SimpleRNN.")
    if call.get("stateful"):
        call.builder.stateful.add(call.builder.origin[0])
        cause = f"layer {call.layer.name!r} is stateful, but `predict` starts each sample from a state of zero."
        remedy = "Network.stream and a stream's design carry the state on."
        warn(note("stateful", cause, remedy, layer=call.layer.name))
    of_cells = _cell_calls(call)
    x = reversed_in_time(call.builder, x, f"{prefix}_reversed") if call.get("go_backwards") else x
    if len(initial) not in (0, sum(1 + ("LSTM" in each.layer.kind) for each in of_cells)):
        raise FxnnError(f"it is given {len(initial)} initial states, which its cell does not have. Leave out any mask.")
    lasts: list[Value] = []
    for number, of_cell in enumerate(of_cells):
        cell = _cell(of_cell, x.shape[-1])
        own = initial[len(lasts) :][: 1 + (cell.kind == "lstm")]
        run = run_cell(call.builder, cell, x, own, f"{prefix}_{number}" if len(of_cells) > 1 else prefix)
        x, states = run.states[0], [run.last(index) for index in range(len(run.states))]
        lasts += states
    output = x if call.get("return_sequences") else states[0]
    results = [output, *lasts] if call.get("return_state") else [output]
    for wrapped in (call, *of_cells):  # No table checks what a Bidirectional or an RNN holds.
        wrapped.options.refuse_unread(but=f"{_LAYER_INERT} {_CELL_INERT}".split())
        wrapped.check_is_float()
    return results


def _cell_calls(call: Call) -> list[Call]:
    """A stack of cells gives what as many layers would."""
    if call.layer.kind != "RNN":
        return [call]
    cell = call["cell"]
    entries = cell["config"]["cells"] if cell["class_name"] == "StackedRNNCells" else [cell]
    calls = [call.inner(entry, call.other_weights[: _weight_count(entry)]) for entry in entries]
    if not any(each.layer.is_custom for each in calls):
        call.check_all_weights_taken()
    return calls


def _weight_count(entry: dict[str, Any]) -> int:
    """Of a recurrent layer or a cell."""
    config = entry["config"]
    inner = config.get("cells") or [config["cell"]] if {"cell", "cells"} & config.keys() else []
    return sum(map(_weight_count, inner)) or 2 + bool(config.get("use_bias", True))


@lowers("LSTM GRU SimpleRNN", f"{_LAYER} {_CELL}", inert=f"{_LAYER_INERT} {_CELL_INERT}")
@lowers("RNN", f"{_LAYER} cell", inert=_LAYER_INERT)
def _recurrent(call: Call, x: Value, *initial: Value) -> list[Value]:
    output, *states = _one_direction(call, x, initial)
    return [call.builder.named(output), *states]


@lowers("Bidirectional", "layer backward_layer", merge_mode=("concat", *_MERGES, None))
def _bidirectional(call: Call, x: Value, *initial: Value) -> list[Value]:
    weights = call.layer.weights
    half = len(initial) // 2
    ahead = call["layer"]
    turned = ahead | {"config": ahead["config"] | {"go_backwards": not ahead["config"].get("go_backwards")}}
    count = _weight_count(ahead)
    forward, *forward_states = _one_direction(call.inner(ahead, weights[:count]), x, initial[:half], "_forward")
    behind = call.inner(call.get("backward_layer", turned), weights[count:])
    backward, *backward_states = _one_direction(behind, x, initial[half:], "_backward")
    if backward.rank == 2:
        backward = reversed_in_time(call.builder, backward, "_backward_in_order")
    outputs = [forward, backward]
    mode = call.options.get("merge_mode", "concat")
    if mode == "concat":
        outputs = [call.builder.named(call.builder.part(ops.Concatenate(forward.rank - 1), outputs, "_both"))]
    elif mode:
        outputs = [call.builder.named(call.builder.part(_MERGES[mode], outputs, "_both"))]
    return [*outputs, *forward_states, *backward_states]
