"""A block library: a folder of VHDL, and a YAML file that says how its entities serve layers."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from fxnn._support.errors import FxnnError, check_choice, located, reading, suggestion
from fxnn._support.files import PathLike
from fxnn.config import yaml_files
from fxnn.config.idle import why_idle
from fxnn.config.scopes import Config, as_config, lower_keys, mapping, parsed_settings
from fxnn.config.settings import Blanket
from fxnn.model.activations import Rectifier
from fxnn.model.heads import for_output
from fxnn.model.layer import Layer
from fxnn.model.model import Model
from fxnn.model.operations import Identity, Reshape, Softmax
from fxnn.quantizer.quantize import output_kind
from fxnn.readers.loading import float_model_of
from fxnn.vhdl_gen.own_blocks.vhdl.source import VhdlFile, vhdl_paths
from fxnn.vhdl_gen.own_blocks.vhdl.units import WORD, Entity, Type, substituted

FORMAT_VERSION = 1
LIBRARY_FILE = "blocks.yaml"
UNDECIDED = "TODO"
_SHARED_KEYS = ("generics", "ports", "formats", "layout")
_LAYOUT = {"order": "neuron", "bias_as_weight": "false", "radix": "binary", "in_lanes": 1, "out_lanes": 1}
_CHOICES = {"order": ("neuron", "keras"), "bias_as_weight": ("false", "true"), "radix": ("binary", "hex")}
_ONNX_KINDS = {"dense": ("gemm", "matmul"), "conv1d": ("conv",), "conv2d": ("conv",)}


@dataclass(frozen=True, eq=False)
class Entry:
    entity: Entity
    file: VhdlFile
    layer: str
    activation: str
    name: str | None
    generics: dict[str, Any]
    ports: dict[str, Any]
    formats: dict[str, Any]
    layout: dict[str, Any]

    def serves(self, layer: Layer, activation: str) -> bool:
        kind = "softmax" if isinstance(layer.operation, Softmax) else layer.kind.lower()
        kind_fits = kind in (self.layer, *_ONNX_KINDS.get(self.layer, ()))
        return kind_fits and self.activation == activation and self.name in (None, layer.name)


@dataclass(frozen=True, eq=False)
class Cover:
    """A block, and the layer that it stands for: with its softmax, two."""

    entry: Entry
    layers: tuple[Layer, ...]


class Library:
    def __init__(self, folder: PathLike) -> None:
        given = Path(folder)
        self.path = given if given.is_file() else given / LIBRARY_FILE
        self.folder = self.path.parent
        if not self.path.is_file():
            raise FxnnError(f"{folder}: it holds no {LIBRARY_FILE}. Draft one with fxnn blocks init.")
        self.files = [VhdlFile(path) for path in vhdl_paths(self.folder)]
        with reading(self.path, "a block library", "Compare it with one that fxnn blocks init drafts."):
            document = lower_keys(yaml_files.parse_yaml(yaml_files.read_text(self.path)), "the top level")
            if document.get("version", FORMAT_VERSION) != FORMAT_VERSION:
                raise FxnnError(f"this fxnn reads format version {FORMAT_VERSION}. Upgrade fxnn.")
            for key in document:
                check_choice("section", key, ("version", "top", "testbench", "chain", "blocks", *_SHARED_KEYS))
            self.top, self.testbench = (self._own_file(document.get(key)) for key in ("top", "testbench"))
            self.chain = {name.lower(): str(kind) for name, kind in mapping(document.get("chain"), "chain").items()}
            if bool(self.top) != bool(self.chain) or (self.testbench and not self.top):
                raise FxnnError("`top` and `chain` go together, and `testbench` needs them. Give both, or neither.")
            if not isinstance(document.get("blocks"), list):
                raise FxnnError("`blocks` must be a list, each item starting with `- entity: NAME`.")
            self.entries = [self._entry(lower_keys(item, "blocks"), document) for item in document["blocks"]]

    def _own_file(self, name: Any) -> Path | None:
        paths = {file.path.relative_to(self.folder).as_posix(): file.path for file in self.files}
        if name is not None:
            check_choice("VHDL file", name, paths)
        return paths.get(name)

    def _entry(self, item: dict[str, Any], document: dict[str, Any]) -> Entry:
        name = str(item.get("entity"))
        holders = [file for file in self.files if name.lower() in (entity.name.lower() for entity in file.entities)]
        if not holders:
            known = [entity.name for file in self.files for entity in file.entities]
            raise FxnnError(f"no file in its folder declares the entity {name!r}. {suggestion(name, known)}")
        entity = holders[0].entity(name)
        with located(f"block {name} ({holders[0].path.name})"):
            for key in item:
                check_choice("key", key, ("entity", "layer", "activation", "name", *_SHARED_KEYS))
            generics, ports, formats, layout = (
                lower_keys(document.get(key), key) | lower_keys(item.get(key), key) for key in _SHARED_KEYS
            )
            for key, value in (item | generics | ports).items():
                if value in (None, UNDECIDED):
                    raise FxnnError(f"{key} is still to be filled in.")
            entity.maps(generics, ports)
            parsed_settings(formats, "formats")
            for key, value in layout.items():
                check_choice("layout option", key, _LAYOUT)
                if key in _CHOICES:
                    layout[key] = str(value).lower()
                    check_choice(key, layout[key], _CHOICES[key])
                elif not isinstance(value, int) or value < 1:
                    raise FxnnError(f"{key} is a whole number from 1 up, not {value!r}.")
        kind, activation = str(item.get("layer", "Dense")).lower(), str(item.get("activation", "none")).lower()
        activation = "none" if activation == "linear" else activation
        only = None if item.get("name") is None else str(item["name"])
        return Entry(entity, holders[0], kind, activation, only, generics, ports, formats, _LAYOUT | layout)

    @cached_property
    def types(self) -> dict[str, Type]:
        packages = [package for file in self.files for package in file.packages]
        numbers = {name: text for package in packages for name, text in package.constants.items() if text.isdecimal()}
        types = (entry for package in packages for entry in package.types.items())
        return {name: replace(kind, element=substituted(kind.element, numbers)) for name, kind in types}

    @cached_property
    def words(self) -> set[str]:
        """The names that a map can use: those in the packages and the top level."""
        files = [file for file in self.files if file.packages or file.path == self.top]
        return {word.lower() for file in files for word in WORD.findall(re.sub("--.*", "", file.text))}

    def covers(self, model: Model, output: str = "scores") -> list[Cover]:
        """An entry that names its layer goes first, and then the first that fits."""
        entries = sorted(self.entries, key=lambda entry: entry.name is None)
        covers = []
        model = for_output(model, output)
        taken: set[str] = set()
        for layer in model.layers:
            is_idle = isinstance(layer.operation, Identity) and not layer.activation  # An input, or a dropped softmax.
            if is_idle or len(layer.inputs) != 1 or layer.name in taken:
                continue
            choices: list[tuple[tuple[Layer, ...], str]] = [((layer,), activation_of(layer))]
            readers = model.consumers[layer.name]
            ends_in_softmax = len(readers) == 1 and isinstance(readers[0].operation, Softmax)
            if ends_in_softmax and not layer.activation and layer.name not in model.outputs:
                choices.insert(0, ((layer, readers[0]), "softmax"))
            found = (Cover(entry, layers) for layers, name in choices for entry in entries if entry.serves(layer, name))
            if cover := next(found, None):
                covers.append(cover)
                taken.update(item.name for item in cover.layers)
        return covers


def activation_of(layer: Layer) -> str:
    function = layer.activation
    if not isinstance(function, Rectifier) or function.name != "relu":
        return function.name if function else "none"
    return "thresholded_relu" if function.threshold else "relu" if function.cap is None else "capped_relu"


def block_config(blocks: PathLike, model: Any, config: Any = None) -> Config:
    """Returns a configuration that gives each layer the number formats which your own block for it expects.

    Args:
        blocks: The block library, as for `generate`.
        model: A float model, or its file.
        config: Settings to start from. Those for single layers win over the blocks' formats.
    """
    model = float_model_of(model)
    chosen = as_config(config)
    for cover in Library(blocks).covers(model, output_kind(model, chosen)):
        formats = dict(cover.entry.formats)
        if wanted := formats.pop("input", None):
            source = model.by_name[cover.layers[0].inputs[0]]
            while source.inputs and isinstance(source.operation, Reshape) and not source.activation:
                source = model.by_name[source.inputs[0]]
            chosen.layers[source.name].setdefault("activations" if source.inputs else "input", wanted)
        for layer in cover.layers:
            fitting = {key: Blanket(value) for key, value in formats.items() if not why_idle(key, layer)}
            chosen.layers[layer.name] = fitting | chosen.layers[layer.name]
    return chosen
