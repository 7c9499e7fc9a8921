"""Passes over a table's examples, each made by a kernel. Some calls are recorded, to be replayed in hardware."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from fxnn import _core
from fxnn.formats.cpu import current_path
from fxnn.learning.rules.reference import EQUAL, CountUse, IncrementUse, LogicUse, Setting

_LONGEST_RECORDED = 5000


class Call(NamedTuple):
    kernel: str
    settings: tuple[Setting, ...]
    columns: tuple[np.ndarray, ...]
    result: Any


class Condition(NamedTuple):
    attribute: int
    comparison: int
    scalar: int  # The bits of a float32, or a category's number.

    def setting(self, use: int) -> Setting:
        return Setting(use, self.comparison, self.scalar)


class Passes:
    def __init__(self, values: np.ndarray, categorical: set[int]) -> None:
        self.unknown = list(np.ascontiguousarray(np.isnan(values.T), np.int32))
        with np.errstate(over="ignore"):
            known = np.ascontiguousarray(np.where(np.isnan(values.T), 0, values.T), np.float32)
        self.values = [row.astype(np.int32) if i in categorical else row.view(np.int32) for i, row in enumerate(known)]
        self.zeros, self.ones = np.zeros(len(values), np.int32), np.ones(len(values), np.int32)
        self.calls: list[Call] = []
        self._path = current_path()
        self._made = Counter[tuple[Any, ...]]()

    def run(self, kernel: str, settings: tuple[Setting, ...], *columns: np.ndarray) -> Any:
        kind = (kernel, *(setting[:2] for setting in settings))
        self._made[kind] += 1
        # The first, the tenth and the hundredth of each kind; of a long table, only the first rows.
        if self._made[kind] in (1, 10, 100):
            part = tuple(column[:_LONGEST_RECORDED] for column in columns)
            self.calls.append(Call(kernel, settings, part, self._call(kernel, settings, part)))
        return self._call(kernel, settings, columns)

    def _call(self, kernel: str, settings: tuple[Setting, ...], columns: tuple[np.ndarray, ...]) -> Any:
        start = [(0, 0, 0, 0)] if "count" in kernel else []
        return getattr(_core, kernel)(self._path, *settings, columns, *start)

    def count(self, setting: Setting, *columns: np.ndarray) -> list[int]:
        return list(self.run("count_conditional", (setting,), *columns))

    def total(self, flags: np.ndarray) -> int:
        return self.count(Setting(CountUse.ELIMINATE_COVERED), flags, self.zeros, self.zeros, self.zeros)[0]

    def others_and_own(self, flags: np.ndarray, labels: np.ndarray, label: int) -> tuple[int, int]:
        """How many of the flagged examples have another label, and how many this one."""
        counts = self.count(Setting(CountUse.TOTAL_COVERAGE, EQUAL, label), flags, self.zeros, self.zeros, labels)
        return counts[0], counts[1]

    def where(self, flags: np.ndarray, column: np.ndarray, comparison: int, scalar: int) -> np.ndarray:
        """Those flags at which the column passes a test."""
        setting = Setting(LogicUse.TEST, comparison, scalar)
        return self._logic(setting, flags, self.zeros, self.zeros, self.zeros, column)[0]

    def columns_of(self, condition: Condition) -> tuple[np.ndarray, np.ndarray]:
        return self.unknown[condition.attribute], self.values[condition.attribute]

    def apply(self, use: LogicUse, condition: Condition, *flags: np.ndarray) -> np.ndarray:
        return self._logic(condition.setting(use), *flags, *self.columns_of(condition))

    def _logic(self, setting: Setting, *columns: np.ndarray) -> np.ndarray:
        return np.asarray(self.run("rule_logic", (setting,), *columns)).reshape(3, -1)

    def covered_by(self, conditions: tuple[Condition, ...]) -> np.ndarray:
        covered = self.ones
        for condition in conditions:
            covered = self.apply(LogicUse.TEST, condition, covered, self.zeros, self.zeros)[0]
        return covered

    def increment(self, use: IncrementUse, *columns: np.ndarray) -> np.ndarray:
        return np.asarray(self.run("increment_conditional", (Setting(use),), *columns))
