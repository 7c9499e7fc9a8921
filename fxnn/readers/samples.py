"""Reads a data file as samples for one model."""

import math
import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from fxnn._support.errors import FxnnError
from fxnn._support.files import PathLike
from fxnn._support.progress import reporting
from fxnn.data import loading
from fxnn.data.columns import Columns
from fxnn.data.contract import InputContract
from fxnn.data.dataset import Dataset
from fxnn.data.examples import load_examples
from fxnn.data.files.classes import class_names
from fxnn.model.heads import SOFTMAXES, head_of
from fxnn.model.model import Model
from fxnn.model.settling import settled_for, with_samples
from fxnn.network.network import Network, unwrapped
from fxnn.network.storage import is_network_file, load
from fxnn.readers.labels import check_label_column, with_inferred_classes, with_matlab_labels
from fxnn.readers.loading import float_model_of


@reporting("Reading the data")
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
    """Reads a file of samples, and fits them to a model's inputs.

    Give the result as `x` to any other function. It carries its labels, so those need no `y`.

    Args:
        path: Any file or folder that `--data` takes.
        model: The model whose inputs they are. With a `Network`, the file is read as that network's own data was: with
            its scale, offset, columns, classes and sampling rate.
        labels: A file of labels, if they are not in the data file.
        label_column: The name or the number of the column of a table that holds the labels.
        scale: A factor for the samples, such as 1 / 255.
        offset: A number that is added after the scale.
        classes: The names of the classes, in the model's order.

    Example:
        >>> import fxnn
        >>> from fxnn.demo import DATA, MODEL
        >>> data = fxnn.load_data(DATA, MODEL, scale=1 / 16)
        >>> len(data)
        800
    """
    if isinstance(model, str | os.PathLike) and Path(model).is_file() and is_network_file(Path(model)):
        model = Network(load(model))
    stored = unwrapped(model).contract if isinstance(model, Network) else InputContract()
    contract = stated_contract(scale, offset, classes).completed_by(stored)
    label_file = os.fspath(labels) if labels else None
    column = None if label_column is None else str(label_column)
    if stored.words:
        return table_for(stored, os.fspath(path), label_file, column)
    return samples_for(float_model_of(model), os.fspath(path), label_file, column, contract)


def stated_contract(scale: float | None, offset: float | None, classes: Sequence[str] | str | None) -> InputContract:
    """What the user says of the data, checked."""
    numbers = [number for number in (scale, offset) if number is not None]
    if not all(isinstance(number, int | float) and math.isfinite(number) for number in numbers):
        raise FxnnError(f"the scale and the offset are numbers, not {scale!r} and {offset!r}.")
    scale, offset = (None if number is None else float(number) for number in (scale, offset))
    return InputContract(scale, offset, classes=() if classes is None else class_names(classes))


def table_for(contract: InputContract, source: str, labels: str | None, label_column: str | None) -> Dataset:
    """Returns the rows that a set of rules takes."""
    examples = load_examples(source, labels, label_column, contract.columns)
    return Columns(contract.columns, contract.words).dataset(examples)


def samples_for(
    model: Model, source: str, labels: str | None, label_column: str | None, contract: InputContract
) -> Dataset:
    contract = contract.completed_by(InputContract(sampling_rate=model.sampling_rate))
    data = _read(model, source, labels, label_column, contract)
    label_path = loading.split_names(labels or source)[0]
    if data.labels and loading.kind_of(label_path) == "mat":
        return with_matlab_labels(model, data, str(label_path))
    return with_inferred_classes(model, data)


def _read(model: Model, source: str, labels: str | None, label_column: str | None, contract: InputContract) -> Dataset:
    data = loading.load_data(
        source,
        {layer.name: layer.shape for layer in model.inputs},
        model.output_shapes,
        labels,
        label_column,
        contract,
        classifies=model.output_shapes[0][-1] > 1 or head_of(model, model.outputs[0]) is not None,
        fit=lambda x, y: with_samples(model, x, y)[1],
        open_axis=model.open_axes[0] if model.reread else None,
        has_open_frame=bool(model.open_frame),
        output_names=[
            model.by_name[name].owner if head_of(model, name) in SOFTMAXES else name for name in model.outputs
        ],
        check_guess=partial(check_label_column, model),
    )
    if not (data.contract.sampling_rate and loading.is_sound(Path(source))):
        return data
    whole_source, whole_labels = os.path.abspath(source), labels and os.path.abspath(labels)

    def reread(other: InputContract) -> Dataset:
        # A network may have been made for these samples' length, so resampling must keep it.
        fitted = model if other.sampling_rate == data.contract.sampling_rate else settled_for(model, data)
        return replace(_read(fitted, whole_source, whole_labels, None, other), source=data.source)

    return replace(data, reread=reread)
