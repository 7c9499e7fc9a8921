"""The files that a sweep or a search leaves: CSV, a plot and the report."""

import csv
import hashlib
import io
import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from fxnn._support.diagnostics import Option, note
from fxnn._support.errors import FxnnError, reading
from fxnn._support.files import staged, staged_file
from fxnn._support.publishing import digest
from fxnn.analysis.reports import wording
from fxnn.analysis.reports.page import Subject, render
from fxnn.analysis.results import SweepPoint, Tries, row_of

SWEEP_FILES = *_SEALED, REPORT = "sweep.csv", "sweep.png", "hardware.png", "report.html"
_SEAL, _END_OF_SEAL = b"\n<!-- SHA-256: ", b" -->\n"
_COLUMNS = (
    "bits", "weight_bits", "activation_bits", "layer", "arithmetic",
    "accuracy", "float_accuracy", "loss", "loss_low", "loss_high", "agreement", "rmse", "float_rmse", "snr_db",
    "parameter_bits", "bit_operations", "samples",
    "latency_cycles", "interval_cycles", "multipliers", "dsp", "memory_bits", "bram", "lut", "ff", "fits", "levels",
    "samples_per_second", "seed", "metric", "float_metric", "metric_low", "metric_high",
)  # fmt: skip


class Swept(NamedTuple):
    points: Sequence[SweepPoint]
    chosen: SweepPoint | None
    fills_part: bool  # Each point's design is the fastest that fits.
    hardware_line: str


def check_replaceable(path: Path) -> None:
    """Refuses a report that fxnn did not write, or that was edited since."""
    if os.path.lexists(path) and _digests_in(path) is None:
        raise _not_ours(path)


def check_sweep_folder(folder: Path) -> None:
    check_replaceable(folder / REPORT)
    digests = _digests_in(folder / REPORT) or []
    for path in (folder / name for name in _SEALED):
        if os.path.lexists(path) and digest(path) not in digests:
            raise _not_ours(path)


def _not_ours(path: Path) -> FxnnError:
    cause = "It exists, and was edited or is not known to be fxnn's."
    return FxnnError(
        note("users-file", cause, "Move it, choose another place, or use {}.", Option("force"), file=str(path))
    )


def _sealed(page: str, *others: bytes) -> bytes:
    """A report ends in the digests of the files beside it, and then in its own, which tell whether any was edited."""
    body = page.encode(errors="replace") + _SEAL + b"".join(_digest(other) + b" " for other in others)
    return body + _digest(body) + _END_OF_SEAL


def _digests_in(report: Path) -> list[str] | None:
    """None unless the report is as fxnn wrote it."""
    if not report.is_file():
        return None
    with reading(report, "a report", "Choose another place."):
        content = report.read_bytes()
    body, _, own = content.removesuffix(_END_OF_SEAL).rpartition(b" ")
    if own != _digest(body + b" "):
        return None
    return body.rpartition(_SEAL)[2].decode().split() if _SEAL in body else []


def _digest(content: bytes) -> bytes:
    return hashlib.sha256(content).hexdigest().encode()


def save_sweep(folder: Path, subject: Subject, summary: str, swept: Swept, force: bool) -> None:
    pictures = _plots(subject, swept, Tries(swept.points, swept.chosen), with_hardware=True)
    page = render(subject, summary, swept.points, pictures, swept.hardware_line)
    others = _csv(swept.points), pictures["bits"], pictures["hardware"]
    with staged(folder, is_exclusive=True) as staging:
        if not force:
            check_sweep_folder(folder)
        for name, content in zip(SWEEP_FILES, (*others, _sealed(page, *others))):
            (staging / name).write_bytes(content)


def _csv(points: Sequence[SweepPoint]) -> bytes:
    rows = list(map(_row, points))
    columns = [column for column in _COLUMNS if any(row.get(column) is not None for row in rows)]
    text = io.StringIO()
    csv.writer(text).writerows([columns, *([row.get(column) for column in columns] for row in rows)])
    return text.getvalue().encode()


def _row(point: SweepPoint) -> dict[str, Any]:
    # A spreadsheet would run a name that starts like a formula.
    layer = point.layer and ("" if point.layer[0].isalnum() else "'") + "".join(filter(str.isprintable, point.layer))
    row = row_of(point) | {"layer": layer}
    return {key: float(f"{value:.7g}") if isinstance(value, float) else value for key, value in row.items()}


def save_search_report(
    path: Path, subject: Subject, summary: str, uniform: Sequence[SweepPoint], tries: Tries, force: bool
) -> None:
    swept = Swept(uniform, None, False, wording.hardware_line(uniform))
    page = render(subject, summary, uniform, _plots(subject, swept, tries, with_hardware=False), swept.hardware_line)
    with staged_file(path) as temporary:
        if not force:
            check_replaceable(path)
        temporary.write_bytes(_sealed(page))


def _plots(subject: Subject, swept: Swept, tries: Tries, with_hardware: bool) -> dict[str, bytes]:
    from fxnn.analysis.reports import plots  # Importing matplotlib takes longer than a small sweep.

    name, (points, chosen, fills_part, _) = subject.network.model.name, swept
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # A font may lack a name's letters.
        drawn = {
            "bits": plots.accuracy_against_bits(plots.axes_to_save(), name, points, chosen),
            "size": plots.size_against_accuracy(plots.axes_to_save(), name, tries),
        }
        if with_hardware:
            drawn["hardware"] = plots.accuracy_against_hardware(plots.axes_to_save(), name, points, chosen, fills_part)
        return {against: plots.png(axes) for against, axes in drawn.items()}
