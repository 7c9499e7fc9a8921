"""The rule kernels in C++. A flag is true when it is not zero, and a column that a use ignores may be None."""

from collections.abc import Sequence
from enum import IntEnum
from typing import Any

import numpy as np

from fxnn import _core
from fxnn._support.errors import FxnnError, check_choice
from fxnn.formats.cpu import current_path
from fxnn.formats.fixed import Fixed, checked_codes, exact_array
from fxnn.learning.rules.reference import COMPARISONS, CountUse, IncrementUse, LogicUse, Setting


def _bits(values: Any, is_float: bool) -> np.ndarray:
    if is_float:
        with np.errstate(over="ignore"):
            return exact_array(values).astype(np.float32, copy=False).view(np.int32)
    return (
        values if isinstance(values, np.ndarray) and values.dtype == np.int32 else checked_codes(values, Fixed(32, 0))
    )


def _setting(uses: type[IntEnum], use: str, comparison: str, scalar: float) -> Setting:
    check_choice("use", use, (each.name.lower() for each in uses))
    check_choice("comparison", comparison, COMPARISONS)
    return Setting(uses[use.upper()], COMPARISONS.index(comparison), int(_bits(scalar, ">" in comparison)))


def _columns(given: Sequence[Any], count: int, floats: dict[int, bool]) -> list[np.ndarray]:
    arrays = {
        index: _bits(column, floats.get(index, False)) for index, column in enumerate(given) if column is not None
    }
    shapes = {array.shape for array in arrays.values()}
    if len(given) != count or len(shapes) != 1 or len(shape := shapes.pop()) != 1:
        raise FxnnError(f"this kernel takes {count} columns of one length.")
    return [arrays[index] if index in arrays else np.zeros(shape, np.int32) for index in range(count)]


def _start(start: Sequence[int]) -> list[int]:
    if len(start) != 4:
        raise FxnnError("there are four counters to start from.")
    return list(checked_codes(start, Fixed(64, 0, signed=False)).tolist())


def count_conditional(
    use: str, columns: Sequence[Any], comparison: str = "==", scalar: float = 0, start: Sequence[int] = (0, 0, 0, 0)
) -> list[int]:
    """Four 64-bit counters, from four columns. Only count_coverage compares by anything but `==`."""
    setting = _setting(CountUse, use, comparison, scalar)
    return _core.count_conditional(current_path(), setting, _columns(columns, 4, {3: ">" in comparison}), _start(start))


def logic(use: str, columns: Sequence[Any], comparison: str, scalar: float) -> np.ndarray:
    """The new covered, positive and negative flags, from those three, unknown and value."""
    setting = _setting(LogicUse, use, comparison, scalar)
    return _core.rule_logic(current_path(), setting, _columns(columns, 5, {4: ">" in comparison})).reshape(3, -1)


def increment_conditional(use: str, columns: Sequence[Any], label: int = 0) -> np.ndarray:
    """The last of three columns, plus one where the use says."""
    return _core.increment_conditional(
        current_path(), _setting(IncrementUse, use, "==", label), _columns(columns, 3, {})
    )


def logic_then_count(
    logic: tuple[str, str, float],
    count: tuple[str, str, float],
    columns: Sequence[Any],
    start: Sequence[int] = (0, 0, 0, 0),
) -> list[int]:
    """Both kernels in one pass, each with its (use, comparison, scalar).

    After the logic's five columns come the count's unknown or in_bag, and its value or label.
    """
    settings = _setting(LogicUse, *logic), _setting(CountUse, *count)
    arrays = _columns(columns, 7, {4: ">" in logic[1], 6: ">" in count[1]})
    return _core.logic_then_count(current_path(), *settings, arrays, _start(start))
