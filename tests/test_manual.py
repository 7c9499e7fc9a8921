"""The manual's links and names exist, and its docstrings' examples run."""

import doctest
import importlib
import pkgutil
import re
import subprocess
import sys

from support import ROOT

import fxnn

NEED_PYTORCH = "fxnn.to_torch.", "fxnn.finetuning.training."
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


def test_the_examples_in_docstrings():
    results = [doctest.testmod(importlib.import_module(name)) for name in MODULES]
    assert sum(result.attempted for result in results) > 8 and not any(result.failed for result in results)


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
