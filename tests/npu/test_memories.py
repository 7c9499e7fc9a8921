"""Each memory's adapter, against a model that others wrote."""

import importlib.metadata
import re

import numpy as np
import pytest
from cocotb_tools.check_results import get_results
from cocotb_tools.runner import get_runner
from npus import cramp
from support import DEMO, ROOT, SAMPLES, cli, cli_json, layer, model_of, need, quantize, run_tool, source_names

import fxnn
from fxnn.vhdl_gen.boards import lines

pytestmark = pytest.mark.filterwarnings("ignore::fxnn.FxnnWarning")
FLASH = """module int8_top_memory #(parameter FILE_NAME = "", BYTES = 0, OFFSET = 0, DUMMY_CYCLES = 0, PERIOD_PS = 0,
  WAKE_PS = 0, REST_PS = 0)
  (input clk, flash_cs_n, flash_pulse, input [3:0] flash_out, flash_drives, output [3:0] flash_in);
  wire [3:0] pins;
  bufif1 drivers[3:0] (pins, flash_out, flash_drives);
  assign flash_in = pins;
  spiflash chip (flash_cs_n, ~clk & flash_pulse, pins[0], pins[1], pins[2], pins[3]);
endmodule
"""
SDRAM = """module m_top_memory #(parameter FILE_NAME = "", BYTES = 0, BEAT_BYTES = 0, ROW_BITS = 0, COLUMN_BITS = 0,
  PERIOD_PS = 0, RCD_PS = 0, RP_PS = 0, RAS_PS = 0, RFC_PS = 0, REFRESH_PS = 0, POWER_UP_PS = 0) (
  input clk, sdram_drives, input [2:0] sdram_command, input [1:0] sdram_bank, sdram_mask, input [12:0] sdram_address,
  input [15:0] sdram_out, output [15:0] sdram_in);
  litedram chip (.sys_clk(~clk), .sys_rst(1'b0), .cs_n(1'b0), .ras_n(sdram_command[2]), .cas_n(sdram_command[1]),
    .we_n(sdram_command[0]), .bank(sdram_bank), .address(sdram_address), .wrdata_mask(sdram_mask),
    .wrdata(sdram_drives ? sdram_out : 16'hDEAD), .rddata(sdram_in));
endmodule
"""
C_GLUE = """#include <stdint.h>
static uint32_t (*reader)(int);
static void (*writer)(int, uint32_t);
void connect(uint32_t (*read)(int), void (*write)(int, uint32_t)) { reader = read; writer = write; }
#define NPU_READ(npu, index) ((void)(npu), reader(index))
#define NPU_WRITE(npu, index, value) writer(index, value)
#include "rtl/m_npu.c"
"""


def board_with(folder, name, key, line):
    text = (ROOT / "vhdl_gen" / "boards" / "known" / f"{name}.yaml").read_text()
    (folder / "board.yaml").write_text(text.replace(f"\n{key}:\n", f"\n{key}:\n  {line}\n"))
    return folder / "board.yaml"


def spilling_network(folder, length=130):
    """A cramped core keeps its activations outside."""
    random = np.random.default_rng(0)
    options = {"filters": 9, "kernel_size": [3], "padding": "same", "use_bias": False}
    taps = [layer("Conv1D", random.normal(size=(3, n, 9)), name=f"c{n}", **options) for n in (3, 9)]
    x = random.normal(size=(40, length, 3))
    return quantize(model_of(folder, (length, 3), *taps), x, bits=8), x


@pytest.mark.parametrize(("dummy_cycles", "is_right"), [(8, True), (4, False)])
@pytest.mark.long_after(1)
def test_the_flash_with_picosocs_model(tmp_path, dummy_cycles, is_right):
    """That model has eight dummy cycles."""
    need("ghdl", "iverilog")
    board, rtl = board_with(tmp_path, "icebreaker", "flash", f"dummy_cycles: {dummy_cycles}"), tmp_path / "rtl"
    fxnn.generate(quantize(SAMPLES / "int8.tflite"), rtl, board=board, architecture="npu", language="verilog")
    bench = (rtl / "int8_tb.v").read_text()
    (rtl / "int8_tb.v").write_text(bench[: bench.index("module int8_top_memory")] + FLASH)
    (rtl / "firmware.hex").write_text("@100000\n" + (rtl / "int8_image.bin").read_bytes().hex("\n"))
    package = importlib.metadata.distribution("pythondata-cpu-picorv32")
    model = package.locate_file("pythondata_cpu_picorv32/verilog/picosoc/spiflash.v")
    run_tool(
        rtl, "iverilog", "-Pint8_tb.SAMPLES=1", "-s", "int8_tb", "-o", "bench", model, *source_names(rtl), "int8_tb.v"
    )
    assert ("All samples equal" in run_tool(rtl, "vvp", "-n", "bench")) == is_right


def litedram_model():
    """The ULX3S's chip, with the checker of its times. Data comes two cycles after a read, as on the chip's pins."""
    from litedram import modules
    from litedram.phy import model
    from litex.gen.fhdl import verilog
    from migen import ClockDomain

    settings = model.get_sdram_phy_settings("SDR", 16, 62.5e6)
    settings.read_latency = 2
    chip = model.SDRAMPHYModel(modules.MT48LC16M16(62.5e6, "1:1"), settings, clk_freq=62.5e6, verbosity=1)
    chip.clock_domains.cd_sys = ClockDomain("sys")
    names = ["cs_n", "ras_n", "cas_n", "we_n", "bank", "address", "wrdata_mask", "wrdata", "rddata"]
    pins = {name: getattr(chip.dfi.p0, name) for name in names} | {
        "sys_clk": chip.cd_sys.clk,
        "sys_rst": chip.cd_sys.rst,
    }
    for name, signal in pins.items():
        signal.name_override = name
    return verilog.convert(chip, set(pins.values()), name="litedram", regular_comb=False).main_source


@pytest.mark.parametrize("rcd_ns", [21, 5])
@pytest.mark.long
def test_the_sdram_with_litedrams_model_and_its_checker(tmp_path, monkeypatch, rcd_ns):
    """The host sends the image, so writes are tried as well as reads."""
    need("ghdl", "verilator")
    cramp(monkeypatch)
    board = board_with(tmp_path, "ulx3s-25f", "sdram", f"rcd_ns: {rcd_ns}")
    fxnn.generate(spilling_network(tmp_path)[0], tmp_path / "rtl", board=board, architecture="npu", multipliers=8)
    render, theirs = lines.render, (SDRAM + litedram_model()).encode()
    monkeypatch.setattr(
        lines, "render", lambda *a, **k: re.sub(rb"(?s)module m_top_memory.*", lambda _: theirs, render(*a, **k))
    )
    result = cli("run", tmp_path / "rtl", "--simulate", code=int(rcd_ns == 5))
    assert ("violation" if rcd_ns == 5 else "answers equal") in result.output


@pytest.mark.parametrize(
    ("board", "constant", "rule"),
    [
        ("ulx3s-25f", "RCD_CYCLES", "tRCD"),
        ("ulx3s-25f", "RFC_CYCLES", "too soon"),
        ("icebreaker", "PAUSE_CYCLES", "wakes"),
    ],
)
@pytest.mark.long_after(1)
def test_our_own_models_check_their_times(tmp_path, board, constant, rule):
    need("ghdl")
    cli("generate", *DEMO, "--board", board, "--architecture", "npu", "--multipliers", 1, "-o", tmp_path)
    top = tmp_path / "digits_top.vhd"
    top.write_text(re.sub(rf"({constant} +=> )\d+", r"\g<1>1", top.read_text()))
    assert re.search(f"rule is broken .*{rule}", cli("verify", tmp_path, "--simulator", "ghdl", code=1).stderr)


@pytest.mark.long
def test_both_drivers_with_cocotbext_axis_memory(tmp_path, monkeypatch):
    need("ghdl", "iverilog", "gcc")
    other, (own, x), rtl = quantize(SAMPLES / "int8.tflite"), spilling_network(tmp_path), tmp_path / "rtl"
    other.save(tmp_path / "other.fxnn")
    fxnn.generate(other, tmp_path / "foreign", architecture="npu")
    cramp(monkeypatch)
    fxnn.generate(own, rtl, board="pynq-z2", architecture="npu", multipliers=8, language="verilog")
    for name, design in (("other", rtl), ("foreign", tmp_path / "foreign")):
        cli_json("compile", tmp_path / "other.fxnn", "--design", design, "-o", tmp_path / f"{name}.bin")
    codes = {
        "own": own.encode(x),
        "other": other.encode(np.random.default_rng(0).normal(size=(1, *other.model.input_shapes[0]))),
    }
    arrays = {f"{name}_codes": each for name, each in codes.items()} | {"x": x[:2], "answers": own.predict(x[:2])}
    np.savez(
        tmp_path / "expected.npz", own_results=own.run(codes["own"]), other_results=other.run(codes["other"]), **arrays
    )
    (tmp_path / "glue.c").write_text(C_GLUE)
    run_tool(
        tmp_path, "gcc", "-std=c99", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", "-o", "driver.so", "glue.c"
    )

    # The model insists on ids, which AXI4 lets a master leave out.
    ids = "\n) (\n  output wire m_axi_awid, m_axi_arid,\n  input wire m_axi_bid, m_axi_rid,"
    text = (rtl / "m_top.v").read_text().replace("\n) (", ids, 1)
    (rtl / "m_top.v").write_text(text.replace("endmodule", "assign {m_axi_awid, m_axi_arid} = 0;\nendmodule"))
    runner = get_runner("icarus")
    sources = [rtl / name for name in source_names(rtl)]
    runner.build(sources=sources, hdl_toplevel="m_top", build_dir=tmp_path / "build", timescale=("1ns", "1ps"))
    environment = {"FXNN_TEST_FOLDER": str(tmp_path), "COCOTB_LOG_LEVEL": "WARNING"}
    assert get_results(runner.test("npu_bus_bench", "m_top", test_dir=rtl, seed=1, extra_env=environment)) == (2, 0)
