"""Each supported Keras layer, in terms of the float network's operations."""

import math
import re
from dataclasses import replace
from typing import Any

import numpy as np

from fxnn._support.errors import FxnnError
from fxnn._support.geometry import Shape, Window
from fxnn.model import operations as ops
from fxnn.model.activations import FUNCTIONS, Activation, Curve, Rectifier
from fxnn.model.building.attention import masked
from fxnn.model.building.builder import Value
from fxnn.model.building.einsum import Equation, with_weights
from fxnn.readers.keras.architecture import FRAMEWORKS, parse_layer
from fxnn.readers.keras.call import Call
from fxnn.readers.lowering_table import Lowering, registrar

LOWERINGS: dict[str, Lowering] = {}
lowers = registrar(LOWERINGS)

_RANDOM_LAYERS = (
    "Brightness ColorDegeneration ColorJitter Contrast ElasticTransform Erasing Flip GaussianBlur Grayscale "
    "Hue Invert Perspective Posterization Rotation Saturation Sharpness Shear Translation Zoom"
)
TRAINING_ONLY = (
    *("ActivityRegularization", "AlphaDropout", "Dropout", "GaussianDropout", "GaussianNoise", "Identity"),
    *("SpatialDropout1D", "SpatialDropout2D", "SpatialDropout3D"),
    *(f"Random{name}" for name in _RANDOM_LAYERS.split()),
)
RECTIFIERS = {
    "relu": Rectifier(),
    "relu6": Rectifier(cap=6.0),
    "leaky_relu": Rectifier(np.array([0.2])),
}
SYNONYMS = {"swish": "silu", "hard_swish": "hard_silu"}
_NOT_IN_KERAS = re.compile("logarithm|power|clip|erf|gelu_tanh|log|r?sqrt|.*_by_s|tflite_.*")
CURVES = tuple(name for name in FUNCTIONS if not _NOT_IN_KERAS.fullmatch(name))


def activation_name(call: Call, option: str = "activation") -> Any:
    """The name of one of Keras's or TensorFlow's functions. Anything else stays as the file has it."""
    name = call.get(option, "linear")
    if not (isinstance(name, dict) and name.get("class_name") == "function"):
        return name
    module = str(name.get("module"))
    function = str(name["config"]).removesuffix("_v2")
    if module.split(".")[0] not in FRAMEWORKS:
        return name
    # Unlike the activation, keras.ops.gelu is by default the approximation.
    return "gelu_tanh" if function == "gelu" and module.startswith("keras") and ".ops" in module else function


def activation_layer(call: Call) -> Call | None:
    """The layer given as an `activation`, if it is one. Refuses functions that fxnn lacks."""
    name = activation_name(call)
    if isinstance(name, dict) and isinstance(name.get("config"), dict):
        return replace(call, layer=parse_layer(name))
    if isinstance(name, dict):
        raise FxnnError(
            f"its activation {name.get('config')!r:.60} is a function of your own, and fxnn runs no code from a model. "
            "Use one of Keras's activations."
        )
    if name not in ("linear", "softmax", "log_softmax", "gelu_tanh", *RECTIFIERS, *SYNONYMS, *CURVES):
        raise FxnnError(f"activation={name!r} is not supported. Use softmax or one of Keras's elementwise activations.")
    return None


@lowers("Activation", "activation")
def _activated(call: Call, x: Value) -> Value:
    if activation_layer(call):
        inner = call.inner(call["activation"], call.other_weights)
        return LOWERINGS[inner.layer.kind].apply(inner, x)
    name = activation_name(call)
    if name == "linear":
        return x
    if name == "softmax":
        return call.builder.softmax(x, x.rank - 1)
    if name == "log_softmax":
        return call.builder.log_softmax(x, x.rank - 1)
    return call.builder.activation(x, elementwise(call, name))


def elementwise(call: Call, name: str) -> Activation:
    if name == "hard_sigmoid" and call.keras.major_version < 3:
        return Curve(name, (0.2,))
    return RECTIFIERS.get(name) or Curve(SYNONYMS.get(name, name))


@lowers("Dense", "units activation use_bias")
def _dense(call: Call, x: Value) -> Value:
    units = int(call["units"])
    kernel = call.weight((x.shape[-1], units))
    codes = call.codes
    return _activated(call, call.builder.linear(x, ops.Linear(kernel, call.bias(units), units), codes=codes))


@lowers("EinsumDense", "equation output_shape bias_axes activation")
def _einsum_dense(call: Call, x: Value) -> Value:
    equation = Equation.of(call["equation"], x.rank, right_has_batch=False)
    stated = call["output_shape"]
    # It states the lengths of the last axes, or before an ellipsis those of the first.
    stated = stated if isinstance(stated, list) else [stated]
    letters = equation.result if call["equation"].endswith("...") else equation.result[-len(stated) :]
    lengths = dict(zip(letters, stated)) | dict(zip(equation.left, x.shape))
    kernel = call.weight(tuple(lengths[letter] for letter in equation.right))
    codes, bias = call.codes, None
    if axes := call.get("bias_axes"):
        bias = call.weight().reshape([lengths[letter] if letter in axes else 1 for letter in equation.result])
    return _activated(call, with_weights(call.builder, equation, x, kernel, bias, codes))


def _window(call: Call, spatial: Shape, size_option: str) -> Window:
    size = call.per_axis(size_option, len(spatial))
    strides = call.per_axis("strides", len(spatial), size if size_option == "pool_size" else 1)
    mode = call.get("padding", "valid")
    window = Window.with_mode(mode, spatial, size, strides, call.per_axis("dilation_rate", len(spatial)))
    uneven = max(strides) > 1 or any(span % 2 == 0 for span in window.spans)
    if call.keras.backend == "theano" and mode == "same" and uneven:
        raise FxnnError(
            "Theano's padding='same' with strides or an even window is not supported. "
            "Rebuild the layer as a ZeroPadding layer and padding='valid'."
        )
    return window


def _kernel(call: Call, size: Shape, *channels: int) -> np.ndarray:
    kernel = call.weight((*size, *channels))
    # Theano convolves where the other backends correlate.
    return np.flip(kernel, tuple(range(len(size)))).copy() if call.keras.backend == "theano" else kernel


_CONVOLUTION = "filters kernel_size strides dilation_rate data_format activation use_bias"
_PADDINGS = ("valid", "same", "causal", "full")


@lowers("Conv#D", _CONVOLUTION + " groups", padding=_PADDINGS)
def _convolution(call: Call, x: Value) -> Value:
    x = call.channels_last(x)
    filters = int(call["filters"])
    groups = int(call.get("groups", 1))
    window = _window(call, x.shape[:-1], "kernel_size")
    kernel = _kernel(call, window.size, x.shape[-1] // groups, filters)
    codes = call.codes
    result = call.builder.linear(x, ops.Linear(kernel, call.bias(filters), filters, window, groups), codes=codes)
    return _activated(call, call.own_layout(result))


@lowers("DepthwiseConv#D SeparableConv#D", _CONVOLUTION + " depth_multiplier", padding=_PADDINGS, groups=(1,))
def _depthwise(call: Call, x: Value) -> Value:
    x, separable = call.channels_last(x), call.layer.kind.startswith("Separable")
    window = _window(call, x.shape[:-1], "kernel_size")
    groups = x.shape[-1]
    kernel = _kernel(call, window.size, groups, int(call.get("depth_multiplier", 1)))
    codes = call.codes
    channels = groups * kernel.shape[-1]
    depthwise = ops.Linear(kernel, None if separable else call.bias(channels), channels, window, groups)
    result = call.builder.linear(x, depthwise, "_depthwise" if separable else "", codes)
    if separable:
        filters = int(call["filters"])
        pointwise = call.weight((1,) * len(window.size) + (channels, filters))
        codes = call.codes
        result = call.builder.linear(result, ops.Linear(pointwise, call.bias(filters), filters), codes=codes)
    return _activated(call, call.own_layout(result))


@lowers("Conv#DTranspose", _CONVOLUTION + " output_padding", padding=("valid", "same"), groups=(1,))
def _transposed_convolution(call: Call, x: Value) -> Value:
    x = call.channels_last(x)
    filters = int(call["filters"])
    same = call.get("padding") == "same"
    window = _window(call, x.shape[:-1], "kernel_size")
    axes = list(zip(x.shape, window.spans, window.strides))
    if call.get("output_padding") is None:
        lengths = tuple(n * stride + (0 if same else max(span - stride, 0)) for n, span, stride in axes)
    else:
        lengths = tuple(
            (n - 1) * stride + (span % 2 if same else span) + extra
            for (n, span, stride), extra in zip(axes, call.per_axis("output_padding", len(axes)))
        )
    kernel = _kernel(call, window.size, filters, x.shape[-1])
    codes = call.codes
    forward = _window(call, lengths, "kernel_size")
    result = call.builder.transposed_convolution(x, kernel, call.bias(filters), forward, lengths, codes)
    return _activated(call, call.own_layout(result))


@lowers("MaxPooling#D AveragePooling#D", "pool_size strides data_format", padding=("valid", "same"))
def _pooling(call: Call, x: Value) -> Value:
    x = call.channels_last(x)
    window = _window(call, x.shape[:-1], "pool_size")
    return call.own_layout(call.builder.pool(x, window, "Max" in call.layer.kind))


@lowers("GlobalMaxPooling#D GlobalAveragePooling#D", "data_format keepdims")
def _global_pooling(call: Call, x: Value) -> Value:
    maximum = "Max" in call.layer.kind
    return call.own_layout(call.builder.global_pool(call.channels_last(x), maximum, call.get("keepdims", False)))


def _along_axes(call: Call, x: Value) -> tuple[Shape, Shape]:
    """The shape of statistics over `axis`: as stored, and as they broadcast against x."""
    axis = call.options.get("axis", -1)
    axes = {x.axis(number) for number in ([] if axis is None else axis if isinstance(axis, list) else [axis])}
    return tuple(x.shape[i] for i in sorted(axes)), tuple(n if i in axes else 1 for i, n in enumerate(x.shape))


@lowers("BatchNormalization", "axis epsilon center scale", inert="momentum synchronized fused renorm_momentum")
def _batch_normalization(call: Call, x: Value) -> Value:
    _, shape = _along_axes(call, x)
    gamma = call.weight().reshape(shape) if call.get("scale", True) else np.ones(())
    beta = call.weight().reshape(shape) if call.get("center", True) else np.zeros(())
    mean, variance = (call.weight().reshape(shape).astype(np.float64) for _ in range(2))
    return call.builder.normalize(x, mean, variance + call.get("epsilon", 1e-3), gamma, beta)


def _constant(value: Any) -> np.ndarray:
    if isinstance(value, dict):
        value = value["config"]["value"]
    return np.array(value, np.float64)


@lowers("Normalization", "axis mean variance invert")
def _normalization(call: Call, x: Value) -> Value:
    stored, shape = _along_axes(call, x)
    if call.get("mean") is None:
        mean = call.weight(stored)
        variance = call.weight(stored)
        _count = call.weight()
    else:
        mean, variance = _constant(call["mean"]), _constant(call["variance"])
    mean, variance = (
        np.broadcast_to(a.reshape(stored) if a.size == math.prod(stored) else a, stored).reshape(shape)
        for a in (mean, variance)
    )
    with np.errstate(all="ignore"):
        deviation = np.maximum(np.sqrt(variance.astype(np.float64)), 1e-7)
    if call.get("invert"):
        return call.builder.scale(x, deviation, mean)
    return call.builder.scale(x, 1 / deviation, -mean / deviation)


@lowers("Rescaling", "scale offset")
def _rescaling(call: Call, x: Value) -> Value:
    scale = _constant(call["scale"])
    # Under a global image_data_format of channels_first, which no file records, Keras 3 scales the first axis.
    fits_first_axes = scale.size > 1 and scale.ndim < x.rank == 3 and scale.shape == x.shape[: scale.ndim]
    if fits_first_axes and call.keras.major_version > 2:
        formats = {leaf.config.get("data_format") for leaf in call.keras.root.leaves()}
        if scale.shape != x.shape[-scale.ndim :]:
            scale = scale.reshape(*scale.shape, *[1] * (3 - scale.ndim))
        elif "channels_first" in formats:
            raise FxnnError(
                "its scales fit the first axis and the last, and the file does not say which. Give them three axes."
            )
    return call.builder.scale(x, scale, _constant(call.get("offset", 0)))


@lowers("ReLU", "max_value negative_slope threshold")
def _relu(call: Call, x: Value) -> Value:
    slope, threshold = (float(_constant(call.get(option, 0))) for option in ("negative_slope", "threshold"))
    cap = None if call.get("max_value") is None else float(_constant(call["max_value"]))
    return call.builder.activation(x, Rectifier(np.array([slope]), threshold, cap))


@lowers("LeakyReLU", "alpha negative_slope")
def _leaky_relu(call: Call, x: Value) -> Value:
    return call.builder.activation(x, Rectifier(_constant(call.get("negative_slope", call.get("alpha", 0.3)))))


@lowers("ThresholdedReLU", "theta")
def _thresholded_relu(call: Call, x: Value) -> Value:
    return call.builder.activation(x, Rectifier(threshold=float(_constant(call.get("theta", 1.0)))))


@lowers("PReLU", inert="shared_axes")  # The shape of its weights shows them.
def _prelu(call: Call, x: Value) -> Value:
    return call.builder.activation(x, Rectifier(call.weight()))


@lowers("ELU", "alpha")
def _elu(call: Call, x: Value) -> Value:
    return call.builder.activation(x, Curve("elu", (float(_constant(call.get("alpha", 1.0))),)))


@lowers("Softmax", "axis mask")
def _softmax(call: Call, x: Value) -> Value:
    axes = call.per_axis("axis", 1, -1)
    if len(axes) > 1:
        raise FxnnError(f"axis={list(axes)} is not supported. Flatten those axes first.")
    axis = x.axis(axes[0])
    if (allowed := call.mask(call.get("mask"), x.rank)) is not None:
        x = masked(call.builder, x.moved(axis, -1), np.moveaxis(np.broadcast_to(allowed, x.shape), axis, -1))
        x = x.moved(-1, axis)
    return call.builder.softmax(x, axis)


def _same_rank(call: Call, values: tuple[Value, ...]) -> list[Value]:
    rank = max(value.rank for value in values)
    return [call.builder.reshape(value, (1,) * (rank - value.rank) + value.shape, "_expand") for value in values]


@lowers("Add Average")
def _add(call: Call, *values: Value) -> Value:
    if len(values) == 1 and call.layer.kind == "Average":
        raise FxnnError("keras.ops.average is not supported. Use a pooling layer.")
    divisor = len(values) if call.layer.kind == "Average" else 1
    return call.builder.merge(_same_rank(call, values), ops.Sum((1,) * len(values), divisor))


@lowers("Subtract")
def _subtract(call: Call, left: Value, right: Value) -> Value:
    return call.builder.merge(_same_rank(call, (left, right)), ops.Sum((1, -1)))


@lowers("Multiply")
def _multiply(call: Call, *values: Value) -> Value:
    product, *factors = _same_rank(call, values)
    for factor in factors:
        product = call.builder.merge([product, factor], ops.Product())
    return product


@lowers("Concatenate", "axis")
def _concatenate(call: Call, *values: Value) -> Value:
    return call.builder.concatenate(values, values[0].axis(int(call.get("axis", -1))))


@lowers("Flatten", "data_format")
def _flatten(call: Call, x: Value) -> Value:
    return call.builder.reshape(call.channels_last(x), (-1,))


@lowers("Reshape", "target_shape")
def _reshape(call: Call, x: Value) -> Value:
    return call.builder.reshape(x, call.per_axis("target_shape", 1))


@lowers("Permute", "dims")
def _permute(call: Call, x: Value) -> Value:
    return x.transposed([axis - 1 for axis in call["dims"]])


@lowers("ZeroPadding#D Cropping#D", "padding cropping data_format")
def _pad_or_crop(call: Call, x: Value) -> Value:
    x, crops = call.channels_last(x), call.layer.kind.startswith("Cropping")
    amounts = np.array(call["cropping" if crops else "padding"], int)
    # One amount for all sides, one for each axis, or one for each side.
    by_axis = amounts.reshape(-1, 1 if amounts.size in (1, x.rank - 1) else 2)
    pads = np.broadcast_to(-by_axis if crops else by_axis, (x.rank - 1, 2))
    return call.own_layout(call.builder.pad(x, dict(enumerate(pads.tolist()))))


@lowers("UpSampling#D", "size data_format", interpolation=("nearest",))
def _upsampling(call: Call, x: Value) -> Value:
    x = call.channels_last(x)
    return call.own_layout(call.builder.repeat(x, dict(enumerate(call.per_axis("size", x.rank - 1)))))
