"""Arithmetic, activations and softmax."""

import math
from dataclasses import replace

import numpy as np

from fxnn._support.errors import FxnnError
from fxnn.model import operations as ops
from fxnn.model.activations import Curve, Rectifier
from fxnn.model.building.attention import as_normalization
from fxnn.model.building.builder import Value
from fxnn.model.quantizers import Grid
from fxnn.readers.report import finite_float32
from fxnn.readers.tflite.flatbuffer import Constant
from fxnn.readers.tflite.operator import FUNCTIONS, FUSED, BatchError, Operator, lowers

# TFLite's integer versions of these are approximations of their own, or it has none.
FLOAT_ONLY = ("PRELU", "ELU", "GELU", "DIV", "LOG_SOFTMAX", "EXP", "SQRT", "ABS", "NEG", "SQUARE", "SUM")
NOT_IN_16_BITS = ("HARD_SWISH", "RSQRT", "SQUARED_DIFFERENCE", "BATCH_MATMUL", "UNIDIRECTIONAL_SEQUENCE_LSTM")


def _of_one_rank(op: Operator, *values: Value) -> list[Value]:
    rank = max(x.rank for x in values)
    return [op.builder.reshape(x, (1,) * (rank - x.rank) + x.shape, "_expand") for x in values]


def _for_one_sample(op: Operator, constant: Constant, rank: int) -> np.ndarray:
    """With so many axes at most."""
    rows = constant.values.reshape(-1, *constant.values.shape[-rank:]) if constant.values.ndim > rank else None
    if rows is not None and len(rows) > 1 and (op.batch == 1 or (rows != rows[0]).any()):
        raise BatchError
    return constant.values if rows is None else rows[0]


@lowers("ADD SUB MUL DIV", FUSED, inert="PotScaleInt16")
def _arithmetic(op: Operator, left: Value | Constant, right: Value | Constant) -> Value:
    symbol = {"ADD": "+", "SUB": "-", "MUL": "*", "DIV": "/"}[op.kind]
    builder = op.builder
    if isinstance(left, Value) and isinstance(right, Value):
        left, right = _of_one_rank(op, left, right)
        normalized = as_normalization(builder, left, right) if symbol == "/" else None
        return op.finished(normalized or builder.arithmetic(symbol, left, right))
    (x,), (constant,) = ([item for item in (left, right) if isinstance(item, kind)] for kind in (Value, Constant))
    assert isinstance(x, Value) and isinstance(constant, Constant)
    values = _for_one_sample(op, constant, x.rank)
    shape = np.broadcast_shapes(x.shape, values.shape)
    x = builder.broadcast(x, shape)
    if values.size > math.prod(values.shape[-1:]):  # Each position becomes a channel.
        shape_of_rows = (shape[0], -1) if op.is_stepped else (-1,)
        x = builder.reshape(x, shape_of_rows, "_flatten")
    values = finite_float32(np.broadcast_to(values, shape).reshape(-1, x.shape[-1])[0])
    grid = op.result.grid()
    if grid and constant.codes and np.ptp(constant.codes.steps):
        raise FxnnError("a constant with several scales is not supported here. Give the float model.")
    if grid and constant.codes and symbol == "*":
        product = ops.Linear(values, None, len(values), groups=len(values))
        result = builder.linear(x, product, codes=constant.codes._replace(steps=constant.codes.steps.flat[:1]))
    else:
        result = builder.arithmetic(symbol, *((x, values) if isinstance(left, Value) else (values, x)))
        grid = replace(grid, term_scale=float(constant.codes.steps.flat[0])) if grid and constant.codes else grid
    return builder.reshape(op.finished(result, grid), shape, "_reshape")


@lowers("SQUARED_DIFFERENCE")
def _squared_difference(op: Operator, left: Value, right: Value) -> Value:
    difference = op.builder.arithmetic("-", *_of_one_rank(op, left, right))
    if op.result.grid():  # It is held in 128ths of twice the coarser step.
        step = max(float(op.source(place).scales[0]) for place in (0, 1)) / 64
        difference = op.builder.quantize(difference, Grid.whole(step, 17, True, rule="tflite_difference"))
    return op.finished(op.builder.part(ops.Product(), [difference, difference], "_squared", is_inner=False))


@lowers("SQUARE")
def _square(op: Operator, x: Value) -> Value:
    return op.builder.merge([x, x], ops.Product())


@lowers("NEG")
def _negative(op: Operator, x: Value) -> Value:
    return op.builder.scale(x, -1)


@lowers("RSQRT")
def _inverse_root(op: Operator, x: Value) -> Value:
    """In float it takes in the small constant before it, which rounding would otherwise lose."""
    if grid := op.result.grid():
        return op.finished(op.builder.activation(x, Curve("rsqrt", (1e-9 / grid.ends[1] ** 2,))))
    scale, epsilon = x.layer.operation, 0.0
    added = scale.bias if isinstance(scale, ops.Scale) and (scale.kernel == 1).all() else None
    if added is not None and 0 < added.min() == added.max():
        x, epsilon = Value(op.builder.source_of(x.layer), x.axes), float(added[0])
    return op.builder.activation(x, Curve("rsqrt", (epsilon,)))


@lowers("QUANTIZE DEQUANTIZE")
def _conversion(op: Operator, x: Value) -> Value:
    # From float it rounds once, and between two grids as all other operators do.
    return op.finished(x, op.result.grid("tflite" if op.source().grid() else "onnx"))


@lowers(" ".join(FUNCTIONS))
def _activation(op: Operator, x: Value) -> Value:
    return op.finished(op.builder.activation(x, FUNCTIONS[op.kind]))


@lowers("LEAKY_RELU", "Alpha")
def _leaky_relu(op: Operator, x: Value) -> Value:
    return op.finished(op.builder.activation(x, Rectifier(np.array([op.get("Alpha")]))))


@lowers("GELU", "Approximate")
def _gelu(op: Operator, x: Value) -> Value:
    return op.builder.activation(x, Curve("gelu_tanh" if op.get("Approximate") else "gelu"))


@lowers("MINIMUM MAXIMUM")
def _limit(op: Operator, x: Value, limit: Constant) -> Value:
    op.keep_scale()
    if not op.result.has_codes_like(op.source(1)):
        raise FxnnError(
            "its limit has another scale than its input, and TFLite would compare their codes as they are. "
            "Give the float model."
        )
    ends = (-1e38, limit.values.item()) if op.kind == "MINIMUM" else (limit.values.item(), 1e38)
    return op.finished(op.builder.activation(x, Curve("clip", ends)))


@lowers("PRELU")
def _prelu(op: Operator, x: Value, slopes: Constant) -> Value:
    return op.builder.activation(x, Rectifier(finite_float32(_for_one_sample(op, slopes, x.rank))))


@lowers("SOFTMAX LOG_SOFTMAX", "Beta")
def _softmax(op: Operator, x: Value) -> Value:
    if (beta := op.get("Beta", 1.0)) != 1:
        x = op.builder.scale(x, beta)
    return op.finished((op.builder.softmax if op.kind == "SOFTMAX" else op.builder.log_softmax)(x, x.rank - 1))
