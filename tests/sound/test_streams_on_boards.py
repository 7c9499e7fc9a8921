"""Streams behind a serial line, and from a microphone's pins, in Verilator."""

import numpy as np
import pytest
from serial_lines import terminal
from sounds import RATE, random_spotter, save_wav, voices
from support import ROOT, cli, cli_json, layer, model_of, need, quantize

import fxnn
from fxnn._support.errors import CheckError
from fxnn.data.dataset import Dataset
from fxnn.vhdl_gen.boards.lines import simulation
from fxnn.vhdl_gen.boards.link import FRAME_END, LISTEN, Frame
from fxnn.vhdl_gen.boards.trial import connected, run_samples
from fxnn.vhdl_gen.manifest.reading import read_design
from fxnn.vhdl_gen.tools.completeness import checked_network
from fxnn.vhdl_gen.tools.running import working_copy

pytestmark = pytest.mark.filterwarnings("ignore::fxnn.FxnnWarning")


@pytest.fixture
def spotter(tmp_path, monkeypatch):
    """It takes clips of 48 samples, of which there is a folder."""
    monkeypatch.chdir(tmp_path)
    sizes = {"fft_length": 16, "frame_length": 16, "frame_step": 16, "center": False, "preemphasis": None}
    network, clips = random_spotter(tmp_path, 0, **sizes)
    network.save("spotter.fxnn")
    for number, (clip, label) in enumerate(zip(clips[:12], network.predict(clips).argmax(axis=1))):
        save_wav(tmp_path / "clips" / str(label) / f"{number}.wav", clip)
    return "generate", "spotter.fxnn", "--source", "I2S", "--hop", "2ms", "-o", "rtl"


@pytest.mark.parametrize(
    "options",
    [
        ("--board", "icebreaker"),
        ("--board", "ulx3s-25f", "--architecture", "npu"),
        ("--board", "basys3", "--language", "verilog"),
    ],
)
@pytest.mark.long
def test_clips_on_a_microphones_pins_give_the_emulators_answers_in_real_time(spotter, options):
    need("ghdl", "verilator")
    assert "the microphone gives 8,000" in cli(*spotter, *options).stdout
    result = cli_json("run", "rtl", "--simulate", "--data", "clips")
    assert (result["mismatches"], result["overruns"], result["accuracy"]) == (0, 0, 1)
    assert result["samples_a_second"] == pytest.approx(RATE, rel=0.002)


@pytest.mark.long
def test_a_design_that_is_too_slow_is_refused_and_if_forced_flags_its_overruns(spotter, tmp_path):
    need("ghdl", "verilator")
    text = (ROOT / "vhdl_gen/boards/known/icebreaker.yaml").read_text()
    (tmp_path / "slow.yaml").write_text(text.replace("baud: 3000000", "baud: 19200"))
    assert "keep up" in cli(*spotter, "--board", "slow.yaml", code=1).stderr and not (tmp_path / "rtl").exists()
    cli(*spotter, "--board", "slow.yaml", "--multipliers", 8, "--force")
    assert "it lost sound" in cli("run", "rtl", "--simulate", "--data", "clips", code=1).stderr


def test_a_core_that_is_too_slow_for_its_sampling_rate_is_refused(tmp_path):
    network, _ = random_spotter(tmp_path, 0, fft_length=32, frame_step=4)
    with pytest.raises(CheckError, match="cannot keep up with the sound's 8,000"):
        fxnn.generate(network, tmp_path / "rtl", hop=4, multipliers=8, part="ice40up5k", clock_mhz=1)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ((), "Give --board"),
        (("--board", "pynq-z2"), "names none"),
        (("--board", "icebreaker", "--source", "pdm"), "unknown source"),
    ],
)
def test_a_microphone_needs_pins(spotter, options, words):
    assert words in cli(*spotter, *options, code=2).stderr


def test_run_shows_what_a_board_hears(spotter, tmp_path):
    cli(*spotter, "--board", "icebreaker")
    hardware, network = read_design(tmp_path / "rtl").hardware, fxnn.load("spotter.fxnn")
    assert "| SCK, or BCLK | 4 |" in (tmp_path / "rtl/README.md").read_text()
    codes = np.array([0, 0, 1], "<i1" if network.output_formats[0].width <= 8 else "<i2")

    def board(content):
        if not (frame := Frame.parsed(content.strip(FRAME_END))):
            return b""
        results = [Frame(1, 0, codes.tobytes()), Frame(1, 0x81, codes[::-1].tobytes())] * (frame.tag == LISTEN)
        return b"".join(
            each.on_the_wire() for each in (frame._replace(content=bytes.fromhex(hardware.identity)), *results)
        )

    with terminal(board) as port:
        first, second = cli("run", "rtl", "--port", port, "--samples", 2).stdout.splitlines()
        assert "stopped giving results" in cli("run", "rtl", "--port", port, code=1).stderr
        assert "Leave out --data" in cli("run", "rtl", "--port", port, "--data", "clips", code=2).stderr
    assert first.startswith("2 ") and "overrun" not in first and second.startswith("0 ") and "overrun" in second


class LosingOneAnswer:
    """It is one that the board gives after it has taken some of the signal."""

    def __init__(self, line):
        self.name, self.delay, self.now, self.write = line.name, line.delay, line.now, line.write
        self._line, self._count = line, 0

    def read(self, seconds):
        content = self._line.read(seconds)
        self._count += len(content)
        return b"" if self._count == 400 else content


@pytest.mark.parametrize("architecture", ["dataflow", "npu"])
@pytest.mark.long
def test_a_recording_over_a_serial_line_that_loses_bytes(tmp_path, architecture):
    need("ghdl", "verilator")
    taps = layer("Conv1D", np.full((5, 1, 1), 0.2), filters=1, kernel_size=[5], padding="causal", use_bias=False)
    signal = voices(1, 600 if architecture == "dataflow" else 60)[0]
    network = quantize(model_of(tmp_path, (20, 1), taps), signal.reshape(-1, 20, 1))
    save_wav(tmp_path / "voice.wav", signal)
    fxnn.generate(network, tmp_path / "rtl", board="icebreaker", stream=True, architecture=architecture)
    result = cli_json("run", tmp_path / "rtl", "--simulate", "--data", tmp_path / "voice.wav")
    assert (result["samples"], result["mismatches"]) == (len(signal), 0)
    built = checked_network(tmp_path / "rtl")
    with working_copy(tmp_path / "rtl") as (scratch, hardware), simulation(scratch, hardware) as line:
        host = connected(LosingOneAnswer(line), built, hardware)
        if hardware.npu:
            assert host.holds((scratch / hardware.npu.image).read_bytes())
        trial, _ = run_samples(host, built, Dataset.of(signal.reshape(-1, 1, 1), [(1, 1)]), int)
    assert trial.resent_frames and not trial.mismatches
