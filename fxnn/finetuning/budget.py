"""How long training may take: so many minutes, or so many steps."""

import time
from collections.abc import Iterator

from fxnn._support.errors import FxnnError, check_count

DEFAULT_MINUTES = 5
_MOST_MINUTES, _MOST_STEPS = 100_000, 10**9


class Budget:
    """With steps, nothing depends on the clock, so a run can be repeated."""

    def __init__(self, minutes: float | None, steps: int | None) -> None:
        if minutes is not None and steps is not None:
            raise FxnnError("the budget is either minutes or steps. Give one of them.")
        if steps is not None:
            check_count("steps", steps, 1, _MOST_STEPS)
        minutes = DEFAULT_MINUTES if minutes is None else minutes
        if isinstance(minutes, bool) or not isinstance(minutes, int | float) or not 0 < minutes <= _MOST_MINUTES:
            raise FxnnError(f"minutes is a number above 0 and up to {_MOST_MINUTES:,}, not {minutes!r}.")
        self.steps_taken, self.is_interrupted = 0, False
        self._steps, self._start, self._seconds = steps, time.monotonic(), 60 * float(minutes)

    @property
    def spent(self) -> float:
        """As a share of the whole."""
        if self.is_interrupted:
            return 1
        if self._steps:
            return self.steps_taken / self._steps
        return (time.monotonic() - self._start) / self._seconds

    def set_aside(self, seconds: float) -> None:
        """For the work that follows training."""
        self._seconds -= min(seconds, self._seconds / 3)

    def steps_for(self, share: float) -> Iterator[float]:
        """Spends that share of what is left. Before each step, it yields how much of this part is done."""
        first = self.spent
        last = first + share * (1 - first)
        while (now := self.spent) < min(last, 1):
            yield (now - first) / (last - first)
            self.steps_taken += 1
