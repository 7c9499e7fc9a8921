"""How parallel each primitive is, within a budget of multipliers."""

import bisect
import math
from collections.abc import Mapping

from fxnn.graph import primitives as p
from fxnn.graph.graph import Graph
from fxnn.hardware.blocks.entity import Folding
from fxnn.hardware.blocks.registry import foldings_of
from fxnn.hardware.loops import in_loop
from fxnn.hardware.targets.target import Target

FULL = "full"


_WORTH_REGROUPING = 1.08  # Foldings that regroup cost logic, so they must be faster by this factor.

Options = dict[p.Primitive, list[Folding]]
Choice = dict[p.Primitive, Folding]


def options_of(
    graph: Graph,
    target: Target,
    by_layer: Mapping[str, int | str],
    settled: Mapping[p.Primitive, Folding],
    are_limits: bool = False,
) -> Options:
    """Each node's foldings, from the cheapest up.

    The dots of the layers in `by_layer` are as fast as it allows or, if its numbers `are_limits`, no faster.
    """
    options = {node: [settled[node]] if node in settled else foldings_of(node, target) for node in graph.nodes}
    for node, foldings in options.items():
        if isinstance(node, p.WeightedSum) and node not in settled and (own := by_layer.get(node.layer)):
            parallel = [folding for folding in foldings if folding.parallel and own == FULL]
            allowed = parallel or [item for item in foldings if own == FULL or item.multipliers <= int(own)]
            is_free = are_limits and own != FULL
            options[node] = allowed if is_free else [min(allowed, key=lambda folding: folding.cycles)]
    for node, loop in graph.loops.items():
        # A step passes through its nodes one after another, so none may take its time.
        options[node] = [in_loop(node, folding, loop) for folding in options[node] if not folding.digit_width]
    return options


def by_area(options: Options) -> Options:
    """Where logic is what runs out, the cheapest folding is the smallest, and not the one with fewest multipliers."""
    return {node: sorted(foldings, key=lambda folding: folding.area) for node, foldings in options.items()}


def choose_foldings(options: Options, budget: int | None, least: int = 1) -> tuple[Choice, int]:
    """Returns the cheapest foldings, and their initiation interval: the budget's shortest, from `least` up."""
    plain = {node: [item for item in items if not item.terms] or items for node, items in options.items()}
    choice, interval = _fastest(options, budget, least)
    plain_choice, plain_interval = _fastest(plain, budget, least)
    if plain_interval <= _WORTH_REGROUPING * interval:
        return plain_choice, plain_interval
    # Multipliers that are left over buy plain foldings.
    for node, foldings in plain.items():
        simpler = choice | {node: next((item for item in foldings if item.cycles <= interval), choice[node])}
        if budget is None or multipliers_of(simpler) <= budget:
            choice = simpler
    return choice, interval


def _fastest(options: Options, budget: int | None, least: int) -> tuple[Choice, int]:
    def cheapest(interval: int) -> Choice:
        return {node: next(item for item in items if item.cycles <= interval) for node, items in options.items()}

    shortest = max(least, *(min(folding.cycles for folding in foldings) for foldings in options.values()))
    intervals = sorted({max(folding.cycles, shortest) for foldings in options.values() for folding in foldings})
    limit = math.inf if budget is None else max(budget, multipliers_of(cheapest(intervals[-1])))
    index = bisect.bisect_left(intervals, True, key=lambda interval: multipliers_of(cheapest(interval)) <= limit)
    return cheapest(intervals[index]), intervals[index]


def multipliers_of(choice: Choice) -> int:
    return sum(folding.multipliers for folding in choice.values())
