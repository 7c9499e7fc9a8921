"""Operators with weights."""

from dataclasses import replace

import numpy as np

from fxnn._support.errors import FxnnError
from fxnn._support.geometry import Shape, Window, check_shape
from fxnn.model import operations as ops
from fxnn.model.building.attention import normalized
from fxnn.model.building.builder import Value
from fxnn.readers.onnx.node import Constant, MovesTheBatch, Node, lowers
from fxnn.readers.report import finite_float32


def _optional(node: Node, constant: Constant) -> Constant:
    """A quantized bias stays in float64, since its codes have 32 bits."""
    if constant is None:
        return None
    single = finite_float32(constant)
    return constant if node.codes and constant.dtype == np.float64 else single


def _as_keras_kernel(weights: np.ndarray) -> np.ndarray:
    return weights.transpose(*range(2, weights.ndim), 1, 0)


@lowers("Gemm", "alpha beta transB", inert="broadcast", transA=(0,))
def _gemm(node: Node, x: Value, weights: np.ndarray, bias: Constant = None) -> Value:
    def as_kernel(array: np.ndarray) -> np.ndarray:
        return np.asarray(node.get("alpha", 1) * (array.T if node.get("transB") else array))

    kernel = finite_float32(as_kernel(weights))
    beta = node.get("beta", 1)
    if bias is not None:
        row = node.same_for_all(bias, 1)
        bias = _optional(node, beta * np.broadcast_to(row, kernel.shape[1:]))
    return node.builder.linear(x, ops.Linear(kernel, bias, kernel.shape[1]), codes=node.weight_codes(as_kernel))


@lowers("MatMul")
def _matmul(node: Node, x: Value | np.ndarray, other: Value | np.ndarray) -> Value:
    if isinstance(x, Value) and isinstance(other, Value):
        if min(x.rank, other.rank) < 2:
            raise MovesTheBatch
        return node.builder.matmul(x, other)
    if isinstance(x, np.ndarray) and isinstance(other, Value) and x.ndim == 2 and other.rank >= 2 and not node.codes:
        kernel = finite_float32(x.T)
        return node.builder.linear(other.moved(-1, -2), ops.Linear(kernel, None, kernel.shape[1])).moved(-1, -2)
    if not isinstance(x, Value) or not isinstance(other, np.ndarray) or other.ndim != 2:
        raise FxnnError("a constant factor must be a matrix, and on the left needs another one. Use a linear layer.")
    return _gemm(node, x, other)


def window_of(node: Node, spatial: Shape, size: Shape) -> Window:
    rank = len(spatial)
    if rank not in (1, 2):
        raise FxnnError(f"{rank}-D windows are not supported. Use 1-D or 2-D ones.")
    strides, dilation = (tuple(node.get(option, [1] * rank)) for option in ("strides", "dilations"))
    if tuple(node.get("kernel_shape", size)) != size:
        raise FxnnError(f"kernel_shape={node.get('kernel_shape')} is not that of its weights. Export the model again.")
    mode = node.get("auto_pad", "NOTSET")
    pads = node.get("pads", [0] * 2 * rank)
    if mode == "VALID" and any(pads):
        raise FxnnError(f"pads={pads} contradicts auto_pad='VALID'. Export the model with only one of them.")
    if mode.startswith("SAME"):
        window = Window.with_mode("same", spatial, size, strides, dilation)
        return window if mode == "SAME_UPPER" else replace(window, padding=tuple((b, a) for a, b in window.padding))
    return Window(size, strides, dilation, tuple(zip(pads[:rank], pads[rank:])))


WINDOW = "dilations kernel_shape pads strides"
AUTO_PADS = ("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", "")


@lowers("Conv", WINDOW + " group", auto_pad=AUTO_PADS)
def _conv(node: Node, x: Value, weights: np.ndarray, bias: Constant = None) -> Value:
    kernel = finite_float32(_as_keras_kernel(weights))
    window = window_of(node, x.shape[1:], kernel.shape[:-2])
    operation = ops.Linear(kernel, _optional(node, bias), len(weights), window, node.get("group", 1))
    return node.builder.linear(x.moved(0, -1), operation, codes=node.weight_codes(_as_keras_kernel)).moved(-1, 0)


@lowers("ConvTranspose", WINDOW + " group output_padding output_shape", auto_pad=AUTO_PADS)
def _conv_transpose(node: Node, x: Value, weights: np.ndarray, bias: Constant = None) -> Value:
    groups = node.get("group", 1)

    def as_kernel(array: np.ndarray) -> np.ndarray:
        """Between two groups, the weights are zero."""
        check_shape((groups, *array.shape))
        owners = np.arange(len(array)).reshape(-1, *[1] * (array.ndim - 1)) * groups // len(array)
        return _as_keras_kernel(np.hstack([array * (owners == group) for group in range(groups)]))

    kernel = finite_float32(as_kernel(weights))
    mode = node.get("auto_pad", "NOTSET")
    window = window_of(node, x.shape[1:], kernel.shape[:-2])
    axes = zip(x.shape[1:], window.spans, window.strides, node.get("output_padding", [0, 0]))
    whole = np.array([(n - 1) * stride + span + extra for n, span, stride, extra in axes])
    if "output_shape" in node.options or mode.startswith("SAME"):
        lengths = node.get("output_shape", np.multiply(x.shape[1:], window.strides).tolist())[-len(whole) :]
        halves = [(cut // 2, cut - cut // 2) for cut in np.maximum(whole - lengths, 0).tolist()]
        window = replace(window, padding=tuple(pair if mode == "SAME_UPPER" else pair[::-1] for pair in halves))
    else:
        lengths = (whole - np.sum(window.padding, axis=1)).tolist()
    bias = _optional(node, bias)
    codes = node.weight_codes(as_kernel)
    return node.builder.transposed_convolution(x.moved(0, -1), kernel, bias, window, tuple(lengths), codes).moved(-1, 0)


@lowers("BatchNormalization", "epsilon", inert="momentum is_test", spatial=(1,))
def _batch_normalization(
    node: Node, x: Value, gamma: np.ndarray, beta: np.ndarray, mean: np.ndarray, variance: np.ndarray
) -> Value:
    if any(node.outputs[1:]):  # Up to version 13, only that marks the training mode.
        raise FxnnError("it gives its batch's statistics, as in training. Export the model in evaluation mode.")
    statistics = (gamma, beta, mean, variance)
    gamma, beta, mean, variance = (array.reshape(-1, *[1] * (x.rank - 1)).astype(np.float64) for array in statistics)
    return node.builder.normalize(x, mean, variance + node.get("epsilon", 1e-5), gamma, beta)


@lowers("InstanceNormalization", "epsilon")
def _instance_normalization(node: Node, x: Value, gamma: np.ndarray, beta: np.ndarray) -> Value:
    unit = normalized(node.builder, x, x.rank - 1, node.get("epsilon", 1e-5))
    return node.builder.scale(unit, *(finite_float32(each).reshape(-1, *[1] * (x.rank - 1)) for each in (gamma, beta)))
