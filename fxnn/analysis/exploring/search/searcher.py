"""Measures what a search proposes, each configuration once, and judges it against the budget."""

import bisect
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from fxnn._support.progress import tracked
from fxnn.analysis.exploring.runner import Runner
from fxnn.analysis.results import Evaluation, cost_of
from fxnn.config.scopes import Config


@dataclass
class Searcher:
    runner: Runner
    base: Config
    objective: str
    max_loss: float
    progress: Callable[[Evaluation], None] | None
    tried: dict[str, Evaluation] = field(default_factory=dict)

    def measure(self, configs: Iterable[Config]) -> list[Evaluation]:
        wanted = [(repr(config), config) for config in configs]
        new = [entry for entry in dict(wanted).items() if entry[0] not in self.tried]
        results = {}
        for index, result in tracked(
            self.runner.measure([config for _, config in new]), f"{len(self.tried)} tried, and", len(new)
        ):
            results[index] = result
            if self.progress:
                self.progress(result)
        self.tried |= {key: results[index] for index, (key, _) in enumerate(new)}
        return [self.tried[key] for key, _ in wanted]

    def cost(self, result: Evaluation) -> int:
        return cost_of(result, self.objective)

    def loss(self, result: Evaluation) -> float:
        return cautious_loss(result, self.max_loss)

    def passes(self, result: Evaluation) -> bool:
        return self.loss(result) <= self.max_loss


def cautious_loss(result: Evaluation, max_loss: float) -> float:
    """The figure that is held against the budget."""
    outputs = (result, *result.other_outputs)
    lost_classes = [each.loss for output in outputs for each in output.weak_classes if each.is_lost]
    pooled = max(_with_margin(output, max_loss) for output in outputs)
    return pooled if pooled > max_loss else max([pooled, *lost_classes])


def _with_margin(output: Evaluation, max_loss: float) -> float:
    """Of many tries some are lucky, so each must pass by a standard error, or by half the budget."""
    low, high = output.expected_loss_interval or output.loss_interval or (0, 0)
    margin = min((high - low) / 4, max_loss / 2)
    if output.expected_loss_interval and output.loss_interval:
        # What the labels show for sure overrules what was expected.
        return max((low + high) / 2 + margin, output.loss_interval[0])
    return (output.loss or 0) + margin


def first_passing(count: int, passes: Callable[[int], bool]) -> int:
    """By bisection, among choices in rising order of accuracy. If none passes, it is the last."""
    return bisect.bisect_left(range(count - 1), True, key=passes)
