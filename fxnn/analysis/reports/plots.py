"""Plots of sweeps and searches."""

import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fxnn.analysis.reports.wording import COSTS
from fxnn.analysis.results import Evaluation, SweepPoint, Tries, by_width, cost_of, pareto_front

_LABELS = {"accuracy": "accuracy (%)", "agreement": "agreement with float (%)", "snr_db": "signal to noise (dB)"}
_SHARES = ("accuracy", "agreement")
_MARKERS = "osD^v"
_INCHES = 7, 4
_MOST_NAMED = 12


def _metric(point: Evaluation) -> str:
    return next(name for name in ("metric", *_LABELS) if getattr(point, name) is not None)


def _score(point: Evaluation) -> float:
    name = _metric(point)
    return float(getattr(point, name)) * (100 if name in _SHARES else 1)


def _merit(point: Evaluation) -> float:
    """Higher is better, also where the metric is an error."""
    return _score(point) if point.metric is None else -(point.loss or 0)


def _interval(point: Evaluation) -> tuple[float, float] | None:
    """Of its score."""
    if point.metric is not None or not point.loss_interval:
        return point.metric_interval
    top = 100 * (point.float_accuracy or 1)
    return top - point.loss_interval[1], top - point.loss_interval[0]


def axes_to_show() -> Axes:
    """A notebook shows them by itself, and a script with `pyplot.show()`."""
    from matplotlib import pyplot  # It may start a window system, which saving a plot must not.

    return pyplot.figure(figsize=_INCHES, layout="constrained").subplots()


def axes_to_save() -> Axes:
    return Figure(figsize=_INCHES, layout="constrained").subplots()


def _label(axes: Axes, title: str, x_label: str, points: Sequence[Evaluation]) -> None:
    first = points[0]
    axes.set_title("".join(filter(str.isprintable, title))[:80], loc="left", parse_math=False)
    axes.set(xlabel=x_label, ylabel=first.metric_name or _LABELS[_metric(first)])
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    if first.metric is not None or first.float_accuracy is not None:
        # Each seed leaves other samples to measure.
        levels = [100 * (each.float_accuracy or 0) if each.metric is None else each.float_metric for each in points]
        axes.axhline(float(np.median(np.array(levels))), color="0.35", linestyle="--", linewidth=1, label="float")


def _finish(
    axes: Axes, points: Sequence[Evaluation], chosen: tuple[float, float] | None, corner: Any = "lower right"
) -> None:
    if chosen:
        axes.plot(*chosen, "o", markersize=13, fillstyle="none", color="crimson", label="chosen")
    scores = list(map(_score, points))
    # A collapsed point would flatten the part of the curve that matters.
    if _metric(points[0]) in _SHARES and max(scores) - min(scores) > 15:
        axes.set_ylim(max(scores) - 15, max(scores) + 1)
    for text in axes.legend(loc=corner, fontsize=8, ncols=1 + len(axes.lines) // 12).get_texts():
        text.set_parse_math(False)


def accuracy_against_bits(axes: Axes, name: str, points: Sequence[SweepPoint], chosen: SweepPoint | None) -> Axes:
    is_grid = any(point.weight_bits != point.activation_bits for point in points)
    by_activations = len({point.weight_bits for point in points}) == 1 and is_grid
    axis, other = ("activation_bits", "weight_bits") if by_activations else ("weight_bits", "activation_bits")
    _label(axes, name, axis.replace("_", " ") if is_grid else "bits", points)
    series: dict[str, list[SweepPoint]] = {}
    for point in points:
        parts = [
            point.layer,
            point.arithmetic != "fixed" and point.arithmetic,
            point.weight_bits == 2 and point.levels,
            is_grid and f"{getattr(point, other)}-bit {other.removesuffix('_bits')}s",
        ]
        series.setdefault(", ".join(part[:40] for part in parts if part) or "fixed point", []).append(point)
    curves = sum(len(by_width(line)) > 1 for line in series.values())
    for index, (label, line) in enumerate(series.items()):
        runs = by_width(line)
        widths, scores = [getattr(run[0], axis) for run in runs], np.array([list(map(_score, run)) for run in runs])
        style: dict[str, Any] = {
            "marker": _MARKERS[index // 10 % len(_MARKERS)],
            "markersize": 4,
            "label": f" {label}".replace("\n", " "),
        }
        (drawn,) = axes.plot(widths, np.median(scores, axis=1), **style)
        band: dict[str, Any] = {"color": drawn.get_color(), "alpha": 0.2, "linewidth": 0}
        intervals = [interval for run in runs if (interval := _interval(run[0]))]
        if scores.shape[1] > 1:
            about = f"range of {scores.shape[1]} seeds" if index == 0 else None
            axes.fill_between(widths, scores.min(axis=1), scores.max(axis=1), **band, label=about)
        elif curves == 1 and 1 < len(runs) == len(intervals):
            axes.fill_between(widths, *np.transpose(intervals), **band, label="95% confidence interval")
    axes.xaxis.set_major_locator(ticker.MaxNLocator(16, integer=True))
    ring = None
    if chosen:
        seeds = by_width([chosen, *points])[0][1:] or [chosen]
        ring = getattr(chosen, axis), float(np.median(list(map(_score, seeds))))
    _finish(axes, points, ring)
    return axes


def size_against_accuracy(axes: Axes, name: str, tries: Tries) -> Axes:
    points, chosen, objective = tries

    def size(point: Evaluation) -> int:
        return cost_of(point, objective)

    _label(axes, name, COSTS[objective], points)
    axes.plot(list(map(size, points)), list(map(_score, points)), ".", color="0.6", label="tried")
    front = pareto_front(points, size, _merit)
    sizes = list(map(size, front))
    axes.step(sizes, list(map(_score, front)), "o-", where="post", markersize=4, label="best for its size")
    axes.xaxis.set_major_formatter(ticker.EngFormatter(sep=""))
    _finish(axes, points, (size(chosen), _score(chosen)) if chosen else None)
    return axes


def accuracy_against_hardware(
    axes: Axes, name: str, points: Sequence[SweepPoint], chosen: SweepPoint | None, fills_part: bool
) -> Axes:
    """Designs that fill the part differ in their speed, and others in their size."""

    def bought(point: Evaluation) -> float:
        assert point.hardware and point.hardware.samples_per_second
        return point.hardware.samples_per_second if fills_part else point.hardware.lut

    points = [run[0] for run in by_width(points)]
    part = f" on the {points[0].hardware.part}" if points[0].hardware else ", whose weights no FPGA holds"
    _label(axes, name[:40] + part, "samples a second" if fills_part else "LUTs", points)
    fitting = [point for point in points if point.hardware and point.hardware.fits]
    too_large = [point for point in points if point.hardware and not point.hardware.fits]
    for group, marker, label in ((fitting, ".", "fits"), (too_large, "x", "does not fit")):
        if group:
            axes.plot(list(map(bought, group)), list(map(_score, group)), marker, color="0.6", label=label)
    front = pareto_front(fitting, lambda point: -bought(point) if fills_part else bought(point), _merit)
    label = "best for its speed" if fills_part else "best for its size"
    axes.step(list(map(bought, front)), list(map(_score, front)), "o-", where="post", markersize=4, label=label)
    for point in fitting + too_large if len(points) <= _MOST_NAMED else front:
        place = bought(point), _score(point)
        axes.annotate(_short_name(point), place, (4, 5), textcoords="offset points", fontsize=8, parse_math=False)
    axes.xaxis.set_major_formatter(ticker.EngFormatter(sep=""))
    axes.margins(0.08)
    chosen = chosen if chosen and chosen.hardware else None
    _finish(
        axes,
        points,
        (bought(chosen), _score(chosen)) if chosen else None,
        "lower left" if fills_part else "lower right",
    )
    return axes


def _short_name(point: SweepPoint) -> str:
    weights = point.levels or str(point.weight_bits)
    is_uniform = point.weight_bits == point.activation_bits and not point.levels
    return f"{weights} bits" if is_uniform else f"{weights}/{point.activation_bits}"


def png(axes: Axes) -> bytes:
    """Of the whole figure that holds them."""
    content = io.BytesIO()
    assert isinstance(axes.figure, Figure)
    axes.figure.savefig(content, format="png", dpi=130, metadata={"Software": "fxnn"})
    return content.getvalue()
