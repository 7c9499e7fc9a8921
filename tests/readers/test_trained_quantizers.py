"""Seeded random models of QKeras and HGQ2, against their own outputs."""

import importlib.util
import subprocess
import sys

import numpy as np
import pytest
from rebuild import Rebuilt
from simulation import proven
from support import ROOT, SAMPLES, assert_same, dense, layer, model_of, quantize, shared

import fxnn

QKERAS_SEEDS = range(20, 30)


@pytest.fixture(scope="module")
def qkeras_folder(tmp_path_factory):
    if not importlib.util.find_spec("qkeras"):
        pytest.skip("needs qkeras")
    folder, script = tmp_path_factory.mktemp("qkeras"), ROOT / "tests" / "helpers" / "random_qkeras.py"
    subprocess.run([sys.executable, script, folder, str(QKERAS_SEEDS[0]), str(QKERAS_SEEDS[-1])], check=True)
    return folder


def check(path, folder, error, **hardware):
    x, expected = np.load(path.with_suffix(".npz")).values()
    network = fxnn.quantize(path)
    assert not network.notes
    for results in (network.model.predict(x), network.predict(x), network.predict(x, engine="numpy")):
        assert np.abs(results - expected).max() <= error * max(np.abs(expected).max(), 1)
    network.save(folder / "net.fxnn")
    assert_same(fxnn.load(folder / "net.fxnn").predict(x), network.predict(x))
    fxnn.export(network, folder / "out", ["mem", "vhdl"])
    assert_same(Rebuilt(folder / "out").run([network.encode(x[:2])]), network.run(network.encode(x[:2])))
    assert np.isfinite(quantize(path, x, bits=6).predict(x)).all()
    if hardware:
        return proven(network, folder / "rtl", samples=3, x=x, **hardware)


@pytest.mark.long
def test_qkeras(qkeras_folder, tmp_path_factory):
    """One test, so that only one process makes the models."""
    for seed in QKERAS_SEEDS:
        hardware = {"multipliers": ("full", 8)[seed % 2]} if seed % 3 == 0 else {}
        check(qkeras_folder / f"{seed}.h5", tmp_path_factory.mktemp(f"seed{seed}"), 1e-5, **hardware)


@pytest.mark.parametrize(("seed", "multipliers"), [(0, None), (1, 6), (6, None)])
def test_hgq2(seed, multipliers, tmp_path):
    figures = check(SAMPLES / "hgq" / f"{seed}.keras", tmp_path, 0, multipliers=multipliers)
    assert multipliers or not figures.layers[2].dsp


@pytest.mark.parametrize("seed", [100, 101])
def test_the_einsum_layers_of_hgq2(seed, tmp_path):
    check(SAMPLES / "hgq" / f"{seed}.keras", tmp_path, 0, multipliers=None if seed == 100 else 6)


def test_the_published_jet_tagger_of_hgq2(tmp_path):
    """The sample holds HGQ2's own outputs for it."""
    x, expected = np.load(SAMPLES / "hgq" / "jets.npz").values()
    network = fxnn.quantize(shared("cases", "files", "hgq2_jets.keras"))
    assert len(np.unique(expected.argmax(axis=1))) == 5 and not network.notes
    assert_same(network.predict(x), expected)
    assert proven(network, tmp_path, samples=20, x=x).interval_cycles == 1


def partly_quantized(folder):
    random = np.random.default_rng(0)
    options = {
        "kernel_quantizer": "quantized_bits(4, alpha=1)",
        "activation": "quantized_relu(4, 2)",
        "use_bias": False,
    }
    first = layer("QDense", random.normal(0, 0.4, (6, 8)), name="first", units=8, **options)
    hidden = dense(random.normal(size=(8, 8)), random.normal(size=8), name="hidden", activation="swish")
    return model_of(folder, (6,), first, hidden, dense(random.normal(size=(8, 3)), name="last")), random.normal(
        size=(200, 6)
    )


def test_only_what_is_float_is_calibrated_and_it_says_so(tmp_path):
    model, x = partly_quantized(tmp_path)
    with pytest.warns(fxnn.FxnnWarning) as said:
        network = fxnn.quantize(model, x)
    weights, table, formats = (str(warning.message) for warning in said)
    assert "weights of 'hidden' (16 bits), 'last'" in weights and "'input'" in formats and "'hidden'" in formats
    assert "'hidden'" in table and "not exact" in table
    assert "'first'" not in weights + formats
    assert_same(network.parameters()["first"]["weights"], np.rint(8 * model.by_name["first"].operation.kernel))
    assert np.abs(network.predict(x) - model.predict(x)).max() < 0.002 * np.ptp(model.predict(x))
    assert "uncalibrated-parts" in [each.code for each in quantize(model).diagnostics]


def test_a_width_for_a_float_layer_keeps_the_rest(tmp_path):
    model, x = partly_quantized(tmp_path)
    kept, anew = (quantize(model, x, config={"layers": {name: {"weights": 3}}}) for name in ("last", "first"))
    assert kept.model.is_quantized and np.abs(kept.parameters()["last"]["weights"]).max() <= 4
    assert not anew.model.is_quantized and "requantized" in anew.notes[0]


def between_quantizers(folder, shape, *layers):
    return model_of(folder, shape, layer("QActivation", activation="quantized_bits(6, 2)"), *layers)


@pytest.mark.parametrize("size", [3, (2, 3)])
def test_a_mean_that_lies_on_a_tie_is_rounded_as_one(size, tmp_path):
    layers = layer("AveragePooling2D", pool_size=size), layer("QActivation", activation="quantized_bits(5, 2)")
    network = fxnn.quantize(between_quantizers(tmp_path, (6, 6, 4), *layers))
    codes = np.random.default_rng(0).integers(-32, 32, (300, 6, 6, 4))
    rows, columns = np.broadcast_to(size, 2)
    sums = codes.reshape(300, 6 // rows, rows, 6 // columns, columns, 4).sum(axis=(2, 4))
    assert_same(network.run(codes), np.rint(sums / (2 * rows * columns)))


@pytest.mark.parametrize(
    ("alpha", "activation"), [(1, "linear"), (0.3, "linear"), (1, "quantized_tanh(6, use_real_tanh=True)")]
)
def test_a_reloadable_design_keeps_the_format_of_its_sums(alpha, activation, tmp_path):
    options = {"kernel_quantizer": f"ternary(alpha={alpha}, threshold=0.1)", "units": 2, "use_bias": False}
    options["activation"] = activation
    model = between_quantizers(tmp_path, (8,), layer("QDense", np.eye(8, 2) - np.eye(8, 2, -2), **options))
    proven(fxnn.quantize(model), tmp_path / "rtl", reloadable=True)


def test_a_last_sigmoid_needs_no_samples(tmp_path):
    kernel = np.random.default_rng(0).normal(size=(40, 2))
    last = layer(
        "QDense",
        kernel,
        kernel_quantizer="quantized_bits(8, 2, alpha=1)",
        units=2,
        use_bias=False,
        activation="sigmoid",
    )
    model, x = between_quantizers(tmp_path, (40,), last), np.random.default_rng(1).normal(size=(99, 40))
    with pytest.warns(fxnn.FxnnWarning, match="not exact") as said:
        assert np.abs(fxnn.quantize(model).predict(x) - model.predict(x)).max() < 0.002
    assert len(said) == 1
