"""Translates an hls4ml configuration. An entry that changes hls4ml's numbers becomes a setting, or is refused."""

import re
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from fxnn._support.diagnostics import note
from fxnn._support.errors import FxnnError, located, warn
from fxnn.config.settings import Blanket, is_auto
from fxnn.formats.notations import parse_request

_WAYS = ("", "forward_", "backward_")
# For each of hls4ml's arrays: the part of a layer that it belongs to, if not the whole, and the setting.
_ARRAYS = {
    "weight": ("", "weights"),
    "scale": ("", "weights"),
    "embeddings": ("", "weights"),
    "bias": ("", "bias"),
    "accum": ("", "accumulator"),
    "result": ("", "activations"),
    "depthwise": ("depthwise", "weights"),
    "depthwise_accum": ("depthwise", "accumulator"),
    "depthwise_result": ("depthwise", "activations"),
    "dw_output": ("depthwise", "activations"),
    "pointwise": ("pointwise", "weights"),
    "pointwise_accum": ("pointwise", "accumulator"),
    **{f"{way}weight": (f"{way}kernel", "weights") for way in _WAYS[1:]},
    **{f"{way}bias": (f"{way}kernel", "bias") for way in _WAYS[1:]},
    **{f"{way}recurrent_weight": (f"{way}recurrent_kernel", "weights") for way in _WAYS},
    **{f"{way}recurrent_bias": (f"{way}recurrent_kernel", "bias") for way in _WAYS},
}
_FOR_THE_MODEL = ("weight", "bias", "accum", "result")
_FROM_QKERAS = ("gamma", "beta", "mean", "variance", "recurrent_activation")  # They repeat the model's quantizers.
# What hls4ml itself writes for tables, and for the sums of a softmax or a layer normalization.
_STOCK = re.compile(r"(ap_)?(fixed<18,[48](,TRN,WRAP,0|,RND,SAT,0)?>|(ufixed<8,5|fixed<14,4),RND_CONV,SAT,0>)")
# Options that fxnn has in one form only: that form, and what to do instead of another.
_FIXED_OPTIONS = {
    "skip": ("false", "To drop the last softmax, ask for `logits` as the output."),
    "implementation": ("stable", "fxnn has one softmax, and gives the winner if `class` is asked for as the output."),
    "tablerangepower2": ("0", "fxnn takes a table's range from the data."),
    "algorithm": ("nearest", "The model's file says how to resize."),
    "direction": ("forward", "The model's file gives the direction."),
}


def is_hls4ml(document: Mapping[str, Any]) -> bool:
    model = document.get("Model")
    has_precision = isinstance(model, Mapping) and "Precision" in model
    return has_precision or any(key in document for key in ("HLSConfig", "LayerName", "LayerType"))


def translated(document: Mapping[str, Any]) -> dict[str, Any]:
    inner = _section(document, "HLSConfig") or document
    for key in map(str, {**document, **inner}):
        if key == "model" or key.lower() in ("types", "layers", "front_end"):
            raise FxnnError(
                f"it is an hls4ml configuration, but has fxnn's section `{key}`. Remove that, translate the rest "
                "with `fxnn config MODEL --config FILE -o fxnn.yaml`, and add it there."
            )
    document = inner
    with located("Model"):
        model = _model_settings(_section(document, "Model"))
    default = _precisions(_section(document, "Model")).get("default")
    sections = {"model": model}
    for ours, theirs in (("types", "LayerType"), ("layers", "LayerName")):
        entries = sections[ours] = defaultdict(dict)
        for name in _section(document, theirs):
            with located(f"{theirs}: {name}"):
                parts = _layer_settings(_section(document[theirs], name), default)
            for part, settings in parts.items():
                entries[f"{name}_{part}" if part else name] |= settings
    cause = (
        "fxnn takes the precisions and table sizes of an hls4ml configuration, and none of its options for hardware. "
        "It sums exactly and fills its own tables, so its codes need not equal hls4ml's."
    )
    warn(note("hls4ml-configuration", cause))
    return sections


def mark_translated(model: Mapping[str, Any], entries: list[dict[str, Any]]) -> None:
    """A translation that was saved still has hls4ml's values for layers of any kind."""
    if "<" in str(model.get("input")) and model["input"] == model.get("activations"):
        for entry in entries:
            entry |= {key: Blanket(value) for key, value in entry.items() if "<" in str(value) or key == "table_size"}


def _section(parent: Mapping[str, Any], key: str) -> Mapping[str, Any]:
    section = parent.get(key) or {}
    if not isinstance(section, Mapping):
        raise FxnnError(f"{key} must hold `key: value` entries.")
    return section


def _options(entry: Mapping[str, Any]) -> dict[str, Any]:
    """hls4ml has spelt them both as `TableSize` and as `table_size`."""
    return {str(key).lower().replace("_", ""): value for key, value in entry.items()}


def _precisions(entry: Mapping[str, Any]) -> dict[str, Any]:
    """By array. Older configurations have some beside `Precision`, as in `table_t`."""
    given = _options(entry).get("precision")
    precisions = {key.removesuffix("_t"): value for key, value in entry.items() if str(key).endswith("_t")}
    return precisions | (dict(given) if isinstance(given, Mapping) else {"default": given})


def _model_settings(entry: Mapping[str, Any]) -> dict[str, Any]:
    precisions = {array: str(value) for array, value in _precisions(entry).items() if not is_auto(value)}
    default, maximum = precisions.pop("default", None), precisions.pop("maximum", None)
    if default and maximum and parse_request(default).width > parse_request(maximum).width:
        raise FxnnError(f"the default precision, {default}, is wider than the maximum. Narrow the default.")
    settings = dict.fromkeys(("input", "weights", "bias", "activations"), default) if default else {}
    for array, value in precisions.items():
        if array in _FOR_THE_MODEL:
            settings[_ARRAYS[array][1]] = value
        elif array in _ARRAYS and value != default:
            raise FxnnError(f"fxnn takes the precision of `{array}` under LayerType or LayerName. Move it there.")
        else:
            _check_is_default(array, value, default)
    return settings | ({"input": precisions["result"]} if "result" in precisions else {}) | _other_settings(entry)


def _layer_settings(entry: Mapping[str, Any], default: Any) -> dict[str, dict[str, Any]]:
    """By part. hls4ml's `auto` falls back on the scope above, as leaving the entry out does here."""
    precisions = _precisions(entry)
    parts: dict[str, dict[str, Any]] = defaultdict(dict, {"": _other_settings(entry)})
    if not is_auto(own_default := precisions.pop("default", None)):
        parts[""] |= dict.fromkeys(("weights", "bias"), Blanket(own_default))
        parts[""]["activations"] = Blanket(own_default) if own_default == default else str(own_default)
    for array, value in precisions.items():
        if is_auto(value) or array in _FROM_QKERAS:
            continue
        if array not in _ARRAYS:
            _check_is_default(array, value, default)
            continue
        part, key = _ARRAYS[array]
        if array in ("weight", "bias") and "recurrent_weight" in precisions:
            part = "kernel"
        # hls4ml gives a bias of zeros, and a precision for it, to a layer that has none.
        is_blanket = key == "bias" or _is_default(value, default)
        parts[part][key] = Blanket(value) if is_blanket else str(value)
    return parts


def _other_settings(entry: Mapping[str, Any]) -> dict[str, Any]:
    options = _options(entry)
    for key, value in entry.items():
        usual, remedy = _FIXED_OPTIONS.get(str(key).lower().replace("_", ""), (None, ""))
        if usual and str(value).lower() != usual:
            raise FxnnError(f"fxnn cannot follow `{key}: {value}`. Remove it. {remedy}")
    # hls4ml gives a size to every activation, ReLU included.
    return {"table_size": Blanket(options["tablesize"])} if options.get("tablesize") else {}


def _is_default(value: Any, default: Any) -> bool:
    return str(value) == str(default) or bool(_STOCK.fullmatch(str(value).replace(" ", "")))


def _check_is_default(array: str, value: Any, default: Any) -> None:
    if not _is_default(value, default):
        raise FxnnError(
            f"fxnn has no array `{array}` to give the precision {value}. Remove it. "
            "An activation's table holds results, in the precision of `result`."
        )
