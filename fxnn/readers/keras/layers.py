"""Decides whether a Keras layer can be run, and finds its lowering."""

import re
from dataclasses import replace
from typing import Any

from fxnn._support.errors import FxnnError
from fxnn.model.building.builder import Value
from fxnn.readers.keras import custom
from fxnn.readers.keras.architecture import KerasLayer
from fxnn.readers.keras.call import Call
from fxnn.readers.keras.keras1 import modernized
from fxnn.readers.keras.lowerings import LOWERINGS, OPERATORS, TRAINING_ONLY, activation_layer, operator
from fxnn.readers.keras.quantized.hgq import check_hgq, is_hgq, lower_hgq
from fxnn.readers.keras.quantized.pruning import unwrapped
from fxnn.readers.keras.quantized.qkeras import check_quantizers, is_qkeras, lower_qkeras
from fxnn.readers.keras.sequences.attention import HUB_LAYERS, HUB_MODULES
from fxnn.readers.keras.sequences.recurrent import NO_MASKS
from fxnn.readers.keras.sequences.steps import at_each_step

_WITHOUT_EFFECT = re.compile(
    r"name|trainable|dtype|autocast|input_(dtype|dim|shape)|batch_(input_)?shape|(.*_)?(initializer|regularizer|constraint)"
)
_PLAIN_DTYPE = re.compile(r"(mixed_)?b?float(16|32|64)|u?int\d+")


def check_layer(call: Call) -> Call:
    """Refuses what can be refused without knowing the input's shape."""
    layer = call.layer
    if custom.lowering_for(layer):
        return call
    for option, value in call.arguments.items():
        is_given = value and (not isinstance(value, list) or any(value))
        if is_given and option.endswith("mask") and option != "use_causal_mask":
            raise FxnnError(NO_MASKS)
        if is_given and option not in ("name", "use_causal_mask"):
            raise FxnnError(f"it is called with {option}={value!r:.40}, which is not supported. Leave that out.")
    layer = modernized(layer) if call.keras.major_version == 1 else unwrapped(layer)
    call = replace(call, layer=layer)
    if is_hgq(layer) or is_qkeras(layer):
        (check_hgq if is_hgq(layer) else check_quantizers)(layer)
        return call
    if _operator_name(call) in OPERATORS or (layer.kind in TRAINING_ONLY and not layer.is_custom):
        return call
    if layer.kind == "Masking" or layer.config.get("mask_zero"):
        raise FxnnError(NO_MASKS)
    if layer.kind == "TimeDistributed" and not layer.is_custom:
        return call
    is_foreign = layer.is_custom and not (layer.module.startswith(HUB_MODULES) and layer.kind in HUB_LAYERS)
    if layer.kind not in LOWERINGS or is_foreign or layer.is_operation:
        raise FxnnError(_why_not(call))
    _check_options(call)
    return call


def apply_layer(call: Call, operands: list[Any]) -> list[Value]:
    """Most layers have one result."""
    if lowering := custom.lowering_for(call.layer):
        return [custom.run(lowering, call, operands, _applied)]
    # An .h5 file does not tell Keras 3's `2 * x` from a Multiply layer, except by the number.
    takes_constant = not all(isinstance(operand, Value) for operand in operands)
    if name := call.layer.kind if takes_constant and call.layer.kind in OPERATORS else _operator_name(call):
        return [operator(call, OPERATORS[name], *operands)]
    if takes_constant:
        raise FxnnError("a constant among its inputs is not supported. Use a Rescaling layer for it.")
    if call.layer.kind in TRAINING_ONLY:
        return operands[:1]

    def apply(plain: KerasLayer, inputs: list[Value]) -> Value:
        return _applied(Call(call.builder, call.keras, plain), inputs)

    try:
        if is_hgq(call.layer):
            return [lower_hgq(call, operands, apply)]
        if is_qkeras(call.layer):
            return [lower_qkeras(call, operands[0], apply)]
        if call.layer.kind == "TimeDistributed":
            return [at_each_step(call, operands[0], _applied)]
        result = LOWERINGS[call.layer.kind].function(call, *operands)
    except (KeyError, ValueError, TypeError, IndexError, StopIteration) as error:
        raise FxnnError(f"its options do not fit its input or weights ({error!r}). Check the model file.") from error
    call.check_all_weights_taken()
    return result if isinstance(result, list) else [result]


def _applied(call: Call, operands: list[Any]) -> Value:
    return apply_layer(check_layer(call), operands)[0]


def _operator_name(call: Call) -> str | None:
    if call.layer.kind == "TFOpLambda":
        return call.get("function")
    return call.layer.kind if call.layer.is_operation or call.layer.kind.endswith("Divide") else None


def _check_options(call: Call) -> None:
    lowering = LOWERINGS[call.layer.kind]
    lowering.check({key: value for key, value in call.layer.config.items() if not _WITHOUT_EFFECT.fullmatch(key)})
    dtype = call.get("dtype", "float32")
    if isinstance(dtype, dict):
        dtype = dtype["config"].get("name", dtype["class_name"])
    if not _PLAIN_DTYPE.fullmatch(dtype):
        raise FxnnError(f"dtype={dtype!r} is not supported. Give fxnn the float model, before quantization.")
    if "activation" in lowering.options and (inner := activation_layer(call)):
        check_layer(inner)


def _why_not(call: Call) -> str:
    kind = call.layer.kind.split(">")[-1]
    if re.search(r"LSTM|GRU|RNN", kind) and not call.layer.is_custom:
        return "this recurrent layer is not supported. Use LSTM, GRU or SimpleRNN."
    if "Attention" in kind and not call.layer.is_custom:
        return "this kind of attention is not supported. Use MultiHeadAttention."
    if kind.startswith("Quantize"):
        return "TensorFlow's quantization wrappers are not supported. Convert the model to TFLite, and give that file."
    if re.match(r"Q[A-Z]", kind) or call.layer.module.startswith("qkeras"):
        return "this quantized layer is not supported. Use QKeras's dense, convolution, pooling and activation layers."
    if kind == "Lambda" or _operator_name(call):
        what = "fxnn runs no code from a model file" if kind == "Lambda" else f"{_operator_name(call)} is not supported"
        return f"{what}. Use built-in layers, or describe it with fxnn.register_layer({call.layer.name!r})."
    return f"this layer is not supported. Replace it, or describe it with fxnn.register_layer({kind!r})."
