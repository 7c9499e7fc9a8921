"""Finds the cheapest configuration that stays within an accuracy budget."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import partial
from pathlib import Path
from typing import Any

from fxnn._support.diagnostics import Option, doubt
from fxnn._support.errors import FxnnError, check_choice
from fxnn._support.files import PathLike
from fxnn._support.progress import reporting, tracked
from fxnn._support.tables import as_html
from fxnn.analysis.exploring.experiment import Experiment, request_to_explore, seeds_of
from fxnn.analysis.exploring.pins import pins_of
from fxnn.analysis.exploring.runner import Runner
from fxnn.analysis.exploring.search.prices import cheapest_price
from fxnn.analysis.exploring.search.room import room_for
from fxnn.analysis.exploring.search.searcher import Searcher
from fxnn.analysis.exploring.search.uniform import Uniform, best_uniform
from fxnn.analysis.exploring.search.widths import cheapest_widths, weight_choices
from fxnn.analysis.exploring.sweeping import DEFAULT_MAX_LOSS
from fxnn.analysis.exploring.trials import allows_levels
from fxnn.analysis.quantizing.request import Request, check_max_loss
from fxnn.analysis.quantizing.samples import samples_of
from fxnn.analysis.reports import wording
from fxnn.analysis.reports.sweep_files import save_search_report
from fxnn.analysis.results import Evaluation, SweepPoint, Tries, cost_of, dataframe_of, row_of, with_diagnostics
from fxnn.config.arguments import with_arguments
from fxnn.config.scopes import Config
from fxnn.config.settings import DEFAULT_BITS
from fxnn.hardware.estimates import estimate
from fxnn.hardware.parallelism import FULL
from fxnn.hardware.planning import plan
from fxnn.hardware.targets.target import Target
from fxnn.model.model import Model
from fxnn.network.network import Network, unwrapped
from fxnn.network.quantized import as_quantized
from fxnn.quantizer.calibrating.pricing.market import check_priceable
from fxnn.quantizer.calibrating.reuse import ChosenLayers
from fxnn.quantizer.quantize import settings_of

OBJECTIVES = ("parameter_bits", "bit_operations", "luts")


@dataclass(frozen=True, kw_only=True, repr=False)
class Search(Evaluation):
    """The result of `search`: an `Evaluation` on samples that neither calibrated nor steered it.

    The uniform setting is the cheapest within the budget that gives all layers the same widths.

    Attributes:
        config: The settings that were found.
        network: The network that they give.
        uniform_bits: The width of the uniform setting's weights. The other `uniform_` fields describe it too.
        steering_samples: The number of samples that steered the search.
        hardware: After a search for LUTs, the `Estimate` of what `generate` would write.
    """

    config: Config
    network: Network = field(compare=False)
    uniform_bits: int
    uniform_parameter_bits: int
    uniform_bit_operations: int
    steering_samples: int
    uniform_luts: int | None = None
    uniform_levels: str | None = None
    uniform_activation_bits: int = DEFAULT_BITS
    _experiment: Experiment = field(repr=False, compare=False)
    _uniform: tuple[SweepPoint, ...] = field(repr=False, compare=False)
    _tries: Tries = field(repr=False, compare=False)
    _others: tuple["Search", ...] = field(default=(), repr=False, compare=False)

    @property
    def runs(self) -> tuple["Search", ...]:
        """Returns this search, and then those of any further seeds."""
        return replace(self, _others=()), *self._others

    def to_dataframe(self) -> Any:
        """Returns a pandas DataFrame with a row for each seed."""
        return dataframe_of(list(map(row_of, self.runs)))

    @property
    def _saving(self) -> str:
        objective = self._tries.objective
        return (
            f"Formats found by search: {cost_of(self, objective):,} {wording.COSTS[objective]}, against "
            f"{getattr(self, f'uniform_{objective}'):,} with "
            f"{wording.widths_text(self.uniform_bits, self.uniform_levels, self.uniform_activation_bits)} throughout."
        )

    def _repr_html_(self) -> str:
        parts = as_html([self._saving]), self.network._repr_html_(), super()._repr_html_()
        return "\n".join(parts)

    def plot(self, axes: Any = None) -> Any:
        """Draws accuracy against cost for every trial, on Matplotlib `axes` or on new ones, and returns the axes."""
        from fxnn.analysis.reports import plots

        axes = axes or plots.axes_to_show()
        return plots.size_against_accuracy(axes, self.network.model.name, self._tries)

    def to_dict(self) -> dict[str, Any]:
        shared = {item.name: getattr(self, item.name) for item in fields(Evaluation)}
        own = {name: value for name, value in vars(self).items() if name.startswith(("uniform_", "steering_"))}
        return Evaluation(**shared).to_dict() | own | {"config": self.config.to_dict()}

    def save_report(self, path: PathLike, force: bool = False) -> None:
        """Writes one self-contained HTML page to `path`. With `force` it replaces a file that is not its own."""
        summary = (
            f"{self._saving} The plots and the table of widths are of the {self.steering_samples:,} samples that "
            "steered it; all else is of held-out ones."
        )
        subject = self._experiment.subject(as_quantized(unwrapped(self.network)))
        save_search_report(Path(path), subject, summary, self._uniform, self._tries, force)


@reporting("Searching")
def search(
    model: Any,
    x: Any,
    y: Any = None,
    max_loss: float = DEFAULT_MAX_LOSS,
    *,
    objective: str = "parameter_bits",
    calibration: Any = None,
    classes: Sequence[str] | None = None,
    config: Any = None,
    method: str | None = None,
    scaling: str | None = None,
    output: str | None = None,
    raw_input: bool = False,
    part: str | None = None,
    clock_mhz: float | None = None,
    metric: Any = None,
    seed: int | Iterable[int] = 0,
    threads: int | None = None,
    executor: Any = None,
    progress: Callable[[Evaluation], None] | None = None,
) -> Search:
    """Finds the cheapest mixed-precision widths within an accuracy budget, and returns a `Search`.

    Args:
        model: A `Model`, a `Network`, or anything that `load_model` reads.
        x: The samples: an array, a loader or a result of `load_data`.
        y: Their labels, as for `evaluate`.
        max_loss: The greatest accuracy drop, in points.
        objective: What to minimize: "parameter_bits", "bit_operations", or the "luts" of a fully parallel design.
        part: The FPGA whose LUTs are counted, as for `generate`.
        clock_mhz: The clock of that design.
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
        seed: Picks the samples. With a list it searches once for each, and the result's `runs` has them all.
        progress: A function that is called with the `Evaluation` of each trial.

    Example:
        >>> import fxnn
        >>> from fxnn.demo import DATA, MODEL
        >>> data = fxnn.load_data(DATA, MODEL, scale=1 / 16)
        >>> found = fxnn.search(MODEL, data, max_loss=1)
        >>> found.parameter_bits <= found.uniform_parameter_bits
        True
        >>> found.config.save("config.yaml")
    """
    check_choice("objective", objective, OBJECTIVES)
    check_max_loss(max_loss)
    base = with_arguments(config, raw_input=raw_input, method=method, scaling=scaling, output=output)
    seeds = seeds_of(seed)
    request = request_to_explore(model, base, x, y, calibration, classes, metric, threads)
    model = request.model
    target = target_for(objective, part, clock_mhz)
    if target:
        base = with_arguments(base, multipliers=FULL, lut_price=0)
        check_priceable(model, settings_of(base, model), "a search for LUTs")
    searcher_of = partial(Searcher, base=base, objective=objective, max_loss=max_loss, progress=progress)
    first, *others = (
        _searched(replace(request, seed=each), searcher_of, target, executor) for each in tracked(seeds, "seed")
    )
    return replace(first, _others=tuple(others))


def _searched(
    request: Request, searcher_of: Callable[[Runner], Searcher], target: Target | None, executor: Any
) -> Search:
    model, samples = request.model, samples_of(request)
    assert samples.testing is not None
    steering, held_out = samples.testing.split(len(samples.testing) // 2, request.seed + 1)
    experiment = replace(Experiment.of(request, samples._replace(testing=steering), expects=True), target=target)
    doubts = list(filter(None, experiment.evaluator.doubts))
    if doubts and steering.labels is not None and not request.metric:
        cause = "the labels are left out, so the search goes by agreement with the float model."
        doubts.append(doubt("labels-left-out", cause))
        steering, held_out = (replace(part, labels=None) for part in (steering, held_out))
        experiment = experiment.tested_on(steering)
    searcher = searcher_of(Runner(replace(experiment, earlier=ChosenLayers()), executor))
    doubts += [each.doubt() for each in pins_of(model, searcher.base) if each.is_total]
    found, uniform = _cheapest(searcher, model)
    baseline = uniform.best

    final = experiment.tested_on(held_out)
    network = final.network(found)
    result = final.evaluator.measure(network, request.threads)
    result = replace(result, hardware=estimate(plan(network, target=target))) if target else result
    doubts += network.diagnostics
    if result.worst_loss > (max_loss := searcher.max_loss):
        cause = (
            f"on held-out samples the network has a drop of {result.worst_loss:.2f} points, over the budget of "
            f"{max_loss:g}, though the search expected to meet it."
        )
        doubts.append(doubt("over-budget", cause, "For more margin, lower {} or give more data.", Option("max_loss")))
    return Search(
        **vars(with_diagnostics(result, *doubts)),
        config=found,
        network=Network(network),
        uniform_bits=baseline.bits,
        uniform_parameter_bits=baseline.parameter_bits,
        uniform_bit_operations=baseline.bit_operations,
        steering_samples=len(steering),
        uniform_luts=baseline.hardware.lut if baseline.hardware else None,
        uniform_levels=baseline.levels,
        uniform_activation_bits=baseline.activation_bits,
        _experiment=final,
        _uniform=tuple(uniform.points),
        _tries=Tries(tuple(searcher.tried.values()), searcher.measure([found])[0], searcher.objective),
    )


def _cheapest(searcher: Searcher, model: Model) -> tuple[Config, Uniform]:
    room = room_for(searcher, model)
    counts_luts = searcher.objective == "luts"
    weights = weight_choices(room.widest, allows_levels(model, searcher.base) and not counts_luts)
    uniform = best_uniform(searcher, room, weights)
    if counts_luts:
        return cheapest_price(searcher, room.config, uniform), uniform
    found = cheapest_widths(
        searcher, model, with_arguments(room.config, weight_bits=room.widest, activation_bits=DEFAULT_BITS), weights
    )
    (result,) = searcher.measure([found])
    is_better = searcher.passes(result) and searcher.cost(result) < searcher.cost(uniform.best)
    return found if is_better else uniform.config, uniform


def target_for(objective: str, part: str | None, clock_mhz: float | None) -> Target | None:
    if objective == "luts":
        target = Target.of(part, clock_mhz)
        target.warn_of_doubts()
        return target
    if part is not None or clock_mhz is not None:
        cost = wording.COSTS.get(objective, objective)
        raise FxnnError(f"a part and a clock change no {cost}. Leave them out, or give the objective luts.")
    return None
