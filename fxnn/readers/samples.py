"""Reads a data file as samples for one model."""

import os
from collections.abc import Sequence

from fxnn._support.errors import FxnnError
from fxnn._support.files import PathLike
from fxnn.data import loading
from fxnn.data.dataset import Dataset
from fxnn.data.examples import load_examples
from fxnn.model.heads import head_of
from fxnn.model.model import Model, with_samples
from fxnn.network.network import Network
from fxnn.readers.loading import load_model


def load_data(
    path: PathLike,
    model: Model | Network | PathLike,
    *,
    labels: PathLike | None = None,
    label_column: str | int | None = None,
    scale: float | None = None,
    offset: float | None = None,
    classes: Sequence[str] | str | None = None,
) -> Dataset:
    """Reads any file that `--data` takes, and fits it to a model's inputs. The other arguments are those options too.

    Give the result as `x` to `quantize`, `evaluate`, `sweep`, `search`, `export`, `generate` or `verify`.
    It carries its labels, so those need no `y`.
    """
    scaling = None if scale is None and offset is None else (1.0 if scale is None else scale, offset or 0.0)
    if scaling and not all(isinstance(number, int | float) and abs(number) < float("inf") for number in scaling):
        raise FxnnError(f"the scale and the offset are numbers, not {scale!r} and {offset!r}.")
    float_model = model.model if isinstance(model, Network) else load_model(model)
    label_file, column = labels and os.fspath(labels), None if label_column is None else str(label_column)
    return samples_for(float_model, os.fspath(path), label_file or None, column, scaling).with_classes(classes)


def samples_for(
    model: Model, source: str, labels: str | None, label_column: str | None, scaling: tuple[float, float] | None
) -> Dataset:
    if model.vote:
        if scaling:
            raise FxnnError("rules compare a table's own values. Leave out the scale and the offset.")
        return model.vote.columns.dataset(load_examples(source, labels, label_column, model.vote.columns.names))
    scale, offset = scaling or (1.0, 0.0)
    return loading.load_data(
        source,
        {layer.name: layer.shape for layer in model.inputs},
        model.output_shapes,
        labels,
        label_column,
        scale,
        offset,
        classifies=model.output_shapes[0][-1] > 1 or head_of(model, model.outputs[0]) is not None,
        fit=lambda x, y: with_samples(model, x, y)[1],
        open_axis=model.open_axes[0] if model.reread else None,
        is_scaled=scaling is not None,
    )
