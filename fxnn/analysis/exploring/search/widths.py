"""Finds the cheapest widths, layer by layer.

Each width's harm is first measured as output noise, which adds up across layers far more steadily than
accuracy does. That gives the quietest widths for every cost; real evaluations then decide how cheap they may be.
"""

from collections.abc import Mapping
from typing import NamedTuple

from fxnn.analysis.exploring.pins import pins_of
from fxnn.analysis.exploring.search.searcher import Searcher, first_passing
from fxnn.analysis.exploring.search.shares import Shares, shares_of
from fxnn.analysis.exploring.trials import is_embedding
from fxnn.analysis.results import Evaluation
from fxnn.config.scopes import Config, as_config
from fxnn.formats.symmetric import SYMMETRIC
from fxnn.model.model import Model
from fxnn.quantizer.quantize import settings_of

NARROWEST_ACTIVATIONS = 2
# Each group of knobs takes a trial for each width. So only the few knobs of a small model can each be a group.
_MOST_ALONE, _GROUPS = 4, 2
_QUIETER = 0.995  # A dearer choice that leaves more than this of the noise is not worth keeping.
Width = int | str


class Knob(NamedTuple):
    layer: str
    setting: str


class _Option(NamedTuple):
    """Widths, and what they add to the cost and the noise."""

    cost: int
    noise: float
    widths: dict[Knob, Width]


def turned(config: Config, widths: Mapping[Knob, Width]) -> Config:
    config = as_config(config)
    for knob, width in widths.items():
        config.layers[knob.layer][knob.setting] = width
    return config


def weight_choices(widest: int, has_levels: bool) -> list[Width]:
    """The narrowest first."""
    narrow: list[Width] = [*SYMMETRIC] if has_levels else [2]
    return [*narrow, *range(3, widest + 1)]


def noise_of(result: Evaluation) -> float:
    outputs = (result, *result.other_outputs)
    return sum(1 - (item.agreement or 0) if item.snr_db is None else 10 ** (-item.snr_db / 10) for item in outputs)


def cheapest_widths(searcher: Searcher, model: Model, start: Config, weights: list[Width]) -> Config:
    """`start` has the widest choice of every width."""
    choices = _choices(searcher, model, start, weights)
    (widest,) = searcher.measure([start])
    front = [_Option(0, noise_of(widest), {})]
    for options in _options_of_each(searcher, start, choices):
        front = _best_for_their_cost(
            [_Option(a.cost + b.cost, a.noise + b.noise, a.widths | b.widths) for a in front for b in options]
        )

    def passes(index: int) -> bool:
        return searcher.passes(*searcher.measure([turned(start, front[index].widths)]))

    return turned(start, front[first_passing(len(front), passes)].widths)


def _choices(searcher: Searcher, model: Model, start: Config, weights: list[Width]) -> dict[Knob, list[Width]]:
    """In the order of the layers. Activations cost no parameter bits."""
    free = {each.setting: each.free for each in pins_of(model, searcher.base)}
    settings = settings_of(start, model)
    plain = weight_choices(int(weights[-1]), has_levels=False)
    choices = {}
    for layer in model.layers:
        if layer.name in free["weights"]:
            choices[Knob(layer.name, "weights")] = plain if is_embedding(model, layer.name) else weights
        if layer.name in free["activations"] and searcher.objective == "bit_operations":
            widest = settings[layer.name].activations.width
            choices[Knob(layer.name, "activations")] = [*range(NARROWEST_ACTIVATIONS, widest + 1)]
    return choices


def _options_of_each(searcher: Searcher, start: Config, choices: dict[Knob, list[Width]]) -> list[list[_Option]]:
    """Turns each knob down until that alone breaks the budget. All turn in step, so that workers can share a step."""
    (widest,) = searcher.measure([start])
    options = {knob: [_Option(0, 0, {knob: widths[-1]})] for knob, widths in choices.items()}
    left = {knob: widths[:-1] for knob, widths in choices.items()}
    groups, bearable = _groups(list(choices)), 0.0
    probed = [knob.layer for group in groups if len(group) > 1 for knob in group]
    at_widest = shares_of(searcher, [(start, probed)])[0] if probed else None
    while trials := [each for group in groups if (each := {knob: left[knob].pop() for knob in group if left[knob]})]:
        results = searcher.measure(turned(start, trial) for trial in trials)
        several = [(turned(start, trial), [knob.layer for knob in trial]) for trial in trials if len(trial) > 1]
        shares = iter(shares_of(searcher, several))
        for trial, result in zip(trials, results):
            cost, noise = searcher.cost(result) - searcher.cost(widest), max(noise_of(result) - noise_of(widest), 0)
            whole = _Option(cost, noise, trial)
            bearable = max(bearable, noise * searcher.passes(result))
            for part in _divided(whole, next(shares), at_widest) if at_widest and len(trial) > 1 else [whole]:
                ((knob, width),) = part.widths.items()
                if searcher.passes(result) or (len(trial) > 1 and part.noise <= 2 * bearable):
                    options[knob].append(part)
                elif width != "odd2":  # Ternary is as wide, and may do better.
                    left[knob] = []
    return list(options.values())


def _groups(knobs: list[Knob]) -> list[list[Knob]]:
    """The knobs of a group turn together. A wide layer lies between each two, and makes up for what it can."""
    by_setting = ([knob for knob in knobs if knob.setting == setting] for setting in ("weights", "activations"))
    groups = []
    for each in by_setting:
        count = len(each) if len(each) <= _MOST_ALONE else _GROUPS
        groups += [each[first::count] for first in range(count)]
    return groups


def _divided(whole: _Option, shares: Shares, at_widest: Shares) -> list[_Option]:
    """A knob is charged for its own layer, and for those up to the next knob's, which read its results."""
    noises = {knob: max(shares.noises[knob.layer] - at_widest.noises[knob.layer], 1e-30) for knob in whole.widths}
    by_layer, costs = {knob.layer: knob for knob in whole.widths}, dict.fromkeys(whole.widths, 0)
    knob = next(iter(whole.widths))
    for layer, cost in shares.costs.items():
        knob = by_layer.get(layer, knob)
        costs[knob] += cost - at_widest.costs.get(layer, 0)
    scale = whole.noise / sum(noises.values())
    return [_Option(costs[knob], noises[knob] * scale, {knob: width}) for knob, width in whole.widths.items()]


def _best_for_their_cost(options: list[_Option]) -> list[_Option]:
    """The cheapest first."""
    front: list[_Option] = []
    for option in sorted(options, key=lambda option: (option.cost, option.noise)):
        if not front or option.noise < _QUIETER * front[-1].noise:
            front.append(option)
    return front
