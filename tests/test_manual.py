"""The manual's examples run, and its names exist."""

import doctest
import importlib
import pkgutil
import re
import shlex
import shutil

import pytest
from support import DATA, MODEL, ROOT, cli, need

import fxnn
from fxnn.readers.keras.quantized.qkeras import KERNELS
from fxnn.readers.keras.quantized.qkeras_options import QUANTIZERS
from fxnn.readers.onnx.operators.quantized import QUANTIZED
from fxnn.readers.tflite.lowerings import LOWERINGS

MODULES = [
    module.name
    for module in pkgutil.walk_packages(fxnn.__path__, "fxnn.")
    if not module.name.endswith(("__main__", "train"))
]


@pytest.mark.parametrize("page", sorted(path.name for path in (ROOT / "docs").glob("*.md")))
def test_the_examples_of_a_page(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("fxnn.readers.keras.custom._REGISTERED", {})
    shutil.copytree(ROOT / "examples", "examples")
    for path in (MODEL, DATA):
        shutil.copy(path, tmp_path)
    text = (ROOT / "docs" / page).read_text()
    assert text.startswith("# ")
    for language, code in re.findall(r"^```(\w+)\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
        if language == "python":
            exec(compile(code, page, "exec"), {})
        for line in code.splitlines() if language == "console" else ():
            need(*["ghdl"] * (" verify " in line))
            cli(*shlex.split(line.removeprefix("$ fxnn ")))


def test_the_examples_in_docstrings():
    results = [doctest.testmod(importlib.import_module(name)) for name in MODULES]
    assert sum(result.attempted for result in results) > 8 and not any(result.failed for result in results)


def test_every_public_name_resolves():
    assert all(getattr(fxnn, name) is not None for name in fxnn.__all__)
    assert sorted(fxnn.__all__) == sorted(name for names in fxnn._MODULES.values() for name in names)


def test_the_files_that_the_architecture_names_exist():
    paths = re.findall(
        r"`((?:fxnn|cpp|tests|vhdl_gen|exporters)/[\w./]*)`", (ROOT / "docs" / "architecture.md").read_text()
    )
    assert len(paths) > 20 and not [path for path in paths if not (ROOT / path).exists()]


def test_the_page_on_quantized_models_lists_what_the_readers_take():
    named = set(re.findall(r"`(\w+)`", (ROOT / "docs" / "quantized.md").read_text()))
    assert {*LOWERINGS, *QUANTIZED, *KERNELS, *QUANTIZERS} <= named
