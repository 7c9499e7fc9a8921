"""The host's code against the serial wrapper, which Verilator simulates at its pins."""

import shutil

import numpy as np
import pytest
import serial
from random_networks import random_network
from serial_lines import Lossy, terminal
from support import DEMO, SAMPLES, cli, cli_json, demo, dense, model_of, need, quantize

import fxnn
from fxnn._support.errors import CheckError
from fxnn.data.dataset import Dataset
from fxnn.demo import DATA
from fxnn.network.storage import load
from fxnn.vhdl_gen.boards.lines import opened_port, simulation
from fxnn.vhdl_gen.boards.link import FRAME_END, Frame
from fxnn.vhdl_gen.boards.trial import connected, run_samples
from fxnn.vhdl_gen.manifest.reading import read_design
from fxnn.vhdl_gen.tools.running import working_copy


def tried(line, folder, hardware, data):
    network = load(folder / "network.fxnn")
    return run_samples(connected(line, network, hardware), network, data, int)


@pytest.fixture(scope="module")
def board(tmp_path_factory):
    """The demo's folder, its manifest's account, and its running simulation, which is never reset."""
    need("ghdl", "verilator")
    folder = tmp_path_factory.mktemp("rtl")
    cli("generate", *DEMO, "--board", "icebreaker", "--raw-input", "-o", folder)
    with working_copy(folder) as (scratch, hardware), simulation(scratch, hardware) as line:
        yield folder, hardware, line


def answer_to(line, wire):
    line.write(wire)
    answer, deadline = b"", line.now() + 0.002
    while line.now() < deadline:
        answer += line.read(deadline - line.now())
    return answer


@pytest.mark.long
def test_the_frame_in_the_readme_gets_the_answer_in_the_readme(board):
    folder, _, line = board
    blocks = (folder / "README.md").read_text().split("```text")[1:]
    question, answer = (bytes.fromhex(block.partition("```")[0]) for block in blocks)
    assert np.load(DATA)["x"][0].tobytes() not in question
    assert answer_to(line, question) == answer


@pytest.mark.long
def test_after_any_lost_or_corrupt_byte_the_next_sample_is_right(board):
    folder, _, line = board
    random, network = np.random.default_rng(0), fxnn.load(folder / "network.fxnn")
    for place in range(72):
        codes = random.choice(
            np.array([0, 5, 16, 0x18, 0xC0, 0xDB, 0xDC, 0xDD, 0xDE], np.uint8), (2, 64), p=[0.28] * 3 + [0.16 / 6] * 6
        )
        wire = Frame(1, 7, codes[0].tobytes()).on_the_wire()
        at = 1 + place * (len(wire) - 3) // 71
        for damage in (b"", bytes([wire[at] ^ 1 << place % 8]), FRAME_END + wire[at : at + 1] * 2):
            assert not answer_to(line, wire[:at] + damage + wire[at + 1 :])
            expected = Frame(1, place, network.run(codes[1:]).astype("<u2").tobytes())
            assert answer_to(line, Frame(1, place, codes[1].tobytes()).on_the_wire()) == expected.on_the_wire()


def test_the_host_sends_a_damaged_frame_again(board):
    folder, hardware, line = board
    data = Dataset.of(demo()[1][:240], [(64,)])
    trial, _ = tried(Lossy(line, 1 / 2500), folder, hardware, data)
    assert (trial.samples, trial.mismatches) == (240, 0) and trial.resent_frames >= 3


class Tapped:
    """Keeps what passes each way."""

    def __init__(self, line):
        self.name, self.delay, self.now = line.name, line.delay, line.now
        self._line, self.sent, self.received = line, b"", b""

    def write(self, content):
        self.sent += content
        self._line.write(content)

    def read(self, seconds):
        content = self._line.read(seconds)
        self.received += content
        return content


def tapped_pairs(folder, hardware, line):
    """Through a network that repeats its two inputs, sends every pair of the bytes that framing minds."""
    awkward = [0x03, 0x18, 0xC0, 0xDB, 0xDC, 0xDD, 0xDE]
    pairs = np.array([(a, b) for a in awkward for b in awkward])
    tap = Tapped(line)
    trial, (answers,) = tried(tap, folder, hardware, Dataset.of(pairs, [(2,)]))
    assert np.array_equal(answers, pairs) and not trial.resent_frames
    return tap


@pytest.mark.long
def test_both_framings_keep_the_tang_nanos_bridge_in_uart_mode_and_refuse_each_other(tmp_path):
    need("ghdl", "verilator")
    old, new = tmp_path / "old", tmp_path / "new"
    shutil.unpack_archive(SAMPLES / "serial_design_v1.zip", old)
    fxnn.generate(fxnn.load(old / "network.fxnn"), new, board="tang-nano-20k", multipliers="full")
    for folder, other in ((old, new), (new, old)):
        with working_copy(folder) as (scratch, hardware), simulation(scratch, hardware) as line:
            tap = tapped_pairs(folder, hardware, line)
            assert b"\x18\x03" not in tap.sent
            assert folder is old or b"\x18" not in tap.sent + tap.received
            with pytest.raises(CheckError, match="another release"):
                tapped_pairs(other, read_design(other).hardware, line)


def test_the_framing_is_part_of_the_identity(tmp_path, monkeypatch):
    network, identities = quantize(*demo()[:2]), set()
    for framing in (1, 2):
        monkeypatch.setattr("fxnn.vhdl_gen.boards.wrapping.FRAMING", framing)
        fxnn.generate(network, tmp_path, board="icebreaker", multipliers=4)
        identities.add(read_design(tmp_path).hardware.identity)
    assert len(identities) == 2


def test_the_rate_of_a_design_that_the_link_limits(board):
    folder, hardware, line = board
    trial, _ = tried(line, folder, hardware, Dataset.of(demo()[1][:32], [(64,)]))
    figures = hardware.estimate
    assert figures.limited_by == "link"
    assert figures.samples_per_second == pytest.approx(trial.samples_a_second, rel=0.01)


@pytest.mark.long
def test_the_rate_of_a_design_that_the_core_limits(tmp_path):
    need("ghdl", "verilator")
    random = np.random.default_rng(0)
    model = model_of(tmp_path, (2,), dense(random.normal(size=(2, 300))), dense(random.normal(size=(300, 1))))
    network = quantize(model, random.normal(size=(40, 2)), bits=8)
    figures = fxnn.generate(network, tmp_path / "rtl", board="icebreaker", multipliers=2)
    measured = cli_json("run", tmp_path / "rtl", "--simulate", "--samples", 255)["samples_a_second"]
    assert figures.limited_by == "core" and figures.samples_per_second == pytest.approx(measured, rel=0.02)


def through(line):
    def answer(content):
        line.write(content)
        return b"".join(iter(lambda: line.read(0.002), b""))

    return answer


def test_a_port(board, tmp_path):
    folder, _, line = board
    with terminal(through(line)) as port:
        result = cli_json("run", folder, "--data", DATA, "--port", port, "--samples", 50)
        cli("generate", *DEMO, "--board", "icebreaker", "--bits", 6, "-o", tmp_path)
        assert "holds another network" in cli("run", tmp_path, "--data", DATA, "--port", port, code=1).stderr
    _, x, y = demo()
    accuracy = fxnn.evaluate(fxnn.load(folder / "network.fxnn"), x[:50], y[:50]).accuracy
    assert (result["samples"], result["mismatches"], result["accuracy"]) == (50, 0, accuracy)


def test_wrong_answers_are_counted_and_measured(board):
    folder, hardware, _ = board
    unread = bytearray()

    def zeros(content):
        unread.extend(content)
        if not (frame := Frame.parsed(bytes(unread).strip(FRAME_END))) or not content.endswith(FRAME_END):
            return b""
        unread.clear()
        return frame._replace(content=bytes(20 * frame.samples) or bytes.fromhex(hardware.identity)).on_the_wire()

    with terminal(zeros) as port:
        result = cli_json("run", folder, "--data", DATA, "--port", port, code=1)
    assert result["mismatches"] == 800 and result["accuracy"] == np.mean(demo()[2] == 0)


@pytest.mark.parametrize(("answer", "message"), [(lambda _: b"", "nothing answers"), (bytes, "no answer of an fxnn")])
@pytest.mark.long
def test_a_silent_port_and_one_that_only_echoes(board, answer, message):
    with terminal(answer) as port:
        assert message in cli("run", board[0], "--port", port, code=1).stderr


@pytest.mark.skipif(not hasattr(serial.Serial, "set_low_latency_mode"), reason="pyserial cannot ask for that here")
def test_a_port_is_asked_for_low_latency(monkeypatch):
    asked = []
    monkeypatch.setattr(serial.Serial, "set_low_latency_mode", lambda port, is_low: asked.append(is_low))
    with terminal(bytes) as port, opened_port(port, 115_200):
        assert asked == [True]


def test_a_port_that_is_none(board, tmp_path):
    assert "no such port" in cli("run", board[0], "--port", tmp_path / "tty", code=2).stderr
    assert "either --port" in cli("run", board[0], code=2).stderr


@pytest.mark.filterwarnings("ignore::fxnn.FxnnWarning")
def test_simulate_with_several_outputs_of_wide_values(tmp_path):
    need("ghdl", "verilator")
    networks = (random_network(seed, widest=4, longest=3)[0] for seed in range(100))
    network = next(each for each in networks if len(each.model.outputs) > 1)
    fxnn.generate(network, tmp_path, board="ulx3s-85f", multipliers=8, language="verilog")
    result = cli_json("run", tmp_path, "--simulate", "--samples", 70)
    assert (result["samples"], result["mismatches"], result["accuracy"]) == (70, 0, None)
