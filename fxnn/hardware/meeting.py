"""Finds the smallest dataflow designs that meet a demand."""

import bisect
import math

from fxnn.graph import primitives as p
from fxnn.graph.graph import Graph
from fxnn.hardware.builder import Builder
from fxnn.hardware.demands import Demand
from fxnn.hardware.design import Design
from fxnn.hardware.estimates import estimate
from fxnn.hardware.fitting import most_multipliers
from fxnn.hardware.parallelism import Choice, Options, by_area, multipliers_of

Shares = dict[p.Primitive, float]  # Of the initiation interval, that each node may take.


def designs_that_meet(demand: Demand, builder: Builder, options: Options, least: int) -> list[Design]:
    """The slowest that will do, for each way to choose foldings. They may not fit the part."""
    all_shares = [dict.fromkeys(options, 1.0), *([_shares_for_latency(builder.graph)] if demand.latency else [])]
    orders = (by_area(options), options)
    found = (_slowest(demand, builder, order, shares, least) for order in orders for shares in all_shares)
    return [design for design in found if design]


def _slowest(demand: Demand, builder: Builder, options: Options, shares: Shares, least: int) -> Design | None:
    fastest = {node: min(folding.cycles for folding in foldings) for node, foldings in options.items()}
    shortest = max(least, *fastest.values())

    def cheapest(interval: int) -> Choice:
        limits = {node: max(shares[node] * interval, fastest[node]) for node in options}
        return {node: next(item for item in items if item.cycles <= limits[node]) for node, items in options.items()}

    def design(interval: int) -> Design:
        choice = cheapest(interval)
        return builder.design(choice, max(least, *(folding.cycles for folding in choice.values())))

    most = most_multipliers(builder.target.part)
    steps = (math.ceil(folding.cycles / shares[node]) for node, foldings in options.items() for folding in foldings)
    intervals = sorted({max(step, shortest) for step in steps}, reverse=True)
    del intervals[1 + bisect.bisect(intervals[1:], most, key=lambda each: multipliers_of(cheapest(each))) :]
    index = bisect.bisect_left(intervals, True, key=lambda each: demand.is_met_by(estimate(design(each))))
    return design(intervals[index]) if index < len(intervals) else None


def _shares_for_latency(graph: Graph) -> Shares:
    """Layers overlap, so the latency is about one interval, and the part of each layer's time that the next waits.

    That sum is least, for the multipliers spent, if a layer's time goes with the root of its products over that part.
    """
    total = sum(dot.result.size * len(dot.matrix) for dot in graph.weighted_sums)
    own = {}
    for dot in graph.weighted_sums:
        awaited = dot.result.shape[-1] / dot.result.size  # Its first pixel, or the rows of its first window.
        if dot.window and max(dot.window.size) > 1:
            awaited = min(dot.window.spans[0] / dot.sources[0].shape[0], 1)
        own[dot] = min(math.sqrt(dot.result.size * len(dot.matrix) / total / awaited), 1)
    shares: Shares = {}
    for node in graph.nodes:  # Any other node keeps up with those before it.
        before = (shares[graph.producers[source]] for source in node.sources if graph.producers[source] in shares)
        shares[node] = own[node] / max(own.values()) if node in own else max(before, default=1)
    return shares
