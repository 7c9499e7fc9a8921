"""Chooses the back end for a request, and says what to change if no design fits."""

from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from fxnn._support.diagnostics import Option, note
from fxnn._support.errors import CheckError, FxnnError, warn
from fxnn.graph.graph import first_of
from fxnn.graph.primitives import Softmax
from fxnn.hardware.demands import Demand, is_fit
from fxnn.hardware.figures import Estimate
from fxnn.hardware.fitting import misfit_needs, remedy_for_misfit, stop_at_misfit, stop_at_shortfall
from fxnn.hardware.targets.target import Target
from fxnn.model.frames import has_large_frames
from fxnn.network.quantized import QuantizedNetwork
from fxnn.vhdl_gen.backends.interface import Request
from fxnn.vhdl_gen.backends.registry import FIRST_CHOICE, LAST_RESORT, find_backend
from fxnn.vhdl_gen.boards.board import known_boards

_NAMES = {FIRST_CHOICE: "a dataflow design", LAST_RESORT: "an NPU"}
_FEWER_PIXELS = "Use fewer --pixels-per-cycle, fewer --weight-bits, or a larger part."


class Planned(NamedTuple):
    architecture: str
    plan: Any
    figures: Estimate


def planned(request: Request, architecture: str | None, force: bool) -> Planned:
    """With no `architecture`, it is the first choice if any such design fits, and else the last resort."""
    if request.demand:
        return _for_demand(request, request.demand, architecture, force)
    try:
        first = _planned(request, architecture or FIRST_CHOICE)
    except CheckError as error:
        advice = _first_choice_advice(request) if architecture == LAST_RESORT else ""
        raise CheckError(f"{error}{advice or _board_advice(request)}") from error
    if first.figures.fits or not request.target.is_named:
        return first
    has_budget = (request.multipliers is not None and not is_fit(request.multipliers)) or bool(
        request.network.multipliers
    )
    nearest = _planned(replace(request, multipliers="fit"), first.architecture).figures if has_budget else first.figures
    remedy = _FEWER_PIXELS if request.shell.pixels_per_cycle else remedy_for_misfit(nearest)
    if not (architecture or nearest.fits or request.shell.is_video or request.shell.pixels_per_cycle):
        try:
            second = _planned(request, LAST_RESORT)
        except FxnnError as error:
            remedy += f" Nor can it be an NPU on this part, with these options: {error}"
        else:
            needs = misfit_needs(nearest, request.target.part)
            cause = (
                f"A dataflow design does not fit the {request.target.part.name}: it needs {needs}. So this is an NPU"
            )
            cause += "." if request.has_serial_link else ", which needs a memory on AXI4."
            warn(note("npu-chosen", cause, "To choose, give {}.", Option("architecture")))
            return second
    stop_at_misfit(first.figures, request.target.part, remedy + ("" if nearest.fits else _board_advice(request)), force)
    return first


def _for_demand(request: Request, demand: Demand, architecture: str | None, force: bool) -> Planned:
    """The smallest design that meets it, of any architecture that can serve the request."""
    found, refusals = [], []
    for each in [architecture] if architecture else [FIRST_CHOICE, LAST_RESORT]:
        try:
            found.append(_planned(request, each))
        except FxnnError as error:
            refusals.append(error)
    if not found:
        raise refusals[0]
    best, part = min(found, key=lambda each: demand.rank(each.figures)), request.target.part
    if not best.figures.fits:
        stop_at_misfit(best.figures, part, remedy_for_misfit(best.figures) + _board_advice(request), force)
    elif not demand.is_met_by(best.figures):
        remedy = _remedy_for_shortfall(request, demand, best.figures)
        stop_at_shortfall(best.figures, demand, part, _NAMES.get(best.architecture, "a design"), remedy, force)
    if best.architecture == LAST_RESORT and not architecture:
        cause = "This is an NPU, since no dataflow design on this part serves as well"
        cause += "." if request.has_serial_link else ". It needs a memory on AXI4."
        warn(note("npu-chosen", cause, "To choose, give {}.", Option("architecture")))
    return best


def _remedy_for_shortfall(request: Request, demand: Demand, figures: Estimate) -> str:
    if request.microphone:
        return (
            "It cannot keep up with the microphone. Use a longer --hop, fewer frames, a faster clock or a larger board."
        )
    if demand.is_held_back_by_link(figures):
        return "The board's link to the host limits the rate. Ask for less, or give --part in place of --board."
    network = request.network
    limited = {name for name, _, is_specific in network.multipliers if is_specific}
    slowest = {each.layer for each in figures.layers if each.interval_cycles == figures.interval_cycles}
    for name, nodes in network.graph.layers.items():
        if name in slowest and name in limited:
            return f"Layer {name!r} is the slowest, and the configuration limits its multipliers. Raise that limit."
        if name in slowest and first_of(nodes, Softmax):
            return f"The softmax {name!r} is the slowest layer. Leave it out with --output logits or --output class."
    if isinstance(network, QuantizedNetwork) and has_large_frames(network.model):
        return "For video, give --pixels-per-cycle in place of a rate, with a faster clock or a larger part if need be."
    return "Ask for less, or use fewer --bits, a faster clock or a larger part."


def _planned(request: Request, architecture: str) -> Planned:
    backend = find_backend(architecture)
    plan = backend.plan(request)
    return Planned(architecture, plan, backend.estimate(plan))


def _first_choice_advice(request: Request) -> str:
    with suppress(FxnnError):
        if _planned(replace(request, multipliers="fit"), FIRST_CHOICE).figures.fits:
            return f" It fits this part with --architecture {FIRST_CHOICE}."
    return ""


def _board_advice(request: Request) -> str:
    """The smallest known board on which the network has just been compiled."""
    plain = replace(request, multipliers=None, reloadable=False, substitutes=(), weights_in_files=False, demand=None)
    for board in sorted(known_boards(), key=lambda board: board.part.lut) if not request.microphone else ():
        if board.zynq_preset and request.network.is_stream:
            continue
        target = Target.of(board.part.code, board.clock_mhz)
        try:
            other = replace(plain, target=target, memory=board.memory, has_serial_link=not board.zynq_preset)
            figures = _planned(other, LAST_RESORT).figures
        except CheckError:
            continue
        except FxnnError:
            break
        milliseconds = figures.interval_cycles / board.clock_mhz / 1000
        return f" It runs on an NPU in {milliseconds:,.3g} ms with --board {board.name} --architecture {LAST_RESORT}."
    return ""
