"""Finds the smallest dataflow designs that meet a demand."""

import bisect
import math
from dataclasses import dataclass
from functools import cached_property

from fxnn.graph import primitives as p
from fxnn.graph.graph import Graph
from fxnn.hardware.builder import Builder
from fxnn.hardware.demands import Demand
from fxnn.hardware.design import Design
from fxnn.hardware.estimates import estimate
from fxnn.hardware.fitting import most_multipliers
from fxnn.hardware.parallelism import Choice, Options, by_area, multipliers_of

Shares = dict[p.Primitive, float]  # Of the initiation interval, that each node may take.


@dataclass(frozen=True)
class Ladder:
    """Ever faster designs, in which each node takes the first of its options that is within its share."""

    builder: Builder
    options: Options
    shares: Shares
    least: int  # Of the initiation interval.

    def slowest_that_meets(self, demand: Demand) -> Design | None:
        rungs = self._rungs(most_multipliers(self.builder.target.part))
        index = bisect.bisect_left(rungs, True, key=lambda interval: demand.is_met_by(estimate(self._design(interval))))
        return self._design(rungs[index]) if index < len(rungs) else None

    def fastest_within(self, budget: int) -> Design:
        return self._design(self._rungs(budget)[-1])

    @cached_property
    def _fewest_cycles(self) -> dict[p.Primitive, int]:
        return {node: min(folding.cycles for folding in foldings) for node, foldings in self.options.items()}

    @cached_property
    def _intervals(self) -> list[int]:
        """Those at which some node may change its folding, from the longest down."""
        shortest = max(self.least, *self._fewest_cycles.values())
        changes = (math.ceil(item.cycles / self.shares[node]) for node, items in self.options.items() for item in items)
        return sorted({max(interval, shortest) for interval in changes}, reverse=True)

    def _rungs(self, budget: int) -> list[int]:
        """The intervals that so many multipliers can reach, and at least the longest."""
        reached = bisect.bisect(self._intervals, budget, key=lambda interval: multipliers_of(self._choice(interval)))
        return self._intervals[: max(reached, 1)]

    def _choice(self, interval: int) -> Choice:
        choice = {}
        for node, foldings in self.options.items():
            limit = max(self.shares[node] * interval, self._fewest_cycles[node])
            choice[node] = next(folding for folding in foldings if folding.cycles <= limit)
        return choice

    def _design(self, interval: int) -> Design:
        choice = self._choice(interval)
        return self.builder.design(choice, max(self.least, *(folding.cycles for folding in choice.values())))


def ladders_for(demand: Demand, builder: Builder, options: Options, least: int) -> list[Ladder]:
    all_shares = [dict.fromkeys(options, 1.0), *([_shares_for_latency(builder.graph)] if demand.latency else [])]
    return [Ladder(builder, order, shares, least) for order in (by_area(options), options) for shares in all_shares]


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
