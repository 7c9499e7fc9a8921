"""The best setting that gives all layers the same widths, under the rules that the search has too."""

from typing import NamedTuple

from fxnn.analysis.exploring.narrowing.room import Room
from fxnn.analysis.exploring.narrowing.searcher import Searcher
from fxnn.analysis.exploring.narrowing.widths import NARROWEST_ACTIVATIONS, Width
from fxnn.analysis.exploring.trials import Trial
from fxnn.analysis.results import SweepPoint
from fxnn.config.levels import Config
from fxnn.config.settings import DEFAULT_BITS
from fxnn.formats.symmetric import STORED_BITS


class Uniform(NamedTuple):
    config: Config
    best: SweepPoint
    points: list[SweepPoint]  # Each width of weights, beside the best one's activations.
    least_activation_bits: int  # That meet the budget with any weights.


def best_uniform(searcher: Searcher, room: Room, weight_choices: list[Width]) -> Uniform:
    def points_of(choices: list[Width], activation_bits: int) -> list[tuple[Config, SweepPoint]]:
        trials = [
            Trial(each, activation_bits)
            if isinstance(each, int)
            else Trial(STORED_BITS[each], activation_bits, levels=each)
            for each in choices
        ]
        configs = [trial.config(room.config) for trial in trials]
        return list(zip(configs, map(Trial.point, trials, searcher.measure(configs))))

    # Activations cost no parameter bits. Narrower ones never let the weights be narrower.
    narrowest = DEFAULT_BITS if searcher.objective == "parameter_bits" else NARROWEST_ACTIVATIONS
    passing, choices = [], list(weight_choices)
    for activation_bits in range(DEFAULT_BITS, narrowest - 1, -1):
        while choices and not searcher.passes((found := points_of(choices[:1], activation_bits)[0])[1]):
            choices.pop(0)
        if choices:
            passing.append(found)
    if not passing:
        trial = Trial(room.enough, room.enough)
        config = trial.config(searcher.base)
        passing.append((config, trial.point(*searcher.measure([config]))))
    config, best = min(passing, key=lambda pair: searcher.cost(pair[1]))
    points = [point for _, point in points_of(weight_choices, best.activation_bits)]
    return Uniform(config, best, points, passing[-1][1].activation_bits)
