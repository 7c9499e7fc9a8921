"""Every example in the README, the manual, the notebook and --help runs."""

import importlib.util
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import wave
from pathlib import Path
from types import SimpleNamespace

import click
import numpy as np
import pytest
from sounds import save_wav, voices
from support import DATA, MODEL, ROOT, SAMPLES, cli, dense, layer, need, save_h5, shared

from fxnn.cli import commands

PAGES = {str(path.relative_to(ROOT)): path for path in (ROOT / "README.md", *(ROOT / "docs").rglob("*.md"))}
PAGES_WITHOUT_EXAMPLES = {
    f"docs/{name}.md"
    for name in (
        "architecture",
        "engine",
        "glossary",
        "index",
        "limits",
        "methods",
        "npu-instructions",
        "performance",
        "video",
    )
}
# These build the same bitstream, so they share a folder, and only the first has to wait for it.
FOR_ONE_BOARD = ["README.md", "docs/boards.md", "fxnn build", "fxnn run"]
TOOLS = {"verify": ["ghdl"], "run": ["verilator"], "synth": ["yosys"], "build": ["yosys", "nextpnr-ice40", "icepack"]}
GENERATE = "fxnn generate model.keras --data test.npz --scale 1/255 -o rtl"
# What the examples of a command take for granted.
BEFORE_HELP = {
    "fxnn generate": [
        "fxnn quantize model.keras --data test.npz --scale 1/255 -o net.fxnn",
        "fxnn learn rules table.csv --bags 2 -o rules.json",
        "fxnn quantize spotter.keras --config sound.yaml --data clips -o spotter.fxnn",
    ],
    "fxnn verify": [f"{GENERATE} --reloadable", "fxnn quantize retrained.keras --like rtl -o retrained.fxnn"],
    "fxnn synth": [f"{GENERATE} --part ice40hx8k --output class"],
    "fxnn compile": [
        f"{GENERATE} --architecture npu",
        "fxnn quantize retrained.keras --data test.npz --scale 1/255 -o other.fxnn",
    ],
    "fxnn blocks init": ["cd examples/bram_layers"],
}


def help_examples(command, name):
    lines = re.findall(r"^ +(fxnn .*)$", command.help or "", re.MULTILINE)
    found = {name: "\n".join([*BEFORE_HELP.get(name, []), *lines])} if lines else {}
    for own_name, own in command.commands.items() if isinstance(command, click.Group) else ():
        found |= help_examples(own, f"{name} {own_name}")
    return found


HELP = help_examples(commands, "fxnn")


@pytest.fixture
def users_files(tmp_path, monkeypatch):
    """Small stand-ins for the files that the examples name."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "examples", "examples")
    for path in (MODEL, DATA):
        shutil.copy(path, tmp_path)
    random = np.random.default_rng(0)
    first, second = random.normal(size=(4, 3)), 3 * np.eye(3)
    x = random.integers(256, size=(400, 4), dtype=np.uint8)
    bias = -(x / 255 @ first).mean(axis=0)
    y = np.maximum(x / 255 @ first + bias, 0).argmax(axis=1)
    for name, gain in (("model.keras", 1), ("model.h5", 1), ("retrained.keras", 0.9)):
        hidden = dense(gain * first, gain * bias, name="fc1", activation="relu")
        save_h5(name, (4,), hidden, dense(second, np.zeros(3), name="fc2", activation="softmax"))
    for name in ("test.npz", "mnist.npz"):
        np.savez(name, x=x, y=y)
    more = random.integers(256, size=(400, 4), dtype=np.uint8)
    np.savez("train.npz", x=more, y=np.maximum(more / 255 @ first + bias, 0).argmax(axis=1))
    for name in ("test.csv", "table.csv", "flowers.csv", "new_flowers.csv"):
        np.savetxt(name, np.column_stack([x, y])[:60], "%d", ",", header="a,b,c,d,species", comments="")
    taps = layer("Conv1D", np.full((3, 1, 1), 0.3), filters=1, kernel_size=[3], padding="causal", use_bias=False)
    save_h5("denoiser.keras", (None, 1), taps)
    with wave.open("speech.wav", "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(random.integers(-9000, 9000, 4096, np.int16).tobytes())
    save_h5("spotter.keras", (9, 10), layer("Flatten"), dense(np.tile([[0.01, -0.01]], (90, 1))))
    Path("sound.yaml").write_text(re.search(r"```yaml\n(.*?)```", PAGES["docs/sound.md"].read_text(), re.DOTALL)[1])
    for number, clip in enumerate(voices(12, 1024)):
        save_wav(tmp_path / "clips" / "ab"[number % 2] / f"{number}.wav", clip)
    blur = layer("Conv2D", np.full((3, 3, 1, 1), 0.1), filters=1, kernel_size=3, padding="same", use_bias=False)
    save_h5("filter.keras", (None, None, 1), blur)
    shutil.copy(SAMPLES / "int8.tflite", tmp_path)
    (tmp_path / "hls4ml_config.yml").write_text("Model: {Precision: 'ap_fixed<16,6>'}")


@pytest.fixture
def no_person_or_board(tmp_path_factory, monkeypatch):
    programmer = tmp_path_factory.mktemp("bin") / "openFPGALoader"
    programmer.write_text("#!/bin/sh\n")
    programmer.chmod(0o755)
    monkeypatch.setenv("PATH", str(programmer.parent), prepend=os.pathsep)
    for name in ("EDITOR", "VISUAL"):
        monkeypatch.setenv(name, "true")
    monkeypatch.setenv("MPLBACKEND", "agg")
    monkeypatch.setattr("fxnn.cli.window.open_window", lambda *_: SimpleNamespace(run=lambda: None))
    monkeypatch.setattr("fxnn.readers.keras.custom._REGISTERED", {})


def run_commands(text):
    """Gives their number. Lines for other programs, such as make, are left out."""
    lines = [shlex.split(line.removeprefix("$ "), comments=True) for line in text.splitlines()]
    for program, *words in lines:
        if program == "cd":
            os.chdir(*words)
        elif program == "fxnn":
            need(*TOOLS.get(words[0], []))
            if "--port" in words:
                words[words.index("--port") :] = ["--simulate", "--samples", "2"]
            if "--simulate" in words and "test" in words:  # A clip of sound takes long.
                words[-1] = "1"
            if words[0] == "finetune":
                pytest.importorskip("torch")
                words = _in_few_steps(words)
            cli(*words)
    return sum(words[0] == "fxnn" for words in lines)


def _in_few_steps(words):
    """Those may leave it far from float, which is accepted."""
    if "--minutes" in words:
        del words[words.index("--minutes") : words.index("--minutes") + 2]
    return [*words, "--steps", "24", *(["--max-loss", "100"] if "--max-loss" not in words else [])]


def run_python(code, names):
    for module in ("keras", "tensorflow", "sklearn"):
        if re.search(rf"^(import|from) {module}", code, re.MULTILINE):
            pytest.importorskip(module)
    if "import torch" not in code and "finetune" not in code:
        exec(code, names)
    elif not all(map(importlib.util.find_spec, ("torch", "onnxscript"))):
        pytest.skip("needs PyTorch and onnxscript")
    else:  # It does not share a process with TensorFlow well.
        subprocess.run([sys.executable, "-c", code], check=True)


def run_examples(name):
    if name in HELP:
        return run_commands(HELP[name])
    count, names = 0, {}
    for language, code in re.findall(r"^```(\w+)\n(.*?)^```", PAGES[name].read_text(), re.MULTILINE | re.DOTALL):
        assert language in ("python", "sh", "console", "yaml", "text")
        if language == "python":
            run_python(code, names)
            count += 1
        elif language in ("sh", "console"):
            count += run_commands(code)
        elif file := re.match(r"# (\S+\.ya?ml)\n", code):
            Path(file[1]).write_text(code)
    return count


@pytest.mark.parametrize("name", sorted({*PAGES, *HELP} - {*FOR_ONE_BOARD}))
@pytest.mark.long_after(2)
def test_examples(name, request, tmp_path, monkeypatch, no_person_or_board):
    monkeypatch.chdir(tmp_path)
    if "guides" not in name and "tutorial" not in name:  # Those start from nothing.
        request.getfixturevalue("users_files")
    if name == "docs/guides/sound.md":
        shutil.copy(shared("data", "spoken_digits.zip"), tmp_path)
    assert bool(run_examples(name)) == (name not in PAGES_WITHOUT_EXAMPLES)


@pytest.mark.long
def test_the_examples_for_a_board(users_files, no_person_or_board):
    assert all(map(run_examples, FOR_ONE_BOARD))


def run_notebook(name):
    cells = [cell for cell in json.loads((ROOT / "docs" / name).read_text())["cells"] if "outputs" in cell]
    assert [cell["execution_count"] for cell in cells] == list(range(1, len(cells) + 1))
    assert all(output["output_type"] != "error" for cell in cells for output in cell["outputs"])
    run_python("\n".join("".join(cell["source"]) for cell in cells), {})


@pytest.mark.long
def test_the_notebook(tmp_path, monkeypatch, no_person_or_board):
    need("ghdl")
    monkeypatch.chdir(tmp_path)
    run_notebook("notebook.ipynb")
    assert (tmp_path / "rtl" / "manifest.json").exists()


@pytest.mark.long
def test_the_notebook_for_pytorch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_notebook("pytorch.ipynb")
    assert (tmp_path / "f1.pdf").exists() and (tmp_path / "cnn.onnx").exists()
