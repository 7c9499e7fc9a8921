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
    """Counts the examples that meet some conditions, and returns four 64-bit counters.

    Args:
        use: What to count: "eliminate_covered", "count_coverage", "total_coverage" or "out_of_bag_matrix".
        columns: Four columns of one length. Their meaning depends on the use, and one that it ignores may be None.
        comparison: ">", "not >", "==" or "!=". Only "count_coverage" has a choice; the others test for equality.
        scalar: The threshold or the label that the last column is compared with.
        start: The counters to go on from.

    Example:
        >>> covered, labels = [1, 1, 1, 0], [7, 7, 2, 7]
        >>> count_conditional("total_coverage", [covered, None, None, labels], scalar=7)
        [1, 2, 0, 0]
    """
    setting = _setting(CountUse, use, comparison, scalar)
    return _core.count_conditional(current_path(), setting, _columns(columns, 4, {3: ">" in comparison}), _start(start))


def logic(use: str, columns: Sequence[Any], comparison: str, scalar: float) -> np.ndarray:
    """Applies one test of a rule to the examples, and returns their new covered, positive and negative flags.

    Args:
        use: "training" keeps all three flags, and "test" only the covered one.
        columns: The flags covered, positive, negative and unknown, and the attribute's values.
        comparison: ">", "not >", "==" or "!=".
        scalar: What the values are compared with.

    Example:
        >>> logic("test", [[1, 1, 0], None, None, None, [0.5, 2.5, 2.5]], ">", 1.0)[0].tolist()
        [0, 1, 0]
    """
    setting = _setting(LogicUse, use, comparison, scalar)
    return _core.rule_logic(current_path(), setting, _columns(columns, 5, {4: ">" in comparison})).reshape(3, -1)


def increment_conditional(use: str, columns: Sequence[Any], label: int = 0) -> np.ndarray:
    """Adds one to the totals of the examples that meet a condition, and returns the new totals.

    Args:
        use: Which covered examples count: those with the label ("total_coverage"), those that are out of the bag
            ("out_of_bag_a"), or all ("out_of_bag_b").
        columns: The covered flags, the labels or the in-bag flags, and the totals.
        label: The label for "total_coverage".

    Example:
        >>> increment_conditional("total_coverage", [[1, 1, 0], [7, 2, 7], [10, 10, 10]], label=7).tolist()
        [11, 10, 10]
    """
    return _core.increment_conditional(
        current_path(), _setting(IncrementUse, use, "==", label), _columns(columns, 3, {})
    )


def logic_then_count(
    logic: tuple[str, str, float],
    count: tuple[str, str, float],
    columns: Sequence[Any],
    start: Sequence[int] = (0, 0, 0, 0),
) -> list[int]:
    """Runs `logic` and then `count_conditional` on its flags, in one pass, and returns the four counters.

    Args:
        logic: The use, the comparison and the scalar of `logic`.
        count: The same for `count_conditional`.
        columns: The five of `logic`, then the count's unknown or in-bag flags, and then its values or labels.
        start: The counters to go on from.

    Example:
        >>> columns = [[1, 1, 1], None, None, None, [0.5, 2.5, 2.5], None, [7, 7, 2]]
        >>> logic_then_count(("test", ">", 1.0), ("total_coverage", "==", 7), columns)
        [1, 1, 0, 0]
    """
    settings = _setting(LogicUse, *logic), _setting(CountUse, *count)
    arrays = _columns(columns, 7, {4: ">" in logic[1], 6: ">" in count[1]})
    return _core.logic_then_count(current_path(), *settings, arrays, _start(start))
