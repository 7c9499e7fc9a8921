"""Calibration with no samples: from the range of the inputs alone."""

from dataclasses import replace

import numpy as np

from fxnn._support.diagnostics import Option, ruin
from fxnn._support.errors import FxnnError
from fxnn.config.settings import Settings
from fxnn.model.model import Model
from fxnn.model.operations import Softmax, only_moves_values
from fxnn.quantizer.calibrating.statistics.intervals import bounds_of, reach_of
from fxnn.quantizer.calibrating.statistics.probes import Range, probes, with_worst_corners
from fxnn.quantizer.calibrating.statistics.samples import Calibration
from fxnn.quantizer.calibrating.statistics.spread import Spread
from fxnn.quantizer.calibrating.tokens import embeddings_of


def without_data(model: Model, settings: dict[str, Settings]) -> Calibration:
    ranges = stated_ranges(model, settings)
    if has_open_formats(model, settings):
        return Calibration(reach_of(model, with_worst_corners(model, probes(model, ranges, seed=0), ranges)))
    inputs = {layer.name: Spread(np.array(low), np.array(high)) for layer, (low, high) in zip(model.inputs, ranges)}
    return Calibration(bounds_of(model, inputs))


def has_open_formats(model: Model, settings: dict[str, Settings]) -> bool:
    """Whether any format depends on the range. That of a softmax does not, and moving values keeps theirs."""
    computing = (layer for layer in model.layers if layer.activation or not only_moves_values(layer.operation))
    requests = [settings[layer.name].activations for layer in computing if not isinstance(layer.operation, Softmax)]
    requests += [settings[layer.name].input_request for layer in model.inputs]
    return not all(request.complete for request in requests)


def stated_ranges(model: Model, settings: dict[str, Settings]) -> tuple[Range, ...]:
    """A format that is spelt out states its range too, and so does the table of an embedding."""
    embeddings = embeddings_of(model)
    ranges: list[Range] = []
    for layer in model.inputs:
        own = settings[layer.name]
        if layer.name in embeddings:
            ranges.append((0, len(embeddings[layer.name].table) - 1))
        elif own.input_range:
            ranges.append(own.input_range)
        elif own.input_request.complete:
            format = replace(own.input_request.resolve(), overflow="saturate")
            low, high = format.decode([format.min_code, format.max_code]).tolist()
            ranges.append((low, high))
        else:
            cause = f"nothing tells how large the values of input {layer.name!r} are, so no format can be chosen."
            remedy = "Give samples with {}, or at least their range, as in {}, or one format for all, as in {}."
            usual = "-1..1" if layer in model.sound_inputs else "0..1"
            options = Option("data"), Option("input_range", usual), Option("precision", "s16/10")
            raise FxnnError(ruin("no-range", cause, remedy, *options, layer=layer.name))
    return tuple(ranges)
