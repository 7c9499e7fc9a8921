"""Decides whether a Keras layer can be run, and finds its lowering."""

import re
from dataclasses import replace
from typing import Any

from fxnn._support.errors import FxnnError
from fxnn.model.building.axes import still_scalar
from fxnn.model.building.builder import Value
from fxnn.readers.keras import custom, sound  # noqa: F401 (The second adds to LOWERINGS.)
from fxnn.readers.keras.architecture import KerasLayer
from fxnn.readers.keras.call import NO_MASKS, Call, is_off
from fxnn.readers.keras.functions import FUNCTIONS, RESHAPING, function_name
from fxnn.readers.keras.keras1 import modernized
from fxnn.readers.keras.lowerings import LOWERINGS, TRAINING_ONLY, activation_layer
from fxnn.readers.keras.quantized.hgq import check_hgq, is_hgq, lower_hgq
from fxnn.readers.keras.quantized.pruning import unwrapped
from fxnn.readers.keras.quantized.qkeras import check_quantizers, is_qkeras, lower_qkeras
from fxnn.readers.keras.sequences import recurrent  # noqa: F401 (It adds to LOWERINGS.)
from fxnn.readers.keras.sequences.attention import HUB_LAYERS, HUB_MODULES
from fxnn.readers.keras.sequences.steps import at_each_step
from fxnn.readers.lowering_table import listed, refuse_operands_past

_INTEGER_DTYPE = re.compile(r"u?int\d+")
_ONLY_MOVE = ("Flatten", "Reshape", "Permute", "Concatenate", *TRAINING_ONLY)


def check_layer(call: Call) -> Call:
    """Refuses what can be refused without knowing the input's shape."""
    layer = call.layer
    if custom.lowering_for(layer):
        return call
    if name := function_name(call):
        if name not in FUNCTIONS or layer.is_custom:
            raise FxnnError(_why_not(call))
        FUNCTIONS[name].check(call.options)
        return call
    _check_arguments(call)
    layer = modernized(layer) if call.keras.major_version == 1 else unwrapped(layer)
    call = replace(call, layer=layer)
    if is_hgq(layer):
        check_hgq(layer)
    elif is_qkeras(layer):
        check_quantizers(layer)
    elif layer.kind in TRAINING_ONLY and not layer.is_custom:
        _check_dtype(call)
    elif layer.kind == "Masking" or layer.config.get("mask_zero"):
        raise FxnnError(NO_MASKS)
    elif layer.kind == "TimeDistributed" and not layer.is_custom:  # What it wraps is checked when it is applied.
        call.options.refuse_unread(but=["layer"])
    else:
        _check_options(call)
    return call


def _check_arguments(call: Call) -> None:
    """Of one call of a layer or of a nested model."""
    lowering = LOWERINGS.get(call.layer.kind)
    known = ("name", *lowering.options, *lowering.limited) if lowering else ("name",)
    for option, value in call.arguments.items():
        if is_off(value) or option in known:
            continue
        if option.endswith("mask"):
            raise FxnnError(NO_MASKS)
        if call.layer.kind in (*LOWERINGS, *TRAINING_ONLY, "TimeDistributed") or call.layer.is_model:
            raise FxnnError(f"it is called with {option}={value!r:.40}, which is not supported. Leave that out.")
        raise FxnnError(_why_not(call))


def apply_layer(call: Call, operands: list[Any]) -> list[Value]:
    """Most layers have one result."""
    if lowering := custom.lowering_for(call.layer):
        return [custom.run(lowering, call, operands, _applied)]
    takes_constant = not all(isinstance(operand, Value) for operand in operands)
    is_arithmetic = takes_constant and call.layer.kind in ("Add", "Subtract", "Multiply") and len(operands) == 2
    if name := call.layer.kind.lower() if is_arithmetic else function_name(call):
        results = listed(FUNCTIONS[name].apply(call, *operands))
        return results if name in RESHAPING else [still_scalar(result, operands) for result in results]
    if takes_constant:
        raise FxnnError("a constant among its inputs is not supported. Use a Rescaling layer for it.")
    if call.layer.kind in TRAINING_ONLY:
        return operands

    def apply(plain: KerasLayer, inputs: list[Value]) -> Value:
        return _applied(Call(call.builder, call.keras, plain), inputs)

    if is_hgq(call.layer):
        return [lower_hgq(call, operands, apply)]
    if is_qkeras(call.layer):
        refuse_operands_past(1, operands)
        return [lower_qkeras(call, operands[0], apply)]
    if call.layer.kind == "TimeDistributed":
        refuse_operands_past(1, operands)
        return [at_each_step(call, operands[0], _applied)]
    result = LOWERINGS[call.layer.kind].apply(call, *operands)
    call.check_all_weights_taken()
    if call.layer.kind in ("Reshape", "Flatten"):
        return [Value(result.layer, result.axes)]
    return [still_scalar(each, operands) for each in listed(result)]


def _applied(call: Call, operands: list[Any]) -> Value:
    return apply_layer(check_layer(call), operands)[0]


def _check_options(call: Call) -> None:
    layer = call.layer
    is_foreign = layer.is_custom and not (layer.module.startswith(HUB_MODULES) and layer.kind in HUB_LAYERS)
    if layer.kind not in LOWERINGS or is_foreign:
        raise FxnnError(_why_not(call))
    lowering = LOWERINGS[layer.kind]
    lowering.check(call.options)
    _check_dtype(call)
    if "activation" in lowering.options and (inner := activation_layer(call)):
        check_layer(inner)


def _check_dtype(call: Call) -> None:
    dtype, kind = call.layer.dtype, call.layer.kind
    if not _INTEGER_DTYPE.fullmatch(dtype):
        call.check_is_float()
        return
    inputs = [leaf for leaf in call.keras.root.leaves() if leaf.kind == "InputLayer"]
    only_moves_integers = kind in _ONLY_MOVE and any(leaf.dtype == dtype for leaf in inputs)
    if kind != "Embedding" and not only_moves_integers:
        raise FxnnError(f"with dtype={dtype!r} it drops all fractions, which is not supported. Make it a float layer.")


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
    registering = f"fxnn.register_layer({call.layer.name!r})"
    if kind == "Lambda":
        return f"fxnn runs no code from a model file. Use built-in layers, or describe it with {registering}."
    if function_name(call):
        function = call.layer.config.get("function", kind)
        return f"{function} is not supported. Use built-in layers, or describe it with {registering}."
    if call.layer.is_custom and kind in (*LOWERINGS, *TRAINING_ONLY):
        return f"it is a class of your own, not Keras's {kind}. Describe it with {registering}."
    return f"this layer is not supported. Replace it, or describe it with fxnn.register_layer({kind!r})."
