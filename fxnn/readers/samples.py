"""Reads a data file as samples for one model."""

import math
import os
from collections.abc import Sequence
from typing import NamedTuple

from fxnn._support.errors import FxnnError
from fxnn._support.files import PathLike
from fxnn.data import loading
from fxnn.data.dataset import Dataset
from fxnn.data.examples import load_examples
from fxnn.model.heads import head_of
from fxnn.model.model import Model, with_samples
from fxnn.network.network import Network
from fxnn.readers.loading import float_model_of


class DataScaling(NamedTuple):
    """From a data file's values to a model's inputs."""

    scale: float = 1.0
    offset: float = 0.0

    def __str__(self) -> str:
        """As the user would type it."""
        parts = round(1 / self.scale) if 1e-9 < self.scale < 1 else 0
        scale = f"1/{parts}" if parts and 1 / parts == self.scale else f"{self.scale:g}"
        return f"--scale {scale} --offset {self.offset:g}"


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
    float_model = float_model_of(model)
    scaling = given_scaling(float_model, scale, offset)
    label_file = os.fspath(labels) if labels else None
    column = None if label_column is None else str(label_column)
    return samples_for(float_model, os.fspath(path), label_file, column, scaling).with_classes(classes)


def given_scaling(model: Model, scale: float | None, offset: float | None) -> DataScaling | None:
    """None if the user gave neither number."""
    if scale is None and offset is None:
        return None
    if model.vote:
        raise FxnnError("rules compare a table's own values. Leave out --scale and --offset.")
    scaling = DataScaling(1.0 if scale is None else scale, offset or 0.0)
    if not all(isinstance(number, int | float) and math.isfinite(number) for number in scaling):
        raise FxnnError(f"the scale and the offset are numbers, not {scale!r} and {offset!r}.")
    return scaling


def samples_for(
    model: Model, source: str, labels: str | None, label_column: str | None, scaling: DataScaling | None
) -> Dataset:
    if model.vote:
        return model.vote.columns.dataset(load_examples(source, labels, label_column, model.vote.columns.names))
    scale, offset = scaling or DataScaling()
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
