"""The types that a layer answers to: its file's own, and what Keras and hls4ml call the same thing."""

import math
import re

from fxnn.model.layer import Layer
from fxnn.model.operations import Embed, Linear, Pool, Softmax

# The first names are Keras's and hls4ml's, the more general before the more specific. `#` stands for 1 or 2.
_SYNONYMS = {
    "Input": "InputLayer",
    "Dense": "Gemm MatMul QGemm QLinearMatMul FULLY_CONNECTED QDense MatMulInteger",
    "Conv#D": "Conv QLinearConv ConvInteger CONV_2D QConv#D QConv2DBatchnorm",
    "Conv#DTranspose": "ConvTranspose TRANSPOSE_CONV",
    "DepthwiseConv#D": "DEPTHWISE_CONV_2D QDepthwiseConv#D QDepthwiseConv2DBatchnorm",
    "SeparableConv#D": "QSeparableConv#D",
    "BatchNormalization": "QBatchNormalization",
    "Pooling#D MaxPooling#D": "MaxPooling#D MaxPool MAX_POOL_2D",
    "Pooling#D AveragePooling#D": "AveragePooling#D AveragePool QLinearAveragePool AVERAGE_POOL_2D QAveragePooling2D",
    "GlobalPooling#D GlobalMaxPooling#D": "GlobalMaxPooling#D GlobalMaxPool ReduceMax REDUCE_MAX",
    "GlobalPooling#D GlobalAveragePooling#D": (
        "GlobalAveragePooling#D GlobalAveragePool QLinearGlobalAveragePool ReduceMean MEAN QGlobalAveragePooling2D"
    ),
    "Merge Add": "Add Sum QLinearAdd ADD",
    "Merge Subtract": "Subtract Sub SUB",
    "Merge Multiply": "Multiply Mul QLinearMul MUL",
    "Merge Average": "Average Mean",
    "Concatenate": "Concat QLinearConcat CONCATENATION",
    "Flatten Reshape": "Reshape RESHAPE",
    "Reshape Flatten": "Flatten",
    "Transpose Permute": "Permute Transpose TRANSPOSE",
    "ZeroPadding#D": "Pad PAD",
    "Resize UpSampling#D": "UpSampling#D Resize Upsample RESIZE_NEAREST_NEIGHBOR RESIZE_BILINEAR",
    "LSTM": "UNIDIRECTIONAL_SEQUENCE_LSTM DynamicQuantizeLSTM",
    "SimpleRNN": "RNN",
    "HardActivation Activation": "QActivation",
}
_BY_KIND = {
    kind.replace("#", rank): synonyms.split()
    for synonyms, kinds in _SYNONYMS.items()
    for kind in kinds.split()
    for rank in "12"
}
_OF_ACTIVATIONS = {
    "relu": ["Activation", "ReLU"],
    "leaky_relu": ["ParametrizedActivation", "LeakyReLU"],
    "prelu": ["PReLU"],
    "elu": ["Activation", "ParametrizedActivation", "ELU"],
    "hard_sigmoid": ["Activation", "HardActivation"],
    "hard_tanh": ["Activation", "HardActivation"],
}
_SCALES = re.compile("norm|scal|add|sub|mul|div|lambda|distributed", re.IGNORECASE)


def types_of(kind: str, layer: Layer) -> list[str]:
    """The types of a user's layer of this kind, which `layer` stands for. The most specific is the last."""
    operation = layer.operation
    if kind == "MatMul" and not isinstance(operation, Linear):  # A product of two tensors.
        return [kind]
    synonyms = ["Embedding"] if isinstance(operation, Embed) and kind == "Gather" else _BY_KIND.get(kind, [])
    if kind in ("Conv", "QLinearConv") and is_depthwise(layer):
        synonyms = [*synonyms, "DepthwiseConv#D"]
    ranks = re.findall(r"(?<!_)([12])D", kind) or _ranks(layer)
    return [*(synonym.replace("#", rank) for synonym in synonyms for rank in ranks), kind]


def _ranks(layer: Layer) -> list[str]:
    """Converters write a 1-D window as a 2-D one over a single row or column."""
    window = layer.operation.window if isinstance(layer.operation, Linear | Pool) else None
    rank = len(window.size) if window else len(layer.shape) - 1
    is_flat = window and any(size == length == 1 for size, length in zip(window.size, layer.shape))
    return ["1"] if rank < 2 else ["1", "2"] if is_flat else ["2"]


def activation_types(layer: Layer) -> list[str]:
    """An activation has these types whether the file makes it a layer of its own or an option of another."""
    if isinstance(layer.operation, Softmax):
        return ["Softmax"]
    return _OF_ACTIVATIONS.get(layer.activation.name, ["Activation"]) if layer.activation else []


def is_depthwise(layer: Layer) -> bool:
    linear = layer.operation
    return type(linear) is Linear and linear.window is not None and len(linear.matrix) == math.prod(linear.window.size)


def may_be_a_scale(kind: str) -> bool:
    """Whether a layer of this kind can have parameters to fold into its neighbour's."""
    return bool(_SCALES.search(kind))
