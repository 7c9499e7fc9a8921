"""A retrained model keeps an earlier network's formats, and a built design loads it."""

from dataclasses import replace

import numpy as np
import pytest
from random_networks import random_network
from support import DEMO, cli, cli_json, demo, dense, model_of, need, quantize, run_tool, save_h5

import fxnn
from fxnn.demo import DATA
from fxnn.model.operations import Linear
from fxnn.network.formats_id import formats_id
from fxnn.network.network import unwrapped
from fxnn.vhdl_gen.tools.verification import verify


def retrained(model, factor=1.3):
    random = np.random.default_rng(0)

    def changed(array):
        return None if array is None else (array * random.normal(factor, 0.1, array.shape)).astype(np.float32)

    def trained(operation):
        is_linear = isinstance(operation, Linear)
        return (
            replace(operation, kernel=changed(operation.kernel), bias=changed(operation.bias))
            if is_linear
            else operation
        )

    return replace(model, layers=tuple(replace(each, operation=trained(each.operation)) for each in model.layers))


@pytest.mark.parametrize("seed", range(60))
@pytest.mark.long_after(10)
def test_only_weights_and_biases_change(seed):
    old, x = random_network(seed, most_bits=(8, 24)[seed % 2], levels=seed >= 40, widest=6, longest=4)
    new = quantize(retrained(old.model), x[6:] if seed % 3 else None, like=old)
    assert formats_id(unwrapped(new)) == formats_id(unwrapped(old))


@pytest.mark.filterwarnings("ignore:the design")
@pytest.mark.parametrize("seed", range(400, 408))
@pytest.mark.long_after(2)
def test_a_built_design_gives_the_new_networks_bits(tmp_path, seed):
    need("ghdl")
    networks = (random_network(seed + 100 * step, most_bits=10, widest=5, longest=4) for step in range(20))
    old, x = next(pair for pair in networks if unwrapped(pair[0]).weighted_layers)
    fxnn.generate(old, tmp_path, reloadable=True, multipliers=(8, 24)[seed % 2])
    new = unwrapped(quantize(retrained(old.model, -1), x[6:], like=old))
    assert not verify(tmp_path, 6, reload=new).mismatches


@pytest.mark.parametrize(("bits", "has_data"), [(4, True), (8, True), (8, False), (14, True)])
def test_it_stays_accurate(bits, has_data):
    model, x, y = demo()
    new = quantize(retrained(model, 1.1), x[:200] if has_data else None, like=quantize(model, x[:200], bits))
    result = fxnn.evaluate(new, x[200:], y[200:])
    assert result.agreement > 0.98 and result.snr_db > 22


def test_a_last_layer_with_an_activation_is_fitted_as_it_first_was(tmp_path):
    random = np.random.default_rng(0)
    model = model_of(tmp_path, [16], dense(random.normal(size=(16, 4)), np.zeros(4), activation="relu"))
    x = random.normal(size=(500, 16))
    old = quantize(model, x, 8, config={"model": {"input": 2}})
    (ours,), (theirs,) = (each.parameters().values() for each in (quantize(model, x, like=old), old))
    assert np.array_equal(ours["weights"], theirs["weights"])


@pytest.fixture
def retrained_demo(tmp_path):
    """Under other names, as Keras gives them to a model that is built a second time."""
    hidden, digit = (each.operation for each in retrained(demo()[0]).layers[1:3])
    layers = dense(hidden.kernel, hidden.bias, activation="relu"), dense(digit.kernel, digit.bias, activation="softmax")
    return save_h5(tmp_path / "new.h5", (64,), *layers)


@pytest.mark.parametrize("language", ["vhdl", "verilog"])
@pytest.mark.long_after(1)
def test_the_check_passes_with_like_and_fails_without(tmp_path, retrained_demo, language):
    need("ghdl", "iverilog")
    rtl, new = tmp_path / "rtl", tmp_path / "new.fxnn"
    cli("generate", *DEMO, "--bits", 6, "--reloadable", "--language", language, "-o", rtl)
    cli("quantize", retrained_demo, *DEMO[1:], "--bits", 6, "-o", new)
    assert "does not suit the design: layer 'layer0' has another" in cli("verify", rtl, "--reload", new, code=1).stderr
    check = cli_json("quantize", retrained_demo, "--data", DATA, "--bits", 6, "--like", rtl, "-o", new)["check"]
    assert check["agreement"] > 0.97
    assert cli_json("verify", rtl, "--reload", new, "--samples", 3)["mismatches"] == 0


def test_a_c_program_with_unsuited_weights_does_not_compile(tmp_path):
    cli("generate", *DEMO, "--reloadable", "-o", tmp_path / "rtl")
    cli("export", *DEMO, "--like", tmp_path / "rtl", "--format", "c", "-o", tmp_path / "alike")
    cli("export", *DEMO, "--bits", 7, "--format", "c", "-o", tmp_path / "unlike")
    for order in (1, -1):
        (tmp_path / "host.c").write_text(
            "\n".join(['#include "digits_params.h"', '#include "rtl/digits_weights.h"'][::order])
        )
        run_tool(tmp_path, "gcc", "-fsyntax-only", "-Ialike", "host.c")
        with pytest.raises(AssertionError, match="--like"):
            run_tool(tmp_path, "gcc", "-fsyntax-only", "-Iunlike", "host.c")


def test_what_cannot_be_alike(tmp_path, retrained_demo):
    cli("quantize", *DEMO, "--raw-input", "-o", tmp_path / "old.fxnn")
    like = ["--data", DATA, "--like", tmp_path / "old.fxnn"]
    assert (
        "`weights` is 8, and the settings ask for 6"
        in cli("eval", retrained_demo, *like, "--weight-bits", 6, code=2).stderr
    )
    assert "folded in" in cli("eval", retrained_demo, *like, "--scale", 1, code=2).stderr
    other = save_h5(tmp_path / "other.h5", (64,), dense(np.ones((64, 10)), activation="softmax"))
    assert "gives 10 values, against 32" in cli("eval", other, *like, code=2).stderr
    cli("generate", tmp_path / "old.fxnn", "-o", tmp_path / "rtl")
    assert "--reloadable" in cli("verify", tmp_path / "rtl", "--reload", tmp_path / "old.fxnn", code=2).stderr


def test_weights_that_have_outgrown_their_format_are_named(tmp_path):
    old = quantize(model_of(tmp_path, (2,), dense([[0.5], [0.25]])), precision="s8/6")
    with pytest.warns(fxnn.FxnnWarning, match="'layer0': 50% of its weights lie far outside"):
        fxnn.quantize(model_of(tmp_path, (2,), dense([[50], [0.25]])), like=old)


@pytest.mark.filterwarnings("ignore:the design")
@pytest.mark.parametrize("seed", range(4))
def test_logarithms_are_reloaded(tmp_path, seed):
    need("ghdl")
    networks = (random_network(seed + 100 * step, shift_add=True, widest=5, longest=4) for step in range(20))
    old, x = next(
        pair for pair in networks if any(dot.weights.system for dot in unwrapped(pair[0]).graph.weighted_sums)
    )
    fxnn.generate(old, tmp_path, reloadable=True, multipliers=8)
    new = unwrapped(quantize(retrained(old.model, -1), x[6:] if seed % 2 else None, like=old))
    assert formats_id(new) == formats_id(unwrapped(old)) and not verify(tmp_path, 6, reload=new).mismatches


def test_logarithms_keep_their_accuracy_in_earlier_scales():
    model, x, _ = demo()
    config = {"model": {"weights": "lv20", "bias": "sv24", "output": "logits"}}
    old, new = quantize(model, x, config=config), retrained(model, 0.9)
    like, anew = (fxnn.evaluate(quantize(new, x, **how), x).snr_db for how in ({"like": old}, {"config": config}))
    assert like > anew - 3
