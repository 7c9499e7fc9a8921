"""Settings that are valid, but can do nothing for the layer that they name."""

from collections import defaultdict

from fxnn.config.levels import Config, as_config, lower_keys
from fxnn.model.activations import Rectifier
from fxnn.model.layer import Layer
from fxnn.model.model import Model
from fxnn.model.operations import Embed, Linear, Softmax

_NEEDS = {
    "is not one of the model's inputs": ("input", "input_range", "encoding"),
    "has no weights": ("weights", "bias", "accumulator", "scaling"),
    "has no table": ("table_size", "curves"),
}
_REASONS = {key: reason for reason, keys in _NEEDS.items() for key in keys}
_INSTEAD_OF_INPUT = "To change what a layer takes in, set `activations` of the one before it."


def applies(key: str, layer: Layer) -> bool:
    has_curve = layer.activation is not None and not isinstance(layer.activation, Rectifier)
    has_weights = isinstance(layer.operation, Linear) or (isinstance(layer.operation, Embed) and key == "weights")
    facts = (not layer.inputs, has_weights, has_curve or isinstance(layer.operation, Softmax))
    return all(holds for holds, keys in zip(facts, _NEEDS.values()) if key in keys)


def _idle(config: Config, model: Model) -> list[tuple[str, str, str]]:
    """Each one's section, name and key. A type that the model lacks may be meant for another model."""
    idle = []
    for section, entries, column in (("types", config.types, 1), ("layers", config.layers, 0)):
        for name, settings in entries.items():
            named = [
                layer
                for layer in model.layers
                if name.lower() in (origin[column].lower() for origin in (*layer.origins, (layer.name, layer.kind)))
            ]
            keys = lower_keys(settings, name) if named else ()
            idle += [(section, name, key) for key in keys if not any(applies(key, layer) for layer in named)]
    return idle


def idle_setting_notes(config: Config, model: Model) -> list[str]:
    if config._is_translated:  # hls4ml gives every layer every precision.
        return []
    names = defaultdict(list)
    for _, name, key in _idle(config, model):
        names[key].append(repr(name))
    return [
        f"{config._source}: `{key}` does nothing for {', '.join(idle)}, which {_REASONS[key]}. "
        + (_INSTEAD_OF_INPUT if key == "input" else "Remove it.")
        for key, idle in names.items()
    ]


def without_idle_settings(config: Config, model: Model) -> Config:
    config = as_config(config)
    for section, name, key in _idle(config, model):
        del getattr(config, section)[name][key]
    return config
