"""Each supported ONNX operator, in terms of the float network's operations."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from fxnn._support.errors import FxnnError
from fxnn._support.geometry import Shape, Window
from fxnn.model import operations as ops
from fxnn.model.activations import Curve, Rectifier
from fxnn.model.building.attention import as_normalization, masked
from fxnn.model.building.builder import Builder, Codes, Value
from fxnn.readers.lowering_table import Lowering, registrar
from fxnn.readers.onnx.constants import axes_of, slices_of
from fxnn.readers.report import finite_float32

LOWERINGS: dict[str, Lowering] = {}
lowers = registrar(LOWERINGS)
Constant = np.ndarray | None
_MASKING = -1e4


class Lifted(NamedTuple):
    """A tensor whose first axis is not the batch. The value then has all its axes, for a batch of one."""

    value: Value


class Tokens(NamedTuple):
    """A tensor that was cast to integers, which only an embedding can read."""

    value: Value


class MovesTheBatch(FxnnError):
    def __init__(self) -> None:
        super().__init__("it works along the batch axis, which is not supported: each sample runs alone.")


@dataclass(eq=False)
class Node:
    builder: Builder
    kind: str
    options: dict[str, Any]
    opset: int
    batch: int  # The batch size that the file's shape constants were written for.
    codes: dict[int, Codes] = field(default_factory=dict)  # Of the inputs that are quantized constants, by their place.
    is_lifted: bool = False  # Its values have all the file's axes; see `Lifted`.
    outputs: int = 1

    def get(self, option: str, default: Any = None) -> Any:
        return self.options.get(option, default)

    def check(self) -> None:
        if self.kind not in LOWERINGS:
            raise FxnnError("this operator is not supported. Replace it with supported layers.")
        LOWERINGS[self.kind].check(self.options)

    def weight_codes(self, arrange: Callable[[np.ndarray], np.ndarray]) -> Codes | None:
        codes = self.codes.get(1)
        return codes and codes._replace(steps=arrange(codes.steps))

    def axis(self, x: Value, number: int) -> int:
        """From the file's number of an axis to the value's."""
        if self.is_lifted:
            return range(x.rank)[number]
        if number in (0, -x.rank - 1):
            raise MovesTheBatch
        return x.axis(number)

    def full_shape(self, x: Value) -> Shape:
        return x.shape if self.is_lifted else (self.batch, *x.shape)

    def reshaped(self, shape: list[int], x: Value) -> Value:
        """Unless it is lifted, the first axis must still be the batch."""
        if self.is_lifted:
            return self.builder.viewed(x, np.broadcast_to(0, x.shape).reshape(shape).shape or (1,))
        rest = shape[1:]
        whole_samples = shape[0] in (self.batch, 1) if -1 in rest else math.prod(rest) == math.prod(x.shape)
        if not whole_samples:
            raise MovesTheBatch
        return self.builder.reshape(x, rest or [1])


def per_sample(constant: np.ndarray, x: Value) -> np.ndarray:
    return finite_float32(constant.reshape(constant.shape[-x.rank :]) if constant.ndim > x.rank else constant)


def _optional(node: Node, constant: Constant) -> Constant:
    """A quantized bias stays in float64, since its codes have 32 bits."""
    if constant is None:
        return None
    single = finite_float32(constant)
    return constant if node.codes and constant.dtype == np.float64 else single


def _as_keras_kernel(weights: np.ndarray) -> np.ndarray:
    return weights.transpose(*range(2, weights.ndim), 1, 0)


@lowers("Identity")
@lowers("Dropout", "ratio seed is_test")
def _identity(node: Node, x: Value, _ratio: Constant = None, training: Constant = None) -> Value:
    if training:
        raise FxnnError("training_mode=True is not supported. Export the model in evaluation mode.")
    return x


@lowers("Cast", "saturate", to=(1, 11, 6, 7))
def _cast(node: Node, x: Value) -> Value | Tokens:
    return Tokens(x) if node.get("to") in (6, 7) else x


@lowers("Gemm", "alpha beta transB broadcast", transA=(0,))
def _gemm(node: Node, x: Value, weights: np.ndarray, bias: Constant = None) -> Value:
    def as_kernel(array: np.ndarray) -> np.ndarray:
        return np.asarray(node.get("alpha", 1) * (array.T if node.get("transB") else array))

    kernel = finite_float32(as_kernel(weights))
    if bias is not None:
        bias = _optional(node, node.get("beta", 1) * np.broadcast_to(bias, (1, kernel.shape[1]))[0])
    return node.builder.linear(x, ops.Linear(kernel, bias, kernel.shape[1]), codes=node.weight_codes(as_kernel))


@lowers("MatMul")
def _matmul(node: Node, x: Value, other: Value | np.ndarray) -> Value:
    if isinstance(x, Value) and isinstance(other, Value):
        if min(x.rank, other.rank) < 2:
            raise MovesTheBatch
        return node.builder.matmul(x, other)
    if not isinstance(x, Value) or not isinstance(other, np.ndarray) or other.ndim != 2:
        raise FxnnError("a constant factor must be a matrix, and stand on the right. Use a linear layer.")
    return _gemm(node, x, other)


def _window(node: Node, spatial: Shape, size: Shape) -> Window:
    rank = len(spatial)
    if rank not in (1, 2):
        raise FxnnError(f"{rank}-D windows are not supported. Use 1-D or 2-D ones.")
    strides, dilation = (tuple(node.get(option, [1] * rank)) for option in ("strides", "dilations"))
    mode = node.get("auto_pad", "NOTSET")
    if mode.startswith("SAME"):
        window = Window.with_mode("same", spatial, size, strides, dilation)
        return window if mode == "SAME_UPPER" else replace(window, padding=tuple((b, a) for a, b in window.padding))
    pads = node.get("pads", [0] * 2 * rank)
    return Window(size, strides, dilation, tuple(zip(pads[:rank], pads[rank:])))


_WINDOW = "auto_pad dilations kernel_shape pads strides"


@lowers("Conv", _WINDOW + " group")
def _conv(node: Node, x: Value, weights: np.ndarray, bias: Constant = None) -> Value:
    kernel = finite_float32(_as_keras_kernel(weights))
    window = _window(node, x.shape[1:], kernel.shape[:-2])
    operation = ops.Linear(kernel, _optional(node, bias), len(weights), window, node.get("group", 1))
    return node.builder.linear(x.moved(0, -1), operation, codes=node.weight_codes(_as_keras_kernel)).moved(-1, 0)


@lowers(
    "ConvTranspose",
    "dilations kernel_shape pads strides output_padding",
    group=(1,),
    auto_pad=("NOTSET", "VALID"),
)
def _conv_transpose(node: Node, x: Value, weights: np.ndarray, bias: Constant = None) -> Value:
    kernel = finite_float32(_as_keras_kernel(weights))
    window = _window(node, x.shape[1:], kernel.shape[:-2])
    axes = zip(x.shape[1:], window.spans, window.strides, window.padding, node.get("output_padding", [0, 0]))
    lengths = tuple((n - 1) * stride + span - sum(pads) + extra for n, span, stride, pads, extra in axes)
    bias, codes = _optional(node, bias), node.weight_codes(_as_keras_kernel)
    return node.builder.transposed_convolution(x.moved(0, -1), kernel, bias, window, lengths, codes).moved(-1, 0)


@lowers("MaxPool AveragePool", _WINDOW + " ceil_mode count_include_pad storage_order")
def _pool(node: Node, x: Value) -> Value:
    x = x.moved(0, -1)
    window = _window(node, x.shape[:-1], tuple(node.options["kernel_shape"]))
    padding = []
    for n, span, stride, (before, after) in zip(x.shape, window.spans, window.strides, window.padding):
        extra = -(n + before + after - span) % stride if node.get("ceil_mode") else 0
        starts_inside = n + before + after + extra - span < n + before
        padding.append((before, after + extra * starts_inside))
    if node.get("count_include_pad") and window.is_padded:
        x = node.builder.pad(x, dict(enumerate(window.padding)), "_pad")
        padding = [(0, total - after) for (_, total), (_, after) in zip(padding, window.padding)]
    return node.builder.pool(x, replace(window, padding=tuple(padding)), node.kind == "MaxPool").moved(-1, 0)


@lowers("GlobalAveragePool GlobalMaxPool")
@lowers("ReduceMean ReduceMax", "axes keepdims")
def _global_pool(node: Node, x: Value, axes: Constant = None) -> Value:
    chosen = range(2, x.rank + 1) if node.kind.startswith("Global") else axes_of(node.options, axes) or [0]
    kept = set(range(x.rank)) - {node.axis(x, axis) for axis in chosen}
    if node.kind == "ReduceMean" and kept == set(range(x.rank - 1)) and (len(kept) != 1 or node.get("keepdims", 1)):
        means = node.builder.part(ops.Mean(), [x], "", is_inner=False)
        return means if node.get("keepdims", 1) else node.builder.reshape(means, x.shape[:-1] or (1,), "_flatten")
    if len(kept) != 1 or x.rank > 3:
        raise FxnnError("only a reduction over all positions of each channel is supported.")
    channel, keep_axes = kept.pop(), bool(node.get("keepdims", 1))
    pooled = node.builder.global_pool(x.moved(channel, -1), "Max" in node.kind, keep_axes)
    return pooled.moved(-1, channel) if keep_axes else pooled


@lowers("BatchNormalization", "epsilon momentum is_test consumed_inputs", spatial=(1,))
def _batch_normalization(node: Node, x: Value, *statistics: np.ndarray) -> Value:
    gamma, beta, mean, variance = (array.reshape(-1, *[1] * (x.rank - 1)).astype(np.float64) for array in statistics)
    return node.builder.normalize(x, mean, variance + node.get("epsilon", 1e-5), gamma, beta)


def _is_mask(constant: np.ndarray) -> bool:
    """Minus infinity, or a number that stands in for it, hides some of an attention's scores."""
    hidden = constant[constant <= _MASKING]
    return bool(hidden.size) and hidden.min() == hidden.max() and bool((constant == 0).any())


@lowers("Add Sub Mul Div")
def _arithmetic(node: Node, left: Value | np.ndarray, right: Value | np.ndarray) -> Value:
    x, other = (left, right) if isinstance(left, Value) else (right, left)
    assert isinstance(x, Value)
    if node.kind == "Add" and isinstance(other, np.ndarray) and _is_mask(other):
        return masked(node.builder, x, per_sample(other > _MASKING, x) > 0, per_sample(np.maximum(other, _MASKING), x))
    if node.kind == "Div" and isinstance(other, Value) and (found := as_normalization(node.builder, x, other)):
        return found
    operands = (item if isinstance(item, Value) else per_sample(item, x) for item in (left, right))
    return node.builder.arithmetic({"Add": "+", "Sub": "-", "Mul": "*", "Div": "/"}[node.kind], *operands)


@lowers("Sum Mean")
def _sum(node: Node, *values: Value) -> Value:
    return node.builder.merge(values, ops.Sum((1,) * len(values), len(values) if node.kind == "Mean" else 1))


@lowers("Relu")
@lowers("LeakyRelu ThresholdedRelu", "alpha")
def _relu(node: Node, x: Value) -> Value:
    slope = node.get("alpha", 0.01) if node.kind == "LeakyRelu" else 0
    threshold = node.get("alpha", 1.0) if node.kind == "ThresholdedRelu" else 0
    return node.builder.activation(x, Rectifier(np.array([slope]), threshold))


@lowers("PRelu")
def _prelu(node: Node, x: Value, slopes: np.ndarray) -> Value:
    return node.builder.activation(x, Rectifier(per_sample(slopes, x)))


@lowers("Clip", "min max")
def _clip(node: Node, x: Value, least: Constant = None, greatest: Constant = None) -> Value:
    low = node.get("min", -1e38) if least is None else least.item()
    high = node.get("max", 1e38) if greatest is None else greatest.item()
    is_relu = low == 0 < high
    return node.builder.activation(
        x, Rectifier(cap=high if high < 1e38 else None) if is_relu else Curve("clip", (low, high))
    )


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


@lowers(" ".join(_CURVES), "alpha beta gamma approximate")
def _curve(node: Node, x: Value) -> Value:
    name, defaults = _CURVES[node.kind]
    if node.get("approximate") == "tanh":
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


@lowers("Gather", "axis")
def _gather(node: Node, x: Value | np.ndarray, indices: Value | Tokens | np.ndarray) -> Value:
    if not isinstance(indices, np.ndarray):
        if not isinstance(x, np.ndarray) or x.ndim != 2 or node.get("axis", 0):
            raise FxnnError(
                "indices that the model computes can only pick rows of a constant table, as an embedding does."
            )
        tokens = indices.value if isinstance(indices, Tokens) else indices
        return node.builder.part(ops.Embed(finite_float32(x)), [tokens], "", is_inner=False)
    assert isinstance(x, Value)
    axis = node.axis(x, node.get("axis", 0))
    picked = node.builder.pick(x, {axis: np.arange(x.shape[axis])[indices.reshape(-1)].tolist()})
    shape = (*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :]) or (1,)
    return node.builder.viewed(picked, shape) if node.is_lifted else node.builder.reshape(picked, shape, "_reshape")


@lowers("Flatten", "axis")
def _flatten(node: Node, x: Value) -> Value:
    shape, axis = node.full_shape(x), node.get("axis", 1)
    return node.reshaped([math.prod(shape[:axis]), math.prod(shape[axis:])], x)


@lowers("Reshape", "allowzero")
def _reshape(node: Node, x: Value, shape: np.ndarray) -> Value:
    if node.is_lifted and node.batch > 1 and (shape > 0).any():
        raise FxnnError(f"its shape was written for a batch of {node.batch}. Export the model for a batch of one.")
    return node.reshaped([n or node.full_shape(x)[i] for i, n in enumerate(shape.tolist())], x)


@lowers("Squeeze Unsqueeze", "axes")
def _squeeze(node: Node, x: Value, axes: Constant = None) -> Value:
    shape = node.full_shape(x)
    chosen = axes_of(node.options, axes) or [axis for axis, n in enumerate(shape) if n == 1]
    rank = len(shape) + len(chosen) * (node.kind == "Unsqueeze")
    if not node.is_lifted and any(axis % rank == 0 for axis in chosen):
        raise MovesTheBatch
    change: Callable[..., np.ndarray] = np.squeeze if node.kind == "Squeeze" else np.expand_dims
    return node.reshaped(list(change(np.broadcast_to(0, shape), tuple(chosen)).shape), x)


@lowers("Transpose", "perm")
def _transpose(node: Node, x: Value) -> Value:
    order = node.get("perm", range(len(node.full_shape(x)))[::-1])
    return x.transposed([node.axis(x, axis) for axis in (order if node.is_lifted or order[0] else order[1:])])


@lowers("DepthToSpace", "blocksize", mode=("DCR", "CRD"))
def _depth_to_space(node: Node, x: Value) -> Value:
    (_, height, width), size = x.shape, node.options["blocksize"]
    if node.get("mode") == "CRD":
        blocks = node.builder.reshape(x.moved(0, -1), (height, width, -1, size, size), "_blocks").moved(2, -1)
    else:
        blocks = node.builder.reshape(x.moved(0, -1), (height, width, size, size, -1), "_blocks")
    return node.builder.reshape(blocks.moved(2, 1), (height * size, width * size, -1)).moved(-1, 0)


@lowers("Concat", "axis")
def _concat(node: Node, *values: Value | np.ndarray) -> Value:
    x = next(value for value in values if isinstance(value, Value))
    parts = [each if isinstance(each, Value) else node.builder.constant(x, per_sample(each, x)) for each in values]
    return node.builder.concatenate(parts, node.axis(x, node.options["axis"]))


@lowers("Split", "axis split num_outputs")
def _split(node: Node, x: Value, sizes: Constant = None) -> list[Value]:
    axis = node.axis(x, node.get("axis", 0))
    even = [math.ceil(x.shape[axis] / node.outputs)] * node.outputs
    parts = np.split(np.arange(x.shape[axis]), np.cumsum(node.get("split", even) if sizes is None else sizes)[:-1])
    return [node.builder.pick(x, {axis: part.tolist()}, f"_{number}") for number, part in enumerate(parts)]


@lowers("Pad", "pads", mode=("constant",))
def _pad(node: Node, x: Value, pads: Constant = None, value: Constant = None, axes: Constant = None) -> Value:
    amounts = np.reshape(node.get("pads") if pads is None else pads, (2, -1)).T.tolist()
    if value is not None and value.any():
        raise FxnnError("padding with a value other than zero is not supported.")
    chosen = zip(axes_of({}, axes) or range(x.rank + 1), amounts, strict=True)
    return node.builder.pad(x, {x.axis(axis): sides for axis, sides in chosen if any(sides)})


@lowers("Slice", "starts ends axes")
def _slice(node: Node, x: Value, *inputs: Constant) -> Value:
    shape, picks = node.full_shape(x), {}
    for axis, part in slices_of(node.options, *inputs).items():
        chosen = range(shape[axis])[part]
        if axis % len(shape) or chosen != range(shape[0]):
            picks[node.axis(x, axis)] = chosen
    return node.builder.pick(x, picks)


@lowers("Upsample", "scales", mode=("nearest",))
@lowers(
    "Resize",
    "cubic_coeff_a extrapolation_value",
    mode=("nearest",),
    nearest_mode=("floor", "round_prefer_floor", "round_prefer_ceil"),
    coordinate_transformation_mode=("asymmetric", "half_pixel", "pytorch_half_pixel"),
    keep_aspect_ratio_policy=("stretch",),
)
def _resize(node: Node, x: Value, *inputs: Constant) -> Value:
    old = node.kind == "Upsample" or node.opset < 11
    given = [item for item in (inputs if old else inputs[1:]) if item is not None and item.size]
    target = given[0] if given else np.array(node.options["scales"])
    factors = (target[1:] / x.shape if target.dtype.kind == "i" else target[1:]).tolist()
    # With whole factors, these two pairings repeat each value; the others shift the image.
    repeats = (node.get("coordinate_transformation_mode") == "asymmetric") == (node.get("nearest_mode") == "floor")
    if not repeats or any(factor != int(factor) for factor in factors):
        raise FxnnError("only resizing that repeats each value a whole number of times is supported.")
    return node.builder.repeat(x, {axis: int(factor) for axis, factor in enumerate(factors)})
