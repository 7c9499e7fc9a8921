"""Boards as data, and the files that are written for them."""

import importlib.metadata
import json
import re

import pytest
from support import DEMO, SAMPLES, cli, cli_json, run_tool

from fxnn.vhdl_gen.boards.board import find_board, known_boards
from fxnn.vhdl_gen.boards.clocks import clock_for

PUBLISHED = {"icebreaker": "icebreaker", "ulx3s": "radiona_ulx3s", "tang": "sipeed_tang_nano_20k"}
PUBLISHED |= {"arty": "digilent_arty", "basys3": "digilent_basys3"}
OWN_BOARD = (SAMPLES / "board_v1.yaml").read_text()


@pytest.mark.parametrize("board", [board for board in known_boards() if board.pins], ids=lambda board: board.name)
def test_every_pin_is_that_of_the_published_pin_out(board):
    file = f"litex_boards/platforms/{PUBLISHED[board.name.split('-')[0]]}.py"
    text = importlib.metadata.distribution("litex-boards").locate_file(file).read_text()
    megahertz, clock = re.search(r'"clk(\d+)", +0, Pins\("(\w+)"', text).groups()
    serial = text[re.search(r'"serial", 0', text).end() :]
    rx, tx = (re.search(rf'"{name}", Pins\("(\w+)"', serial)[1] for name in ("rx", "tx"))
    assert (board.oscillator_mhz, board.pins) == (int(megahertz), (clock, rx, tx))


def test_parts_lists_the_boards():
    boards = {board["name"]: board for board in cli_json("parts")["boards"]}
    assert boards["icebreaker"]["tools"] == "open" and boards["basys3"]["tools"] == "Vivado"
    assert "tang-nano-20k" in cli("parts").stdout


@pytest.mark.parametrize("megahertz", [18, 24, 30, 48])
def test_an_ice40_pll_has_the_settings_of_icepll(tmp_path, megahertz):
    cli("generate", *DEMO, "--board", "icebreaker", "--clock-mhz", megahertz, "-o", tmp_path)
    ours = dict(re.findall(r"\.(DIV\w|FILTER_RANGE)\(\d'd(\d+)", (tmp_path / "digits_board.v").read_text()))
    theirs = dict(re.findall(r"(DIV\w|FILTER_RANGE): +(\d+)", run_tool(tmp_path, "icepll", "-i", 12, "-o", megahertz)))
    assert ours == theirs and len(ours) == 4


def test_a_clock_that_the_board_cannot_make_is_rounded_down_aloud(tmp_path):
    assert clock_for(find_board("ulx3s-25f"), 75)[1][1:] == (1, 3, 8)  # As ecppll has it.
    result = cli("generate", *DEMO, "--board", "icebreaker", "--clock-mhz", 14, "-o", tmp_path)
    assert "cannot make 14 MHz, so the clock is 12 MHz" in result.stderr
    assert "PLL" not in (tmp_path / "digits_board.v").read_text()


@pytest.mark.parametrize("text", [OWN_BOARD, OWN_BOARD.upper().replace("_MHZ", " MHz").replace("\n", "\r\n\r\n")])
def test_a_board_of_the_users_own(tmp_path, text):
    (tmp_path / "mine.yaml").write_text(text)
    figures = cli_json("generate", *DEMO, "--board", tmp_path / "mine.yaml", "-o", tmp_path / "rtl")
    assert (figures["part"].upper(), figures["clock_mhz"], figures["fits"]) == ("ICE40HX8K-CT256", 36, True)
    assert "set_io uart_tx B12" in (tmp_path / "rtl" / "pins.pcf").read_text()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("rx: B10", "rx: J3", "names J3 twice"),
        ("rx: B10, ", "", "lacks `rx`"),
        ("B12", '"B12; exec rm"', "`tx` cannot be"),
        ("baud", "bauds", "Did you mean 'baud'"),
        ("iCE40HX8K-CT256", "ice40hx8k", "full order code"),
        ("version: 1", "version: 2", "Upgrade fxnn"),
        ("oscillator_mhz: 12", "oscillator_mhz: 12000000", "from 1 to 800"),
    ],
)
def test_a_faulty_board_file_is_named_with_its_fault(tmp_path, old, new, message):
    (tmp_path / "mine.yaml").write_text(OWN_BOARD.replace(old, new))
    error = cli("generate", *DEMO, "--board", tmp_path / "mine.yaml", "-o", tmp_path / "rtl", code=2).stderr
    assert "mine.yaml" in error and message in error and not (tmp_path / "rtl").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["ulx3s"], "ulx3s-25f, ulx3s-45f"),
        (["icebreaker", "--part", "lfe5u-25f"], "Leave out --part"),
        (["icebreaker", "--reloadable"], "Leave out --reloadable"),
        (["icebreaker", "--stream-width", 32], "Leave out --stream-width"),
    ],
)
def test_options_that_a_board_cannot_have(tmp_path, options, message):
    assert message in cli("generate", *DEMO, "--board", *options, "-o", tmp_path, code=2).stderr


@pytest.mark.parametrize("board", ["arty-a7-35t", "basys3", "pynq-z2"])
@pytest.mark.parametrize("slack", [0.5, -0.1])
def test_a_vivado_script_is_tcl_adds_every_source_and_minds_timing(tmp_path, board, slack):
    """Vivado's commands are stand-ins here, so this shows the script's logic, and nothing of their options."""
    cli("generate", *DEMO, "--board", board, "--memory", "mem", "-o", tmp_path)
    (tmp_path / "test.tcl").write_text(
        "proc unknown {args} {puts $args; return object}\n"
        f'proc get_property {{name object}} {{expr {{$name eq "SLACK" ? {slack} : "100%"}}}}\n'
        "file mkdir digits_project/digits.gen/sources_1/bd/system/hw_handoff\n"
        "close [open digits_project/digits.gen/sources_1/bd/system/hw_handoff/system.hwh w]\n"
        "if {[catch {source project.tcl} message]} {puts $message}\n"
    )
    printed = run_tool(tmp_path, "tclsh", "test.tcl")
    files = set(json.loads((tmp_path / "manifest.json").read_text())["files"])
    needed = {file for file in files if file.endswith((".vhd", ".v", ".mem", "pins.xdc")) and "_tb" not in file}
    assert needed == set(re.findall(r"add_files.*-norecurse (\S+\.\w+)", printed))
    assert ("write_bitstream" in printed, "Timing is missed" in printed) == (slack > 0, slack < 0)
    assert (tmp_path / "digits.hwh").exists() == (board == "pynq-z2" and slack > 0)
