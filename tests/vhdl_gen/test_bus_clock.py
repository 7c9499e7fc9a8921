"""Ports on a clock of their own. A design's testbench resets the bus in mid-flow, and the core again and again."""

import re

import numpy as np
import pytest
from random_networks import random_network
from support import DEMO, cli, cli_json, dense, layer, model_of, need, quantize, run_tool, source_names

import fxnn
from fxnn.vhdl_gen.manifest.reading import read_design

pytestmark = pytest.mark.filterwarnings("ignore::fxnn.FxnnWarning")
RATIOS = (1, 3), (3, 1), (7, 11), (11, 7), (5, 5)


def small_network(folder):
    random = np.random.default_rng(0)
    return quantize(model_of(folder, (5,), dense(random.normal(size=(5, 3)))), random.normal(size=(50, 5)))


def run_at(folder, ratios):
    hardware = read_design(folder).hardware
    run_tool(folder, "ghdl", "-a", "--std=08", *hardware.sources, *hardware.bench)
    for bus, core in ratios:
        settings = f"-gBUS_NS={bus}", f"-gCORE_NS={core}", "--ieee-asserts=disable"
        assert "All samples equal" in run_tool(folder, "ghdl", "--elab-run", "--std=08", hardware.testbench, *settings)


@pytest.mark.parametrize(
    "options", [{"multipliers": 2}, {"multipliers": "full"}, {"reloadable": True, "stream_width": 32, "name": "own"}]
)
@pytest.mark.long_after(1)
def test_no_sample_is_lost_or_changed_at_any_ratio(tmp_path, options):
    need("ghdl")
    fxnn.generate(small_network(tmp_path), tmp_path / "rtl", bus_clock=True, **options)
    run_at(tmp_path / "rtl", RATIOS)


@pytest.mark.long
def test_an_npu_and_its_memory(tmp_path):
    need("ghdl")
    fxnn.generate(small_network(tmp_path), tmp_path / "rtl", bus_clock=True, architecture="npu", multipliers=1)
    run_at(tmp_path / "rtl", RATIOS[:2])
    other = quantize(model_of(tmp_path, (2,), dense([[1], [-1]])), precision="s6/0")
    assert fxnn.verify(tmp_path / "rtl", reload=other, samples=8, simulator="ghdl")


@pytest.mark.long
def test_several_ports(tmp_path):
    need("ghdl")
    networks = (random_network(seed, widest=4, longest=3)[0] for seed in range(100))
    fxnn.generate(next(each for each in networks if len(each.model.outputs) > 1), tmp_path, bus_clock=True)
    run_at(tmp_path, RATIOS[:3])


@pytest.mark.parametrize("language", ["vhdl", "verilog"])
@pytest.mark.long
def test_video(tmp_path, language):
    need("ghdl", "iverilog")
    blur = layer("Conv2D", np.full((3, 3, 1, 1), 0.1), filters=1, kernel_size=3, padding="same", use_bias=False)
    network = quantize(model_of(tmp_path, (480, 640, 1), blur), precision="u8/8")
    fxnn.generate(network, tmp_path / "rtl", bus_clock=True, video=True, language=language)
    assert fxnn.verify(tmp_path / "rtl")


def test_the_testbench_would_show_a_reset_that_loses_samples(tmp_path):
    need("ghdl")
    fxnn.generate(small_network(tmp_path), tmp_path / "rtl", bus_clock=True, multipliers=2)
    bridge = tmp_path / "rtl/fxnn_reset_bridge.vhd"
    bridge.write_text(bridge.read_text().replace(" and is_quiet = '1'", ""))
    assert not fxnn.verify(tmp_path / "rtl")


@pytest.mark.long
def test_every_command_takes_such_a_design(tmp_path):
    need("ghdl", "iverilog", "verilator", "yosys")
    options = "--bus-clock", "--reloadable", "--language", "verilog", "--multipliers", 8, "--part", "xc7a35t"
    cli("generate", *DEMO, *options, "-o", tmp_path)
    assert "All 2 samples" in cli("verify", tmp_path, "--samples", 2).stdout
    assert cli_json("verify", tmp_path, "--simulator", "verilator")["mismatches"] == 0
    assert "set_max_delay -datapath_only" in (tmp_path / "clock.xdc").read_text()


def test_only_registers_that_the_constraints_name_take_another_clocks_signals(tmp_path):
    """In Yosys's netlist, each register's inputs are followed back to the registers and the memories before it."""
    need("ghdl", "yosys")
    fxnn.generate(small_network(tmp_path), tmp_path / "rtl", bus_clock=True, reloadable=True, language="verilog")
    script = f"read_verilog {' '.join(source_names(tmp_path / 'rtl'))}"
    script += "; hierarchy -top m_top; proc; flatten; memory -nordff; opt_clean"
    for own, other in (("aclk", "core_clk"), ("core_clk", "aclk")):
        clocked = "w:{} %co:+[CLK] t:$dff %i"
        reached = f"{clocked.format(other)} %co:+[Q] %coe* %co:+[D] {clocked.format(own)} %i"
        script += f"; tee -a names.txt select -list {reached} %co:+[Q] w:* %i"
    run_tool(tmp_path / "rtl", "yosys", "-q", "-p", script)
    names = (tmp_path / "rtl/names.txt").read_text().split()
    assert len(names) >= 24 and all(
        re.search(r"crossed_|crossing\.out_data|_(in_core|on_bus)$", name) for name in names
    ), names


_POLLING = """
module polling;
  reg aclk = 0, core_clk = 0, aresetn = 0, core_resetn = 1, takes = 0, sends = 0;
  reg [31:0] answered;
  integer sent = 0;
  wire ready, has_data;
  wire [31:0] data;
  always #5 aclk = !aclk;
  always #3 core_clk = !core_clk;
  m_top network (
    .aclk(aclk), .aresetn(aresetn), .core_clk(core_clk), .core_resetn(core_resetn),
    .s_axis_tvalid(sends && sent < 5), .s_axis_tready(ready), .s_axis_tdata(8'd1), .s_axis_tlast(sent == 4),
    .m_axis_tready(takes), .s_axi_awvalid(1'b0), .s_axi_wvalid(1'b0), .s_axi_bready(1'b1),
    .s_axi_araddr(ADDRESS), .s_axi_arvalid(aresetn), .s_axi_rdata(data), .s_axi_rvalid(has_data), .s_axi_rready(1'b1));
  always @(posedge aclk) begin
    if (sends && ready && sent < 5) sent <= sent + 1;
    if (has_data) answered <= data;
  end
  initial begin
    #52 {aresetn, sends} = 3;
    #9000 $write("%0d", answered);
    takes = 1;
    #9000 $write("%0d", answered);
    core_resetn = 0;
    #6 core_resetn = 1;
    #9000 $display("%0d", answered);
    $finish;
  end
endmodule
"""


def test_a_sample_counts_as_answered_once_it_has_left_and_polling_holds_no_reset_off(tmp_path):
    need("ghdl")
    rtl = tmp_path / "rtl"
    fxnn.generate(small_network(tmp_path), rtl, bus_clock=True, reloadable=True, language="verilog", multipliers=1)
    (rtl / "polling.v").write_text(_POLLING.replace("ADDRESS", str(read_design(rtl).hardware.registers["samples_out"])))
    run_tool(rtl, "iverilog", "-o", "polling.vvp", *source_names(rtl), "polling.v")
    assert run_tool(rtl, "vvp", "polling.vvp").split()[0] == "010"


def test_a_board_is_refused(tmp_path):
    assert "--part" in cli("generate", *DEMO, "--bus-clock", "--board", "icebreaker", "-o", tmp_path, code=2).stderr
