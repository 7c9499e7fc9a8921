"""Tells samples that run one by one from the frames of a stream."""

from dataclasses import replace

from fxnn.config.arguments import with_arguments
from fxnn.data.dataset import Dataset
from fxnn.graph.streaming import NotCausal, streamed
from fxnn.model.carrying import with_states
from fxnn.model.model import Model
from fxnn.model.unrounding import unrounded
from fxnn.quantizer.quantize import build_network


def as_it_runs(model: Model, data: Dataset, is_stream: bool) -> Dataset:
    """Unless the user says that it `is_stream`, the model and the data decide."""
    if not model.loops or not len(data) or data.states:
        return data
    takes_any_length = model.is_stateful or any(axis is not None for axis in model.open_axes)
    if not (is_stream or model.is_stream or (data.is_recording and takes_any_length)):
        return data
    try:
        _check_is_causal(model)
    except NotCausal:
        if is_stream:
            raise
        if not model.is_stateful:  # That one carries its states on, even where no design can.
            return data
    return with_states(model, data)


def _check_is_causal(model: Model) -> None:
    """That depends on a graph's layers and not on their formats, so any will do."""
    plain = replace(unrounded(model), gives_classes=False)
    streamed(build_network(plain, with_arguments(None, precision="s16/8"), None).graph, model.open_axes)
