"""From a quantized network to a design."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fxnn._support.errors import FxnnError, check_choice, located
from fxnn.config.settings import parse_setting
from fxnn.graph.graph import Graph
from fxnn.graph.primitives import MatMul, Multiply, Rescale
from fxnn.hardware.assembly import bus_beats
from fxnn.hardware.blocks.entity import Folding
from fxnn.hardware.blocks.products.adder_graph import Effort
from fxnn.hardware.blocks.registry import foldings_of
from fxnn.hardware.builder import Builder
from fxnn.hardware.demands import Demand, is_fit
from fxnn.hardware.design import Design, Shell, Substitute
from fxnn.hardware.estimates import estimate
from fxnn.hardware.fitting import fastest_that_fits, has_room, most_multipliers
from fxnn.hardware.frames.expanding import expansion_of
from fxnn.hardware.frames.pacing import Pace
from fxnn.hardware.frames.sizes import Sizes
from fxnn.hardware.meeting import ladders_for
from fxnn.hardware.parallelism import FULL, Options, by_area, choose_foldings, options_of
from fxnn.hardware.reloading import with_reloadable_dots
from fxnn.hardware.targets.parts import Part
from fxnn.hardware.targets.target import Target
from fxnn.model.model import Model
from fxnn.network.integer import IntegerNetwork

# By default a design has a multiplier for so many products of a sample, up to 16 or two for each layer with weights.
_PRODUCTS_A_MULTIPLIER, _MOST_BY_DEFAULT = 256, 16
_SHARE_OF_LINK = 0.1
MAX_WEIGHTS = 1 << 25  # More than the largest FPGAs hold in block RAM at 8 bits.


def fits_on_chip(model: Model) -> bool:
    return model.weight_count <= MAX_WEIGHTS


def check_weights(count: int) -> None:
    if count > MAX_WEIGHTS:
        raise FxnnError(
            f"its weights are past the limit of {MAX_WEIGHTS:,} for on-chip memory. "
            "Use a smaller model, --architecture npu, or fxnn export for RTL with external memory."
        )


def plan(
    network: IntegerNetwork,
    multipliers: Any = None,
    reloadable: bool = False,
    substitutes: Sequence[Substitute] = (),
    target: Target | None = None,
    shell: Shell | None = None,
    effort: Effort | None = None,
    demand: Demand | None = None,
) -> Design:
    """For a `demand` that no design on the part meets, it is the nearest."""
    graph = network.graph
    target = target or Target.of()
    shell = shell or Shell()
    shell = replace(shell, is_endless=network.is_stream)
    if any(node in graph.loops for item in substitutes for node in item.nodes):
        raise FxnnError("a recurrent layer is built from fxnn's own blocks. Leave it out of the block library.")
    if reloadable:
        graph = with_reloadable_dots(graph, network.weighted_layers)
        shell = replace(shell, has_registers=True)
    spills = target.is_named or is_fit(multipliers) or demand is not None
    sizes = None if substitutes else Sizes.of(network, reloadable)
    builder = Builder(graph, target, shell, substitutes, effort or Effort(), spills, sizes)
    if shell.pixels_per_cycle:
        pace = Pace(graph, shell.pixels_per_cycle, network.is_stream)
        return builder.design(pace.choice(target), pace.interval)
    if demand:
        return _for_demand(network, builder, _options(builder, _budget(network, 1)[1], are_limits=True), demand)
    if is_fit(multipliers):
        designs = _fastest_designs(network, builder, _options(builder, _budget(network, 1)[1]))
        return min(designs, key=lambda design: (not estimate(design).fits, design.interval))
    budget, by_layer = _budget(network, multipliers)
    options = _options(builder, by_layer)
    if budget and multipliers is None and target.is_named:
        return fastest_that_fits(lambda most: _within(builder, options, most), budget)
    return _within(builder, options, budget)


def _options(builder: Builder, by_layer: Mapping[str, int | str], are_limits: bool = False) -> Options:
    own = {node: Folding(0, item.in_lanes, item.cycles) for item in builder.substitutes for node in item.nodes}
    for node in builder.graph.nodes if builder.is_for_frames else ():
        if expansion := expansion_of(node):
            own[node] = Folding(0, expansion.values, node.result.size // expansion.channels)
    return options_of(builder.graph, builder.target, by_layer, own, are_limits)


def _least_interval(builder: Builder) -> int:
    """Multipliers that outrun the ports would be wasted."""
    bus_bytes = builder.shell.stream_width // 8
    return max(bus_beats(tensor, bus_bytes) for tensor in builder.graph.ports) if bus_bytes else 1


def _within(builder: Builder, options: Options, budget: int | None, least: int = 1) -> Design:
    return builder.design(*choose_foldings(options, budget, max(least, _least_interval(builder))))


def _fastest_designs(network: IntegerNetwork, builder: Builder, options: Options) -> list[Design]:
    """The fastest that fits of each kind: on shared multipliers, by their area or their number, and all wired in."""
    # Behind a serial line, products in logic are worth their long build only until the line is far the slower.
    enough = math.ceil(_SHARE_OF_LINK * builder.shell.link_cycles)
    builds = [partial(_within, builder, order, least=enough) for order in (by_area(options), options)]
    if enough:
        builds.append(partial(_within, replace(builder, spills=False), options))
    most = most_multipliers(builder.target.part)
    return [*(fastest_that_fits(build, most) for build in builds), *_wired(network, builder)]


def _for_demand(network: IntegerNetwork, builder: Builder, options: Options, demand: Demand) -> Design:
    ladders = ladders_for(demand, builder, options, _least_interval(builder))
    designs = [design for ladder in ladders if (design := ladder.slowest_that_meets(demand)) and has_room(design)]
    if not designs:
        most = most_multipliers(builder.target.part)
        designs = _fastest_designs(network, builder, options)
        designs += [fastest_that_fits(ladder.fastest_within, most) for ladder in ladders]
    return min(designs, key=lambda design: demand.rank(estimate(design)))


def _wired(network: IntegerNetwork, builder: Builder) -> list[Design]:
    """The design with every weight wired in, if it fits."""
    if not _may_be_wired(builder.graph, builder.target.part):
        return []
    options = _options(builder, _budget(network, FULL)[1])
    if not estimate(_within(replace(builder, effort=Effort(is_rough=True)), options, None)).fits:
        return []
    design = _within(builder, options, None)
    return [design] if estimate(design).fits else []


def _may_be_wired(graph: Graph, part: Part) -> bool:
    """Each weight takes several LUTs."""
    return 2 * sum(int(np.count_nonzero(dot.matrix)) for dot in graph.weighted_sums) < part.lut


def _budget(network: IntegerNetwork, multipliers: Any) -> tuple[int | None, dict[str, int | str]]:
    """The argument replaces the model scope of the configuration, or by name the scope of a layer."""
    layers = [node.layer for node in network.graph.weighted_sums]
    looped = {node.layer for node in network.graph.loops}
    named = multipliers if isinstance(multipliers, Mapping) else {}
    with located("multipliers"):
        budget = None if isinstance(multipliers, Mapping) else parse_setting("multipliers", multipliers)
        by_layer: dict[str, int | str] = dict.fromkeys(layers, FULL) if budget == FULL else {}
        by_layer |= {name: own for name, own, is_specific in network.multipliers if is_specific or not budget}
        for name, value in named.items():
            parts = [layer for layer in layers if network.owner_of(layer) == name]
            if name in layers:
                parts = [layer for layer in parts if layer in looped]
            else:
                check_choice("layer with weights", name, list(map(network.owner_of, layers)))
            by_layer |= dict.fromkeys(parts or [name], parse_setting("multipliers", value))
    if isinstance(budget, int):
        return budget, by_layer
    free = sum(not by_layer.get(layer) for layer in layers)
    # Once some layers are set, the others keep up with them.
    if free < len(layers) or budget:
        return None, by_layer
    return _default_budget(network, free), by_layer


def _default_budget(network: IntegerNetwork, weighted_layers: int) -> int:
    products = sum(dot.result.size * len(dot.matrix) for dot in network.graph.weighted_sums)
    budget = min(products // _PRODUCTS_A_MULTIPLIER + 1, max(_MOST_BY_DEFAULT, 2 * weighted_layers))
    # These cannot do without a multiplier, so theirs come on top.
    for node in network.graph.nodes:
        if isinstance(node, Rescale | MatMul) or (isinstance(node, Multiply) and node.layer in network.inner_layers):
            budget += any(folding.multipliers for folding in foldings_of(node, Target.of()))
    return budget
