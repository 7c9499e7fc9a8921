"""The manual's links and names exist, and its docstrings' examples run."""

import doctest
import importlib
import inspect
import pkgutil
import re
import subprocess
import sys

import pytest
from support import ROOT, need

import fxnn

NEED_PYTORCH = "fxnn.to_torch.", "fxnn.finetuning.training."
NEED_TOOLS = "fxnn.finetuning.finetune", "fxnn.vhdl_gen.designs"
MODULES = [
    module.name
    for module in pkgutil.walk_packages(fxnn.__path__, "fxnn.")
    if not module.name.endswith(("__main__", "train")) and not module.name.startswith(NEED_PYTORCH)
]


def test_every_link_leads_somewhere():
    for page in (ROOT / "README.md", *(ROOT / "docs").rglob("*.md")):
        for target, heading in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", page.read_text()):
            path = page.parent / target if target else page
            assert path.exists(), (page, target)
            titles = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE) if heading else []
            assert not heading or heading in [re.sub(r"[^\w-]", "", each.lower().replace(" ", "-")) for each in titles]


def run_examples(modules):
    results = [doctest.testmod(importlib.import_module(name)) for name in modules]
    assert not any(result.failed for result in results)
    return sum(result.attempted for result in results)


@pytest.mark.long
def test_the_examples_in_docstrings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("fxnn.readers.keras.custom._REGISTERED", {})
    assert run_examples(name for name in MODULES if name not in NEED_TOOLS) > 50


@pytest.mark.long
def test_the_examples_in_docstrings_that_need_tools(tmp_path, monkeypatch):
    pytest.importorskip("torch")
    need("ghdl", "yosys")
    monkeypatch.chdir(tmp_path)
    assert run_examples(NEED_TOOLS) > 10


def test_the_reference_describes_every_function_with_its_arguments_and_an_example():
    reference = (ROOT / "docs" / "api.rst").read_text()
    for name in set(fxnn.__all__) - {"__version__"}:
        assert re.search(rf"^\.\. auto\w+:: (fxnn\.)?{name}\b", reference, re.MULTILINE), name
        if inspect.isfunction(function := getattr(fxnn, name)):
            text = inspect.getdoc(function)
            described = re.findall(r"^    \**(\w+): ", text, re.MULTILINE)
            assert sorted(described) == sorted(inspect.signature(function).parameters) and ">>>" in text, name


def test_every_public_name_resolves():
    assert all(getattr(fxnn, name) is not None for name in fxnn.__all__)
    assert fxnn.Fixed(8, 4).encode(0.5) == 8 and fxnn.exporters.export_array.__module__ == "fxnn.exporters.bare_array"


def test_the_package_and_its_help_import_nothing_heavy():
    program = "import sys, fxnn.cli; fxnn.cli.commands(['--help'], standalone_mode=False); print(*sys.modules)"
    printed = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout
    assert {"numpy", "scipy", "h5py", "click"} & set(printed.split()) == {"click"}


def test_the_files_that_the_architecture_names_exist():
    paths = re.findall(
        r"`((?:fxnn|cpp|tests|vhdl_gen|exporters)/[\w./]*)`", (ROOT / "docs" / "architecture.md").read_text()
    )
    assert len(paths) > 20 and not [path for path in paths if not (ROOT / path).exists()]
