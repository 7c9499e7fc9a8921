"""Grows a bagged set of covering rules."""

import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from fxnn._support.errors import check_count
from fxnn._support.progress import reporting
from fxnn.data.examples import Examples
from fxnn.learning.rules.passes import Condition, Passes
from fxnn.learning.rules.reference import (
    EQUAL,
    GREATER,
    NOT_GREATER,
    UNEQUAL,
    CountUse,
    IncrementUse,
    LogicUse,
    Setting,
)
from fxnn.learning.rules.rule_set import Rule, RuleSet, winners

_THRESHOLDS, _TRIED_PER_ATTRIBUTE = 64, 10
_MOST_CONDITIONS, _MOST_RULES = 10, 40  # In a rule, and for one class in one bag.


@reporting("Learning rules")
def learn_rules(
    x: Any, y: Any = None, *, bags: int = 40, seed: int = 0, progress: Callable[[int], None] | None = None
) -> RuleSet:
    """Learns a bagged set of classification rules from a table, and returns a `RuleSet`.

    Args:
        x: An array or a data frame. Text is a category, and None, NaN and `?` are missing values.
        y: The class of each row.
        bags: The number of bootstrap samples. For each, and each class, rules are added until they cover its examples.
        seed: Picks the bootstrap samples.
        progress: A function that is called with the number of finished bags.

    Example:
        >>> rules = learn_rules([[size] for size in range(40)], ["small"] * 20 + ["large"] * 20, bags=5)
        >>> rules.predict([[3], [35]]).tolist()
        ['small', 'large']
    """
    check_count("bags", bags, 1, 10_000)
    check_count("seed", seed, 0, 2**63)
    examples = Examples.of(x, y)
    classes, labels = examples.classes()
    grower = _Grower(examples, seed)
    passes, rules = grower.passes, []
    votes = [passes.zeros] * len(classes)
    times_out = passes.zeros
    for bag in range(bags):
        in_bag = passes.zeros.copy()
        in_bag[grower.random.integers(len(labels), size=len(labels))] = 1
        times_out = passes.increment(IncrementUse.OUT_OF_BAG_A, passes.ones, in_bag, times_out)
        for label in range(len(classes)):
            for conditions, covered in grower.cover(labels, label, in_bag):
                rules.append(_judged_rule(passes, label, conditions, labels, in_bag))
                votes[label] = passes.increment(IncrementUse.OUT_OF_BAG_A, covered, in_bag, votes[label])
        if progress:
            progress(bag + 1)

    def by_class(flags: np.ndarray) -> list[int]:
        return [passes.others_and_own(flags, labels, label)[1] for label in range(len(classes))]

    commonest = int(np.argmax(by_class(passes.ones)))
    predicted = winners(votes, commonest)
    judged = passes.where(passes.ones, times_out, UNEQUAL, 0)
    confusion = np.transpose([by_class(passes.where(judged, predicted, EQUAL, label)) for label in range(len(classes))])
    return RuleSet(classes, examples.names, confusion.tolist(), examples.categories, rules, commonest, passes.calls)


def _judged_rule(
    passes: Passes, label: int, conditions: tuple[Condition, ...], labels: np.ndarray, in_bag: np.ndarray
) -> Rule:
    """With its out-of-bag record. The last condition is applied in the pass that counts."""
    covered = passes.covered_by(conditions[:-1])
    last = conditions[-1]
    settings = last.setting(LogicUse.TEST), Setting(CountUse.OUT_OF_BAG_MATRIX, EQUAL, label)
    columns = covered, passes.zeros, passes.zeros, *passes.columns_of(last), in_bag, labels
    _, _, out_of_bag, right = passes.run("logic_then_count", settings, *columns)
    return Rule(label, conditions, out_of_bag, right)


class _Grower:
    def __init__(self, examples: Examples, seed: int) -> None:
        self.passes = Passes(examples.values.astype(np.float64), set(examples.categories))
        self.random = np.random.default_rng(seed)
        self._scalars = [_scalars(examples, attribute) for attribute in range(len(examples.names))]
        self._categorical = set(examples.categories)

    def cover(
        self, labels: np.ndarray, label: int, in_bag: np.ndarray
    ) -> Iterator[tuple[tuple[Condition, ...], np.ndarray]]:
        """Each rule, and all the examples that it covers."""
        passes = self.passes
        remaining, others = (passes.where(in_bag, labels, comparison, label) for comparison in (EQUAL, UNEQUAL))
        for _ in range(_MOST_RULES):
            conditions: list[Condition] = []
            covered, positive, negative = passes.ones, remaining, others
            while len(conditions) < _MOST_CONDITIONS and (best := self._best_condition(positive, negative)):
                conditions.append(best)
                covered, positive, negative = passes.apply(LogicUse.TRAINING, best, covered, positive, negative)
            if not conditions:
                return
            # Here a missing value fails a test, as it will in use.
            wrong, right = passes.others_and_own(passes.where(covered, in_bag, UNEQUAL, 0), labels, label)
            if right > wrong:
                yield _without_implied(conditions), covered
            remaining = passes.where(remaining, covered, EQUAL, 0)

    def _best_condition(self, positive: np.ndarray, negative: np.ndarray) -> Condition | None:
        """By FOIL's information gain, among some tests of some attributes; more are tried until one gains."""
        positives, negatives = self.passes.total(positive), self.passes.total(negative)
        best, best_gain = None, 1e-9
        attributes = self.random.permutation(len(self._scalars)).tolist() if positives and negatives else []
        for tried, attribute in enumerate(attributes):
            if best and tried * tried >= len(attributes):
                break
            comparisons = (EQUAL, UNEQUAL) if attribute in self._categorical else (GREATER, NOT_GREATER)
            scalars = self.random.permutation(self._scalars[attribute])[:_TRIED_PER_ATTRIBUTE].tolist()
            for scalar, comparison in itertools.product(scalars, comparisons):
                condition = Condition(attribute, comparison, scalar)
                setting, columns = condition.setting(CountUse.COUNT_COVERAGE), self.passes.columns_of(condition)
                gone, _, unknown, failed = self.passes.count(setting, negative, positive, *columns)
                if kept := positives - unknown - failed:
                    gain = kept * math.log(kept / (kept + negatives - gone) * (positives + negatives) / positives)
                    if gain > best_gain:
                        best, best_gain = condition, gain
        return best


def _scalars(examples: Examples, attribute: int) -> np.ndarray:
    """The categories, or thresholds between the values."""
    if attribute in examples.categories:
        return np.arange(len(examples.categories[attribute]), dtype=np.int32)
    column = examples.values[:, attribute].astype(np.float64)
    distinct = np.unique(np.clip(column[~np.isnan(column)], -1e38, 1e38))
    between = (distinct[1:] + distinct[:-1]) / 2
    return between[:: len(between) // _THRESHOLDS + 1].astype(np.float32).view(np.int32)


def _without_implied(conditions: list[Condition]) -> tuple[Condition, ...]:
    """A later threshold in the same direction is the tighter one, or it would have gained nothing."""
    return tuple({item[:2] if item.comparison < EQUAL else item: item for item in conditions}.values())
