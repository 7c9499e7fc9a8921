"""Tables fit 100 columns and lose nothing, help is grouped, and the demo tells one story."""

import re

import pytest
from support import DEMO, cli

from fxnn.cli import commands
from fxnn.cli.display import print_table


def test_a_wide_table_is_printed_whole_in_parts(capsys):
    header = ["layer", *(f"a long title {number}" for number in range(20))]
    rows = [[name, *range(10**8, 10**8 + 20)] for name in ("first", "x" * 150)]
    print_table(header, rows, text_columns=1)
    printed = capsys.readouterr().out
    assert max(map(len, printed.splitlines())) <= 100
    assert all(printed.count(str(cell)) == 2 for cell in rows[0][1:])
    assert printed.count("x") == 150 * printed.count("first") > 150


@pytest.mark.parametrize(
    "words",
    [
        ["sweep", *DEMO, "--weight-bits", "2,3", "--activation-bits", "4", "--metric", "f1"],
        ["eval", *DEMO],
        ["generate", *DEMO, "-o", "rtl"],
        ["export", *DEMO, "--format", "vhdl,mem,coe,c-model", "-o", "out"],
        ["parts"],
    ],
)
def test_tables_fit(words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rules = re.findall("─+", cli(*words).stdout)
    assert rules and max(map(len, rules)) <= 100


def test_help_lists_every_option_once_and_the_common_ones_first():
    for name, command in commands.commands.items():
        text = cli(name, "--help").stdout
        listed = re.findall(r"^  (?:-\w, )?(--[\w-]+)", text, re.MULTILINE)
        options = [each.opts[-1] for each in command.params if each.opts[-1].startswith("--")]
        assert sorted(listed) == sorted([*options, "--help"]) and "\n  MODEL\n" not in text
        assert len(listed) < 12 or re.findall(r"^(\w[\w ]+):$", text, re.MULTILINE)[0] == "Common options"
    assert "..." not in cli("--help").stdout.partition("Commands:")[2]


def test_the_demo_exports_the_width_that_its_sweep_names(tmp_path):
    printed = cli("demo", "-o", tmp_path / "demo").stdout
    assert re.search(r"Use (\d+) bits", printed)[1] == re.search(r"\$ fxnn export .* --bits (\d+)", printed)[1]


def test_a_wide_table_has_no_part_that_is_empty(capsys):
    print_table(["layer", "format", "table"], [["a" * 48, "b" * 48, ""]])
    assert capsys.readouterr().out.count("a" * 48) == 1
