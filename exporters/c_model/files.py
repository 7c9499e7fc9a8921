"""Writes the C model, its header, and a wrapper for SystemVerilog's DPI."""

from pathlib import Path
from typing import Any

import jinja2

from fxnn._support.identifiers import comment_text, distinct_identifiers
from fxnn._support.version import VERSION
from fxnn.exporters import operations
from fxnn.exporters.c_model.calls import Calls
from fxnn.exporters.c_model.literals import literal, type_of
from fxnn.exporters.c_model.steps import Step
from fxnn.graph import primitives as p
from fxnn.network.quantized import QuantizedNetwork

_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_TEMPLATES.filters["literal"] = literal
_FILES = ("model.c", "model.h", "dpi.c", "dpi_pkg.sv")


def c_model_files(network: QuantizedNetwork, name: str, is_stream: bool) -> dict[str, bytes]:
    graph = network.as_stream.graph if is_stream else network.graph
    prefixes = distinct_identifiers(graph.layers)
    steps = {
        node: Step(f"{prefixes[layer]}_{node.op}{number}", node, node in graph.loops)
        for layer, nodes in graph.layers.items()
        for number, node in enumerate(nodes)
    }
    inputs = [node.result for node in graph.inputs]
    values: dict[str, Any] = {
        "name": name,
        "version": VERSION,
        "title": comment_text(network.model.name),
        "remarks": operations.input_comments(network),
        "is_stream": is_stream,
        "ports": {"input": inputs, "output": graph.outputs},
        "types": {"input": type_of(*inputs), "output": type_of(*graph.outputs)},
        "layers": [
            (comment_text(f"{layer}: {operations.summary(nodes)}"), [_function(steps[node], name) for node in nodes])
            for layer, nodes in graph.layers.items()
        ],
        "calls": Calls(graph, steps, is_stream),
    }
    return {f"{name}_{file}": _TEMPLATES.get_template(f"{file}.j2").render(values).encode() for file in _FILES}


def _function(step: Step, model_name: str) -> str:
    """With its constants."""
    macros = _TEMPLATES.get_template("steps.c.j2").module
    more = [f"{model_name}_input_t"] if isinstance(step.node, p.Input) else []
    text = getattr(macros, step.node.op)(step, step.node, *more)
    return "\n".join([*step.declarations, str(text).rstrip()])
