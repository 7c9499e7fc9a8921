"""An input that an embedding reads takes the tokens themselves as its codes."""

from dataclasses import replace

from fxnn.config.settings import Settings
from fxnn.formats.notations import FormatRequest
from fxnn.model.model import Model
from fxnn.model.operations import Embed, only_moves_values
from fxnn.quantizer.lowering.operations import token_format


def with_token_inputs(model: Model, settings: dict[str, Settings]) -> dict[str, Settings]:
    """Only a format that is given for the input itself stays, since one for the whole model would lose tokens."""
    settings = dict(settings)
    widths = dict[str, int]()
    for layer in reversed(model.layers):
        width = token_format(layer.operation).width if isinstance(layer.operation, Embed) else 0
        if not width and only_moves_values(layer.operation):
            width = widths.get(layer.name, 0)
        for name in layer.inputs:
            widths[name] = max(widths.get(name, 0), width)
        if width and not isinstance(layer.operation, Embed) and "input" not in settings[layer.name].specific:
            request = FormatRequest(width, 0, False, "floor", "saturate")
            settings[layer.name] = replace(settings[layer.name], input=request, activations=request, encoding="shared")
    return settings
