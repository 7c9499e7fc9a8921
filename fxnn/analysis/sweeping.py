"""Accuracy against bit width."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fxnn.analysis.evaluation import Evaluation
from fxnn.analysis.experiment import Experiment, divide
from fxnn.errors import FxnnError
from fxnn.files import PathLike, staged
from fxnn.quantizer.quantize import float_model_of, with_arguments


@dataclass(frozen=True, kw_only=True)
class SweepPoint(Evaluation):
    """An evaluation at one width."""

    bits: int


@dataclass(frozen=True)
class Sweep:
    """The `points` of a sweep, which can also be iterated over directly."""

    model_name: str
    points: tuple[SweepPoint, ...]

    def __iter__(self) -> Iterator[SweepPoint]:
        return iter(self.points)

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, index: int) -> SweepPoint:
        return self.points[index]

    def save(self, folder: PathLike) -> None:
        """Writes sweep.csv and sweep.png."""
        from fxnn.analysis.sweep_files import write_csv, write_plot

        with staged(Path(folder)) as staging:
            write_csv(self, staging / "sweep.csv")
            write_plot(self, staging / "sweep.png")


def sweep(
    model: Any,
    x: Any,
    y: Any = None,
    bits: Iterable[int] = range(2, 17),
    *,
    calibration: Any = None,
    config: Any = None,
    method: str | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: Callable[[SweepPoint], None] | None = None,
) -> Sweep:
    """Quantizes and evaluates a model at each width. `progress` is called with each finished point."""
    model = float_model_of(model)
    configs = {width: with_arguments(config, width, method=method) for width in bits}
    if not configs:
        raise FxnnError("there are no widths to sweep.")
    first = next(iter(configs.values()))
    experiment = Experiment.of(model, first, *divide(model, x, y, calibration, seed), seed, threads)
    points = []
    for width, chosen in configs.items():
        points.append(SweepPoint(bits=int(width), **vars(experiment.measure(chosen))))
        if progress:
            progress(points[-1])
    return Sweep(model.name, tuple(points))
