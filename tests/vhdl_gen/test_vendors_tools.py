"""What each vendor's tool is told of the memories."""

import re

import numpy as np
import pytest
from support import contents, dense, model_of, need, quantize

import fxnn


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    """Its weights need block RAM."""
    random = np.random.default_rng(0)
    model = model_of(tmp_path_factory.mktemp("model"), (64,), dense(random.normal(size=(64, 64)), np.ones(64)))
    return quantize(model, precision="s8/5")


@pytest.mark.parametrize("part", ["ep4ce22", "5csema5", "lfe5u-25f", "ice40up5k", "ice40hx8k", "gw2a-18"])
def test_vhdl_reads_no_file_where_the_tool_might_not(network, tmp_path, part):
    with pytest.warns(fxnn.FxnnWarning, match="weights are in the package"):
        fxnn.generate(network, tmp_path / "mem", part=part, memory="mem", multipliers=1)
    fxnn.generate(network, tmp_path / "package", part=part, multipliers=1)
    assert contents(tmp_path / "mem") == contents(tmp_path / "package")


@pytest.mark.filterwarnings("error::fxnn.FxnnWarning")
@pytest.mark.parametrize(("part", "language"), [("xc7a35t", "vhdl"), ("ep4ce22", "verilog")])
def test_files_stay_where_the_tool_reads_them(network, tmp_path, part, language):
    need("ghdl")
    fxnn.generate(network, tmp_path, part=part, memory="mem", multipliers=1, language=language)
    assert max(len(path.read_text().split()) for path in tmp_path.glob("*.mem")) == 64 * 64


@pytest.mark.parametrize("part", ["lfe5u-25f", "ice40up5k", "gw2a-18"])
@pytest.mark.parametrize(("reloadable", "attribute"), [(False, ("rom", "block_rom")), (True, ("ram", "block_ram"))])
def test_synplify_has_one_value_for_a_block_rom_and_another_for_a_ram(network, tmp_path, part, reloadable, attribute):
    fxnn.generate(network, tmp_path, part=part, multipliers=1, reloadable=reloadable)
    found = re.findall(r'syn_(r[ao]m)style of .* is "(block\w*)"', (tmp_path / "m_memories.vhd").read_text())
    assert set(found) == {attribute}


@pytest.mark.parametrize(("part", "style"), [("ep4ce22", "M9K"), ("lfe5u-25f", "block_rom")])
@pytest.mark.long_after(1)
def test_verilog_has_the_vendors_attribute_too_and_yosys_does_not_see_it(network, tmp_path, part, style):
    need("ghdl", "yosys")
    fxnn.generate(network, tmp_path, part=part, multipliers=1, language="verilog")
    assert f'syn_romstyle = "{style}"' in "".join(path.read_text() for path in tmp_path.glob("m_*.v"))
    assert part == "ep4ce22" or fxnn.synthesize(tmp_path).bram == 2


@pytest.mark.parametrize(
    ("part", "has_lut_ram", "has_dsp"),
    [
        ("GW1N-LV1QN48C6/I5", False, False),
        ("GW1NZ-LV1QN48C6/I5", True, False),
        ("GW1N-UV4LQ144C6/I5", False, True),
        ("GW1NSR-LV4CQN48PC7/I6", False, True),
        ("GW1NR-LV9QN88PC6/I5", True, True),
        ("GW2A-LV18PG256C8/I7", True, True),
        ("GW5A-LV25MG121NC1/I0", False, False),
    ],
)
def test_a_gowin_design_asks_only_for_what_its_part_has(tmp_path, part, has_lut_ram, has_dsp):
    model = model_of(tmp_path, (3,), dense(np.random.default_rng(0).normal(size=(3, 4))))
    figures = fxnn.generate(quantize(model, precision="s8/5"), tmp_path / "rtl", part=part, multipliers=1)
    assert figures.fits and bool(figures.dsp) == has_dsp
    assert ('"distributed_ram"' in (tmp_path / "rtl" / "m_top.vhd").read_text()) == has_lut_ram
