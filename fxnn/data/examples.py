"""Labelled examples to learn from, read with no model to fit them to."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fxnn._support.diagnostics import Option, note
from fxnn._support.errors import FxnnError, reading, warn
from fxnn.data import loading
from fxnn.data.files import archives, table_columns
from fxnn.data.files.cells import LABEL_HEADERS, MISSING, Cells
from fxnn.data.files.sheets import read_cells
from fxnn.data.names import folded, in_commonest_spelling

MAX_CLASSES = 1000


@dataclass(frozen=True, eq=False)
class Examples:
    """NaN is a missing value. A column with `categories` holds their numbers."""

    values: np.ndarray
    names: list[str]
    labels: np.ndarray | None
    categories: dict[int, list[str]] = field(default_factory=dict)

    @classmethod
    def of(cls, x: Any, y: Any = None) -> "Examples":
        """From an array or a data frame, in which text is a category, and None, NaN or `?` is missing."""
        if isinstance(x, Examples):
            return x
        try:
            array = x if isinstance(x, np.ndarray) else np.asarray(x, object)
            array = array.reshape(len(array), -1)
        except (ValueError, TypeError):
            raise FxnnError("expected a table with a row for each example, and at least one.") from None
        names = list(map(str, getattr(x, "columns", (f"x{index}" for index in range(array.shape[1])))))
        labels = None if y is None else _flat_labels(np.asarray(y))
        if labels is not None and len(labels) != len(array):
            raise FxnnError(f"there are {len(array)} examples and {len(labels)} labels. Give as many of each.")
        if array.dtype.kind in "iufb":
            return cls(array, names, labels)
        return cls._from_columns([_column(list(map(str, cells))) for cells in array.T], names, labels)

    @classmethod
    def _from_columns(cls, columns: list[np.ndarray], names: list[str], labels: np.ndarray | None) -> "Examples":
        categories = {}
        for index, column in enumerate(columns):
            if column.dtype.kind == "U":
                categories[index] = sorted(set(column.tolist()) - {""})
                columns[index] = np.where(column == "", np.nan, np.searchsorted(categories[index], column))
        return cls(np.column_stack(columns), names, labels, categories)

    def classes(self) -> tuple[list[Any], np.ndarray]:
        """The classes in sorted order, and each example's number among them."""
        if self.labels is None:
            raise FxnnError("there are no labels to learn from. Give them with --labels or --label-column.")
        names, numbers = np.unique(self.labels, return_inverse=True)
        if len(names) < 2 or (names.dtype.kind == "f" and (names % 1 != 0).any()) or len(names) > MAX_CLASSES:
            raise FxnnError(
                f"the labels must be 2 to {MAX_CLASSES:,} classes: whole numbers or words. Check --label-column."
            )
        return (names.astype(int) if names.dtype.kind in "fb" else names).tolist(), numbers.astype(np.int32)


def _flat_labels(labels: np.ndarray) -> np.ndarray:
    rows = labels.reshape(len(labels), -1) if labels.size else labels.reshape(0, 1)
    flat = rows.argmax(axis=1) if rows.shape[1] > 1 else rows[:, 0]
    if flat.dtype.kind not in "OSU":
        return flat
    return in_commonest_spelling(flat)


def _column(cells: list[str]) -> np.ndarray:
    """Numbers with NaN where one is missing, or else words in lower case, with an empty one there."""
    words = ["" if (word := folded(cell)) in MISSING and cell != "none" else word for cell in cells]
    try:
        return np.array([word or "nan" for word in words], np.float64)
    except ValueError:
        return np.array(words)


def load_examples(source: str, labels: str | None, label_column: str | None, inputs: Sequence[str] = ()) -> Examples:
    """`inputs` names the attributes, where they are known and a table may lack labels."""
    path, names = loading.split_names(source)
    with reading(path, "data", "If it is cut off or damaged, save it again."):
        kind = loading.kind_of(path)
        if kind == "folder":
            raise FxnnError("it is a folder. Give a table, or the images as one .npz file.")
        loaded = None if kind == "table" else archives.read_archive(path, kind, names, ["x"], ["y"], labels is None)
    if kind == "idx":
        labels = labels or archives.idx_labels_beside(path)
    given = loading.load_labels(labels, ["y"], loaded.split if loaded else "")[0] if labels else None
    with reading(path, "data", "Check its rows."):
        if not loaded:
            return _from_table(
                read_cells(path, ",".join(names)), label_column, given and _flat_labels(given[0]), inputs
            )
        return Examples.of(loaded.inputs[0], next(iter(given or loaded.labels or ()), None))


def _from_table(cells: Cells, label_column: str | None, labels: Any, inputs: Sequence[str]) -> Examples:
    columns = table_columns.useful_columns(cells, len(inputs) or 2)
    named_inputs = table_columns.called(cells, columns, [name.lower() for name in inputs])
    has_inputs = bool(inputs) and len(named_inputs) == len(inputs)
    if label_column is not None:
        chosen = [table_columns.column_called(cells, label_column)]
    elif labels is not None or len(columns) == len(inputs):
        chosen = []
    elif has_inputs:
        # The labels are optional here, so a column with gaps is passed over.
        spare = [column for column in columns if column not in named_inputs]
        named_labels = table_columns.called(cells, spare, LABEL_HEADERS)
        chosen = [column for column in named_labels if _is_full(cells, column)][-1:]
    elif not (chosen := table_columns.called(cells, columns, LABEL_HEADERS)[-1:]):
        chosen = [_end_with_classes(cells, columns)]
    labels = _flat_labels(table_columns.labels_in(cells, chosen)) if chosen else labels
    attributes = [column for column in columns if column not in chosen]
    if not attributes or not cells.lines or (labels is not None and len(labels) != len(cells.lines)):
        raise FxnnError("it needs a row for each label, with at least one attribute. Check its separators.")
    names = [cells.header[column] if cells.header else f"x{index}" for index, column in enumerate(attributes)]
    return Examples._from_columns([_table_column(cells, column) for column in attributes], names, labels)


def _is_full(cells: Cells, column: int) -> bool:
    try:
        table_columns.labels_in(cells, [column])
    except FxnnError:
        return False
    return True


def _end_with_classes(cells: Cells, columns: list[int]) -> int:
    """By custom the labels come last, or else first."""
    for column in (columns[-1], columns[0]):
        if _may_hold_classes(cells, column):
            cause = f"Column {cells.name(column)} is taken for the labels, so its classes are what is learnt."
            warn(note("label-column", cause, "To learn another, name it with {}.", Option("label_column")))
            return column
    raise FxnnError(
        "neither its first nor its last column holds classes. "
        "Name the labels with --label-column: by their header, or by their number (0 is the first, -1 the last)."
    )


def _may_hold_classes(cells: Cells, column: int) -> bool:
    if cells.is_text(column):
        count = len({folded(word) for word in cells.text[column].values()})
        return 1 < count <= min(max(len(cells.lines) / 2, 2), MAX_CLASSES)
    distinct = np.unique(cells.numbers[np.isfinite(cells.numbers[:, column]), column])
    return not (distinct % 1).any() and 1 < len(distinct) <= min(max(len(cells.lines) / 4, 2), MAX_CLASSES)


def _table_column(cells: Cells, column: int) -> np.ndarray:
    text = cells.text.get(column, {})
    numbers = cells.numbers[:, column]
    words = {row: cell for row, cell in text.items() if cell.lower() not in MISSING}
    if not words:
        return numbers
    if len(words) < len(numbers) / 10 and len(np.unique(numbers[~np.isnan(numbers)])) > 10:
        row, cell = next(iter(words.items()))
        raise FxnnError(
            f"line {cells.lines[row]}, column {cells.name(column)}: {cell[:40]!r} is not a number. Mend it, or write ?."
        )
    return _column([text.get(row, f"{number:g}") for row, number in enumerate(numbers)])
