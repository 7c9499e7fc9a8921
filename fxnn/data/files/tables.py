"""Decides which columns of a table are a model's inputs, and which its labels."""

import math
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fxnn._support.errors import Doubt, FxnnError, FxnnWarning, suggestion
from fxnn._support.geometry import Shape
from fxnn.data.files.archives import Loaded
from fxnn.data.files.cells import LABEL_HEADERS, MISSING, Cells, read_cells

_FEW_ROWS = 8
_UNNAMED = ("", "unnamed: 0")
_INDEX_NAMES = (*_UNNAMED, "id", "index", "#", "no", "row")
_TIME_NAMES = ("t", "time", "timestamp", "seconds", "date", "datetime", "step", "sample")


def read_table(
    path: Path,
    shapes: list[Shape],
    output_shapes: Sequence[Shape],
    label_column: str | None,
    classifies: bool,
    has_labels: bool = False,
) -> Loaded:
    cells = read_cells(path)
    if np.isnan(cells.numbers).all():
        raise FxnnError("it has no rows of numbers. Give one sample on each line.")
    sizes = [math.prod(shape) for shape in shapes]
    if channels := _channels_of_recording(cells, shapes):
        sizes = [channels]
    columns = useful_columns(cells, sum(sizes))
    if channels and len(columns) > channels:
        columns = [column for column in columns if column not in called(cells, columns[:1], _TIME_NAMES)]
    if label_column is not None:
        labels = [column_called(cells, name.strip()) for name in label_column.split(",")]
    else:
        labels = _label_columns(cells, columns, len(columns) - sum(sizes), output_shapes[0][-1], classifies)
    features = [column for column in columns if column not in labels]
    if len(features) != sum(sizes):
        raise FxnnError(
            f"it has {len(features)} columns{' beside the labels' if labels else ''}, but the model takes {sum(sizes)} "
            "values. Keep only the model's inputs and the labels, which --label-column names."
        )
    if label_column is None and (misplaced := called(cells, features, LABEL_HEADERS)):
        raise FxnnError(
            f"its column {cells.name(misplaced[0])} would be taken for one of the model's {sum(sizes)} inputs. "
            "Add the input that is missing, or rename that column."
        )
    if label_column is None:
        _check_for_row_numbers(cells, features)
        if classifies and not (labels or has_labels):
            _check_for_labels(cells, features, max(output_shapes[0][-1], 2))
    x = np.split(_numbers(cells, features), np.cumsum(sizes)[:-1], axis=1)
    names = tuple(cells.header[column] for column in features) if cells.header else ()
    if len(output_shapes) > 1 and len(labels) == len(output_shapes):
        return Loaded(x, [labels_in(cells, [column]) for column in labels], feature_names=names)
    return Loaded(x, [labels_in(cells, labels)] if labels else None, feature_names=names)


def _check_for_row_numbers(cells: Cells, features: list[int]) -> None:
    """Where an input is missing, a column of row numbers can make up the count."""
    name = cells.name(features[0])
    first = cells.numbers[:, features[0]]
    if len(first) < 2 or (first % 1).any() or len(np.unique(first)) < len(first):
        return
    if called(cells, features[:1], _INDEX_NAMES if counts_up(first) else _UNNAMED):
        raise FxnnError(
            f"its column {name} numbers the rows, and would be taken for one of the model's {len(features)} inputs. "
            "Add the input that is missing, or rename that column."
        )
    if counts_up(first) and len(first) >= _FEW_ROWS and len(features) > 1:
        _doubt_input(name, "numbers the rows")


def _check_for_labels(cells: Cells, features: list[int], classes: int) -> None:
    """So can a column of labels, which stands out among inputs that have fractions."""
    whole_columns = sum(not (cells.numbers[:, column] % 1).any() for column in features)
    if whole_columns > len(features) / 2:
        return
    for column in dict.fromkeys((features[0], features[-1])):
        if np.unique(cells.numbers[:, column]).tolist() in (list(range(classes)), list(range(1, classes + 1))):
            _doubt_input(cells.name(column), "holds just the model's class numbers")


def _doubt_input(name: str, what: str) -> None:
    warnings.warn(
        f"column {name} {what}, but is taken for an input. Check that no input is missing.", Doubt, stacklevel=3
    )


def _channels_of_recording(cells: Cells, shapes: list[Shape]) -> int:
    """A table with a step on each line has few columns: the channels, and perhaps a time and a label. Otherwise 0."""
    width = len(useful_columns(cells, cells.numbers.shape[1]))
    if len(shapes) > 1 or len(shapes[0]) != 2 or width >= math.prod(shapes[0]):
        return 0
    return next((channels for channels in shapes[0][::-1] if channels <= width <= channels + 2), 0)


def useful_columns(cells: Cells, needed: int) -> list[int]:
    columns = [column for column in range(cells.numbers.shape[1]) if not cells.is_empty(column)]
    if len(columns) > needed and called(cells, columns[:1], _INDEX_NAMES):
        first = cells.numbers[:, columns[0]]
        if cells.is_text(columns[0]) or not (first % 1).any():  # A column NO may hold nitric oxide.
            return columns[1:]
    return columns


def counts_up(numbers: np.ndarray) -> bool:
    """From 0 or from 1, as the numbers of rows do."""
    return numbers[0] in (0, 1) and bool((np.diff(numbers) == 1).all())


def called(cells: Cells, columns: list[int], names: Sequence[str]) -> list[int]:
    return [column for column in columns if cells.header and cells.header[column].lower() in names]


def column_called(cells: Cells, name: str) -> int:
    header = [cell.lower() for cell in cells.header or []]
    width = cells.numbers.shape[1]
    if name.removeprefix("-").isdecimal() and -width <= int(name) < width:
        if name in header and header.index(name) != int(name):
            raise FxnnError(
                f"{name} could be a column's header or its number. "
                f"For the column with that header, give {header.index(name) - width}."
            )
        return int(name) % width
    if header.count(name.lower()) == 1:
        return header.index(name.lower())
    hint = suggestion(name, cells.header) if cells.header else "It has no header."
    raise FxnnError(f"it has no single column {name!r}. {hint} Columns are numbered 0 to {width - 1}.")


def _label_columns(cells: Cells, columns: list[int], spare: int, classes: int, classifies: bool) -> list[int]:
    if spare != 1:
        last = cells.numbers[:, columns[-classes:]]
        one_hot = spare == classes and np.isin(last, (0, 1)).all() and (last.sum(axis=1) == 1).all()
        return columns[-classes:] if one_hot else []

    def holds_classes(column: int) -> bool:
        values = np.unique(cells.numbers[:, column])
        return classifies and len(values) > 1 and bool(np.isin(values, range(max(classes, 2) + 1)).all())

    is_coordinate = called(cells, columns, ("x", "z"))
    named = called(cells, columns, LABEL_HEADERS) or called(cells, columns, () if is_coordinate else ("y", "output"))
    for found in (named, [column for column in columns if cells.is_text(column)]):
        if len(found) == 1:
            return found
    if len(found := [column for column in (columns[0], columns[-1]) if holds_classes(column)]) == 1:
        message = f"column {cells.name(found[0])} is taken for the labels. If that is wrong, use --label-column."
        warnings.warn(message, FxnnWarning, stacklevel=2)
        return found
    raise FxnnError(
        "it has one column more than the model takes, and it is not clear which holds the labels. "
        "Name it with --label-column: by its header, or by its number (0 is the first, -1 the last)."
    )


def _numbers(cells: Cells, columns: list[int]) -> np.ndarray:
    numbers = cells.numbers[:, columns]
    if not np.isfinite(numbers).all():
        row, index = np.argwhere(~np.isfinite(numbers))[0].tolist()
        cell = cells.text.get(columns[index], {}).get(row, str(numbers[row, index]))
        raise FxnnError(
            f"line {cells.lines[row]}, column {cells.name(columns[index])}: "
            f"{f'{cell[:40]!r} is not a number' if cell else 'the value is missing'}. Mend or remove that row."
        )
    return numbers


def labels_in(cells: Cells, columns: list[int]) -> np.ndarray:
    if len(columns) > 1 or not cells.is_text(columns[0]):
        return _numbers(cells, columns)
    words = cells.text[columns[0]]
    labels = [words.get(row, f"{number:g}") for row, number in enumerate(cells.numbers[:, columns[0]])]
    for line, label in zip(cells.lines, labels):
        if label.lower() in MISSING and label.lower() != "none":
            raise FxnnError(f"line {line}: the label is missing. Fill it in or remove that row.")
    return np.array(labels)
