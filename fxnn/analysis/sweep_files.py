"""A sweep as CSV and as a plot."""

import csv
from pathlib import Path

from matplotlib.figure import Figure

from fxnn.analysis.sweeping import Sweep

_COLUMNS = (
    "bits",
    "accuracy",
    "float_accuracy",
    "loss",
    "agreement",
    "rmse",
    "float_rmse",
    "snr_db",
    "parameter_bits",
    "samples",
)


def write_csv(sweep: Sweep, path: Path) -> None:
    columns = [name for name in _COLUMNS if getattr(sweep[0], name) is not None]
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([columns, *([getattr(point, name) for name in columns] for point in sweep)])


def write_plot(sweep: Sweep, path: Path) -> None:
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    name = next(name for name in ("accuracy", "agreement", "snr_db") if getattr(sweep[0], name) is not None)
    axes.plot([point.bits for point in sweep], [getattr(point, name) for point in sweep], "o-")
    axes.set(xlabel="bits", ylabel=name)
    figure.savefig(path, dpi=130)
