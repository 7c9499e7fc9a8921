"""`fxnn finetune` writes an ordinary network, and refuses what is wrong before it trains."""

import numpy as np
import pytest
from support import DEMO, cli, cli_json, demo

from fxnn.demo import DATA, MODEL

pytest.importorskip("torch")

NARROW = "--weight-bits", "binary", "--activation-bits", 2


def test_from_a_model_to_files_for_hardware(tmp_path):
    _, x, y = demo()
    np.savez(tmp_path / "train.npz", x=16 * x[:600])
    np.savez(tmp_path / "test.npz", x=16 * x[600:], y=y[600:])
    data = "--data", tmp_path / "train.npz", "--test-data", tmp_path / "test.npz", "--scale", "1/16"
    result = cli_json("finetune", MODEL, *data, *NARROW, "--steps", 300, "-o", tmp_path / "net.fxnn")
    assert result["check"]["accuracy"] > result["before"]["accuracy"] and result["check"]["samples"] == 200
    assert cli_json("eval", tmp_path / "net.fxnn", "--data", tmp_path / "test.npz")["loss"] == result["check"]["loss"]
    cli("export", tmp_path / "net.fxnn", "-o", tmp_path / "out")
    assert (
        "without its formats or its fine-tuning"
        in cli("eval", tmp_path / "net.fxnn", "--data", DATA, "--bits", 4).output
    )
    printed = cli("finetune", tmp_path / "net.fxnn", *data[:4], "--steps", 2, "-o", tmp_path / "again.fxnn")
    assert f"Before fine-tuning:\n  Accuracy {result['check']['accuracy']:.2%}" in printed.output


def test_a_network_that_is_still_ruined_is_kept_and_known_as_such(tmp_path):
    out = tmp_path / "net.fxnn"
    arguments = "finetune", *DEMO, "--bits", 1, "--method", "nearest", "--steps", 1, "-o", out
    assert "written only to keep the training" in cli(*arguments, code=1).output
    assert "Nothing was written" in cli("export", out, "-o", tmp_path / "out", code=1).output
    cli(*arguments, "--max-loss", 100)
    cli("export", out, "-o", tmp_path / "out")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([MODEL], "no samples"),
        ([*DEMO, "--minutes", 0], "minutes is a number above 0"),
        ([*DEMO, "--front", "front"], "only training for the least logic has a front"),
        ([*DEMO, "--test-labels", DATA], "--test-labels needs samples"),
        ([*DEMO, "--test-data", DATA], "needs 20 different samples or more besides those to test on"),
        ([*DEMO, "--objective", "lut"], "unknown objective 'lut'"),
        ([MODEL, "--data", DATA, "--scale", "1/65536"], "at another scale"),
    ],
)
def test_refusals(arguments, message, tmp_path):
    assert message in cli("finetune", *arguments, "-o", tmp_path / "net.fxnn", code=2).output
    assert not list(tmp_path.iterdir())


def test_a_place_that_cannot_be_written_is_refused_first(tmp_path):
    (tmp_path / "file").touch()
    (tmp_path / "folder.fxnn").mkdir()
    assert "it is a file, not a folder" in cli("finetune", *DEMO, "-o", tmp_path / "file" / "net.fxnn", code=2).output
    assert "it is a folder" in cli("finetune", *DEMO, "-o", tmp_path / "folder.fxnn", code=2).output
