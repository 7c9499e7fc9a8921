"""TFLite's fused LSTM."""

from dataclasses import replace
from typing import Any

import numpy as np

from fxnn._support.errors import FxnnError
from fxnn.model.activations import Curve
from fxnn.model.building.builder import Value
from fxnn.model.building.cells import Cell, dense, run_cell
from fxnn.model.operations import Linear
from fxnn.model.quantizers import Grid
from fxnn.readers.lowering_table import refuse_operands_past
from fxnn.readers.report import finite_float32
from fxnn.readers.tflite.flatbuffer import ACTIVATIONS, Constant
from fxnn.readers.tflite.operator import FUNCTIONS, BatchError, Operator, lowers
from fxnn.readers.tflite.operators.linear import matrix_of

# Where the operands lie. Each of the first three is followed by those of the other gates.
_INPUT_WEIGHTS, _RECURRENT_WEIGHTS, _BIASES, HIDDEN, _CELL = 1, 5, 12, 18, 19
_OPERANDS = 24
_EXTRAS = {"peepholes": slice(9, 12), "a projection": slice(16, 18), "layer normalization": slice(20, 24)}


@lowers(
    "UNIDIRECTIONAL_SEQUENCE_LSTM",
    "FusedActivationFunction CellClip TimeMajor",
    inert="ProjClip AsymmetricQuantizeInputs",  # There is no projection, and float activations are not rounded.
)
def _lstm(op: Operator, *operands: Any) -> Value:
    refuse_operands_past(_OPERANDS, operands)
    extras = [name for name, where in _EXTRAS.items() if any(item is not None for item in operands[where])]
    if operands[_INPUT_WEIGHTS] is None:
        extras.append("no input gate")
    if op.get("TimeMajor"):
        extras.append("time as its first axis")
    if extras:
        raise FxnnError(f"an LSTM with {extras[0]} is not supported. Convert a plain Keras LSTM.")
    weights = (_weights(op, operands, _INPUT_WEIGHTS, 0), _weights(op, operands, _RECURRENT_WEIGHTS, HIDDEN))
    function = ACTIVATIONS[op.get("FusedActivationFunction")]
    clip = op.get("CellClip")
    initial = [_initial(op, operands[0], operands[index]) for index in (HIDDEN, _CELL)]
    if not (hidden := op.result.grid()):
        curve = None if function == "NONE" else FUNCTIONS[function]
        # With tanh, a cell state grows by less than 1 in a step.
        can_reach_clip = function != "TANH" or operands[0].shape[0] > clip or initial[1] is not None
        limit = Curve("clip", (-clip, clip)) if clip > 0 and can_reach_clip else None
        cell = Cell("lstm", *weights, Curve("sigmoid"), curve, curve, limit=limit)
    elif any(initial):
        raise FxnnError("an int8 LSTM with an initial state is not supported. Give the float model.")
    elif function == "TANH":
        curves = (Curve("tflite_sigmoid"), Curve("tflite_tanh"), Curve("tflite_tanh"))
        cell = Cell("lstm", *weights, *curves, _grids(op, hidden, clip))
    else:
        raise FxnnError(f"an int8 LSTM with the activation {function} is not supported. Give the float model.")
    return op.builder.named(run_cell(op.builder, cell, operands[0], initial).states[0])


def _initial(op: Operator, x: Value, state: Any) -> Value | None:
    """A state that is a variable, and so starts at zero, is None."""
    if state is None or isinstance(state, Value):
        return state
    if not isinstance(state, Constant) or (state.values != state.values[0]).any():
        raise BatchError("its initial state differs from sample to sample.")
    return op.builder.constant(x, finite_float32(state.values[0])) if state.values.any() else None


def _weights(op: Operator, operands: tuple[Constant, ...], first: int, source: int) -> Linear:
    """The four gates side by side."""
    gates = [matrix_of(op, operands[index], op.sources[index], op.sources[source]) for index in range(first, first + 4)]
    stored = operands[_BIASES : _BIASES + 4] if first == _INPUT_WEIGHTS else ()
    biases: list[Any] = [op.bias(own, codes, op.sources[0]) for own, (_, codes) in zip(stored, gates)]
    linear = dense(np.hstack([kernel for kernel, _ in gates]), np.concatenate(biases) if biases else None)
    steps = [codes.steps for _, codes in gates if codes]
    return linear.quantized(np.hstack(steps), 8) if steps else linear


def _grids(op: Operator, hidden: Grid, clip: float) -> dict[str, Grid]:
    """Products are rescaled by TFLite's rule. Sums only saturate, and the curves give whole codes."""
    state = op.sources[_CELL]
    assert state and state.type == "int16"
    sums, memory = (
        Grid.whole(scale, 16, True, rounding="half_away", rule="tflite") for scale in (2.0**-12, state.scales[0])
    )
    most = int(min(clip / memory.scale, memory.high))
    clipped = replace(memory, low=-most, high=most) if clip > 0 else memory
    fractions = Grid.whole(2.0**-15, 16, True, rule="onnx")
    return {
        **dict.fromkeys(("input", "recurrent"), sums),
        "gates": replace(sums, rule="onnx"),
        **dict.fromkeys(("input_gate", "forget_gate", "candidate", "output_gate", "shown"), fractions),
        **dict.fromkeys(("kept", "added"), memory),
        "cell": replace(clipped, rule="onnx"),
        "hidden": hidden,
    }
