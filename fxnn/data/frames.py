"""Users' objects that name their parts: data frames such as those of pandas, and dictionaries of arrays."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fxnn._support.errors import FxnnError, located
from fxnn._support.geometry import Shape
from fxnn.data.names import column_order


class _Table(np.ndarray):
    columns: tuple[str, ...]


def named(rows: Any, columns: tuple[str, ...]) -> Any:
    """Rows that keep their columns' names, as a data frame does."""
    if not columns:
        return rows
    table: Any = rows.view(_Table) if isinstance(rows, np.ndarray) else rows
    table.columns = columns
    return table


def column_names(value: Any) -> tuple[str, ...]:
    """Of a data frame. Anything else has none."""
    return tuple(map(str, value.columns)) if hasattr(value, "columns") and hasattr(value, "__array__") else ()


def with_columns(value: Any, wanted: Sequence[str]) -> Any:
    """Of a data frame, just those columns, in that order. Anything else stays as it is."""
    with located("the data frame"):
        order = column_order(wanted, column_names(value))
    return np.asarray(value)[:, order] if order else value


def as_inputs(value: Any, columns: Sequence[str], inputs: Mapping[str, Shape]) -> Any:
    """What a model with these inputs takes, if its table had these columns."""
    table = with_columns(value, columns)
    if table is value or len(inputs) == 1:
        return by_name(table, list(inputs), "input")
    return np.hsplit(table, np.cumsum([math.prod(shape) for shape in inputs.values()])[:-1])


def by_name(value: Any, wanted: Sequence[str], what: str) -> Any:
    """A dictionary's arrays, or a data frame's columns, as a list for a model's several inputs or outputs."""
    is_mapping = isinstance(value, Mapping)
    names = tuple(map(str, value)) if is_mapping else column_names(value)
    if not names or not wanted or (len(wanted) == 1 and not is_mapping):
        return value
    with located("the dictionary" if is_mapping else "the data frame"):
        if not (order := column_order(wanted, names, what)):
            raise FxnnError(f"name its parts after the model's {what}s: {', '.join(wanted)}.")
    parts = list(value.values() if is_mapping else np.asarray(value).T)
    return [parts[place] for place in order] if len(order) > 1 else parts[order[0]]


def reordered(arrays: Sequence[np.ndarray], order: Sequence[int]) -> tuple[np.ndarray, ...]:
    """The arrays that a table was read into, as if its columns had stood in that order."""
    if list(order) == list(range(len(order))):
        return tuple(arrays)
    if len(arrays) == len(order):
        return tuple(arrays[place] for place in order)
    sizes = [math.prod(array.shape[1:]) for array in arrays]
    if sum(sizes) != len(order):  # The columns are the channels of a recording.
        return tuple(np.take(array, order, axis=-1 if array.shape[-1] == len(order) else 1) for array in arrays)
    table = np.hstack([array.reshape(len(array), size) for array, size in zip(arrays, sizes)])[:, order]
    return tuple(part.reshape(array.shape) for part, array in zip(np.hsplit(table, np.cumsum(sizes)[:-1]), arrays))
