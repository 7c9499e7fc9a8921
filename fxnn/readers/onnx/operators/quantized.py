"""QONNX's quantizers, and ONNX's own: the QDQ and the QOperator form.

A tensor of integer codes is followed as the real values that they stand for.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fxnn._support.errors import FxnnError
from fxnn.formats.integers import code_range
from fxnn.formats.reference import round_reals
from fxnn.model.building.builder import Codes, Value
from fxnn.model.operations import Embed
from fxnn.model.quantizers import Grid, Staircase, check_bits
from fxnn.readers.lowering_table import Lowering, Options, refuse_operands_past, registrar
from fxnn.readers.onnx.node import INTEGER_TYPES, LOWERINGS, Coded, Constant, Node
from fxnn.readers.onnx.operators.linear import WINDOW

DOMAINS = ("onnx.brevitas", "finn.custom_op.general", "qonnx.custom_op.general", "com.microsoft")
# They do the same to codes as to the values that those stand for.
MOVES = {"Identity", "MaxPool", "GlobalMaxPool", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose", "Slice"}
MOVES |= {"DepthToSpace", "SpaceToDepth", "Resize", "Upsample", "Gather", "GatherND", "Split", "Expand", "Tile"}
MOVES |= {"Concat", "Pad", "Dropout"}
ON_CODES = {*MOVES, "Cast", "Clip", "Relu"}  # These three give a grid of their own, or floats.
QUANTIZED: dict[str, Lowering] = {}
lowers: Callable[..., Any] = registrar(QUANTIZED)

_ROUNDINGS = {"ROUND": "half_even", "HALF_EVEN": "half_even", "HALF_UP": "half_away", "HALF_DOWN": "half_to_zero"}
_ROUNDINGS |= {"FLOOR": "floor", "CEIL": "ceil", "DOWN": "to_zero"}
_CODE_TYPES = ("uint4", "int4", "uint8", "int8", "uint16", "int16", "int32")


class Weights(NamedTuple):
    """A constant that came quantized."""

    values: np.ndarray
    codes: Codes

    @classmethod
    def of(cls, codes: np.ndarray, scale: np.ndarray, width: int) -> "Weights":
        """The codes are without their zero point."""
        codes, steps = np.broadcast_arrays(codes, np.asarray(scale, np.float64))
        return cls(np.asarray(codes * steps), Codes(steps, width))


def takes_codes(node: Node) -> bool:
    return node.kind in ("DequantizeLinear", "QGemm", "MatMulInteger", "ConvInteger") or node.kind.startswith("QLinear")


def _one(constant: Any, what: str) -> Any:
    if np.ptp(np.asarray(constant, np.float64)):
        raise FxnnError(f"activations with a {what} for each channel are not supported. Quantize them by tensor.")
    return np.asarray(constant).flat[0].item()


def _rounding(node: Node, default: str = "ROUND") -> str:
    mode = str(node.get("rounding_mode", default)).upper()
    if mode not in _ROUNDINGS:
        raise FxnnError(f"rounding_mode={mode!r} is not supported. Use one of {', '.join(_ROUNDINGS)}.")
    return _ROUNDINGS[mode]


def _limits(node: Node, bits: np.ndarray) -> tuple[int, bool, int, int]:
    width = check_bits(_one(bits, "width"))
    signed = bool(node.get("signed", 1))
    narrow = node.get("narrow", 0)
    low, high = code_range(width, signed)
    return width, signed, low + narrow * signed, high - narrow * (not signed)


@lowers("BipolarQuant")
def _bipolar(node: Node, x: Value | np.ndarray, scale: np.ndarray) -> Value | Weights:
    if isinstance(x, Value):
        return node.builder.quantize(x, Staircase.signs(_one(scale, "scale")))
    return Weights.of(np.where(x >= 0, 1, -1), scale, 1)


@lowers("Quant IntQuant", "signed narrow rounding_mode")
def _quant(node: Node, x: Value | np.ndarray, scale: np.ndarray, zero: np.ndarray, bits: np.ndarray) -> Value | Weights:
    width, signed, low, high = _limits(node, bits)
    rounding = _rounding(node)
    is_bipolar = width == 1 and signed
    if np.mod(zero, 1).any() or (is_bipolar and zero.any()):
        raise FxnnError("a zero point that is not a whole code is not supported. Export the model with a whole one.")
    if is_bipolar:
        return _bipolar(node, x, scale)
    if not isinstance(x, Value):
        shifted = x.astype(np.float32) / scale.astype(np.float32) + zero.astype(np.float32)
        return Weights.of(round_reals(np.clip(shifted, low, high), rounding) - zero, scale, width)
    grid = Grid(float(_one(scale, "scale")), width, signed, low, high, 0, rounding)
    return _around_zero_point(node, x, grid, _one(zero, "zero point"))


def _around_zero_point(node: Node, x: Value, grid: Grid, zero: float) -> Value:
    """QONNX adds it before it rounds, which decides ties."""
    if not zero:
        return node.builder.quantize(x, grid)
    if grid.rounding in ("floor", "ceil") or (grid.rounding == "half_even" and zero % 2 == 0):
        return node.builder.quantize(x, replace(grid, zero_point=int(zero)))
    shifted = node.builder.scale(x, offsets=zero * grid.scale)
    return node.builder.scale(node.builder.quantize(shifted, grid), offsets=-zero * grid.scale)


@lowers("Trunc", "signed narrow rounding_mode")
def _trunc(node: Node, x: Value, scale: np.ndarray, zero: np.ndarray, bits: np.ndarray, *results: np.ndarray) -> Value:
    """Its first version gives codes at the old scale. The second names a new scale, and limits its result."""
    refuse_operands_past(6, (x, scale, zero, bits, *results))
    if zero.any():
        raise FxnnError("Trunc with a zero point is not supported. Export the model without one.")
    step = float(_one(scale, "scale"))
    builder = node.builder
    x = builder.quantize(x, Grid.whole(step, min(check_bits(_one(bits, "width")) + 2, 32), True), "_whole")
    width, signed, low, high = _limits(node, results[-1])
    if len(results) == 1:
        factor = 2.0 ** (_one(bits, "width") - width)
        new_step = step
        width, signed, (low, high) = width + 2, True, code_range(width + 2, True)
    else:
        new_step = float(_one(results[0], "scale"))
        factor = 2.0 ** round(np.log2(new_step / step))
    x = builder.quantize(x, Grid(step * factor, width, signed, low, high, 0, _rounding(node, "FLOOR")))
    return x if new_step == step * factor else builder.scale(x, new_step / step / factor)


def _type_of(name: str) -> tuple[int, bool]:
    if name not in _CODE_TYPES:
        raise FxnnError(f"{name} codes are not supported. Quantize the model to integers of 4, 8 or 16 bits.")
    return int(name.removeprefix("u").removeprefix("int")), not name.startswith("u")


def _code_type(node: Node, zero: Constant) -> str:
    """With no zero point to show it, it is the type that the node asks for, or else that of the codes that it reads."""
    asked = node.get("output_dtype") if node.kind == "QuantizeLinear" else None
    if zero is not None:
        return zero.dtype.name
    if takes_codes(node):
        return node.integer_type or "float"
    return INTEGER_TYPES.get(asked, "float") if asked else "uint8"


def _grid(node: Node, scale: np.ndarray, zero: Constant) -> Grid:
    width, signed = _type_of(_code_type(node, zero))
    zero_point = 0 if zero is None else _one(zero.astype(np.int64), "zero point")
    return Grid.whole(_one(scale, "scale"), width, signed, zero_point, rule="onnx")


def _along(axis: int, constant: np.ndarray | None, x: np.ndarray) -> np.ndarray:
    values = np.zeros(()) if constant is None else constant.astype(np.float64)
    return values.reshape(()) if values.size == 1 else values.reshape(-1, *[1] * (x.ndim - 1 - axis % x.ndim))


@lowers("QuantizeLinear", "axis output_dtype", inert="saturate")  # Integers always saturate.
def _quantize(node: Node, x: Value | np.ndarray, scale: np.ndarray, zero: Constant = None) -> Any:
    axis = node.get("axis", 1)
    if isinstance(x, Value):
        grid = _grid(node, scale, zero)
        return Coded(node.builder.quantize(x, grid), grid)
    name = _code_type(node, zero)
    limits = code_range(*_type_of(name))
    codes = np.rint(np.float32(x) / np.float32(_along(axis, scale, x))) + _along(axis, zero, x)
    return np.asarray(np.clip(codes, *limits)).astype(name.replace("4", "8") if zero is None else zero.dtype)


@lowers("DequantizeLinear", "axis")
def _dequantize(node: Node, x: Coded | np.ndarray, scale: np.ndarray, zero: np.ndarray | None = None) -> Any:
    real = real_values(node, x, scale, zero, node.get("axis", 1))
    if isinstance(real, Weights) and (clipped := node.codes.get(0)):
        return real._replace(codes=real.codes._replace(width=clipped.width))
    return real


def real_values(
    node: Node, x: Coded | np.ndarray, scale: np.ndarray, zero: np.ndarray | None, axis: int
) -> Value | Weights:
    if isinstance(x, np.ndarray):
        width, _ = _type_of(x.dtype.name)
        return Weights.of(x.astype(np.float64) - _along(axis, zero, x), _along(axis, scale, x), width)
    if isinstance(embedding := x.value.layer.operation, Embed) and x.grid is None:
        table = (embedding.table - _along(axis, zero, embedding.table)) * _one(scale, "scale")
        tokens = node.builder.source_of(x.value.layer)
        whole = Value(tokens, tuple(range(len(tokens.shape))))
        return replace(
            node.builder.part(Embed(table.astype(np.float32)), [whole], "", is_inner=False), axes=x.value.axes
        )
    if x.grid is None:
        return node.builder.quantize(x.value, _grid(node, scale, zero), "_input")
    step = _one(scale, "scale")
    zero_point = 0 if zero is None else _one(zero.astype(np.int64), "zero point")
    if (step, zero_point) == (x.grid.scale, x.grid.zero_point):
        return x.value
    return node.builder.scale(x.value, step / x.grid.scale, (x.grid.zero_point - zero_point) * step)


def in_float(node: Node, kind: str, operands: list[Any], scale: np.ndarray | None, zero: np.ndarray | None) -> Any:
    """Runs the plain operator on real values, and quantizes its result if there is a scale."""
    codes = {place: item.codes for place, item in enumerate(operands) if isinstance(item, Weights)}
    plain = replace(node, kind=kind, codes=codes, integer_type="", grid=None)
    reals = (item.values if isinstance(item, Weights) else item for item in operands)
    result = LOWERINGS[kind].apply(plain, *reals)
    return result if scale is None else _quantize(node, result, scale, zero)


def _products(
    node: Node, kind: str, axis: int, operands: tuple[Any, ...], bias: np.ndarray | None, *result: Any
) -> Any:
    x, x_scale, x_zero, weights, weight_scales, weight_zeros = operands
    real = [real_values(node, x, x_scale, x_zero, 1), real_values(node, weights, weight_scales, weight_zeros, axis)]
    if bias is not None:
        units = x_scale.item() * weight_scales.astype(np.float64).reshape(-1) * node.get("alpha", 1)
        real.append(Weights.of(bias, units, 32))
    return in_float(node, kind, real, *result)


@lowers("QLinearConv", WINDOW + " auto_pad group channels_last")
@lowers("QLinearMatMul")
def _linear(node: Node, *inputs: Any) -> Any:
    kind = node.kind.removeprefix("QLinear")
    refuse_operands_past(9 if kind == "Conv" else 8, inputs)
    _check_channels_first(node)
    bias = inputs[8] if len(inputs) > 8 else None
    return _products(node, kind, 0 if kind == "Conv" else 1, inputs[:6], bias, *inputs[6:8])


def _check_channels_first(node: Node) -> None:
    if node.get("channels_last"):
        raise FxnnError("channels_last=1 is not supported. Give the model as it was before onnxruntime optimized it.")


@lowers("QGemm", "alpha transB", transA=(0,))
def _gemm(node: Node, *inputs: Any) -> Any:
    refuse_operands_past(9, inputs)
    bias, scale, zero = (*inputs[6:], None, None, None)[:3]
    if (scale is None) != (zero is None):
        raise FxnnError("its result needs both a scale and a zero point, or neither. Quantize the model again.")
    return _products(node, "Gemm", 0 if node.get("transB") else 1, inputs[:6], bias, scale, zero)


@lowers("QLinearAdd QLinearMul")
def _arithmetic(node: Node, *inputs: Any) -> Any:
    refuse_operands_past(8, inputs)
    operands = [real_values(node, inputs[first], inputs[first + 1], inputs[first + 2], 1) for first in (0, 3)]
    return in_float(node, node.kind.removeprefix("QLinear"), operands, *(*inputs[6:], None)[:2])


@lowers("QLinearSigmoid")
@lowers("QLinearLeakyRelu", "alpha")
@lowers("QLinearGlobalAveragePool", "channels_last")
@lowers("QLinearAveragePool", "auto_pad kernel_shape pads strides ceil_mode count_include_pad channels_last")
def _of_one_tensor(
    node: Node, x: Coded, scale: np.ndarray, zero: Constant, result_scale: np.ndarray, result_zero: Constant = None
) -> Any:
    _check_channels_first(node)
    real = real_values(node, x, scale, zero, 1)
    return in_float(node, node.kind.removeprefix("QLinear"), [real], result_scale, result_zero)


@lowers("QLinearSoftmax", "axis opset")
def _softmax(
    node: Node, x: Coded, scale: np.ndarray, zero: Constant, result_scale: np.ndarray, result_zero: Constant = None
) -> Any:
    """Unlike that of Softmax, its axis is by default the last in every version."""
    plain = replace(node, opset=node.get("opset", node.opset), options=Options({"axis": node.get("axis", -1)}))
    return _of_one_tensor(plain, x, scale, zero, result_scale, result_zero)


@lowers("QLinearConcat", "axis")
def _concatenation(node: Node, scale: np.ndarray, zero: np.ndarray, *inputs: Any) -> Any:
    triples = zip(inputs[::3], inputs[1::3], inputs[2::3], strict=True)
    return in_float(node, "Concat", [real_values(node, x, step, own, 1) for x, step, own in triples], scale, zero)
