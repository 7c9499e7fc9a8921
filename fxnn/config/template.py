"""The commented configuration that `fxnn config` writes."""

from collections.abc import Mapping
from typing import Any

from fxnn._support.errors import check_choice
from fxnn._support.geometry import shape_text
from fxnn.config.settings import CHOICES, HELP, Settings
from fxnn.config.yaml_files import PREAMBLE, entry_lines, quoted_key
from fxnn.model import operations as ops
from fxnn.model.layer import Layer
from fxnn.model.model import Model


def template(model: Model, document: Mapping[str, Any], granularity: str) -> str:
    """The configuration with every model setting explained, and entries to fill in for each type or layer."""
    check_choice("granularity", granularity, ("model", "type", "name"))
    defaults = {key: getattr(Settings(), key) for key in HELP} | {"weights": 8, "activations": 8}
    shared = entry_lines(defaults | document.get("model", {}), 2)
    lines = [f"version: {document['version']}", "", "model:"]
    for line, (key, help) in zip(shared, HELP.items()):
        # Even at its default, such a setting would replace the integers of a model that came quantized.
        is_off = model.is_quantized and key in CHOICES and key not in document.get("model", {})
        lines.append(f"{'  # ' + line.lstrip() if is_off else line:28} # {help}")
    # A recurrent layer ends in a reshaping that bears its name, and the settings of that name reach all its parts.
    cells = {model.by_name[name].origins[0][0] for name in model.loops}
    layers = [layer for layer in model.layers if _keys_of(layer) or layer.name in cells]
    for section, level, wanted in (
        ("types", "type", {layer.kind: layer for layer in layers if layer.origins[0][0] == layer.name}),
        ("layers", "name", {layer.name: layer for layer in layers}),
    ):
        given = document.get(section, {})
        names = dict.fromkeys([*(wanted if granularity == level else ()), *given])
        lines += ["", f"{section}:"] * bool(names)
        for name in names:
            layer = wanted.get(name)
            about = f"  # {_about(layer)}" if layer and level == "name" else ""
            # Commented out, an entry leaves the model level in force.
            keys = () if not layer else ("weights", "activations") if layer.name in cells else _keys_of(layer)
            hints = {key: (defaults | document.get("model", {}))[key] for key in keys}
            lines += [f"  {quoted_key(name)}:{about}", *entry_lines(given.get(name, {}), 4)]
            lines += [
                f"    # {line}"
                for line in entry_lines({k: v for k, v in hints.items() if k not in given.get(name, {})}, 0)
            ]
    return PREAMBLE + "\n".join(lines) + "\n"


def _keys_of(layer: Layer) -> tuple[str, ...]:
    if not layer.inputs:
        return ("input",)
    if layer.is_inner:
        return ("weights",) * isinstance(layer.operation, ops.Linear)
    if isinstance(layer.operation, ops.Embed):
        return ("weights",)
    if isinstance(layer.operation, ops.Linear):
        return ("weights", "bias", "accumulator", "activations")
    return () if isinstance(layer.operation, ops.Reshape | ops.Rearrange) else ("activations",)


def _about(layer: Layer) -> str:
    kinds = "Softmax" if isinstance(layer.operation, ops.Softmax) else " + ".join(kind for _, kind in layer.origins)
    text = f"{kinds}, output {shape_text(layer.shape)}"
    return "".join(filter(str.isprintable, text))
