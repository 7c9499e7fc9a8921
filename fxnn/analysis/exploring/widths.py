"""Finds the cheapest widths, layer by layer.

Each width's harm is first measured alone, as output noise, which adds up across layers far more steadily than
accuracy does. That orders the possible savings; real evaluations then decide how many of them to take.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from fxnn.analysis.exploring.pins import Pins
from fxnn.analysis.exploring.searcher import Searcher
from fxnn.analysis.results import Evaluation, SweepPoint
from fxnn.config.levels import Config
from fxnn.model.model import Model
from fxnn.quantizer.quantize import with_arguments

_NARROWEST = 2
_REFINING_ROUNDS = 6
_Widths = tuple[int, ...]


class _Knob(NamedTuple):
    layer: str
    setting: str


def cheapest_widths(searcher: Searcher, model: Model, pins: list[Pins], baseline: SweepPoint) -> Config:
    knobs = _knobs(model, pins, searcher.objective)
    widest = min(max(8, baseline.bits + 2), 32)

    def config_of(widths: _Widths) -> Config:
        config = with_arguments(searcher.base, widest)
        for knob, width in zip(knobs, widths):
            config.layers[knob.layer][knob.setting] = width
        return config

    def measure(options: Iterable[_Widths]) -> dict[_Widths, Evaluation]:
        options = list(options)
        return dict(zip(options, searcher.measure(map(config_of, options))))

    def best_of(results: dict[_Widths, Evaluation]) -> _Widths | None:
        passing = [widths for widths, result in results.items() if searcher.passes(result)]
        return min(passing, key=lambda widths: searcher.cost(results[widths]), default=None)

    results = measure(_savings_in_order(searcher, (widest,) * len(knobs), measure))
    best = best_of(results)
    for _ in range(_REFINING_ROUNDS):
        if best is None:
            break
        results |= measure(_changed(best, i, width - 1) for i, width in enumerate(best) if width > _NARROWEST)
        best, before = best_of(results), best
        if best == before:
            break
    if best is None or searcher.cost(results[best]) >= searcher.cost(baseline):
        return with_arguments(searcher.base, baseline.bits)
    return config_of(best)


def _savings_in_order(
    searcher: Searcher, start: _Widths, measure: Callable[[Iterable[_Widths]], dict[_Widths, Evaluation]]
) -> list[_Widths]:
    """Ever narrower widths, each step being the one that adds the least noise for what it saves."""
    alone = measure(_changed(start, i, width) for i, top in enumerate(start) for width in range(_NARROWEST, top + 1))

    def noise_per_saving(index: int, width: int) -> float:
        wide, narrow = (alone[_changed(start, index, bits)] for bits in (width, width - 1))
        return (_noise(narrow) - _noise(wide)) / max(searcher.cost(wide) - searcher.cost(narrow), 1)

    chain = [start]
    while choices := [(noise_per_saving(i, w), i) for i, w in enumerate(chain[-1]) if w > _NARROWEST]:
        index = min(choices)[1]
        chain.append(_changed(chain[-1], index, chain[-1][index] - 1))
    return chain


def _knobs(model: Model, pins: list[Pins], objective: str) -> list[_Knob]:
    """In the order of the layers. Activations cost no parameter bits."""
    wanted = [each for each in pins if each.setting == "weights" or objective == "bit_operations"]
    return [_Knob(layer.name, each.setting) for layer in model.layers for each in wanted if layer.name in each.free]


def _changed(widths: _Widths, index: int, width: int) -> _Widths:
    return (*widths[:index], width, *widths[index + 1 :])


def _noise(result: Evaluation) -> float:
    outputs = (result, *result.other_outputs)
    return sum(1 - (item.agreement or 0) if item.snr_db is None else 10 ** (-item.snr_db / 10) for item in outputs)
