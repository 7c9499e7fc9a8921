"""A rate or a latency that a design must meet, whatever its architecture."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from fxnn._support.errors import FxnnError
from fxnn.hardware.figures import Estimate, rounded
from fxnn.hardware.targets.target import Target

FIT = "fit"  # In place of a number of multipliers.
_SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}


def is_fit(multipliers: Any) -> bool:
    return str(multipliers).strip().lower() == FIT


@dataclass(frozen=True)
class Demand:
    rate: float | None  # Samples a second.
    latency: float | None  # In seconds.
    with_link: Callable[[Estimate], Estimate] | None = None  # Counts a board's link to its host in the rate.
    unit: str = "samples"  # What the rate counts.

    @classmethod
    def of(cls, rate: Any, latency: Any, multipliers: Any, is_stream: bool = False) -> "Demand | None":
        """From a user's options."""
        if rate is None and latency is None:
            return None
        if multipliers is not None:
            raise FxnnError("a rate or a latency sets the number of multipliers. Leave out --multipliers.")
        if rate is not None and (
            isinstance(rate, bool) or not isinstance(rate, int | float) or not 0 < rate < math.inf
        ):
            raise FxnnError(f"the rate is a positive number of samples a second, such as 500, and not {rate!r}.")
        return cls(rate, None if latency is None else _seconds(latency), unit="steps" if is_stream else "samples")

    def most_cycles(self, target: Target, steps: int) -> float:
        """That a sample of so many steps may take, in a design that works on one at a time."""
        seconds = min(steps / self.rate if self.rate else math.inf, self.latency or math.inf)
        return seconds * target.reachable_mhz * 1e6

    def shortfall(self, figures: Estimate) -> float:
        """How many times too slow a design is. It meets the demand if that is at most 1."""
        rate, latency = self._reached(figures)
        return max((self.rate or 0) / rate, latency / (self.latency or math.inf))

    def is_met_by(self, figures: Estimate) -> bool:
        return round(self.shortfall(figures), 9) <= 1

    def is_held_back_by_link(self, figures: Estimate) -> bool:
        """Whether the rate is missed, and a board's link takes more of the time than the core."""
        counted = self.with_link(figures) if self.with_link else figures
        return counted.limited_by == "link" and (counted.samples_per_second or 0) < (self.rate or 0)

    def rank(self, figures: Estimate) -> tuple[bool, float, float]:
        """Sorts designs: those that fit come first, then the nearest to the demand, then the smallest."""
        size = sum(share for key, share in (figures.use or {}).items() if key != "ff")
        return not figures.fits, 1 if self.is_met_by(figures) else self.shortfall(figures), size

    def text(self, figures: Estimate | None = None) -> str:
        """What is demanded or, given a design's figures, what it reaches of that."""
        rate, latency = self._reached(figures) if figures else (self.rate or 0, self.latency or 0)
        parts = [f"{rounded(rate)} {self.unit} a second"] * bool(self.rate)
        return " and ".join(parts + [f"a latency of {time_text(latency)}"] * bool(self.latency))

    def _reached(self, figures: Estimate) -> tuple[float, float]:
        figures = self.with_link(figures) if self.with_link else figures
        assert figures.samples_per_second and figures.latency_cycles is not None
        hertz = Target.of(figures.part, figures.clock_mhz).reachable_mhz * 1e6
        return figures.samples_per_second, figures.latency_cycles / hertz


def time_text(seconds: float) -> str:
    unit = next((unit for unit, size in _SECONDS.items() if seconds >= size), "ns")
    return f"{rounded(seconds / _SECONDS[unit])} {unit}"


def _seconds(latency: Any) -> float:
    found = re.fullmatch(
        r"((?:\d+\.?\d*|\.\d+)(?:e-?\d+)?) *([mun]?s)", str(latency).strip().casefold().replace("μ", "u")
    )
    if not found or not 0 < float(found[1]) < math.inf:
        raise FxnnError(
            f"the latency is a positive time with its unit, such as 2ms, 50us or 300ns, and not {latency!r}."
        )
    return float(found[1]) * _SECONDS[found[2]]
