"""Input codes that are the data file's own integers."""

import json

import numpy as np
import pytest
from simulation import proven
from support import DEMO, cli, cli_json, dense, layer, save_h5

import fxnn
from fxnn.demo import DATA

RANDOM = np.random.default_rng(0)
PADDED = layer(
    "Conv2D", RANDOM.normal(size=(3, 3, 2, 4)), filters=4, kernel_size=[3, 3], padding="same", use_bias=False
)
POOL, DENSE = layer("MaxPooling2D", pool_size=[2, 2]), dense(RANDOM.normal(size=(2, 3)))


@pytest.mark.parametrize(
    ("layers", "dtype", "scaling", "options"),
    [
        ([PADDED], "uint8", (1 / 255, 0), []),
        ([PADDED], "uint8", (1 / 255, 0), ["--precision", "s16/10"]),
        ([PADDED], "uint8", (1 / 127.5, -1), []),  # The offset does not reach the padding.
        ([POOL, DENSE], "uint8", (-1 / 255, 1), []),  # The maximum of the integers is the model's minimum.
        ([DENSE], "int16", (1 / 100, 0.5), []),
        ([DENSE], "float64", (1, 0), []),
    ],
)
def test_the_files_integers_give_the_models_results(tmp_path, layers, dtype, scaling, options):
    integers = (np.random.default_rng(1).integers(0, 256, (300, 4, 4, 2)) - 300 * (dtype != "uint8")).astype(dtype)
    np.savez(tmp_path / "x.npz", x=integers)
    data = ["--data", tmp_path / "x.npz", "--scale", scaling[0], "--offset", scaling[1]]
    cli(
        "quantize",
        save_h5(tmp_path / "m.h5", (4, 4, 2), *layers),
        *data,
        *options,
        "--raw-input",
        "-o",
        tmp_path / "n.fxnn",
    )
    network, x = fxnn.load(tmp_path / "n.fxnn"), integers * scaling[0] + scaling[1]
    assert np.array_equal(network.encode(x), integers)
    assert fxnn.evaluate(network, x).snr_db > 33
    proven(network, tmp_path / "rtl", samples=4, x=x)
    assert "the data file's own integers" in (tmp_path / "rtl" / "README.md").read_text()


def test_generate_says_when_the_codes_are_not_the_files_integers(tmp_path):
    assert "add --raw-input" in cli("generate", *DEMO, "-o", tmp_path).stdout
    assert "**The input codes are not the data file's own values.**" in (tmp_path / "README.md").read_text()
    assert "add --raw-input" not in cli("generate", *DEMO, "--raw-input", "-o", tmp_path).stdout
    first = (tmp_path / "s_axis.vec").read_text().split()[:64]
    assert [int(word, 2) for word in first] == np.load(DATA)["x"][0].tolist()
    assert json.loads((tmp_path / "manifest.json").read_text())["encodings"]["pixels"]["raw"]


def test_a_saved_network_stays_raw_and_a_sweep_measures_raw_ones(tmp_path):
    check = cli_json("quantize", *DEMO, "--raw-input", "--bits", 5, "-o", tmp_path / "n.fxnn")["check"]
    assert not cli("generate", tmp_path / "n.fxnn", "--raw-input", "-o", tmp_path / "rtl").stderr
    assert (tmp_path / "rtl" / "network.fxnn").read_bytes() == (tmp_path / "n.fxnn").read_bytes()
    assert cli_json("sweep", *DEMO, "--raw-input", "--bits", 5)["points"][0]["snr_db"] == check["snr_db"]


def test_what_cannot_be_raw(tmp_path):
    np.savez(tmp_path / "x.npz", x=np.load(DATA)["x"] / 16)
    assert "takes integers" in cli("eval", DEMO[0], "--data", tmp_path / "x.npz", "--raw-input", code=2).stderr
    assert (
        "--data" in cli("export", DEMO[0], "--raw-input", "--input-range", "0..1", "-o", tmp_path / "a", code=2).stderr
    )
    assert "integer 16 gets the code 15" in cli("eval", *DEMO, "--raw-input", "--precision", "u4/4", code=2).stderr
