"""The files that a sweep or a search leaves: CSV, a plot and the report."""

import csv
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fxnn._support.errors import FxnnError
from fxnn._support.files import staged, staged_file
from fxnn.analysis.reports.page import Subject, render
from fxnn.analysis.results import Evaluation, SweepPoint

SWEEP_FILES = ("sweep.csv", "sweep.png", "report.html")
_SIGNATURES = (b"bits,weight_bits,activation_bits,", b"Software\0fxnn", b'<meta name="generator" content="fxnn')
_COLUMNS = (
    "bits", "weight_bits", "activation_bits", "layer", "arithmetic",
    "accuracy", "float_accuracy", "loss", "loss_low", "loss_high", "agreement", "rmse", "float_rmse", "snr_db",
    "parameter_bits", "bit_operations", "samples",
    "latency_cycles", "interval_cycles", "multipliers", "dsp", "memory_bits", "bram", "lut", "ff", "fits", "levels",
)  # fmt: skip


def check_replaceable(path: Path) -> None:
    if path.is_file():
        with path.open("rb") as file:
            head = file.read(512)
        if not any(signature in head for signature in _SIGNATURES):
            raise FxnnError(f"{path}: it exists, and fxnn did not write it. Choose another place, or use --force.")


def check_sweep_folder(folder: Path) -> None:
    for name in SWEEP_FILES:
        check_replaceable(folder / name)


def save_sweep(
    folder: Path, subject: Subject, summary: str, points: Sequence[SweepPoint], chosen: SweepPoint | None
) -> None:
    curve, front = _plots(subject, points, chosen, points, chosen)
    page = render(subject, summary, points, curve, front)
    rows = list(map(_row, points))
    columns = [column for column in _COLUMNS if any(row.get(column) is not None for row in rows)]
    with staged(folder) as staging:
        with (staging / "sweep.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([columns, *([row.get(column) for column in columns] for row in rows)])
        (staging / "sweep.png").write_bytes(curve)
        (staging / "report.html").write_text(page, encoding="utf-8", errors="replace")


def _row(point: SweepPoint) -> dict[str, Any]:
    low, high = point.loss_interval or (None, None)
    # A spreadsheet would run a name that starts like a formula.
    layer = point.layer and ("" if point.layer[0].isalnum() else "'") + "".join(filter(str.isprintable, point.layer))
    hardware = vars(point.hardware) if point.hardware else {}
    row = hardware | vars(point) | {"loss_low": low, "loss_high": high, "layer": layer}
    return {key: float(f"{value:.7g}") if isinstance(value, float) else value for key, value in row.items()}


def save_search_report(
    path: Path,
    subject: Subject,
    summary: str,
    uniform: Sequence[SweepPoint],
    tried: Sequence[Evaluation],
    chosen: Evaluation,
    objective: str,
) -> None:
    page = render(subject, summary, uniform, *_plots(subject, uniform, None, tried, chosen, objective))
    with staged_file(path) as temporary:
        temporary.write_text(page, encoding="utf-8", errors="replace")


def _plots(
    subject: Subject,
    points: Sequence[SweepPoint],
    narrowest: SweepPoint | None,
    tried: Sequence[Evaluation],
    chosen: Evaluation | None,
    objective: str = "parameter_bits",
) -> tuple[bytes, bytes]:
    from fxnn.analysis.reports import plots  # Importing matplotlib takes longer than a small sweep.

    name = subject.network.model.name
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # A font may lack a name's letters.
        curve = plots.png(plots.accuracy_against_bits(plots.axes_to_save(), name, points, narrowest))
        return curve, plots.png(plots.size_against_accuracy(plots.axes_to_save(), name, tried, chosen, objective))
