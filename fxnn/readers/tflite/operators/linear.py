"""Operators with weights, and products of matrices."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from fxnn._support.errors import FxnnError
from fxnn.model import operations as ops
from fxnn.model.building.builder import Codes, Value
from fxnn.model.quantizers import Grid
from fxnn.readers.tflite.flatbuffer import Constant, FileTensor
from fxnn.readers.tflite.operator import FUSED, WINDOW, Operator, lowers, whole_numbers

_DILATED_WINDOW = f"{WINDOW} DilationHFactor DilationWFactor"


def _grid_of_sums(op: Operator, bias_place: int) -> Grid | None:
    """With 16-bit activations, sums have 64 bits unless the bias has 32."""
    grid, bias = op.result.grid(), (*op.sources, None, None)[bias_place]
    if grid and grid.width == 16 and not (bias and bias.type == "int32"):
        return replace(grid, rule="tflite_wide", rounding="half_up")
    return grid


def linear(
    op: Operator, x: Value, kernel: np.ndarray, codes: Codes | None, bias: Constant | None, **layout: Any
) -> Value:
    channels = kernel.shape[-1] * (kernel.shape[-2] if op.kind == "DEPTHWISE_CONV_2D" else 1)
    operation = ops.Linear(kernel, op.bias(bias, codes, op.sources[0]), channels, **layout)
    return op.finished(op.builder.linear(x, operation, codes=codes), _grid_of_sums(op, 2))


def matrix_of(
    op: Operator, weights: Constant, stored: FileTensor | None, source: FileTensor | None
) -> tuple[np.ndarray, Codes | None]:
    """The weights of a fully connected layer, with a column for each output."""
    kernel, codes = op.weights(weights, np.transpose)
    assert source and stored
    if codes and source.scales.size and stored.scales.size == 1:  # Only here are the scales multiplied in float32.
        step = float(source.scales[0] * stored.scales[0]) / float(source.scales[0])
        codes = codes._replace(steps=np.full(kernel.shape, step))
    return kernel, codes


# The result's rank shows whether it keeps its axes. The type of a sum is that of the bias, and an engine's own
# rounding of float activations is no part of the model.
@lowers("FULLY_CONNECTED", f"{FUSED} WeightsFormat", inert="KeepNumDims AsymmetricQuantizeInputs QuantizedBiasType")
def _fully_connected(op: Operator, x: Value, weights: Constant, bias: Constant | None = None) -> Value:
    if op.get("WeightsFormat"):
        raise FxnnError("shuffled weights are not supported. Convert the model with the default options.")
    kernel, codes = matrix_of(op, weights, op.sources[1], op.sources[0])
    shape = op.source().shape
    rows = shape[:-1] if len(op.result.shape) != 2 else (math.prod(shape) // len(kernel),)
    if op.batch > 1 and rows[0] != op.batch:  # The rows of all samples, one after another.
        rows = (op.batch, rows[0] // op.batch)
    if op.is_stepped and x.shape[-1] != len(kernel):
        x = op.builder.reshape(x, (x.shape[0], len(kernel)), "_flatten")
    return linear(op, op.shaped(x, (*rows, len(kernel)), "_flatten"), kernel, codes, bias)


@lowers("BATCH_MATMUL", "AdjX AdjY", inert="AsymmetricQuantizeInputs")
def _matmul(op: Operator, x: Value, other: Value | Constant) -> Value:
    if op.get("AdjX"):
        x = x.moved(op.axis(x, -2), -1)
    if isinstance(other, Constant):
        if other.values.size != math.prod(other.values.shape[-2:]):
            raise FxnnError("a constant factor must be one matrix. Use a dense layer.")
        by_output = other.mapped(lambda array: array.reshape(array.shape[-2:]))
        by_output = by_output if op.get("AdjY") else by_output.mapped(np.transpose)
        return linear(op, x, *matrix_of(op, by_output, op.sources[1], op.sources[0]), None)
    rows = op.axis(x, -2), op.axis(other, -2, 1)
    return op.finished(op.builder.matmul(x, other.moved(rows[1], -1) if op.get("AdjY") else other))


@lowers("CONV_2D", _DILATED_WINDOW, inert="QuantizedBiasType")
def _convolution(op: Operator, x: Value, weights: Constant, bias: Constant | None = None) -> Value:
    kernel, codes = op.weights(weights, lambda array: np.moveaxis(array, 0, -1))
    window = op.window(x.shape[:-1], kernel.shape[:2])
    return linear(op, x, kernel, codes, bias, window=window, groups=x.shape[-1] // kernel.shape[2])


@lowers("DEPTHWISE_CONV_2D", _DILATED_WINDOW, inert="DepthMultiplier")
def _depthwise(op: Operator, x: Value, weights: Constant, bias: Constant | None = None) -> Value:
    kernel, codes = op.weights(weights, lambda array: array.reshape(*array.shape[1:3], x.shape[-1], -1))
    return linear(op, x, kernel, codes, bias, window=op.window(x.shape[:-1], kernel.shape[:2]), groups=x.shape[-1])


@lowers("TRANSPOSE_CONV", WINDOW, inert="QuantizedBiasType")
def _transposed(op: Operator, shape: Constant, weights: Constant, x: Value, bias: Constant | None = None) -> Value:
    kernel, codes = op.weights(weights, lambda array: np.moveaxis(array, 0, 2))
    lengths = tuple(whole_numbers(shape)[1:3])
    offsets = op.bias(bias, codes and codes._replace(steps=codes.steps[0, 0, :, 0]), op.sources[2])
    sums = op.builder.transposed_convolution(x, kernel, offsets, op.window(lengths, kernel.shape[:2]), lengths, codes)
    return op.finished(sums, _grid_of_sums(op, 3))
