"""Decides which columns of a table are a model's inputs, and which its labels."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fxnn.data.archives import LABEL_NAMES, Loaded
from fxnn.data.cells import MISSING, Cells, read_cells
from fxnn.errors import FxnnError, suggestion
from fxnn.geometry import Shape

_INDEX_NAMES = ("", "id", "index", "unnamed: 0", "#", "no", "row")


def read_table(path: Path, shapes: list[Shape], output_shapes: Sequence[Shape], label_column: str | None) -> Loaded:
    cells = read_cells(path)
    sizes = [math.prod(shape) for shape in shapes]
    columns = _useful_columns(cells, sum(sizes))
    if label_column is not None:
        labels = [_column_called(cells, name.strip()) for name in label_column.split(",")]
    else:
        labels = _label_columns(cells, columns, len(columns) - sum(sizes), output_shapes[0][-1])
    features = [column for column in columns if column not in labels]
    if len(features) != sum(sizes):
        raise FxnnError(
            f"it has {len(features)} columns{' beside the labels' * bool(labels)}, but the model takes {sum(sizes)} "
            "values. Keep only the model's inputs and the labels, which --label-column names."
        )
    x = np.split(_numbers(cells, features), np.cumsum(sizes)[:-1], axis=1)
    if len(output_shapes) > 1 and len(labels) == len(output_shapes):
        return Loaded(x, [_labels(cells, [column]) for column in labels])
    return Loaded(x, [_labels(cells, labels)] if labels else None)


def read_label_table(path: Path) -> np.ndarray:
    cells = read_cells(path)
    labels = _labels(cells, _useful_columns(cells, 1))
    # Above a column of text, a header looks like one more label: one that occurs only there.
    if labels.dtype.kind == "U" and not cells.header and labels[0] not in labels[1:]:
        return labels[1:]
    return labels[:, 0] if labels.shape[1:] == (1,) else labels


def _useful_columns(cells: Cells, needed: int) -> list[int]:
    columns = [column for column in range(cells.numbers.shape[1]) if not cells.is_empty(column)]
    if cells.header and len(columns) > needed and cells.header[columns[0]].lower() in _INDEX_NAMES:
        return columns[1:]
    return columns


def _column_called(cells: Cells, name: str) -> int:
    header, width = [cell.lower() for cell in cells.header or []], cells.numbers.shape[1]
    if name.removeprefix("-").isdecimal() and -width <= int(name) < width:
        return int(name) % width
    if header.count(name.lower()) == 1:
        return header.index(name.lower())
    hint = suggestion(name, cells.header) if cells.header else "It has no header."
    raise FxnnError(f"it has no single column {name!r}. {hint} Columns are numbered 0 to {width - 1}.")


def _label_columns(cells: Cells, columns: list[int], spare: int, classes: int) -> list[int]:
    if spare != 1:
        last = cells.numbers[:, columns[-classes:]]
        one_hot = spare == classes and np.isin(last, (0, 1)).all() and (last.sum(axis=1) == 1).all()
        return columns[-classes:] if one_hot else []

    def holds_classes(column: int) -> bool:
        values = np.unique(cells.numbers[:, column])
        return len(values) > 1 and bool(np.isin(values, range(max(classes, 2) + 1)).all())

    for found in (
        [column for column in columns if cells.is_text(column)],
        [column for column in columns if cells.header and cells.header[column].lower() in LABEL_NAMES],
        [column for column in (columns[0], columns[-1]) if holds_classes(column)],
    ):
        if len(found) == 1:
            return found
    raise FxnnError(
        "it has one column more than the model takes, and it is not clear which holds the labels. "
        "Name it with --label-column: by its header, or by its number (0 is the first, -1 the last)."
    )


def _numbers(cells: Cells, columns: list[int]) -> np.ndarray:
    numbers = cells.numbers[:, columns]
    for row, index in np.argwhere(~np.isfinite(numbers))[:1].tolist():
        cell = cells.text.get(columns[index], {}).get(row, str(numbers[row, index]))
        raise FxnnError(
            f"line {cells.lines[row]}, column {cells.name(columns[index])}: "
            f"{f'{cell[:40]!r} is not a number' if cell else 'the value is missing'}. Mend or remove that row."
        )
    return numbers


def _labels(cells: Cells, columns: list[int]) -> np.ndarray:
    if len(columns) > 1 or not cells.is_text(columns[0]):
        return _numbers(cells, columns)
    words = cells.text[columns[0]]
    labels = [words.get(row, f"{number:g}") for row, number in enumerate(cells.numbers[:, columns[0]])]
    for line, label in zip(cells.lines, labels):
        if label.lower() in MISSING and label.lower() != "none":
            raise FxnnError(f"line {line}: the label is missing. Fill it in or remove that row.")
    return np.array(labels)
