"""On-chip learning: accuracy against the number format, speed, and the long hardware runs. Name parts, or run all."""

import runpy
import sys
import tempfile
from functools import cache, partial
from pathlib import Path

import numpy as np
from common import SHARED, best_times

from fxnn import learning
from fxnn.learning.backpropagation.machine import Machine
from fxnn.learning.backpropagation.precision import Precision
from fxnn.learning.rules import reference as kernel_reference
from fxnn.vhdl_gen.emit.rendering import block_files, publish_design
from fxnn.vhdl_gen.tools.synthesis import synthesize
from fxnn.vhdl_gen.tools.verification import verify

LANES = 4
# The kernel has more ports than the chip has pins, so its inputs are shifted in, and its counters out.
HARNESS = f"""library ieee; use ieee.std_logic_1164.all;
entity harness is port (clk, rst, bit_in : in std_logic; bit_out : out std_logic); end;
architecture rtl of harness is
  signal i : std_logic_vector({129 * LANES + 39} downto 0);
  signal o, shifted : std_logic_vector(255 downto 0);
  signal valid : std_logic;
begin
  kernel : entity work.fxnn_count_conditional generic map ({LANES}) port map (clk, rst, i(36 downto 0), i(37), open,
    i({128 * LANES + 39} downto 40), i(i'high downto {128 * LANES + 40}), i(38), valid, i(39), o);
  i <= i(i'high - 1 downto 0) & bit_in when rising_edge(clk);
  shifted <= (o and (o'range => valid)) xor (shifted(254 downto 0) & '0') when rising_edge(clk);
  bit_out <= shifted(255);
end;
"""


@cache
def kanji() -> list[tuple[np.ndarray, ...]]:
    example = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "kanji" / "make_data.py"))
    parts = ("TRAINING_FONTS", 100, 0), ("TEST_FONTS", 50, 1)
    return [tuple(example["make"](example[fonts], sets, seed).values()) for fonts, sets, seed in parts]


def accuracy() -> None:
    mnist = np.load(SHARED / "data" / "mnist_test.npz")
    halves = [(mnist["x"][start::2] / 255, mnist["y"][start::2]) for start in (0, 1)]
    for name, (training, test) in (("kanji", kanji()), ("MNIST", halves)):
        for precision in ("float64", "e7m16", "e5m10", "e5m6", "s24/14", "s16/11"):
            run = learning.backprop(*training, test=test, precision=precision, epochs=15)
            print(f"{name}, {precision}: {run.accuracy:.2%}", flush=True)


def speed() -> None:
    machine, random = Machine.seeded(Precision.of("e7m16"), (768, 34, 17), 0.1, 0.5, 8, 0), np.random.default_rng(0)
    (seconds,) = best_times(partial(machine.run, random.random((1700, 768)), np.tile(np.eye(17), (100, 1))), rounds=5)
    print(f"e7m16 at 768-34-17: {1700 * 26690 / seconds / 1e6:.0f} million connection updates a second")
    columns = [*random.integers(2, size=(3, 10_000_000), dtype=np.int32), random.random(10_000_000, np.float32)]
    setting = kernel_reference.Setting(1, 0, int(np.float32(0.5).view(np.int32)))
    ours, plain = best_times(
        partial(learning.count_conditional, "count_coverage", columns, ">", 0.5),
        partial(kernel_reference.count_conditional, setting, [column.view(np.int32) for column in columns]),
    )
    print(f"count coverage: {10 / ours:,.0f} million elements a second, {plain / ours:.1f}× numpy")


def kernel_clock() -> None:
    with tempfile.TemporaryDirectory() as folder:
        files = block_files(["fxnn_count_conditional"]) | {"harness.vhd": HARNESS.encode()}
        publish_design(
            Path(folder), files, {"top": "harness", "testbench": None, "sources": [*files], "bench": []}, False
        )
        print(f"count kernel, {LANES} elements a cycle: {synthesize(Path(folder), 'ice40', route=True)}")


def machine_in_ghdl() -> None:
    with tempfile.TemporaryDirectory() as folder:
        learning.backprop(*kanji()[0], epochs=1).emit(folder, units=9)
        print(f"768-34-17 on 9 units: {verify(Path(folder))}")


def machine_in_yosys() -> None:
    with tempfile.TemporaryDirectory() as folder:
        learning.backprop(np.eye(16), np.arange(16) % 2, hidden=4, epochs=1).emit(folder, units=1)
        print(f"16-4-2 on one unit: {synthesize(Path(folder))}")


if __name__ == "__main__":
    for part in (accuracy, speed, kernel_clock, machine_in_ghdl, machine_in_yosys):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
