"""Settings at three scopes: the model, a type of layer, and a layer by name."""

import os
import reprlib
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fxnn._support.errors import FxnnError, check_choice, located, reading
from fxnn._support.files import PathLike
from fxnn.config import hls4ml, migrations, yaml_files
from fxnn.config.settings import PARSERS, is_auto, parse_setting

FORMAT_VERSION = 1
_SECTIONS = ("model", "types", "layers", "front_end")


class Config:
    """Quantization settings in three scopes, of which the most specific wins.

    All four attributes are dicts that can be edited in place. They are checked when they are used.

    Args:
        model: The settings of the whole model.
        types: The settings for each type of layer, such as "Dense".
        layers: The settings for each layer, by its name.
        front_end: How the model's features are made from sound.

    Example:
        >>> config = Config(model={"weights": 6})
        >>> config.layers["fc1"]["weights"] = "s4/3"
        >>> config.to_dict()
        {'version': 1, 'model': {'weights': 6}, 'layers': {'fc1': {'weights': 's4/3'}}}
    """

    def __init__(
        self,
        model: Mapping[str, Any] | None = None,
        types: Mapping[str, Mapping[str, Any]] | None = None,
        layers: Mapping[str, Mapping[str, Any]] | None = None,
        front_end: Mapping[str, Any] | None = None,
    ) -> None:
        self.model: dict[str, Any] = lower_keys(model, "model")
        self.types: dict[str, dict[str, Any]] = _sections(types, "types")
        self.layers: dict[str, dict[str, Any]] = _sections(layers, "layers")
        self.front_end: dict[str, Any] = lower_keys(front_end, "front_end")
        self._source = "configuration"

    def __repr__(self) -> str:
        more = f", front_end={self.front_end}" if self.front_end else ""
        return f"fxnn.Config(model={self.model}, types={dict(self.types)}, layers={dict(self.layers)}{more})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Config) and self.to_dict() == other.to_dict()

    def gives_width(self) -> bool:
        """Tells whether the model scope sets `weights` or `activations` to anything but `auto`."""
        model = lower_keys(self.model, "model")
        return not (is_auto(model.get("weights")) and is_auto(model.get("activations")))

    def gives(self, key: str) -> bool:
        """Tells whether any scope sets this `key` to anything but `auto`."""
        scopes = (self.model, *self.types.values(), *self.layers.values())
        return not all(is_auto(lower_keys(scope, "a scope").get(key)) for scope in scopes)

    @staticmethod
    def load(path: PathLike) -> "Config":
        """Reads the YAML or JSON file at `path`, which may be fxnn's or hls4ml's."""
        with reading(path, "a configuration", "Write one with fxnn config."):
            text = yaml_files.read_text(Path(path))
        return from_text(text, str(path))

    def save(self, path: PathLike) -> None:
        """Writes a YAML file to `path`."""
        yaml_files.write_text(Path(path), yaml_files.yaml_text(self.to_dict()))

    def to_dict(self) -> dict[str, Any]:
        """Returns a copy in the form of the YAML file."""
        named = [{name: dict(entry) for name, entry in part.items() if entry} for part in (self.types, self.layers)]
        front_end = {key: "none" if value is None else value for key, value in self.front_end.items()}
        sections = zip(_SECTIONS, [dict(self.model), *named, front_end])
        return {"version": FORMAT_VERSION} | {name: section for name, section in sections if section}


def as_config(source: Any) -> Config:
    """A copy that can be changed freely. At its model scope, a setting that is `auto` is left out."""
    config = _copy_of(source)
    config.model = {key: value for key, value in config.model.items() if key not in PARSERS or not is_auto(value)}
    return config


def _copy_of(source: Any) -> Config:
    if isinstance(source, Config):
        config = Config(source.model, source.types, source.layers, source.front_end)
        config._source = source._source
        return config
    if isinstance(source, str | os.PathLike):
        return Config.load(source)
    with located("configuration"):
        return from_document(source)


def from_text(text: str, source: str) -> Config:
    with located(source):
        config = from_document(yaml_files.parse_yaml(text))
    config._source = source
    if text.startswith(yaml_files.SIGNATURE):
        entries = [*config.types.values(), *config.layers.values()]
        hls4ml.mark_translated(config.model, entries)
        migrations.mark_searched_levels(text, entries)
    return as_config(config)


def from_document(document: Any) -> Config:
    document = mapping(document, "the top level")
    if hls4ml.is_hls4ml(document):
        document = hls4ml.translated(document)
    sections = lower_keys(document, "the top level")
    version = sections.pop("version", FORMAT_VERSION)
    if version != FORMAT_VERSION:
        raise FxnnError(
            f"its format version is {reprlib.repr(version)}, and this fxnn reads {FORMAT_VERSION}. Upgrade fxnn."
        )
    for key in sections:
        if key in PARSERS:
            raise FxnnError(f"{key!r} is a setting. Put it under 'model', or under a type or layer.")
        check_choice("section", key, _SECTIONS)
    return Config(**sections)


def parsed_settings(entries: Any, where: str) -> dict[str, Any]:
    parsed = {}
    for key, value in lower_keys(entries, where).items():
        with located(where):
            check_choice("setting", key, PARSERS)
            if key in ("output", "pixel_bits") and where != "model":
                raise FxnnError(f"{key!r} is a setting of the whole model. Move it under 'model'.")
            with located(key):
                parsed[key] = parse_setting(key, value)
    return parsed


def lower_keys(value: Any, where: str) -> dict[str, Any]:
    entries: dict[str, Any] = {}
    for key, item in mapping(value, where).items():
        word = key.strip().lower().replace("-", "_")
        if word in entries:
            raise FxnnError(f"{where}: {word!r} appears twice. Merge the two entries.")
        entries[word] = item
    return entries


def mapping(value: Any, where: str) -> dict[str, Any]:
    if value is not None and not isinstance(value, Mapping):
        raise FxnnError(f"{where} must hold `key: value` entries, not a {type(value).__name__}.")
    return {str(key): item for key, item in (value or {}).items()}


def _sections(value: Any, where: str) -> dict[str, dict[str, Any]]:
    return defaultdict(
        dict, {name: lower_keys(item, f"{where}: {name}") for name, item in mapping(value, where).items()}
    )
