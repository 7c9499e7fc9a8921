"""Measures what a search proposes, each configuration once, and judges it against the budget."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from fxnn._support.errors import CheckError
from fxnn.analysis.exploring.runner import Runner
from fxnn.analysis.exploring.sweeping import Trial
from fxnn.analysis.results import Evaluation, SweepPoint, cost_of
from fxnn.config.levels import Config

_UNIFORM_WIDTHS = (range(2, 9), range(9, 17), (20, 24, 32))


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
        for index, result in self.runner.measure([config for _, config in new]):
            results[index] = result
            if self.progress:
                self.progress(result)
        self.tried |= {key: results[index] for index, (key, _) in enumerate(new)}
        return [self.tried[key] for key, _ in wanted]

    def cost(self, result: Evaluation) -> int:
        return cost_of(result, self.objective)

    def passes(self, result: Evaluation) -> bool:
        """Of many tries some are lucky, so each must pass by a standard error, or by half the budget."""
        low, high = result.loss_interval or (0, 0)
        return result.worst_loss + min((high - low) / 4, self.max_loss / 2) <= self.max_loss

    def uniform_points(self) -> list[SweepPoint]:
        points: list[SweepPoint] = []
        for widths in _UNIFORM_WIDTHS:
            trials = [Trial(width, width, None) for width in widths]
            points += map(Trial.point, trials, self.measure(trial.config(self.base) for trial in trials))
            if any(point.worst_loss <= self.max_loss for point in points):
                return points
        raise CheckError(
            f"no width up to 32 bits loses at most {self.max_loss:g} points. "
            "Raise --max-loss, or run fxnn eval to see which setting is at fault."
        )
