"""Whether settings leave a model that came quantized as it is."""

from fxnn.config.scopes import Config, lower_keys
from fxnn.config.settings import CHOICES, Settings
from fxnn.model.layer import Layer
from fxnn.model.model import Model
from fxnn.model.operations import Embed, Linear, MatMul, Mean, State, only_moves_values
from fxnn.model.quantizers import Grid
from fxnn.model.sound import Spectrum, Transform


def overriding_settings(model: Model, config: Config, settings: dict[str, Settings]) -> list[str]:
    """The keys that ask for other integers than the file's. A layer may have a width where the file has none."""
    keys = lower_keys(config.model, "model").keys() & CHOICES
    for layer in model.layers:
        own = settings[layer.name]
        keys |= (own.specific & CHOICES) - _open_keys(layer)
        if own.encoding == "features":
            keys.add("encoding")
    return sorted(keys)


def undefined_layer(model: Model) -> str | None:
    """A sequence layer whose integers the file does not define, if there is one."""
    for layer in model.layers:
        operation = layer.operation
        is_float_state = isinstance(operation, State) and not isinstance(model.by_name[operation.of].quantizer, Grid)
        is_float_product = isinstance(operation, MatMul) and not all(_has_codes(model, name) for name in layer.inputs)
        if is_float_state or is_float_product or isinstance(operation, Embed | Mean):
            return layer.owner
    return None


def _has_codes(model: Model, name: str) -> bool:
    layer = model.by_name[name]
    if layer.quantizer or not (layer.inputs and only_moves_values(layer.operation)):
        return layer.quantizer is not None
    return all(_has_codes(model, source) for source in layer.inputs)


def _open_keys(layer: Layer) -> set[str]:
    if isinstance(layer.operation, Spectrum | Transform):
        return set(CHOICES)
    has_float_weights = type(layer.operation) is Linear and layer.operation.steps is None
    return {key for key, is_open in (("weights", has_float_weights), ("activations", not layer.quantizer)) if is_open}
