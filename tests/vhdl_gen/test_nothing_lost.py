"""Edits and earlier output survive, and verify passes only a whole test."""

import contextlib
import json
import shutil
import signal
import sys
import time

import numpy as np
import psutil
import pytest
from rebuild import Rebuilt
from support import DEMO, SAMPLES, cli, cli_json, contents, demo, dense, model_of, need, quantize

import fxnn


@pytest.fixture
def rtl(tmp_path):
    cli("generate", *DEMO, "-o", tmp_path / "rtl")
    return tmp_path / "rtl"


@pytest.mark.parametrize("options", [[], ["--force"], ["--multipliers", "full"]])
@pytest.mark.long_after(1)
def test_generating_again_keeps_edits(rtl, options):
    edited = ["digits_top.vhd", "fxnn_dot.vhd", "clock.xdc", "vivado.tcl"]
    for ending in (".kept", ".kept2"):
        cli("generate", *DEMO, "-o", rtl)
        for name in edited:
            (rtl / name).write_text(f"my {name}{ending}")
        message = cli("generate", *DEMO, "--bits", 5, *options, "-o", rtl).stderr
        assert all((rtl / (name + ending)).read_text() == f"my {name}{ending}" for name in edited)
        assert all(name + ending in message for name in edited)
    assert len(list(rtl.glob("*.kept*"))) == 2 * len(edited)


def test_untouched_files_are_replaced_in_silence(rtl, tmp_path, monkeypatch):
    monkeypatch.setattr("fxnn.cli.display.QUICK_SECONDS", 1000)  # On a busy machine it would show its progress.
    assert not cli("generate", *DEMO, "--multipliers", "full", "-o", rtl).stderr
    cli("generate", *DEMO, "--multipliers", "full", "-o", tmp_path / "new")
    assert contents(rtl) == contents(tmp_path / "new")


def test_a_folder_without_hashes_loses_nothing(tmp_path):
    shutil.unpack_archive(SAMPLES / "design_v1.zip", tmp_path)
    before = contents(tmp_path)
    del before["manifest.json"]
    cli("generate", *DEMO, "--force", "-o", tmp_path)
    after = contents(tmp_path)
    assert all(text in (after.get(name), after.get(f"{name}.kept")) for name, text in before.items())


@pytest.mark.filterwarnings("error::fxnn.FxnnWarning")
def test_another_format_joins_an_export(tmp_path):
    model, x, _ = demo()
    network = quantize(model, x)
    fxnn.export(network, tmp_path, "mem", vectors=2)
    before = contents(tmp_path)
    fxnn.export(network, tmp_path, "coe")
    manifest = json.loads((tmp_path / "manifest.json").read_text())
    assert set(before) < set(contents(tmp_path)) == {*manifest["files"], "manifest.json"}
    assert Rebuilt(tmp_path).run([network.encode(x[:3])])[0].tolist() == network.run(network.encode(x[:3])).tolist()


def test_another_width_outdates_only_its_own_format(tmp_path):
    cli("export", *DEMO, "--format", "coe,mem", "--banks", 2, "-o", tmp_path)
    coe = {name: text for name, text in contents(tmp_path).items() if name.endswith(".coe")}
    assert (
        "may not go with the new files" in cli("export", *DEMO, "--format", "mem", "--bits", 4, "-o", tmp_path).stderr
    )
    assert coe.items() < contents(tmp_path).items() and not list(tmp_path.glob("*0.mem"))
    cli("export", *DEMO, "--format", "coe", "--bits", 4, "-o", tmp_path)
    assert "earlier_files" not in json.loads((tmp_path / "manifest.json").read_text())


@pytest.mark.parametrize("second_name", ["a", "b"])
def test_another_model_deletes_nothing(tmp_path, second_name):
    out, networks = tmp_path / "out", []
    for name, kernel in (("a", [[1, 2]]), (second_name, [[3, -1]])):
        networks.append(quantize(model_of(tmp_path, (1,), dense(kernel, name=name)), precision="s8/4"))
    fxnn.export(networks[0], out)
    before = contents(out)
    with pytest.warns(fxnn.FxnnWarning, match="earlier export"):
        fxnn.export(networks[1], out)
    assert set(before.values()) <= set(contents(out).values())


@pytest.mark.long
def test_rules_of_a_long_table_are_saved_and_emitted(tmp_path):
    need("ghdl")
    x = np.random.default_rng(0).normal(size=(5001, 2))
    np.savez(tmp_path / "table.npz", x=x, y=(x[:, 0] > 0).astype(int))
    learn = ["learn", "rules", tmp_path / "table.npz", "--bags", 1, "--lanes", 16]
    cli(*learn, "-o", tmp_path / "a.json", "--emit", tmp_path / "kernels")
    assert cli_json("verify", tmp_path / "kernels")["mismatches"] == 0
    cli(*learn, "-o", tmp_path / "b.json", "--emit", tmp_path / "a.json", code=2)
    assert (tmp_path / "b.json").read_bytes() == (tmp_path / "a.json").read_bytes()
    halve(next((tmp_path / "kernels").glob("*_out.vec")))
    assert "part of the test is missing" in cli("verify", tmp_path / "kernels", code=1).stderr


def halve(path):
    lines = path.read_text().splitlines(keepends=True)
    path.write_text("".join(lines[: len(lines) // 2]))


@pytest.fixture(params=["today", "version 1"])
def design(request, tmp_path):
    if request.param == "today":
        return request.getfixturevalue("rtl")
    shutil.unpack_archive(SAMPLES / "design_v1.zip", tmp_path / "old")
    return tmp_path / "old"


def test_verify_misses_no_vectors(design):
    for path in design.glob("*.vec"):
        halve(path)
    assert "part of the test is missing" in cli("verify", design, code=1).stderr


def test_verify_knows_the_network(design):
    quantize(fxnn.load(design / "network.fxnn"), bits=3, input_range="-1..1").save(design / "network.fxnn")
    assert "it is not the network that the design" in cli("verify", design, code=1).stderr


def test_verify_knows_a_network_that_differs_only_in_its_weights(rtl):
    cli("quantize", *DEMO, "--seed", 1, "-o", rtl / "network.fxnn")
    assert "it is not the network that the design" in cli("verify", rtl, code=1).stderr


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no signal to catch")
@pytest.mark.long
def test_a_terminated_command_leaves_nothing_behind(rtl, tmp_path, monkeypatch):
    need("ghdl")
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    with psutil.Popen([sys.executable, "-m", "fxnn", "verify", rtl, "--samples", "20000"]) as command:
        started = []
        while not any("-gSAMPLES=20000" in line for _, line in started):
            assert command.poll() is None
            time.sleep(0.1)
            with contextlib.suppress(psutil.Error):  # The compiler's steps come and go.
                started = [(child, child.cmdline()) for child in command.children(recursive=True)]
        command.terminate()
        assert command.wait(30) == 128 + signal.SIGTERM
    _, alive = psutil.wait_procs([child for child, _ in started], timeout=2)
    assert all(child.status() == psutil.STATUS_ZOMBIE for child in alive) and not list((tmp_path / "tmp").iterdir())
