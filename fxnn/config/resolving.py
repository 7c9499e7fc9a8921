"""From the three levels to the settings of each layer."""

from collections.abc import Iterable, Mapping
from typing import Any

from fxnn._support.errors import FxnnError, located, suggestion
from fxnn.config.levels import Config, parsed_settings
from fxnn.config.settings import Settings
from fxnn.model.layer import Layer
from fxnn.model.model import Model


def resolve(config: Config, model: Model, known_types: Iterable[str]) -> dict[str, Settings]:
    """The settings of each of the model's layers. A type that it lacks may be set, if it is a known one."""
    origins = [(layer.name, layer.kind) for layer in model.summary]
    origins += [(name, layer.kind) for layer in model.layers for name in (layer.name, *dict(layer.origins))]
    taken = {name for name, _ in origins}
    # As in hls4ml, `fc_relu` names the activation of `fc`.
    origins += [(_activation_name(layer), layer.kind) for layer in model.layers]
    with located(config._source):
        shared = ({"output": "class"} if model.gives_classes else {}) | parsed_settings(config.model, "model")
        own_kinds, own_names = [each.kind for each in model.summary], [each.name for each in model.summary]
        kinds = [*(kind for _, kind in origins), *known_types]
        names = [name for name, _ in origins]
        types = _parsed_sections(config.types, "types", "layer type", kinds, own_kinds)
        layers = _parsed_sections(_renamed(config.layers, model, taken), "layers", "layer", names, own_names)
    return {layer.name: _settings_of(layer, shared, types, layers, taken) for layer in model.layers}


def _renamed(sections: Mapping[str, Any], model: Model, taken: set[str]) -> dict[str, Any]:
    """A layer that is named after its PyTorch module still answers to its node's name, and so do its parts."""
    pairs = sorted(((each.former_name, each.name) for each in model.summary if each.former_name), reverse=True)

    def current(name: str) -> str:
        matches = (new + name[len(old) :] for old, new in pairs if f"{name}_".lower().startswith(f"{old}_".lower()))
        return name if name in taken else next(matches, name)

    return {current(str(name)): entries for name, entries in sections.items()}


def _activation_name(layer: Layer) -> str:
    return f"{layer.name}_{layer.activation.name if layer.activation else 'linear'}"


def _settings_of(
    layer: Layer, shared: dict, types: dict[str, dict], layers: dict[str, dict], taken: set[str]
) -> Settings:
    names, kinds = zip(*layer.origins)
    specific: dict[str, Any] = {}
    for sections, keys in ((types, kinds), (layers, names)):
        # Of layers merged into one, the last sets the activations and the first sets the rest.
        for key in reversed(keys):
            specific |= sections.get(key, {})
        for key in keys:
            specific |= _activations_in(sections.get(key, {}))
    own = {} if layer.name in names else layers.get(layer.name, {})
    specific |= own
    if _activation_name(layer) not in taken:
        specific |= _activations_in(layers.get(_activation_name(layer), {}))
    return Settings(**(shared | specific), specific=frozenset(specific), own=frozenset(own))


def _activations_in(entries: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in entries.items() if key == "activations"}


def _parsed_sections(
    sections: Mapping[str, Any], where: str, what: str, known: list[str], offered: list[str]
) -> dict[str, dict]:
    """Of the `known` names, a message lists only those that the user's file has."""
    parsed = {}
    for name, entries in sections.items():
        matches = {name} if name in known else {other for other in known if other.lower() == str(name).lower()}
        if len(matches) != 1:
            if not entries:
                continue
            raise FxnnError(f"{where}: the model has no {what} {name!r}. {suggestion(name, offered)}")
        parsed[matches.pop()] = parsed_settings(entries, f"{where}: {name}")
    return parsed
