"""What the parts of one family have in common."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple


class Styles(NamedTuple):
    """The attribute values with which the family's own tools put a memory in block RAM, or in logic."""

    block_ram: str
    block_rom: str
    ram: str
    rom: str


class LutRam(NamedTuple):
    depth: int
    luts_a_bit: float  # For one bit of a word, with a port to write and one to read.


class Costs(NamedTuple):
    """LUTs for one bit of each kind of logic. `benchmarks/estimates.py --fit` finds them."""

    adder: float
    gate: float
    rom: float  # For as many bits as one LUT holds.
    product: float  # For each pair of operand bits, in a multiplier that has no DSP block.


class Delays(NamedTuple):
    """In nanoseconds, with wires, on the slowest speed grade. `benchmarks/adder_delays.py` fits Lattice's."""

    stage: float  # Out of a register, through a skid, and into the next.
    adder: float  # For each of several in a row.
    carry: float  # For each bit of the widest.
    # An adder of a large layer takes this times the root of the layer's signed digits, since wires span its area.
    wire: float = 0


@dataclass(frozen=True)
class Family:
    name: str  # Gowin's families share one, since the same tools serve them all.
    title: str
    tool: str  # Whose scripts a design gets.
    styles: Styles
    lut_inputs: int
    costs: Costs
    delays: Delays
    lut_ram: LutRam | None
    block_name: str
    block_shapes: tuple[tuple[int, int], ...]  # The depths and widths of the smallest block RAM.
    block_worth: int  # In LUTs: a memory that would take more for each block goes into block RAM.
    dsp_bits: tuple[int, int] | None  # The widest signed operands.
    least_dsp_product: int  # Tools make a product of fewer bits in logic.
    shallow_mhz: float  # Up to this clock, the shallow pipeline will do.
    usual_mhz: float  # The default clock.
    top_mhz: float  # No design of ours is likely to pass this.
    dsp_accumulates: bool = True  # With the tools that we can measure.
    dsp_holds_product: bool = True  # Likewise. Otherwise its register is made of flip-flops.
    block_share: float = 1  # Of the block that data sheets count.
    lone_flops: float = 0  # The share of flip-flops that take up a LUT's cell without using the LUT.
    chain_ends: float = 0  # The cells that placing takes to enter and leave an adder's carry chain.
    # The share of the LUTs up to which `fit` adds products in logic. A fuller part may route, but below its clock.
    dense_share: float = 0.85
    dsp_pairs_bytes: bool = False  # A block can make two products of bytes, in a mode that no tool infers.
    half_dsp_bits: int = 0  # The tools give a product of operands up to this width half of a block.

    def dsps_for(self, a_bits: int, b_bits: int) -> float:
        """The DSP blocks that the tools give a product of signed operands."""
        narrow, wide = sorted((a_bits, b_bits))
        if not self.dsp_bits or narrow < 2 or narrow + wide < self.least_dsp_product:
            return 0
        if wide <= self.half_dsp_bits:
            return 0.5
        most_wide, most_narrow = self.dsp_bits
        along = 1 + math.ceil(max(wide - most_wide, 0) / (most_narrow - 1))
        return along * math.ceil((narrow - 1) / (most_narrow - 1))


def _shapes(least_depth: int, *widths: int) -> tuple[tuple[int, int], ...]:
    return tuple((least_depth << step, width) for step, width in enumerate(widths))


_SHAPES_18K = _shapes(512, 36, 18, 9, 4, 2, 1)
_WITHOUT_LUT_RAM = Styles("block_ram", "block_rom", "registers", "logic")  # For Synplify, and Gowin's own tool.

XC7 = Family(
    name="xc7",
    title="7 series",
    tool="vivado",
    styles=Styles("block", "block", "distributed", "distributed"),
    lut_inputs=6,
    costs=Costs(0.71, 0.99, 1.55, 1.2),
    delays=Delays(2.2, 1.7, 0.03),
    lut_ram=LutRam(64, 1.33),
    block_name="36 Kbit",
    block_shapes=_SHAPES_18K,
    block_worth=128,
    dsp_bits=(25, 18),
    least_dsp_product=9,
    shallow_mhz=125,
    usual_mhz=100,
    top_mhz=350,
    block_share=0.5,
)
ULTRASCALE = replace(
    XC7,
    name="xcup",
    title="UltraScale+",
    delays=Delays(1.0, 0.8, 0.015),
    dsp_bits=(27, 18),
    shallow_mhz=250,
    top_mhz=650,
)
ECP5 = Family(
    name="ecp5",
    title="ECP5",
    tool="diamond",
    styles=Styles("block_ram", "block_rom", "distributed", "logic"),
    lut_inputs=4,
    costs=Costs(1.16, 1.19, 1.8, 2.2),
    delays=Delays(3.3, 2.6, 0.05, 0.075),
    lut_ram=LutRam(16, 1.5),
    block_name="18 Kbit",
    block_shapes=_SHAPES_18K,
    block_worth=200,
    dsp_bits=(18, 18),
    least_dsp_product=4,
    dsp_accumulates=False,
    dsp_holds_product=False,
    shallow_mhz=60,
    usual_mhz=100,
    top_mhz=220,
    chain_ends=6,
    dense_share=0.7,
)
ICE40 = Family(
    name="ice40",
    title="iCE40 LP and HX",
    tool="icecube",
    styles=_WITHOUT_LUT_RAM,
    lut_inputs=4,
    costs=Costs(1.09, 0.85, 1.54, 2.2),
    delays=Delays(3.7, 2.4, 0.15),
    lut_ram=None,
    block_name="4 Kbit",
    block_shapes=_shapes(256, 16, 8, 4, 2),
    block_worth=100,
    dsp_bits=None,
    least_dsp_product=0,
    shallow_mhz=50,
    usual_mhz=50,
    top_mhz=130,
    lone_flops=0.6,
    chain_ends=3,
)
ICE40_UP = replace(
    ICE40,
    name="ice40up",
    title="iCE40 UltraPlus",
    tool="radiant",
    delays=Delays(9.5, 6.5, 0.3),
    dsp_bits=(16, 16),
    least_dsp_product=11,
    dsp_pairs_bytes=True,
    shallow_mhz=16,
    usual_mhz=24,
    top_mhz=50,
)
# No tool here maps to the families below, so each has the costs of the measured one that is most like it.
CYCLONE_4 = replace(
    ICE40,
    name="cyclone4",
    title="Cyclone IV and 10 LP",
    tool="quartus",
    styles=Styles("M9K", "M9K", "logic", "logic"),
    block_name="M9K",
    block_shapes=_shapes(256, 36, 18, 9, 4, 2, 1),
    dsp_bits=(18, 18),
    least_dsp_product=9,
    shallow_mhz=70,
    usual_mhz=100,
    top_mhz=200,
)
CYCLONE_5 = replace(
    XC7,
    name="cyclone5",
    title="Cyclone V",
    tool="quartus",
    styles=Styles("M10K", "M10K", "MLAB", "logic"),
    lut_ram=LutRam(32, 1),
    block_name="M10K",
    block_shapes=_shapes(256, 40, 20, 10, 5, 2, 1),
    dsp_bits=(19, 18),
    shallow_mhz=80,
    top_mhz=250,
    block_share=1,
)
GOWIN = replace(
    ECP5,
    name="gowin",
    title="Gowin GW1N-9 and GW2A",
    tool="gowin",
    styles=Styles("block_ram", "block_rom", "distributed_ram", "distributed_rom"),
    half_dsp_bits=9,
    lone_flops=ICE40.lone_flops,  # A flip-flop is fed through its LUT here too.
    shallow_mhz=40,
    usual_mhz=50,
)
GW1N_4 = replace(GOWIN, title="Gowin GW1N-4", styles=_WITHOUT_LUT_RAM, lut_ram=None)
GW1N_1 = replace(GW1N_4, title="Gowin GW1N-1", dsp_bits=None)
GW1NZ = replace(GOWIN, title="Gowin GW1NZ", dsp_bits=None)
GW5A = replace(GW1N_1, title="Gowin GW5A")  # It has DSP blocks, but Yosys maps nothing to them.
# By their keys in parts.csv.
FAMILIES = {family.name: family for family in (XC7, ULTRASCALE, CYCLONE_4, CYCLONE_5, ECP5, ICE40, ICE40_UP, GOWIN)}
FAMILIES |= {"gw1n1": GW1N_1, "gw1nz": GW1NZ, "gw1n4": GW1N_4, "gw5a": GW5A}
