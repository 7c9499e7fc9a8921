"""The commented configuration that `fxnn config` writes."""

from collections.abc import Mapping
from typing import Any

from fxnn._support.errors import check_choice
from fxnn._support.geometry import shape_text
from fxnn.config.idle import why_idle
from fxnn.config.settings import CHOICES, DEFAULT_BITS, HELP, Settings
from fxnn.config.yaml_files import PREAMBLE, yaml_lines
from fxnn.model import operations as ops
from fxnn.model.layer import Layer
from fxnn.model.model import Model

_HINTS = {"weights": DEFAULT_BITS, "activations": DEFAULT_BITS}


def template(model: Model, document: Mapping[str, Any], granularity: str) -> str:
    """The configuration with every model setting explained, and entries to fill in for each type or layer."""
    check_choice("granularity", granularity, ("model", "type", "name"))
    given = document.get("model", {})
    shared = {key: getattr(Settings(), key) for key in HELP} | {"weights": None, "activations": None}
    shared |= ({"output": "class"} if model.gives_classes else {}) | given
    lines = [f"version: {document['version']}", "", "model:"]
    for line, (key, help) in zip(yaml_lines(shared, 2), HELP.items()):
        # Even at its default, such a setting would replace the integers of a model that came quantized.
        if model.is_quantized and key in CHOICES and key not in given:
            line = f"  # {line.lstrip()}"
        lines.append(f"{line:28} # {help}")

    layers = [layer for layer in model.layers if _keys_of(model, layer)]
    by_type = {layer.kind: layer for layer in layers if layer.owner == layer.name}
    by_name = {layer.name: layer for layer in layers}
    for section, scope, wanted in (("types", "type", by_type), ("layers", "name", by_name)):
        entries = document.get(section, {})
        names = dict.fromkeys([*(wanted if granularity == scope else ()), *entries])
        if names:
            lines += ["", f"{section}:"]
        for name in names:
            layer = wanted.get(name)
            own = entries.get(name, {})
            about = f"  # {_about(layer)}" if layer and scope == "name" else ""
            heading = "\n".join(yaml_lines({name: {}}, 2)).removesuffix(" {}")
            lines += [heading + about, *yaml_lines(own, 4)]
            if layer:  # Commented out, an entry leaves the model scope in force.
                hints = {key: shared[key] or _HINTS.get(key) for key in _keys_of(model, layer) if key not in own}
                lines += [f"    # {line}" for line in yaml_lines(hints)]
    if front_end := document.get("front_end"):
        lines += ["", "front_end:", *yaml_lines(front_end, 2)]
    return PREAMBLE + "\n".join(lines) + "\n"


def _keys_of(model: Model, layer: Layer) -> tuple[str, ...]:
    # A recurrent layer ends in a reshaping that bears its name, and the settings of that name reach all its parts.
    if layer.name in model.recurrent_layers:
        return ("weights", "activations")
    if not layer.inputs:
        return ("input",)
    if layer.is_inner:
        return ("weights",) if isinstance(layer.operation, ops.Linear) else ()
    if isinstance(layer.operation, ops.Embed):
        return ("weights",)
    if isinstance(layer.operation, ops.Linear):
        return tuple(key for key in ("weights", "bias", "accumulator", "activations") if not why_idle(key, layer))
    only_rounds = isinstance(layer.operation, ops.Identity) and not layer.activation
    return () if only_rounds or isinstance(layer.operation, ops.Reshape | ops.Rearrange) else ("activations",)


def _about(layer: Layer) -> str:
    kinds = "Softmax" if isinstance(layer.operation, ops.Softmax) else " + ".join(kind for _, kind in layer.origins)
    text = f"{kinds}, output {shape_text(layer.shape)}"
    return "".join(filter(str.isprintable, text))
