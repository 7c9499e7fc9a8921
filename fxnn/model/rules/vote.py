"""Rules that vote for classes, in floating point."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from fxnn._support.geometry import Shape
from fxnn.data.columns import UNSEEN, Columns
from fxnn.model.operations import Operation


@dataclass(frozen=True, eq=False)
class Vote(Operation):
    """Each class's score is the weight of its rules that hold. A missing value, NaN, passes no test."""

    SIGNS: ClassVar = (">", "<=", "=", "!=")

    columns: Columns
    classes: tuple[Any, ...]
    tests: np.ndarray  # A row for each: its column, its place among SIGNS, and the bits of a float32 to compare with.
    rules: tuple[tuple[int, int, tuple[int, ...]], ...]  # Each has a class, a weight, and the tests that must all pass.

    @property
    def bounds_of_tests(self) -> np.ndarray:
        return self.tests[:, 2].astype(np.int32).view(np.float32)

    def output_shape(self, *shapes: Shape) -> Shape:
        return (len(self.classes),)

    def __call__(self, *x: np.ndarray) -> np.ndarray:
        values = x[0][:, self.tests[:, 0]]
        bounds = self.bounds_of_tests
        with np.errstate(invalid="ignore"):
            outcomes = values > bounds, values <= bounds, values == bounds, values != bounds
            passes = np.choose(self.tests[:, 1], outcomes) & ~np.isnan(values)
        scores = np.zeros((len(values), len(self.classes)), np.float32)
        for label, weight, tests in self.rules:
            scores[:, label] += weight * passes[:, list(tests)].all(axis=1)
        return scores

    def probing_rows(self, count: int) -> np.ndarray:
        """Seeded rows that lie on the tests' bounds or next to them, or have gaps."""
        random, columns = np.random.default_rng(0), []
        for column in range(len(self.columns.names)):
            bounds = self.bounds_of_tests[self.tests[:, 0] == column]
            near = (np.nextafter(bounds, np.float32(end)) for end in (-np.inf, np.inf))
            columns.append(
                random.choice(np.concatenate([bounds, *near, np.array([0, -0.0, UNSEEN], np.float32)]), count)
            )
        return np.where(random.random((count, len(columns))) < 0.1, np.float32(np.nan), np.column_stack(columns))
