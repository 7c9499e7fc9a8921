"""Boards as data, and the files that are written for them."""

import importlib.metadata
import json
import re

import pytest
from stand_in_tools import tcl_calls
from support import DEMO, SAMPLES, cli, cli_json, dense, model_of, quantize, run_tool

import fxnn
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
    if board.name.startswith("ulx3s"):
        assert list(board.microphone_pins) == re.findall(r'"gpio", [012],\s+Subsignal\("p", Pins\("(\w+)"', text)
    elif board.name.startswith("tang"):
        # That file lists no headers. It shows that nothing on the board has these pins.
        assert not set(board.microphone_pins) & set(" ".join(re.findall(r'Pins\(\s*"([^"]+)', text)).split())
    else:
        assert list(board.microphone_pins) == re.search(r'(?i)"pmod1?a", +"([^"]+)', text)[1].split()[:3]


@pytest.mark.parametrize("size", [12, 25, 45, 85])
def test_a_ulx3s_holds_gpio0_high_on_every_revision(size):
    file = importlib.metadata.distribution("litex-boards").locate_file("litex_boards/platforms/radiona_ulx3s.py")
    published = re.findall(r'"wifi_gpio0", 0, Pins\("(\w+)"', file.read_text())
    assert {held.pin: held.level for held in find_board(f"ulx3s-{size}f").held_pins} == dict.fromkeys(published, 1)


def design_for(folder, part, more="", **options):
    """The folder of a small design, on a board with that part."""
    pins = "pins: {clock: 1, rx: 2, tx: 3}"
    (folder / "b.yaml").write_text(f"part: {part}\noscillator_mhz: 27\ngowin_device: DIE\n{pins}\n{more}")
    network = quantize(model_of(folder, (2,), dense([[1], [-1]])), precision="s4/0")
    fxnn.generate(network, folder / "rtl", board=folder / "b.yaml", multipliers=1, force=True, **options)
    return folder / "rtl"


def board_module(rtl):
    """The board's top level as Yosys reads it, with the nets of each port and cell."""
    run_tool(rtl, "yosys", "-q", "-p", f"read_verilog {next(rtl.glob('*_board.v')).name}; write_json board.json")
    (module,) = json.loads((rtl / "board.json").read_text())["modules"].values()
    return module


def runs_on_its_oscillator(rtl):
    module = board_module(rtl)
    (serial,) = module["cells"].values()
    return [serial["connections"][pin] for pin in ("clk", "locked")] == [module["ports"]["oscillator"]["bits"], ["1"]]


def placed_pins(rtl):
    """By port. Each vendor's constraints are also Tcl."""
    pins = {}
    for call in tcl_calls(rtl, next(rtl.glob("pins.*")).name):
        match call:
            case ["set_io" | "IO_LOC", port, pin] | ["LOCATE", "COMP", port, "SITE", pin]:
                pins[port] = pin
            case ["set_property", "-dict", properties, port]:
                words = properties.split()
                pins[port] = words[words.index("PACKAGE_PIN") + 1]
    return pins


@pytest.mark.parametrize("part", ["iCE40HX8K-CT256", "LFE5U-25F-6BG381C", "GW2A-LV18PG256C8/I7", "xc7a35tcpg236-1"])
def test_held_pins_are_driven_and_placed(tmp_path, part):
    rtl = design_for(tmp_path, part, "Hold High: {Wire: a7}\nhold_low: {flash-cs: 44}", clock_mhz=27)
    ports, pins = board_module(rtl)["ports"], placed_pins(rtl)
    assert (ports["wire_high"]["bits"], ports["flash_cs_low"]["bits"]) == (["1"], ["0"]) and ports.keys() == pins.keys()
    assert pins == {"oscillator": "1", "uart_rx": "2", "uart_tx": "3", "wire_high": "A7", "flash_cs_low": "44"}


def test_an_ecp5s_phase_detector_stays_at_10_mhz_or_more():
    board = find_board("ulx3s-25f")
    plls = [clock_for(board, megahertz)[1] for megahertz in (13, 40, 60, 62.5, 80, 95, 133)]
    assert [pll.clock_mhz for pll in plls] == [12.5, 37.5, 50, 62.5, 75, 87.5, 125]
    assert all(board.oscillator_mhz / pll.input_divider >= 10 for pll in plls)


@pytest.mark.filterwarnings("ignore::fxnn.FxnnWarning")
@pytest.mark.parametrize(
    ("part", "megahertz", "cell", "vco_mhz"),
    [
        ("GW1N-LV1QN48C6/I5", 58.5, "rPLL", (400, 900)),
        ("GW1N-LV1QN48C5/I4", 54, "rPLL", (320, 720)),
        ("GW1NZ-LV1QN48C6/I5", 54, "rPLL", (400, 800)),
        ("GW1NSR-LV4CQN48PC6/I5", 67.5, "PLLVR", (600, 1200)),
        ("GW2AR-LV18QN88C8/I7", 54, "rPLL", (500, 1250)),
    ],
)
def test_each_gowin_part_gets_its_own_pll(tmp_path, part, megahertz, cell, vco_mhz):
    cells = board_module(design_for(tmp_path, part, clock_mhz=megahertz))["cells"]
    pll = cells["pll"]
    settings = {name: int(pll["parameters"][f"{name}_SEL"], 2) for name in ("FBDIV", "IDIV", "ODIV")}
    made = 27 * (settings["FBDIV"] + 1) / (settings["IDIV"] + 1)
    assert made == megahertz and vco_mhz[0] <= made * settings["ODIV"] <= vco_mhz[1]
    assert (pll["type"], pll["connections"].get("VREN")) == (cell, ["1"] if cell == "PLLVR" else None)
    assert pll["connections"]["CLKOUT"] == cells["serial"]["connections"]["clk"]


def test_a_gw5a_runs_on_its_oscillator(tmp_path):
    with pytest.warns(fxnn.FxnnWarning, match="so the clock is 27 MHz"):
        rtl = design_for(tmp_path, "GW5A-LV25MG121NC1/I0", clock_mhz=54)
    assert runs_on_its_oscillator(rtl)


def test_parts_lists_the_boards():
    boards = {board["name"]: board for board in cli_json("parts")["boards"]}
    assert boards["icebreaker"]["tools"] == "open" and boards["basys3"]["tools"] == "Vivado"
    assert "tang-nano-20k" in cli("parts").stdout


@pytest.mark.parametrize("megahertz", [18, 24, 30, 48])
@pytest.mark.long_after(1)
def test_an_ice40_pll_has_the_settings_of_icepll(tmp_path, megahertz):
    cli("generate", *DEMO, "--board", "icebreaker", "--clock-mhz", megahertz, "-o", tmp_path)
    ours = dict(re.findall(r"\.(DIV\w|FILTER_RANGE)\(\d'd(\d+)", (tmp_path / "digits_board.v").read_text()))
    theirs = dict(re.findall(r"(DIV\w|FILTER_RANGE): +(\d+)", run_tool(tmp_path, "icepll", "-i", 12, "-o", megahertz)))
    assert ours == theirs and len(ours) == 4


def test_a_clock_that_the_board_cannot_make_is_rounded_down_aloud(tmp_path):
    assert clock_for(find_board("ulx3s-25f"), 75)[1][1:] == (1, 3, 8)  # As ecppll has it.
    result = cli("generate", *DEMO, "--board", "icebreaker", "--clock-mhz", 14, "-o", tmp_path)
    assert "cannot make 14 MHz, so the clock is 12 MHz" in result.stderr
    assert runs_on_its_oscillator(tmp_path)


@pytest.mark.parametrize("text", [OWN_BOARD, OWN_BOARD.upper().replace("_MHZ", " MHz").replace("\n", "\r\n\r\n")])
@pytest.mark.long_after(1)
def test_a_board_of_the_users_own(tmp_path, text):
    (tmp_path / "mine.yaml").write_text(text)
    figures = cli_json("generate", *DEMO, "--board", tmp_path / "mine.yaml", "-o", tmp_path / "rtl")
    assert (figures["part"].upper(), figures["clock_mhz"], figures["fits"]) == ("ICE40HX8K-CT256", 36, True)
    assert placed_pins(tmp_path / "rtl") == {"oscillator": "J3", "uart_rx": "B10", "uart_tx": "B12"}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("rx: B10", "rx: J3", "names J3 twice"),
        ("rx: B10, ", "", "lacks `rx`"),
        ("baud", "hold_high: {led: b10}\nbaud", "names B10 twice"),
        ("baud", "hold_high: [A1]\nbaud", "gives each pin a name"),
        ("baud", "hold_low: {'a;b': A1}\nbaud", "cannot have the name"),
        ("baud", "hold_low: {led: }\nbaud", "lacks `led`"),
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
@pytest.mark.long_after(1)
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
