"""Runs fxnn_shared_products on every value of its operands, as GHDL synthesizes it, in Verilator."""

from typing import NamedTuple

import jinja2
from support import run_tool

from fxnn.hardware.blocks.products.packing import Factors, logic_stages, packing_for
from fxnn.hardware.targets.families import FAMILIES
from fxnn.vhdl_gen.emit.rendering import block_files
from fxnn.vhdl_gen.tools.netlist import mended

# A counter gives the operands. Each case compares its products with plain ones, of the count some cycles before.
_TOP = jinja2.Template("""
library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;
use work.fxnn_pkg.all;

entity proof is
  port (clk : in std_logic; count : in unsigned(31 downto 0);
        wrong : out std_logic_vector({{ cases | length - 1 }} downto 0));
end entity proof;

architecture rtl of proof is
  constant ALWAYS : std_logic_vector(1 to 8) := (others => '1');
begin
{% for case in cases %}
  case{{ loop.index0 }} : block
    constant A : positive := {{ case.factors.x_width }};
    constant W : positive := {{ case.factors.weight_width }};
    constant N : positive := {{ case.products }};
    signal operands, earlier : std_logic_vector(31 downto 0);
    signal products, plain   : std_logic_vector(N * (A + W) - 1 downto 0);
  begin
    operands <= std_logic_vector(count);
    earlier  <= std_logic_vector(count - {{ case.stages - 1 }});
    tested : entity work.fxnn_shared_products
      generic map (N, A, {{ case.factors.x_signed }}, W, {{ case.dsps }}, N, {{ case.spacing }}, {{ case.stages }})
      port map (clk, ALWAYS(1 to {{ case.stages }}),
                operands(A - 1 downto 0), operands(A + N * W - 1 downto A), products);
    each : for k in 0 to N - 1 generate
      plain((k + 1) * (A + W) - 1 downto k * (A + W)) <= std_logic_vector(wrapped(
        lane_of(earlier, 0, A, {{ case.factors.x_signed }}) *
        signed(earlier(A + (k + 1) * W - 1 downto A + k * W)), A + W));
    end generate each;
    wrong({{ loop.index0 }}) <= to_logic(products /= plain);
  end block;
{% endfor %}
end architecture rtl;
""")
_MAIN = """
#include <cstdio>
#include "Vproof.h"
int main() {
  Vproof top;
  unsigned long wrong = 0;
  for (unsigned count = 0; count < (1u << %d) + 8; ++count) {
    top.count = count;
    top.clk = 0, top.eval();
    top.clk = 1, top.eval();
    if (count >= 8) wrong |= top.wrong;
  }
  printf("%%lu", wrong);
}
"""
MOST_AT_ONCE = 64


class Case(NamedTuple):
    factors: Factors
    products: int
    spacing: int
    dsps: int = 1

    @property
    def stages(self):
        return 3 if self.dsps else logic_stages(self.factors.weight_width)

    @property
    def operand_bits(self):
        return self.factors.x_width + self.products * self.factors.weight_width


def all_packings():
    """Every way that any family puts several products into a multiplier, with what may be left over for a last one."""
    cases = set()
    for factors in (Factors(x, signed, w) for x in range(2, 19) for signed in (False, True) for w in range(2, 19)):
        for packing in {packing_for(factors, sharers, each) for each in FAMILIES.values() for sharers in range(2, 11)}:
            cases |= {Case(factors, *packing)} if packing.products > 1 else set()
            cases |= {Case(factors, rest, factors.product_width) for rest in range(2, packing.products)}
    return sorted(cases, key=lambda case: (case.operand_bits, case))


def wrong_among(cases, folder):
    assert 0 < len(cases) <= MOST_AT_ONCE
    sources = b"".join(block_files(["fxnn_shared_products"]).values())
    (folder / "proof.vhd").write_bytes(sources + _TOP.render(cases=cases).encode())
    printed = run_tool(folder, "ghdl", "--synth", "--std=08", "--out=verilog", "proof.vhd", "-e", "proof")
    (folder / "proof.v").write_text(
        mended(printed[printed.index("module ") : printed.rindex("endmodule")] + "endmodule")
    )
    (folder / "main.cpp").write_text(_MAIN % max(case.operand_bits for case in cases))
    options = ["--cc", "--exe", "--build", "-O3", "-Wno-fatal", "-Wno-lint", "--top-module", "proof", "-o", "../proof"]
    run_tool(folder, "verilator", *options, "proof.v", "main.cpp")
    wrong = int(run_tool(folder, "./proof"))
    return [case for number, case in enumerate(cases) if wrong >> number & 1]
