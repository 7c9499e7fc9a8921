"""Finds the fastest design that a part holds, and says what to change if it holds none."""

from collections.abc import Callable

from fxnn._support.diagnostics import Option, doubt, ruin
from fxnn._support.errors import CheckError, warn
from fxnn.hardware.demands import Demand
from fxnn.hardware.design import Design
from fxnn.hardware.estimates import estimate, overuse
from fxnn.hardware.figures import Estimate
from fxnn.hardware.targets.parts import RESOURCES, Part, known_parts

_LEAST_LUTS_A_MULTIPLIER, _MOST_PRODUCTS_A_DSP = 16, 6
_STEP_FOR_MEMORY = 0.85  # Block RAM does not fall steadily with the budget, so the budgets below are tried in turn.
_HOPELESS = 1.5  # If the design with the fewest multipliers overfills the part so far, no other is tried.


def most_multipliers(part: Part) -> int:
    return part.dsp * _MOST_PRODUCTS_A_DSP + part.lut // _LEAST_LUTS_A_MULTIPLIER


def overuse_of(design: Design) -> dict[str, float]:
    """As `overuse`, for a design whose size fxnn chooses. Products in logic must leave it room to meet its clock."""
    figures = estimate(design)
    over = overuse(figures)
    if design.has_spilled and figures.use:
        over["lut"] = max(over["lut"], figures.use["lut"] / design.target.family.dense_share)
    return over


def has_room(design: Design) -> bool:
    return max(overuse_of(design).values()) <= 1


def fastest_that_fits(build: Callable[[int], Design], budget: int) -> Design:
    """Within a budget of multipliers. If no design fits, it is the one that comes nearest."""
    misfits: list[tuple[float, Design]] = []
    too_many = budget + 1
    while True:
        design = build(budget)
        figures, over = estimate(design), overuse_of(design)
        if max(over.values()) <= 1:
            break
        if not misfits and budget > 1 and max(overuse_of(smallest := build(1)).values()) > _HOPELESS:
            return smallest
        misfits.append((round(max(over.values()), 1), design))
        if budget == 1 or figures.multipliers > budget:
            return min(misfits, key=lambda pair: pair[0])[1]
        shrinking = 1 / max(over["lut"], over["ff"], over["dsp"])
        too_many = figures.multipliers
        budget = max(min(int(too_many * (shrinking if shrinking < 1 else _STEP_FOR_MEMORY)), too_many - 1), 1)
    # The last step may have passed over faster designs that fit.
    while too_many - budget > 1:
        middle = (budget + too_many) // 2
        between = build(middle)
        if has_room(between):
            budget, design = middle, between
        else:
            too_many = middle
    return design


def remedy_for_misfit(smallest: Estimate) -> str:
    """`smallest` is the fastest design that fits or, if none does, the nearest."""
    if smallest.fits:
        return (
            f"--multipliers fit gives one that does, with {smallest.multipliers:,} multipliers and an initiation "
            f"interval of {smallest.interval_cycles:,} cycles."
        )
    cure = "a model with fewer layers" if overuse(smallest)["dsp"] > 1 else "fewer --bits"
    return f"Fewer multipliers cannot help with that. Use {cure}, or a larger part."


def stop_at_misfit(figures: Estimate, part: Part, remedy: str, force: bool) -> None:
    """Raises a CheckError for a design that does not fit. If it is forced, that is only a doubt."""
    cause = f"The design does not fit the {part.name}: it needs {misfit_needs(figures, part)}."
    sisters = (other for other in known_parts() if other.family.name == part.family.name)
    larger = (other for other in sisters if _holds(other, figures, part))
    if roomy := min(larger, key=lambda other: other.lut, default=None):
        remedy += f" The {roomy.name} would hold this one."
    if not force:
        raise CheckError(ruin("does-not-fit", cause, f"{remedy} To write it all the same, use {{}}.", Option("force")))
    warn(doubt("does-not-fit", cause, remedy))


def stop_at_shortfall(figures: Estimate, demand: Demand, part: Part, kind: str, remedy: str, force: bool) -> None:
    """Likewise for a design that is too slow, and is the nearest that the part holds."""
    cause = (
        f"No design was found that gives {demand.text()} on the {part.name} at {figures.clock_mhz:g} MHz. "
        f"The nearest is {kind} with {demand.text(figures)}."
    )
    if not force:
        raise CheckError(ruin("too-slow", cause, f"{remedy} To write the nearest, use {{}}.", Option("force")))
    warn(doubt("too-slow", cause, remedy))


def misfit_needs(figures: Estimate, part: Part) -> str:
    return "; ".join(_need(figures, part, key) for key, share in overuse(figures).items() if share > 1)


def _need(figures: Estimate, part: Part, key: str) -> str:
    assert figures.use
    if key in ("lut", "ff"):
        need = f"about {figures.use[key]:.0%} of its {RESOURCES[key]}"
        return f"{need}, too many to route" if figures.use[key] <= 1 else need
    return f"{getattr(figures, key):,g} {RESOURCES[key]}, of {getattr(part, key):,}"


def _holds(other: Part, figures: Estimate, part: Part) -> bool:
    return all(share * (getattr(part, key) or 0.5) <= getattr(other, key) for key, share in overuse(figures).items())
