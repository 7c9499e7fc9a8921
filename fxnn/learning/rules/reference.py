"""The rule kernels in numpy: the specification that the C++ and the VHDL follow. Columns are int32."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

COMPARISONS = (">", "not >", "==", "!=")
GREATER, NOT_GREATER, EQUAL, UNEQUAL = range(4)


class CountUse(IntEnum):
    """The uses of count_conditional. These numbers, and those below, are the hardware's selectors."""

    ELIMINATE_COVERED = 0
    COUNT_COVERAGE = 1
    TOTAL_COVERAGE = 2
    OUT_OF_BAG_MATRIX = 3


class LogicUse(IntEnum):
    TRAINING = 0
    TEST = 1


class IncrementUse(IntEnum):
    TOTAL_COVERAGE = 0
    OUT_OF_BAG_A = 1
    OUT_OF_BAG_B = 2


class Setting(NamedTuple):
    """The run-time selectors. A use past the last does nothing."""

    use: int
    comparison: int = 0
    scalar: int = 0  # For a float, its bits.


def _test(values: np.ndarray, setting: Setting) -> np.ndarray:
    scalar = np.int32(setting.scalar)
    with np.errstate(invalid="ignore"):
        holds = values.view(np.float32) > scalar.view(np.float32) if setting.comparison < EQUAL else values == scalar
    return ~holds if setting.comparison in (NOT_GREATER, UNEQUAL) else holds


def count_conditional(setting: Setting, columns: Sequence[np.ndarray]) -> list[int]:
    first, flags = columns[0] != 0, {}
    if setting.use == CountUse.ELIMINATE_COVERED:
        flags = {0: first}
    elif setting.use == CountUse.COUNT_COVERAGE:
        positive, unknown = columns[1] != 0, columns[2] != 0
        fails = ~unknown & ~_test(columns[3], setting)
        flags = {0: first & fails, 2: positive & unknown, 3: positive & fails}
    elif setting.use == CountUse.TOTAL_COVERAGE:
        right = columns[3] == setting.scalar
        flags = {0: first & ~right, 1: first & right}
    elif setting.use == CountUse.OUT_OF_BAG_MATRIX:
        outside = first & (columns[1] == 0)
        right = columns[3] == setting.scalar
        flags = {0: first, 1: first & right, 2: outside, 3: outside & right}
    return [int(np.count_nonzero(flags.get(counter, ()))) for counter in range(4)]


def rule_logic(setting: Setting, columns: Sequence[np.ndarray]) -> np.ndarray:
    covered, positive, negative, unknown = (column != 0 for column in columns[:4])
    holds = ~unknown & _test(columns[4], setting)
    trains = setting.use == LogicUse.TRAINING
    return np.array(
        [
            covered & holds & (setting.use <= LogicUse.TEST),
            positive & holds & trains,
            negative & (unknown | holds) & trains,
        ],
        np.int32,
    )


def increment_conditional(setting: Setting, columns: Sequence[np.ndarray]) -> np.ndarray:
    conditions = (columns[1] == setting.scalar, columns[1] == 0, True, False)
    return columns[2] + ((columns[0] != 0) & conditions[setting.use]).astype(np.int32)


def logic_then_count(logic: Setting, count: Setting, columns: Sequence[np.ndarray]) -> list[int]:
    """The count's flags come from the logic, and its other inputs from the last two columns."""
    covered, positive, negative = rule_logic(logic, columns[:5])
    flags = (negative, positive) if count.use <= CountUse.COUNT_COVERAGE else (covered, columns[5])
    return count_conditional(count, [*flags, columns[5], columns[6]])
