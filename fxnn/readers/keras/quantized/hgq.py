"""The layers of HGQ2. Each quantizes its inputs, and every element has a format of its own."""

import math
import re
import string
from dataclasses import replace
from typing import Any

import numpy as np

from fxnn._support.errors import FxnnError
from fxnn.formats.fixed import AP_ROUNDINGS
from fxnn.model.building.builder import Builder, Codes, Value
from fxnn.model.building.einsum import Equation, of_two_tensors, with_weights
from fxnn.model.quantizers import ElementFormats
from fxnn.readers.keras.architecture import KerasLayer
from fxnn.readers.keras.call import Call, keras_options
from fxnn.readers.keras.lowerings import LOWERINGS
from fxnn.readers.keras.quantized.qkeras import Apply
from fxnn.readers.lowering_table import Options, refuse_operands_past
from fxnn.readers.report import finite_float32

KINDS = {"Quantizer", "QDense", "QEinsumDense", "QEinsumDenseBatchnorm", "QEinsum", "QConv1D", "QConv2D"}
KINDS |= {"QBatchNormalization", "QAdd", "QSubtract", "QMultiply", "QSum", "QMeanPow2"}
KINDS |= {f"Q{span}{kind}Pooling{rank}D" for span in ("", "Global") for kind in ("Max", "Average") for rank in "12"}
_OWN_OPTIONS = re.compile(r".*q_confs?|enable_(iq|oq|ebops)|ebops_factor|beta0|parallelization_factor")
# Of a quantizer. The stored widths already show all that these did in training.
_INERT = re.compile(r"place|[kbif]0|[bif][cr]|i_decay_speed|(homo|hetero)geneous_axis|qnoise_factor|is_weight")
_OVERFLOWS = {"WRAP": "wrap", "SAT": "saturate", "SAT_SYM": "symmetric"}
_MOST_BITS = 100
_EPSILON = 1e-7  # Keras's own, which a fused normalization takes in place of the layer's.


def is_hgq(layer: KerasLayer) -> bool:
    return layer.module.split(".")[0] == "hgq"


def check_hgq(layer: KerasLayer) -> None:
    if layer.kind not in KINDS:
        raise FxnnError("this layer of HGQ2 is not supported. Use those for products, sums, pooling and merging.")


def lower_hgq(call: Call, operands: list[Value], apply: Apply) -> Value:
    layer, builder = call.layer, call.builder
    if layer.kind == "Quantizer":
        refuse_operands_past(1, operands)
        formats = _formats(call, "quantizer", call["config"])
        call.options.refuse_unread()
        return builder.quantize(operands[0], _of_samples(formats))
    if call.get("enable_iq", True):
        paths = sorted((path for path in layer.parts if path.startswith("iq/")), key=lambda path: (len(path), path))
        configs = call.get("iq_confs") or call["iq_conf"]
        configs = configs if isinstance(configs, list) else [configs] * len(operands)
        each = zip(operands, paths or ["iq"] * len(operands), configs, strict=True)
        operands = [builder.quantize(x, _of_samples(_formats(call, path, own)), "_input") for x, path, own in each]
    config = {key: value for key, value in layer.config.items() if not _OWN_OPTIONS.fullmatch(key)}
    plain = KerasLayer("", layer.kind[1:].removesuffix("Batchnorm"), config)
    weights = [finite_float32(w) for w in layer.weights if w.ndim]
    if layer.kind == "QBatchNormalization":
        LOWERINGS["BatchNormalization"].check(keras_options(config))
        result = _normalized(call, operands[0], weights)
    elif layer.kind in ("QEinsum", "QSum", "QMeanPow2"):
        options = keras_options(config)
        result = (
            _einsum(builder, options, *operands) if layer.kind == "QEinsum" else _summed(builder, options, *operands)
        )
        options.refuse_unread()
    else:
        weights = _fused(call, *weights) if layer.kind == "QEinsumDenseBatchnorm" else weights
        for place, role in enumerate(("kq", "bq")[: len(weights)]):
            weights[place], plain.codes[place] = _quantized(call, role, weights[place])
        result = apply(replace(plain, weights=weights), operands)
    if call.get("enable_oq"):
        result = builder.quantize(result, _of_samples(_formats(call, "oq/quantizer", call["oq_conf"])))
    return result


def _formats(call: Call, path: str, description: dict[str, Any]) -> ElementFormats:
    options = keras_options(description["config"])
    kind = options["q_type"]
    overflow = str(options.get("overflow_mode")).upper()
    rounding = str(options.get("round_mode")).lower().removeprefix("s_")
    for option, is_known in (
        ("q_type", kind in ("kif", "kbi")),
        ("overflow_mode", overflow in _OVERFLOWS),
        ("round_mode", rounding in AP_ROUNDINGS),
        *((option, options.get(option) is None) for option in ("scaler", "affine", "bw_mapper")),
    ):
        if not is_known:
            raise FxnnError(f"a quantizer with {option}={options.get(option)!r:.40} is not supported. Use the default.")
    options.refuse_unread(but=list(filter(_INERT.fullmatch, options)))
    if path not in call.layer.parts:
        raise FxnnError("the widths of its quantizers are missing. Save the model with model.save('model.keras').")
    variables = call.layer.parts[path][:3]
    (signed,) = (array for array in variables if array.dtype == np.uint8)
    first, second = (np.rint(finite_float32(array)).astype(np.int64) for array in variables if array is not signed)
    if max(np.abs(first).max(), np.abs(second).max()) > _MOST_BITS:
        raise FxnnError(f"a quantizer has over {_MOST_BITS} bits. Check the model file.")
    # Trained variables are stored first, and the integer bits of a format that wraps are not among them.
    if kind == "kbi":
        integer_bits, frac_bits = second, first - second
    else:
        integer_bits, frac_bits = (second, first) if variables[1] is signed else (first, second)
    return ElementFormats(
        signed.astype(np.int64), integer_bits, frac_bits, AP_ROUNDINGS[rounding], _OVERFLOWS[overflow]
    )


def _of_samples(formats: ElementFormats) -> ElementFormats:
    if not formats.signed.ndim:
        return formats
    if len(formats.signed) > 1:
        raise FxnnError("its formats differ along the batch axis, which is not supported. Add 0 to homogeneous_axis.")
    return formats.mapped(lambda array: array[0])


def _quantized(call: Call, role: str, values: np.ndarray) -> tuple[np.ndarray, Codes]:
    formats = _formats(call, f"{role}/quantizer", call[f"{role}_conf"])
    options = call[f"{role}_conf"]["config"]
    # HGQ2 only rounds such weights, since their integer bits follow them.
    never_wraps = options["q_type"] == "kif" or formats.rounding == "half_up"
    only_rounds = (
        formats.overflow == "wrap" and options.get("is_weight") and call.get("trainable", True) and never_wraps
    )
    results = formats.rounded(values) if only_rounds else formats(values)
    return results.astype(np.float32), Codes(np.ldexp(1.0, -formats.frac_bits), 2)


def _einsum(builder: Builder, options: Options, left: Value, right: Value, *others: Value) -> Value:
    equation = Equation.of(options["equation"], left.rank, right_has_batch=True)
    refuse_operands_past(0, others)
    return of_two_tensors(builder, equation, left, right)


def _summed(builder: Builder, options: Options, x: Value) -> Value:
    """A dense layer whose weights are all one power of two. Without a stated one, that is the nearest to a mean's."""
    axes = sorted(map(x.axis, options["axes"]))
    count = math.prod(x.shape[axis] for axis in axes)
    factor = np.float32(options.get("scale", 2.0 ** round(-math.log2(count))))
    letters = string.ascii_letters[: x.rank]
    kept = "".join(letter for axis, letter in enumerate(letters) if axis not in axes)
    total = with_weights(builder, Equation(letters, "", kept), x, np.array(factor), None, Codes(np.array(factor), 2))
    shape = [1 if axis in axes else length for axis, length in enumerate(x.shape)]
    return builder.reshape(total, shape, "_reshape") if options.get("keepdims") else total


def _fused(call: Call, kernel: np.ndarray, bias: np.ndarray, *statistics: np.ndarray) -> list[np.ndarray]:
    """The kernel and the bias with the normalization in them. It works along the axes of the bias."""
    *gamma, mean, variance = statistics
    if mean.size != bias.size:
        raise FxnnError("it normalizes along other axes than its bias has, and HGQ2 does not save which. Use the same.")
    factors = (gamma[0] if gamma else np.float32(1)) / np.sqrt(variance + np.float32(_EPSILON))
    letters = re.split(",|->", call["equation"])[1]
    shape = [length if letter in call["bias_axes"] else 1 for letter, length in zip(letters, kernel.shape, strict=True)]
    return [kernel * factors.reshape(shape), bias + (-mean * factors).reshape(bias.shape)]


def _normalized(call: Call, x: Value, weights: list[np.ndarray]) -> Value:
    rest = iter(weights)
    gamma, beta = (next(rest) if call.get(option, True) else np.float32(1) for option in ("scale", "center"))
    mean, variance = rest
    factors = gamma / np.sqrt(variance + np.float32(call.get("epsilon", 1e-3)))
    factors, offsets = _quantized(call, "kq", factors)[0], _quantized(call, "bq", beta - mean * factors)[0]
    shape = (-1,) + (1,) * (x.rank - 1 - x.axis(call.get("axis", -1)))
    return call.builder.scale(x, factors.reshape(shape), offsets.reshape(shape))
