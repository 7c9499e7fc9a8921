"""What evaluating says of each layer, and its tables."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

from fxnn._support.tables import Table, shown
from fxnn.network.layer_formats import FORMAT_COLUMNS, LayerFormats

COLUMN_KEY = (
    "Clipped values were too large for their format, and zeroed ones too small. SNR is the ratio of\n"
    "signal to rounding noise: each 6 dB is worth one bit."
)


@dataclass(frozen=True, kw_only=True)
class LayerReport(LayerFormats):
    """One layer's formats and figures. `low` and `high` are the float model's; shares are fractions.

    `clipped` values met the overflow rule, and `zeroed` ones are zero only in fixed point.
    The state of a recurrent layer also has its signal to noise at each step, in the order in which the layer runs.
    """

    low: float
    high: float
    clipped: float
    zeroed: float
    snr_db: float
    weights_zeroed: float | None
    accumulator_overflows: int
    snr_db_by_step: tuple[float, ...] = ()


def layer_table(reports: Sequence[LayerReport]) -> Table:
    columns: dict[str, Callable[[LayerReport], Any]] = {
        **{title: attrgetter(title) for title in FORMAT_COLUMNS if title != "table"},
        "float range": lambda report: f"{report.low:.3g} to {report.high:.3g}",
        "clipped": lambda report: _share(report.clipped),
        "zeroed": lambda report: _share(report.zeroed),
        "weights zeroed": lambda report: _share(report.weights_zeroed),
        "overflows": lambda report: report.accumulator_overflows and f"{report.accumulator_overflows:,}",
        "SNR, dB": lambda report: _decibels(report.snr_db),
    }
    return Table.of(reports, columns, 5)


def steps_table(reports: Sequence[LayerReport]) -> Table | None:
    """How the error of each state grows with time: at the steps 1, 2, 4 and so on, and at the last."""
    if not (states := [report for report in reports if report.snr_db_by_step]):
        return None
    lengths = {len(report.snr_db_by_step) for report in states}
    steps = sorted({1 << power for power in range(max(lengths).bit_length())} | lengths)
    rows = [
        [report.layer, *(_decibels(*report.snr_db_by_step[step - 1 : step]) for step in steps)] for report in states
    ]
    return Table(["SNR in dB, at step", *map(str, steps)], rows, 1)


def _decibels(value: float | None = None) -> str:
    return "exact" if value == 300 else shown(value, ".1f")


def _share(fraction: float | None) -> str:
    return "" if fraction is None else "0" if not fraction else "<0.01%" if fraction < 1e-4 else f"{fraction:.2%}"
