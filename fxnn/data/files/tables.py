"""Reads a table as a model's inputs and its labels."""

import math
import re
from pathlib import Path

import numpy as np

from fxnn._support.errors import FxnnError, first_few
from fxnn._support.geometry import Shape
from fxnn.data.contract import InputContract
from fxnn.data.files.archives import Loaded
from fxnn.data.files.cells import LABEL_HEADERS, Cells
from fxnn.data.files.label_columns import NO_LABELS, labels_beside, spare_labels, stated_labels, warn_of_unused
from fxnn.data.files.sheets import read_cells
from fxnn.data.files.table_columns import (
    FEW_ROWS,
    TIME_NAMES,
    called,
    counts_up,
    is_key,
    labels_in,
    numbers_in,
    useful_columns,
    without_keys,
)
from fxnn.data.names import all_places, column_order, folded, places_of, plain


def read_table(
    path: Path,
    sheet: str,
    inputs: dict[str, Shape],
    outputs: dict[str, Shape],
    label_column: str | None,
    contract: InputContract,
    classifies: bool,
    has_labels: bool = False,
) -> Loaded:
    """Columns are found by name where the contract or the model has names for them, and otherwise by their order."""
    cells = read_cells(path, sheet)
    if np.isnan(cells.numbers).all():
        raise FxnnError("it has no rows of numbers. Give one sample on each line.")
    sizes = [math.prod(shape) for shape in inputs.values()]
    channels = _channels_of_recording(cells, list(inputs.values()), contract)
    sizes = [channels] if channels else sizes
    labels = stated_labels(cells, label_column, outputs)
    classes = next(iter(outputs.values()))[-1]
    if features := _named_features(cells, inputs, sum(sizes), contract, labels or []):
        guessed = ""
        if labels is None and not has_labels:
            spare = [column for column in without_keys(cells) if column not in features]
            labels, guessed = labels_beside(cells, spare, contract, classes, classifies)
            if not labels:
                warn_of_unused(cells, spare, path)
    else:
        columns = _possible_columns(cells, sum(sizes), labels, classes, bool(channels))
        is_stated, guessed = labels is not None, ""
        if labels is None:
            labels, guessed = spare_labels(cells, columns, len(columns) - sum(sizes), classes, classifies)
        features = [column for column in columns if column not in labels]
        _check_count(cells, features, labels, sum(sizes))
        if not (is_stated and (cells.header or not labels)):
            _check_for_row_numbers(cells, features)
        if not is_stated:
            _check_for_labels(cells, features, max(classes, 2) if classifies and not (labels or has_labels) else 0)
    labels = labels or []
    x = np.split(numbers_in(cells, features), np.cumsum(sizes)[:-1], axis=1)
    groups = [[column] for column in labels] if len(labels) == len(outputs) else [labels] if labels else []
    found = InputContract(columns=cells.names(features), label_columns=cells.names(labels))
    return Loaded(x, [labels_in(cells, group) for group in groups] or None, contract=found, guessed_column=guessed)


def _named_features(
    cells: Cells, inputs: dict[str, Shape], count: int, contract: InputContract, labels: list[int]
) -> list[int]:
    """The columns of the model's `count` inputs, in its order, if names tell them."""
    columns = [column for column in range(len(cells.header or ())) if column not in labels]
    names = cells.names(columns)
    if len(contract.columns) == count:
        return [columns[place] for place in column_order(contract.columns, names)]
    if len(inputs) == 1:
        return []
    # An input of several values has columns such as left_0 and left_1.
    features = {}
    for (name, shape), place in zip(inputs.items(), places_of(list(inputs), names)):
        pattern = re.compile(re.escape(plain(name)) + r"[_.\[]?(\d+)\]?")
        numbered = ((pattern.fullmatch(plain(header)), column) for header, column in zip(names, columns))
        found = sorted((int(match[1]), column) for match, column in numbered if match)
        if place is not None and math.prod(shape) == 1:
            features[name] = [columns[place]]
        elif len(found) == math.prod(shape):
            features[name] = [column for _, column in found]
    if features and (missing := [repr(name) for name in inputs if name not in features]):
        raise FxnnError(
            f"it has columns for the model's input {next(iter(features))!r}, but none for {first_few(missing, 12)}. "
            "Name each input's columns after it, as in left, or left_0 and left_1."
        )
    return [column for found in features.values() for column in found]


def _possible_columns(
    cells: Cells, count: int, labels: list[int] | None, classes: int, is_recording: bool
) -> list[int]:
    """Those that may be among the `count` inputs, or be labels. A row's number, its time or a remark is neither."""
    columns = without_keys(cells)
    if is_recording and len(columns) > count:
        columns = [column for column in columns if column not in called(cells, columns[:1], TIME_NAMES)]
    words = [column for column in columns if cells.is_text(column)]
    named = called(cells, columns, LABEL_HEADERS) if labels is None else labels
    if len(set(columns) - {*words, *named}) < count:
        if len(words) > 1 and labels is None:  # One of them must be an input, such as "5 cm".
            numbers_in(cells, [column for column in words if re.search(r"\d", "".join(cells.text[column].values()))])
        return columns
    if labels is None and not named:
        few = [column for column in words if 1 < len(set(map(folded, cells.text[column].values()))) <= max(classes, 2)]
        named = few if len(few) == 1 else words
    return [column for column in columns if column not in words or column in named]


def _check_count(cells: Cells, features: list[int], labels: list[int], count: int) -> None:
    if len(features) == count:
        return
    problem = (
        f"it has {len(features)} columns{' beside the labels' if labels else ''}, but the model takes {count} values."
    )
    keys = [column for column in range(cells.numbers.shape[1]) if column not in labels and is_key(cells, column)]
    if keys and len(features) < count:
        raise FxnnError(
            f"{problem} Its column {cells.name(keys[0])} numbers the rows, and is no input. "
            "Add the input that is missing, or rename that column."
        )
    raise FxnnError(f"{problem} Keep only the model's inputs and the labels, which --label-column names.")


def _check_for_row_numbers(cells: Cells, features: list[int]) -> None:
    """Where an input is missing, a column of row numbers can make up the count, whatever it is called."""
    first = cells.numbers[:, features[0]]
    if len(first) >= FEW_ROWS and len(features) > 1 and counts_up(first):
        raise FxnnError(
            f"its column {cells.name(features[0])} numbers the rows, and would be taken for one of the model's "
            f"{len(features)} inputs. Add the input that is missing. If none is, give --label-column: {NO_LABELS}, or "
            "the labels' name in a header."
        )


def _check_for_labels(cells: Cells, features: list[int], classes: int) -> None:
    """So can a column of labels. Its name tells it, or its class numbers, among inputs that have fractions."""
    misplaced = called(cells, features, LABEL_HEADERS)
    whole_columns = sum(not (cells.numbers[:, column] % 1).any() for column in features)
    if classes and whole_columns <= len(features) / 2:
        numberings = list(range(classes)), list(range(1, classes + 1))
        ends = features[0], features[-1]
        misplaced += [column for column in ends if np.unique(cells.numbers[:, column]).tolist() in numberings]
    if misplaced:
        raise FxnnError(
            f"its column {cells.name(misplaced[0])} would be taken for one of the model's {len(features)} inputs, but "
            f"looks like labels. Add the input that is missing or, if none is, give --label-column {NO_LABELS}."
        )


def _channels_of_recording(cells: Cells, shapes: list[Shape], contract: InputContract) -> int:
    """A table with a step on each line has few columns: the channels, and perhaps a time and a label. Otherwise 0."""
    width = len(useful_columns(cells, cells.numbers.shape[1]))
    if len(shapes) > 1 or len(shapes[0]) != 2:
        return 0
    is_named = bool(cells.header) and len(contract.columns) in shapes[0]
    if is_named and (width < math.prod(shapes[0]) or all_places(contract.columns, cells.header or [])):
        return len(contract.columns) if len(contract.columns) < math.prod(shapes[0]) else 0
    if width >= math.prod(shapes[0]):
        return 0
    return next((channels for channels in shapes[0][::-1] if channels <= width <= channels + 2), 0)
