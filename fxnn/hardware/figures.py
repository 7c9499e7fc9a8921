"""What is estimated of a design, and how it reads."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from fxnn._support.tables import Table, as_html, shown
from fxnn.hardware.targets.parts import RESOURCES


@dataclass(frozen=True, kw_only=True, repr=False)
class Estimate:
    """The cycles and the resources of a design, or of one of its `layers`, in the cells of its `part`.

    On an NPU the layers share all cells, so they have none of their own.

    Attributes:
        latency_cycles: The cycles from a sample's first value, offered to the idle design, to its last result.
        interval_cycles: The initiation interval, which is the cycles from one sample to the next.
        lut: The LUTs, beside the flip-flops `ff` and the `dsp` blocks.
        bram: The block RAMs, as the part's data sheet counts them. For Xilinx those have 36 Kbit, and come in halves.
        multipliers: The products that it can make in a cycle.
        adders: The two-operand adders in its sums of products, those of the biases included.
        use: The share of the part's "lut", "ff", "dsp" and "bram" that it takes. This and `fits` are None for a layer
            and for an unknown part.
        samples_per_second: The throughput, in which a stream's sample is one step. On a board it counts the link to the
            host, and `limited_by` names the slower of the "link" and the "core".
        waiting: The share of the cycles in which an NPU waits for memory.
    """

    layer: str | None = None
    latency_cycles: int | None = None
    interval_cycles: int
    multipliers: int
    dsp: int
    memory_bits: int
    bram: float
    lut: int = 0
    ff: int = 0
    adders: int = 0
    part: str | None = None
    clock_mhz: float | None = None
    use: dict[str, float] | None = field(default=None, hash=False)
    fits: bool | None = None
    samples_per_second: float | None = None
    limited_by: str | None = None
    waiting: float | None = None
    layers: tuple["Estimate", ...] = ()

    def __repr__(self) -> str:
        cycles = f"latency {self.latency_cycles:,} cycles, " if self.latency_cycles is not None else ""
        cycles += f"initiation interval {self.interval_cycles:,}"
        cells = f"{self.lut:,} LUTs, {self.dsp:,} DSP, {self.bram:g} block RAM"
        if self.fits is False:
            cells += ", too large"
        return f"<fxnn.Estimate for {self.layer or self.part!r}: {cycles}, {cells}>"

    def _repr_html_(self) -> str:
        return as_html([hardware_table(self), self.part and use_line(self)])


def hardware_table(total: Estimate) -> Table:
    columns: dict[str, Callable[[Estimate], Any]] = {
        "layer": lambda part: part.layer or "in all",
        "done in cycle": lambda part: shown(part.latency_cycles, ","),
        "busy cycles": lambda part: f"{part.interval_cycles:,}",
        "multipliers": lambda part: part.multipliers and f"{part.multipliers:,}",
        "adders": lambda part: part.adders and f"{part.adders:,}",
        "memory bits": lambda part: part.memory_bits and f"{part.memory_bits:,}",
        "LUTs": lambda part: f"{part.lut:,}",
        "flip-flops": lambda part: f"{part.ff:,}",
        "DSP": lambda part: part.dsp and f"{part.dsp:,}",
        "block RAM": lambda part: part.bram and f"{part.bram:g}",
    }
    if total.waiting is not None:
        columns = {title: columns[title] for title in ("layer", "done in cycle")}
        columns["cycles"] = lambda part: f"{part.interval_cycles:,}"
        columns["waiting for memory"] = lambda part: shown(part.waiting, ".0%")
    return Table.of([*total.layers, total], columns, 1)


def rounded(figure: float) -> str:
    """To three digits, or to whole numbers if it has more."""
    return f"{figure:,.0f}" if figure >= 100 else f"{figure:.3g}"


def use_line(figures: Estimate) -> str:
    assert figures.use
    shares = ", ".join(f"{share:.0%} of the {RESOURCES[key]}" for key, share in figures.use.items() if share)
    return f"By these estimates it {'fits' if figures.fits else 'does not fit'} the {figures.part}: {shares}."
