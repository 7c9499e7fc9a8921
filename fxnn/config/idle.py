"""Why a valid setting can do nothing for a layer."""

from fxnn.config.settings import Settings
from fxnn.model import operations as ops
from fxnn.model.activations import Rectifier
from fxnn.model.layer import Layer
from fxnn.model.sound import Spectrum, Transform

_REMOVE = "Remove it."
_RULES = ("rounding", "overflow")


def why_idle(key: str, layer: Layer) -> str | None:
    """The rest of a sentence about the layer, and a remedy. None if the layer has what the setting is about."""
    operation, function = layer.operation, layer.activation
    linear = operation if isinstance(operation, ops.Linear) else None
    has_table = isinstance(operation, ops.Softmax) or not (function is None or isinstance(function, Rectifier))
    if key == "input" and layer.inputs:
        return "is not one of the model's inputs. To change what it takes in, set `activations` of the layer before it."
    if key in ("input_range", "encoding") and layer.inputs:
        return f"is not one of the model's inputs. {_REMOVE}"
    if (key == "weights" and isinstance(operation, Spectrum | Transform)) or (
        key == "accumulator" and isinstance(operation, Spectrum)
    ):
        return None
    if key in ("activations", *_RULES) and layer.is_wide:
        return "keeps all of the sound's range. Set `accumulator` for the words of the FFT."
    if key == "weights" and not (linear or isinstance(operation, ops.Embed)):
        return f"has no weights. {_REMOVE}"
    if key in ("bias", "accumulator", "scaling", "multipliers") and not linear:
        return f"has no weighted sums. {_REMOVE}"
    if key == "bias" and linear and linear.bias is None:
        return f"has no bias. {_REMOVE}"
    if key == "lut_price" and layer.inputs and not linear:
        return f"is no input, and has no weighted sums. {_REMOVE}"
    if key == "table_size" and not has_table:
        return f"has no table. {_REMOVE}"
    if key == "curves" and not (function and function.name in ("sigmoid", "tanh")):
        return f"has neither a sigmoid nor a tanh. {_REMOVE}"
    if key == "activations" and isinstance(operation, ops.Identity) and _passes_codes_on(layer):
        return "only passes values on. Set `activations` of the layer before it."
    return None


def why_overruled(key: str, layer: Layer, settings: Settings) -> str | None:
    """As `why_idle`, for a setting that the layer's other settings leave nothing to do."""
    weights = settings.weights
    is_embedding = isinstance(layer.operation, ops.Embed)
    if key == "weights" and is_embedding and (weights.levels or weights.system or weights.float_type):
        return "is an embedding, whose table holds two's complement. Give a width from 2 up, or a format like s8/4."
    if key == "scaling" and (weights.complete or weights.float_type):
        return "has weights whose format is spelt out, and with that their scale. Give them a width alone."
    if key == "scaling" and settings.scaling == "multiplier" and isinstance(layer.operation, ops.Scale):
        return f"is a multiplier for each channel already. {_REMOVE}"
    keeps_format = _passes_codes_on(layer) and "activations" not in settings.specific
    if key in (*_RULES, "method") and keeps_format and not (is_embedding and key == "method"):
        return "passes its codes on as they are. Give it `activations` too, or set this for the layer before it."
    if key in _RULES and not _leaves_rule_open(key, layer, settings):
        return f"has only formats that state their own {key}. Change those."
    if key == "activations" and not layer.inputs and settings.input != settings.activations:
        return "is an input, and has `input` too. Give one or the other."
    return None


def _passes_codes_on(layer: Layer) -> bool:
    operation = layer.operation
    moves = ops.only_moves_values(operation) and not isinstance(operation, ops.Concatenate)
    return (
        bool(layer.inputs) and (moves or isinstance(operation, ops.Embed)) and not (layer.activation or layer.quantizer)
    )


def _leaves_rule_open(key: str, layer: Layer, settings: Settings) -> bool:
    requests = [settings.activations if layer.inputs else settings.input_request]
    if isinstance(layer.operation, ops.Linear):
        requests += [each for each in (settings.weights, settings.bias) if each and each.complete]
        requests += [settings.accumulator] if settings.accumulator else []
    return any(getattr(request, key) is None for request in requests)
