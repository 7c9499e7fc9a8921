"""Dynamic quantization, which finds the activations' scales anew for each sample.

Hardware needs fixed ones. So the activations are followed as floats, which fxnn calibrates, and the weights are kept.
"""

from typing import Any

import numpy as np

from fxnn.model.building.builder import Value
from fxnn.model.quantizers import Grid
from fxnn.readers.lowering_table import refuse_operands_past
from fxnn.readers.onnx.node import Coded, Constant, Node
from fxnn.readers.onnx.operators.linear import WINDOW
from fxnn.readers.onnx.operators.quantized import Weights, in_float, lowers, real_values
from fxnn.readers.onnx.operators.sequences import DIRECTIONS, RECURRENT_OPTIONS

DYNAMIC = Grid.whole(1, 8, False)  # It marks values that stand in for their own codes.
_ONE = np.ones((), np.float32)


@lowers("DynamicQuantizeLinear")
def _quantize(node: Node, x: Value) -> list[Any]:
    """The codes, their scale and their zero point."""
    return [Coded(x, DYNAMIC), _ONE, np.zeros((), np.uint8)]


@lowers("ConvInteger", WINDOW + " auto_pad group")
@lowers("MatMulInteger")
def _sums(node: Node, x: Coded, other: Coded | np.ndarray, zero: Constant = None, other_zero: Constant = None) -> Any:
    """The file multiplies them by both scales afterwards, which then become part of the weights."""
    kind = node.kind.removesuffix("Integer")
    operands = [real_values(node, x, _ONE, zero, 1), real_values(node, other, _ONE, other_zero, int(kind != "Conv"))]
    return in_float(node, kind, operands, None, None)


@lowers("DynamicQuantizeMatMul")
def _matmul(
    node: Node, x: Value, weights: np.ndarray, scales: np.ndarray, zeros: Constant = None, bias: Constant = None
) -> Any:
    product = in_float(node, "MatMul", [x, real_values(node, weights, scales, zeros, 1)], None, None)
    return product if bias is None else node.builder.scale(product, offsets=bias)


@lowers("DynamicQuantizeLSTM", RECURRENT_OPTIONS, inert="hidden_size", direction=DIRECTIONS, input_forget=(0,))
def _lstm(node: Node, x: Value, weights: np.ndarray, recurrent: np.ndarray, *others: Any) -> Any:
    """Unlike those of an LSTM, its weights have their outputs last."""
    refuse_operands_past(12, (x, weights, recurrent, *others))

    def real(codes: np.ndarray, scales: np.ndarray, zeros: np.ndarray) -> Weights:
        scales, zeros = (each.reshape(len(codes), -1, 1).astype(np.float64) for each in (scales, zeros))
        return Weights.of(codes.mT - zeros, scales, 8)

    return in_float(
        node, "LSTM", [x, real(weights, *others[5:7]), real(recurrent, *others[7:9]), *others[:5]], None, None
    )
