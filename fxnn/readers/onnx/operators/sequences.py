"""ONNX's recurrent operators, and those that attention and its normalization need."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fxnn._support.errors import FxnnError
from fxnn.model import operations as ops
from fxnn.model.activations import Activation, Curve, Rectifier
from fxnn.model.building.attention import HIDDEN_SCORE, masked, normalized
from fxnn.model.building.builder import Value
from fxnn.model.building.cells import Cell, dense, reversed_in_time, run_cell
from fxnn.model.building.functions import probed
from fxnn.readers.lowering_table import refuse_operands_past
from fxnn.readers.onnx.node import Constant, Node, lowers, per_sample
from fxnn.readers.report import finite_float32

RECURRENT = ("LSTM", "GRU", "RNN", "DynamicQuantizeLSTM")
_GATE_ORDER = {"LSTM": [0, 2, 3, 1], "GRU": [0, 1, 2], "RNN": [0]}  # Where ONNX has each of Keras's gates.
_USUAL_FUNCTIONS = {"LSTM": ["Sigmoid", "Tanh", "Tanh"], "GRU": ["Sigmoid", "Tanh"], "RNN": ["Tanh"]}
RECURRENT_OPTIONS = "activations activation_alpha activation_beta layout"
DIRECTIONS = ("forward", "reverse", "bidirectional")
_NO_CHOICES = "masks and choices that depend on the input are not supported. Export the model without them."
_Operand = Value | np.ndarray | None


def _functions(node: Node, directions: int) -> Iterator[Activation | None]:
    alphas, betas = iter(node.get("activation_alpha", [])), iter(node.get("activation_beta", []))
    for name in node.get("activations", _USUAL_FUNCTIONS[node.kind] * directions):
        name = name.decode() if isinstance(name, bytes) else name
        if name.lower() in ("sigmoid", "tanh", "softsign", "softplus"):
            yield Curve(name.lower())
        elif name in ("Relu", "LeakyRelu"):
            yield Rectifier(np.array([next(alphas, 0.01) if name == "LeakyRelu" else 0], np.float32))
        elif name == "HardSigmoid":
            yield Curve("hard_sigmoid", (next(alphas, 0.2), next(betas, 0.5)))
        elif name == "Affine" and (next(alphas, 1), next(betas, 0)) == (1, 0):
            yield None
        else:
            raise FxnnError(f"the activation {name} is not supported in it. Use Sigmoid, HardSigmoid, Tanh or Relu.")


def _cells(node: Node, weights: np.ndarray, recurrent: np.ndarray, bias: Constant) -> Iterator[Cell]:
    order = _GATE_ORDER[node.kind]
    functions = _functions(node, len(weights))
    kind = "gru_after" if node.get("linear_before_reset") else node.kind.lower()

    def as_keras(array: np.ndarray) -> np.ndarray:
        return finite_float32(array.reshape(len(order), -1, *array.shape[1:])[order].reshape(array.shape).T)

    for direction in range(len(weights)):
        first, second = (None, None) if bias is None else map(as_keras, bias[direction].reshape(2, -1))
        if first is not None and kind != "gru_after":
            first, second = first + second, None
        own = [next(functions) for _ in _USUAL_FUNCTIONS[node.kind]]
        gate, candidate, output = (*own, None)[:3] if len(own) > 1 else (None, own[0], None)
        linears = [dense(as_keras(weights[direction]), first), dense(as_keras(recurrent[direction]), second)]
        for place in node.codes.keys() & {1, 2}:
            steps, width = node.codes[place]
            linears[place - 1] = linears[place - 1].quantized(as_keras(steps[direction]), width)
        yield Cell(kind, linears[0], linears[1], gate, candidate, output)


def _initial(node: Node, x: Value, given: _Operand, direction: int) -> Value | None:
    axis = node.get("layout", 0)
    if isinstance(given, Value):
        return node.builder.viewed(node.builder.pick(given, {axis: [direction]}, "_initial"), given.shape[-1:])
    if given is None or not given.any():
        return None
    rows = finite_float32(given.take(direction, axis))
    if (rows != rows[0]).any():
        raise FxnnError("its initial state differs from sample to sample. Export the model for a batch of one.")
    return node.builder.constant(x, rows[0])


def _stacked(node: Node, values: list[Value], axis: int) -> Value:
    """Along a new axis for the directions."""
    shape = (*values[0].shape[:axis], len(values), *values[0].shape[axis:])
    joined = node.builder.part(ops.Concatenate(axis), values, "_both") if len(values) > 1 else values[0]
    return node.builder.viewed(node.builder.named(joined), shape)


# The weights give the number of units.
@lowers("LSTM RNN", RECURRENT_OPTIONS, inert="hidden_size", direction=DIRECTIONS)
@lowers("GRU", RECURRENT_OPTIONS + " linear_before_reset", inert="hidden_size", direction=DIRECTIONS)
def _recurrent(node: Node, x: Value, weights: np.ndarray, recurrent: np.ndarray, *others: _Operand) -> list[Value]:
    """It is always lifted."""
    refuse_operands_past(8 if node.kind == "LSTM" else 6, (x, weights, recurrent, *others))
    bias, lengths, hidden, memory, peepholes = (*others, *[None] * 5)[:5]
    batch_axis = 1 - node.get("layout", 0)
    builder = node.builder
    steps = x.shape[1 - batch_axis]
    channels = x.shape[2]
    if isinstance(lengths, Value) or (lengths is not None and (lengths != steps).any()):
        raise FxnnError("sequence_lens is a mask, which is not supported. Export the model without packed sequences.")
    if isinstance(bias, Value) or isinstance(peepholes, Value) or (peepholes is not None and peepholes.any()):
        raise FxnnError("peepholes, and biases that the model computes, are not supported. Use a plain LSTM.")
    if x.shape[batch_axis] != 1:
        raise FxnnError("it runs over several sequences of each sample, which is not supported. Give it one.")
    x = builder.viewed(x, (steps, channels))
    sequences = []
    lasts = []
    for number, cell in enumerate(_cells(node, weights, recurrent, bias)):
        is_backward = number or node.get("direction") == "reverse"
        prefix = ("_forward", "_backward")[number] if len(weights) > 1 else ""
        initial = [_initial(node, x, given, number) for given in (hidden, memory)]
        run = run_cell(builder, cell, reversed_in_time(builder, x, "_reversed") if is_backward else x, initial, prefix)
        sequences.append(reversed_in_time(builder, run.states[0], "_in_order") if is_backward else run.states[0])
        lasts.append([run.last(index) for index in range(len(run.states))])
    results = [_stacked(node, sequences, 1), *(_stacked(node, list(states), 0) for states in zip(*lasts))]
    if not batch_axis:
        return [builder.viewed(each, (1, *each.shape)) for each in results]
    return [builder.viewed(each, (*each.shape[:-1], 1, each.shape[-1])) for each in results]


@lowers("LayerNormalization RMSNormalization", "axis epsilon", inert="stash_type")
def _layer_normalization(node: Node, x: Value, gamma: np.ndarray, beta: Constant = None) -> Value:
    axes = x.rank - node.axis(x, node.get("axis", -1))
    centres = node.kind == "LayerNormalization"
    unit = normalized(node.builder, x, axes, node.get("epsilon", 1e-5), centres)
    return node.builder.scale(unit, per_sample(node, gamma, x), 0 if beta is None else per_sample(node, beta, x))


@lowers("Pow")
def _square(node: Node, x: Value, exponent: np.ndarray) -> Value:
    if (exponent != 2).any():
        raise FxnnError("only a square is supported. Write other powers as products.")
    return node.builder.merge([x, x], ops.Product())


class _NeverTrue(NamedTuple):
    shape: tuple[int, ...]


@lowers("IsNaN")
def _is_nan(node: Node, x: Value) -> _NeverTrue:
    """PyTorch guards its softmax against a mask that hides every score."""
    return _NeverTrue(x.shape)


class _Above(NamedTuple):
    value: Value
    threshold: float


@lowers("Greater")
def _greater(node: Node, x: Value, threshold: np.ndarray) -> _Above:
    if threshold.size != 1:
        raise FxnnError(_NO_CHOICES)
    return _Above(x, threshold.item())


@lowers("Where")
def _where(node: Node, condition: np.ndarray | _NeverTrue | _Above, if_true: _Operand, if_false: _Operand) -> Value:
    if isinstance(condition, _Above) and isinstance(if_true, Value) and isinstance(if_false, Value):
        # PyTorch guards its softplus against overflow, where that function is a straight line anyway.
        found = probed(node.builder, condition.value, if_true, if_false)
        if found and np.isclose(found[1], found[2], rtol=1e-6)[found[0] > condition.threshold].all():
            return if_false
    if isinstance(condition, _NeverTrue) and isinstance(if_false, Value):
        return if_false
    x, fill = (if_true, if_false) if isinstance(if_true, Value) else (if_false, if_true)
    if not (isinstance(condition, np.ndarray) and isinstance(x, Value) and isinstance(fill, np.ndarray)):
        raise FxnnError(_NO_CHOICES)
    kept = per_sample(node, condition if x is if_true else condition == 0, x) > 0
    if fill.max() <= HIDDEN_SCORE and node.masks_with(fill):
        return masked(node.builder, x, kept)
    return node.builder.scale(x, kept.astype(float), np.where(kept, 0, per_sample(node, fill, x)))
