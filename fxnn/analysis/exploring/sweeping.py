"""Accuracy against bit width."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from fxnn._support.errors import FxnnError, check_choice, warn
from fxnn._support.files import PathLike
from fxnn._support.progress import reporting, tracked
from fxnn._support.tables import as_html
from fxnn._support.widths import parse_widths
from fxnn.analysis.exploring.checkpoint import Checkpoint
from fxnn.analysis.exploring.experiment import Experiment, request_to_explore, seeds_of
from fxnn.analysis.exploring.pins import pins_of
from fxnn.analysis.exploring.runner import Runner
from fxnn.analysis.exploring.trials import OTHER_LAYERS_BITS, Trial, with_levels
from fxnn.analysis.quantizing.samples import samples_of
from fxnn.analysis.reports import wording
from fxnn.analysis.reports.sweep_files import Swept, save_sweep
from fxnn.analysis.results import Evaluation, SweepPoint, by_width, dataframe_of, doubts_of, row_of, with_diagnostics
from fxnn.config.arguments import check_width, with_arguments
from fxnn.config.scopes import Config
from fxnn.hardware.demands import FIT, Demand, is_fit
from fxnn.hardware.targets.target import Target
from fxnn.model.model import Model
from fxnn.model.operations import Embed, Linear
from fxnn.network.network import Network
from fxnn.network.quantized import QuantizedNetwork
from fxnn.quantizer.calibrating.reuse import ChosenLayers

ARITHMETICS = ("fixed", "shift-add")
DEFAULT_MAX_LOSS = 0.5


@dataclass(frozen=True, repr=False)
class Sweep:
    """The result of `sweep`. Its `points` are a `SweepPoint` for each trial, and iterating over it gives them."""

    points: tuple[SweepPoint, ...]
    _experiments: dict[int, Experiment] = field(repr=False, compare=False)  # By their seeds.
    _config: Config = field(repr=False, compare=False)

    def __repr__(self) -> str:
        chosen = self.narrowest()
        found = f"; {wording.point_name(chosen)} have a drop of at most {DEFAULT_MAX_LOSS:g}" if chosen else ""
        return f"<fxnn.Sweep of {self._name!r}: {len(self)} points{found}>"

    def _repr_html_(self) -> str:
        doubts = dict.fromkeys(doubt for point in self for doubt in point.doubts)
        notes = wording.float_line(self[0]), hardware_line(self)
        return as_html([wording.sweep_table(self.points), *notes, *doubts, *verdicts(self, DEFAULT_MAX_LOSS)])

    @property
    def _experiment(self) -> Experiment:
        return next(iter(self._experiments.values()))

    @property
    def _name(self) -> str:
        return self._experiment.evaluator.model.name

    @property
    def _fills_part(self) -> bool:
        return is_fit(self._experiment.multipliers)

    def __iter__(self) -> Iterator[SweepPoint]:
        return iter(self.points)

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, index: int) -> SweepPoint:
        return self.points[index]

    @property
    def is_reliable(self) -> bool:
        """Tells whether the figures can support a choice of width."""
        return all(output.is_reliable for point in self for output in (point, *point.other_outputs))

    def narrowest(self, max_loss: float = DEFAULT_MAX_LOSS, layer: str | None = None) -> SweepPoint | None:
        """Returns the point with the narrowest weights, and then activations, whose accuracy drop is within a limit.

        Of equally narrow points, it takes the most accurate. With several seeds, a width must pass with each, and the
        point is that of the first seed. It returns None if no point passes, or if the sweep is not reliable; the
        points' `doubts` then say why.

        Args:
            max_loss: The greatest accuracy drop, in points.
            layer: In a per-layer sweep, the layer whose points are meant.
        """
        if not self.is_reliable:
            return None
        runs = by_width(point for point in self if point.layer == layer)
        losses = [(max(point.worst_loss for point in run), run[0]) for run in runs]
        within = (pair for pair in losses if pair[0] <= max_loss)
        chosen = min(within, key=lambda pair: (pair[1].weight_bits, pair[1].activation_bits, pair[0]), default=None)
        return chosen[1] if chosen else None

    def to_dataframe(self) -> Any:
        """Returns a pandas DataFrame with a row for each point. Its first columns are `bits`, `seed` and `metric`."""
        return dataframe_of(list(map(row_of, self)))

    def network(self, point: SweepPoint) -> Network:
        """Returns the network that a `point` of this sweep measured."""
        return Network(self._network(point))

    def _network(self, point: SweepPoint) -> QuantizedNetwork:
        trial = Trial(point.weight_bits, point.activation_bits, point.layer, point.arithmetic, point.levels)
        return self._experiment_of(point).network(trial.config(self._config))

    def _experiment_of(self, point: SweepPoint) -> Experiment:
        return self._experiment if point.seed is None else self._experiments[point.seed]

    def plot(self, axes: Any = None, max_loss: float = DEFAULT_MAX_LOSS) -> Any:
        """Draws accuracy, or the metric, against bit width, and returns the axes.

        With several seeds, the line is their median and the band is their range.

        Args:
            axes: Matplotlib axes to draw on. By default it makes new ones.
            max_loss: The accuracy drop that the plot marks as acceptable.
        """
        from fxnn.analysis.reports import plots

        axes = axes or plots.axes_to_show()
        return plots.accuracy_against_bits(axes, self._name, self.points, self.narrowest(max_loss))

    def plot_hardware(self, axes: Any = None, max_loss: float = DEFAULT_MAX_LOSS) -> Any:
        """Draws accuracy against samples a second if each design fills the part, and otherwise against LUTs.

        Args:
            axes: Matplotlib axes to draw on. By default it makes new ones. It returns them.
            max_loss: The accuracy drop that the plot marks as acceptable.
        """
        from fxnn.analysis.reports import plots

        axes = axes or plots.axes_to_show()
        return plots.accuracy_against_hardware(
            axes, self._name, self.points, self.narrowest(max_loss), self._fills_part
        )

    def save(self, folder: PathLike, max_loss: float = DEFAULT_MAX_LOSS, force: bool = False) -> None:
        """Writes sweep.csv, the plots sweep.png and hardware.png, and report.html.

        Args:
            folder: Where the files go.
            max_loss: The report details the narrowest network whose accuracy drop is within this.
            force: Whether to replace any file. Otherwise it replaces only an earlier sweep's unedited files.
        """
        chosen = self.narrowest(max_loss)
        shown = chosen or self[-1]
        which = f"the narrowest with a drop of at most {max_loss:g} points" if chosen else "the last point of the sweep"
        widths = wording.widths_text(shown.weight_bits, shown.levels, shown.activation_bits)
        summary = f"{widths} in {shown.layer}: {which}." if shown.layer else f"{widths}: {which}."
        subject = self._experiment_of(shown).subject(self._network(shown))
        swept = Swept(self.points, chosen, self._fills_part, hardware_line(self))
        save_sweep(Path(folder), subject, summary, swept, force)


def hardware_line(result: Sweep) -> str:
    if result._experiment.weights_only:
        return "The activations were measured in float. Their width is that which the weights were fitted beside."
    return wording.hardware_line(result.points, result._fills_part, result._experiment.demand)


def verdicts(result: Sweep, max_loss: float) -> list[str]:
    """What to do: one for the model, or one for each layer that was narrowed alone."""
    if not result.is_reliable:
        return ["No width is named, since these figures cannot support a choice. The warning above says why."]
    layers = dict.fromkeys(point.layer for point in result)
    unit = wording.unit_of(result[0])
    lines = [wording.verdict(result.narrowest(max_loss, layer), layer, max_loss, unit) for layer in layers]
    chosen, experiment = result.narrowest(max_loss), result._experiment
    if chosen and chosen.hardware and experiment.target and (experiment.target.is_named or experiment.demand):
        lines += wording.hardware_caveats(chosen.hardware, experiment.demand)
    return lines


@reporting("Sweeping")
def sweep(
    model: Any,
    x: Any,
    y: Any = None,
    bits: Iterable[int] | int | str = range(2, 17),
    *,
    weight_bits: Iterable[int] | int | str | None = None,
    activation_bits: Iterable[int] | int | str | None = None,
    weights_only: bool = False,
    per_layer: bool = False,
    arithmetic: str = "fixed",
    multipliers: Any = None,
    rate: float | None = None,
    latency: str | None = None,
    part: str | None = None,
    clock_mhz: float | None = None,
    calibration: Any = None,
    classes: Sequence[str] | None = None,
    config: Any = None,
    method: str | None = None,
    scaling: str | None = None,
    output: str | None = None,
    raw_input: bool = False,
    metric: Any = None,
    seed: int | Iterable[int] = 0,
    threads: int | None = None,
    executor: Any = None,
    checkpoint: PathLike | None = None,
    progress: Callable[[SweepPoint], None] | None = None,
) -> Sweep:
    """Quantizes and evaluates a model at each bit width, and returns a `Sweep`.

    Weights of 1 bit are binary. Those of 2 bits give three points: two's complement, ternary and odd2.

    Args:
        model: A `Model`, a `Network`, or anything that `load_model` reads.
        x: The samples: an array, a loader or a result of `load_data`.
        y: Their labels, as for `evaluate`.
        bits: The widths to try, as numbers or as text such as "2..4,8".
        weight_bits: Widths of the weights. With this or the next, the sweep is a grid, and `bits` stands for the one
            that is not given.
        activation_bits: Widths of the activations.
        weights_only: Whether only the weights are quantized. They are fitted beside 16-bit activations, and measured
            with float ones.
        per_layer: Whether one layer is narrowed at a time, with the others at 16 bits.
        arithmetic: "fixed", "shift-add" for logarithmic weights of each width, or "both".
        multipliers: As for `generate`. This and the next four shape each point's `hardware` estimate, which is that of
            a dataflow design.
        rate: As for `generate`.
        latency: As for `generate`.
        part: As for `generate`. On its own it implies "fit", so that each width shows its speed.
        clock_mhz: As for `generate`.
        calibration: Samples to calibrate on. By default, a part of `x` is set aside for that.
        classes: The names of the classes, as for `evaluate`.
        config: Settings, as for `quantize`. What they set for a type or a layer stays as it is.
        method: As for `quantize`.
        scaling: As for `quantize`.
        output: As for `quantize`.
        raw_input: As for `quantize`.
        metric: As for `evaluate`.
        threads: The threads of the emulator. By default it uses all cores.
        executor: Any `concurrent.futures` executor, or a Dask client, on which the trials run.
        seed: Picks the calibration samples. With a list, each width is measured once for each seed.
        checkpoint: A file that keeps the finished points, so that an interrupted sweep resumes.
        progress: A function that is called with each finished point.

    Example:
        >>> import fxnn
        >>> from fxnn.demo import DATA, MODEL
        >>> data = fxnn.load_data(DATA, MODEL, scale=1 / 16)
        >>> result = fxnn.sweep(MODEL, data, bits="3..5")
        >>> [point.bits for point in result]
        [3, 4, 5]
        >>> network = result.network(result.narrowest(max_loss=1))
    """
    base = with_arguments(config, raw_input=raw_input, method=method, scaling=scaling, output=output)
    seeds = seeds_of(seed)
    request = request_to_explore(model, base, x, y, calibration, classes, metric, threads)
    model = request.model
    trials = plan_trials(model, bits, weight_bits, activation_bits, per_layer, arithmetic, base, weights_only)
    configs = [trial.config(base) for trial in trials]
    target = Target.of(part, clock_mhz)
    target.warn_of_doubts()
    demand = Demand.of(rate, latency, multipliers)
    scopes = (base.model, *base.types.values(), *base.layers.values())
    if target.is_named and multipliers is None and not (demand or any("multipliers" in scope for scope in scopes)):
        multipliers = FIT
    experiments = {}
    for each in seeds:
        seeded = replace(request, seed=each)
        experiment = Experiment.of(seeded, samples_of(seeded))
        experiments[each] = replace(
            experiment, target=target, multipliers=multipliers, demand=demand, weights_only=weights_only
        )
    kept = Checkpoint(Path(checkpoint), experiments.values()) if checkpoint else None
    pins = [each for each in pins_of(model, base) if each.pinned]
    widths = {"weights": {t.weight_bits for t in trials}, "activations": {t.activation_bits for t in trials}}
    is_pinned = not per_layer and any(each.is_total and len(widths[each.setting]) > 1 for each in pins)
    points: dict[tuple[int, int], SweepPoint] = {}
    for number, experiment in enumerate(experiments.values()):
        experiment = replace(experiment, earlier=ChosenLayers()) if per_layer else experiment
        measured = _measured(experiment, configs, executor, kept)
        for index, result in tracked(measured, f"seed {seeds[number]}, point", len(trials)):
            result = with_diagnostics(result, *(each.doubt(per_layer) for each in pins))
            points[index, number] = trials[index].point(replace(result, is_reliable=False) if is_pinned else result)
            if progress:
                progress(points[index, number])
    warn(*dict.fromkeys(doubt for point in points.values() for doubt in doubts_of(point)))
    return Sweep(tuple(points[key] for key in sorted(points)), experiments, base)


def _measured(
    experiment: Experiment, configs: list[Config], executor: Any, kept: Checkpoint | None
) -> Iterator[tuple[int, Evaluation]]:
    """Each configuration's index and result. Those that were kept come first."""
    seed, missing = experiment.calibration.seed, []
    for index, config in enumerate(configs):
        if kept and (earlier := kept.get(seed, config)):
            yield index, earlier
        else:
            missing.append(index)
    for position, result in Runner(experiment, executor).measure([configs[index] for index in missing]):
        if kept:
            kept.add(seed, configs[missing[position]], result)
        yield missing[position], result


def plan_trials(
    model: Model,
    bits: Any,
    weight_bits: Any,
    activation_bits: Any,
    per_layer: bool,
    arithmetic: str,
    base: Config,
    weights_only: bool = False,
) -> list[Trial]:
    check_choice("arithmetic", arithmetic, (*ARITHMETICS, "both"))
    if weights_only and activation_bits is not None:
        raise FxnnError("with the weights alone quantized, activations have no width. Leave out one or the other.")
    shared, activation_bits = _widths(bits), OTHER_LAYERS_BITS if weights_only else activation_bits
    pairs = list(zip(shared, shared))
    if weight_bits is not None or activation_bits is not None:
        axes = (shared if given is None else _widths(given) for given in (weight_bits, activation_bits))
        pairs = [(weights, activations) for weights, activations in itertools.product(*axes)]
    with_weights = (layer for layer in model.layers if isinstance(layer.operation, Linear | Embed))
    weighted = dict.fromkeys(layer.owner if layer.is_inner else layer.name for layer in with_weights)
    kinds = ARITHMETICS if arithmetic == "both" else [arithmetic]
    layers: list[str | None] = [*weighted] if per_layer else [None]
    trials = [Trial(*pair, layer, kind) for kind in kinds for layer in layers for pair in pairs]
    if not trials:
        raise FxnnError("there is nothing to sweep. Give at least one width, and a model with weights.")
    return with_levels(trials, model, base)


def _widths(given: Any) -> list[int]:
    if isinstance(given, str):
        return parse_widths(given)
    widths = list(itertools.islice(given, 1000)) if isinstance(given, Iterable) else [given]
    for width in widths:
        check_width("bits", width)
    return sorted(set(map(int, widths)))
