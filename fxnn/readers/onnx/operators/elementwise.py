"""Arithmetic, activations and softmax."""

from dataclasses import replace

import numpy as np

from fxnn._support.errors import FxnnError
from fxnn.formats.integers import least_width
from fxnn.model import operations as ops
from fxnn.model.activations import Curve, Rectifier
from fxnn.model.building.attention import as_normalization, masked
from fxnn.model.building.builder import Value
from fxnn.model.building.functions import as_softsign, greater_of
from fxnn.model.quantizers import Grid
from fxnn.readers.onnx.node import INTEGER_TYPES, ON_INTEGERS, Coded, Constant, Node, Tokens, lowers, per_sample

_MASKING = -1e4
_FLOATS, _INTEGERS = (1, 10, 11), (6, 7)  # ONNX's numbers for the types of 16 to 64 bits, and for int32 and int64.


@lowers("Identity")
@lowers("ai.onnx.ml.ZipMap", inert="classlabels_int64s classlabels_strings")  # It only names the scores.
def _identity(node: Node, x: Value) -> Value:
    return x


@lowers("Dropout", inert="ratio seed", is_test=(1,))
def _dropout(node: Node, x: Value, _ratio: Constant = None, training: Constant = None) -> Value:
    if training:
        raise FxnnError("training_mode=True is not supported. Export the model in evaluation mode.")
    return x


@lowers("Cast", "to", inert="saturate round_mode")
def _cast(node: Node, x: Value) -> Value | Tokens | Coded:
    if grid := node.grid:
        if node.get("to") in _FLOATS:
            return node.builder.scale(x, 1 / grid.scale, grid.zero_point)
        name = INTEGER_TYPES.get(node.get("to"), "")
        if (
            not name.endswith(("8", "16", "32", "64"))
            or not np.iinfo(name).min <= grid.low <= grid.high <= np.iinfo(name).max
        ):
            raise FxnnError("its type cannot hold all these codes, and wrapping round is not supported. Leave it out.")
        return Coded(x, grid)
    if node.get("to") not in _FLOATS + _INTEGERS:
        raise FxnnError("a cast to this type is not supported. Keep the model's tensors in float.")
    return Tokens(x) if node.get("to") in _INTEGERS and not node.integer_type else x


def _is_mask(constant: np.ndarray) -> bool:
    """Minus infinity, or a number that stands in for it, hides some of an attention's scores."""
    hidden = constant[constant <= _MASKING]
    return bool(hidden.size) and hidden.min() == hidden.max() and bool((constant == 0).any())


@lowers("Add Sub Mul Div")
def _arithmetic(node: Node, left: Value | np.ndarray, right: Value | np.ndarray) -> Value:
    if node.integer_type and (node.kind == "Div" or not node.integer_type.endswith(("32", "64"))):
        raise FxnnError(ON_INTEGERS)
    x, other = (left, right) if isinstance(left, Value) else (right, left)
    assert isinstance(x, Value)
    symbol = {"Add": "+", "Sub": "-", "Mul": "*", "Div": "/"}[node.kind]
    builder = node.builder
    if isinstance(other, Value):
        found = symbol == "/" and (as_normalization(builder, x, other) or as_softsign(builder, x, other))
        return found or builder.arithmetic(symbol, x, other)
    if symbol == "+" and _is_mask(other) and node.masks_with(other):
        allowed = per_sample(node, other > _MASKING, x) > 0
        return masked(builder, x, allowed, per_sample(node, np.maximum(other, _MASKING), x))
    constant = per_sample(node, other, x)
    x = builder.broadcast(x, np.broadcast_shapes(x.shape, constant.shape))
    return builder.arithmetic(symbol, *((x, constant) if isinstance(left, Value) else (constant, x)))


@lowers("Sum Mean")
def _sum(node: Node, *terms: Value | np.ndarray) -> Value:
    values = [term for term in terms if isinstance(term, Value)]
    divisor = len(terms) if node.kind == "Mean" else 1
    total = node.builder.merge(values, ops.Sum((1,) * len(values), divisor))
    if len(values) == len(terms):
        return total
    constant = sum(per_sample(node, term, total) for term in terms if isinstance(term, np.ndarray)) / divisor
    return _arithmetic(replace(node, kind="Add", integer_type=""), total, np.asarray(constant))


@lowers("Max Min")
def _extreme(node: Node, *operands: Value | np.ndarray) -> Value:
    x, *others = sorted(operands, key=lambda operand: not isinstance(operand, Value))
    assert isinstance(x, Value)
    for other in others:
        operand = other if isinstance(other, Value) else per_sample(node, other, x)
        x = greater_of(node.builder, x, operand, is_lesser=node.kind == "Min")
    return x


@lowers("Neg")
def _negative(node: Node, x: Value) -> Value:
    return node.builder.scale(x, -1)


@lowers("Abs")
def _absolute(node: Node, x: Value) -> Value:
    return node.builder.activation(x, Rectifier(-np.ones(1)))


@lowers("Relu")
@lowers("LeakyRelu ThresholdedRelu", "alpha")
def _relu(node: Node, x: Value) -> Value | Coded:
    if node.grid:
        return _clipped_codes(node, x, node.grid, 0, node.grid.high)
    slope = node.get("alpha", 0.01) if node.kind == "LeakyRelu" else 0
    threshold = node.get("alpha", 1.0) if node.kind == "ThresholdedRelu" else 0
    return node.builder.activation(x, Rectifier(np.array([slope]), threshold))


@lowers("PRelu")
def _prelu(node: Node, x: Value, slopes: np.ndarray) -> Value:
    if node.opset < 7 and slopes.ndim == 1:  # Until then, a list of slopes went by channel.
        slopes = slopes.reshape(-1, *[1] * (x.rank - 1))
    return node.builder.activation(x, Rectifier(per_sample(node, slopes, x)))


@lowers("Clip", "min max")
def _clip(node: Node, x: Value, least: Constant = None, greatest: Constant = None) -> Value | Coded:
    low = node.get("min", -1e38) if least is None else least.item()
    high = node.get("max", 1e38) if greatest is None else greatest.item()
    if node.grid:
        return _clipped_codes(node, x, node.grid, low, high)
    if low == 0 < high:
        return node.builder.activation(x, Rectifier(cap=high if high < 1e38 else None))
    return node.builder.activation(x, Curve("clip", (low, high)))


def _clipped_codes(node: Node, x: Value, grid: Grid, low: float, high: float) -> Coded:
    """This is how the QCDQ form makes codes of fewer bits than their type has."""
    low, high = (int(np.clip(end, grid.low, grid.high)) for end in (low, high))
    signed = min(low, grid.zero_point) < 0
    width = least_width(min(low, grid.zero_point), max(high, grid.zero_point), signed=signed)
    narrower = replace(grid, width=width, signed=signed, low=min(low, high), high=high)
    if isinstance(x.layer.operation, ops.Identity) and x.layer.quantizer == grid:  # One quantizer does for both.
        x = Value(node.builder.source_of(x.layer), x.axes)
    return Coded(node.builder.quantize(x, narrower), narrower)


# The function, then each of its attributes with the default.
_CURVES: dict[str, tuple[str, dict[str, float]]] = {
    "Celu": ("celu", {"alpha": 1.0}),
    "Elu": ("elu", {"alpha": 1.0}),
    "Erf": ("erf", {}),
    "Exp": ("exponential", {}),
    "Gelu": ("gelu", {}),
    "HardSigmoid": ("hard_sigmoid", {"alpha": 0.2, "beta": 0.5}),
    "HardSwish": ("hard_silu", {}),
    "Mish": ("mish", {}),
    "Selu": ("selu", {"alpha": 1.6732632423543772, "gamma": 1.0507009873554805}),
    "Sigmoid": ("sigmoid", {}),
    "Softplus": ("softplus", {}),
    "Softsign": ("softsign", {}),
    "Sqrt": ("sqrt", {}),
    "Tanh": ("tanh", {}),
}


@lowers(" ".join(_CURVES), "alpha beta gamma", approximate=("none", "tanh"))
def _curve(node: Node, x: Value) -> Value:
    name, defaults = _CURVES[node.kind]
    if name == "gelu" and node.get("approximate") == "tanh":
        name = "gelu_tanh"
    return node.builder.activation(x, Curve(name, tuple(node.get(*entry) for entry in defaults.items())))


@lowers("Softmax LogSoftmax", "axis")
def _softmax(node: Node, x: Value) -> Value:
    axis = node.axis(x, node.get("axis", -1 if node.opset >= 13 else 1))
    normalize = node.builder.softmax if node.kind == "Softmax" else node.builder.log_softmax
    if node.opset >= 13:
        return normalize(x, axis)
    # Until then, the axis and all after it formed one.
    flat = node.builder.reshape(x, (*x.shape[:axis], -1), "_flatten")
    return node.builder.reshape(normalize(flat, axis), x.shape, "_reshape")
