"""Post-training quantization, and the diagnosis of what it loses."""

import tracemalloc

import numpy as np
import pytest
from support import DATA, MODEL, cli, demo, dense, model_of, quantize, save_h5, shared_data, shared_model

import fxnn


def codes_of(network):
    return [codes.tolist() for constants in network.parameters().values() for codes in constants.values()]


@pytest.mark.parametrize(("name", "least"), [("fashion_mlp", 0.970), ("fashion_cnn", 0.948)])
@pytest.mark.long
def test_four_bits_hold_where_nearest_fails(name, least):
    model, (x, _) = shared_model(name)[0], shared_data(name)
    fitted, nearest = (quantize(model, x[:1000], bits=4, method=method) for method in (None, "nearest"))
    assert fxnn.evaluate(fitted, x[1000:]).agreement >= least > fxnn.evaluate(nearest, x[1000:]).agreement


def test_the_seed_decides():
    model, x, _ = demo()
    more = np.vstack([x, x / 2])
    first, again, other = (codes_of(quantize(model, more, bits=4, seed=seed)) for seed in (1, 1, 2))
    assert first == again != other


def test_a_spelt_out_format_is_obeyed_to_the_letter(tmp_path):
    random = np.random.default_rng(0)
    kernel, bias = random.normal(size=(9, 5)).astype("f"), random.normal(size=5).astype("f")
    model = model_of(tmp_path, (9,), dense(kernel, bias, activation="relu", name="fc"), dense(kernel[:5]))
    config = {"layers": {"fc": {"weights": "s5/2:floor", "bias": "s6/3"}}}
    found = quantize(model, random.normal(size=(99, 9)), bits=4, config=config).parameters()["fc"]
    assert np.array_equal(found["weights"], np.floor(kernel * 4)) and np.array_equal(found["bias"], np.rint(bias * 8))


@pytest.mark.long
def test_memory_is_not_quadratic_in_a_layers_inputs(tmp_path):
    random, inputs = np.random.default_rng(0), 20_000
    model = model_of(tmp_path, (inputs,), dense(random.normal(size=(inputs, 2))))
    tracemalloc.start()
    quantize(model, random.normal(size=(20, inputs)), bits=4)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < inputs**2 * 8 / 10


@pytest.mark.parametrize(
    ("tensor", "bad"),
    [
        ("weights", "s8/12"),
        ("weights", "s8/0"),
        ("activations", "u8/10"),
        ("accumulator", "s8/7:wrap"),
        ("bias", "s8/-2:ceil"),
    ],
)
def test_the_fault_is_named_and_the_remedy_mends_it(tensor, bad):
    model, x, y = demo()
    config = fxnn.Config(layers={"hidden": {tensor: bad}})
    broken = fxnn.evaluate(quantize(model, x, config=config), x, y)
    worst = broken.findings[0]
    assert broken.loss > 1 and (worst.layer, worst.tensor) == ("hidden", tensor)
    config.layers[worst.layer][worst.tensor] = worst.remedy
    assert fxnn.evaluate(quantize(model, x, config=config), x, y).loss < 0.6


def test_layer_figures(tmp_path):
    network = quantize(model_of(tmp_path, (1,), dense([[2]], name="fc")), precision="s4/0")
    report = fxnn.evaluate(network, [[0.25], [1], [-2], [6]]).layers[-1]
    assert (report.low, report.high, report.clipped, report.zeroed) == (-4, 12, 0.25, 0.25)
    assert report.snr_db == pytest.approx(10 * np.log10((0.25 + 4 + 16 + 144) / (0.25 + 25)))


def test_sums_are_exact_unless_a_narrow_accumulator_is_forced(tmp_path):
    model, x = model_of(tmp_path, (4,), dense(np.full((4, 1), 0.75), name="fc")), np.full((1, 4), 0.75)
    settings = {"input": "s8/7", "weights": "s8/7"}
    assert quantize(model, x, config={"model": settings}).predict(x).tolist() == [[2.25]]
    forced = fxnn.evaluate(quantize(model, x, config={"model": settings | {"accumulator": "s16/14"}}), x)
    assert forced.layers[-1].accumulator_overflows == 1 and "accumulator overflowed 1 times" in " ".join(forced.notes)


def test_clipping_at_the_input_is_reported(tmp_path):
    network = quantize(model_of(tmp_path, (1,), dense([[0.5]])), precision="s16/10")
    assert network.trace([[200.0]])["input"].tolist() == [[32767]]
    assert "input 'input': 100.00% of its values are clipped" in " ".join(fxnn.evaluate(network, [[200.0]]).notes)


def test_clipped_weights_are_reported(tmp_path):
    path = save_h5(tmp_path / "m.h5", (2,), dense([[20], [1]], name="fc"))
    assert (
        "'fc': 1 of 2 values of its weights are clipped"
        in cli("quantize", path, "--precision", "s8/4", "-o", tmp_path / "n").stderr
    )
    assert quantize(path, np.eye(2)).predict([[1, 0]])[0, 0] == pytest.approx(20, abs=0.3)


def test_truncated_weights_are_told_to_round(tmp_path):
    random = np.random.default_rng(0)
    model, x = model_of(tmp_path, [200], dense(random.normal(0, 0.2, (200, 3)), name="fc")), random.random((300, 200))
    truncated, rounded = (
        fxnn.evaluate(quantize(model, x, config={"layers": {"fc": {"weights": format}}}), x)
        for format in ("ap_fixed<6,2>", "s6/4:half_even")
    )
    assert "s6/4 truncates them" in str(truncated.findings[0]) and "s6/4:half_even" in str(truncated.findings[0])
    assert rounded.snr_db > truncated.snr_db + 10


def test_weights_that_only_just_wrap_around_are_not_called_coarse(tmp_path):
    model, x = model_of(tmp_path, [2], dense([[3], [1]], name="fc")), np.random.default_rng(0).normal(size=(300, 2))
    network = quantize(model, x, config={"layers": {"fc": {"weights": "ap_fixed<12,2>"}}})
    assert any("wrap around in" in str(each) for each in network.diagnostics)
    assert "cannot hold weights that run from 1 to 3" in str(fxnn.evaluate(network, x).findings[0])


def test_unscaled_data_gets_a_hint():
    result = cli("eval", MODEL, "--data", DATA, "--offset", "-200")
    assert "near chance" in result.stderr and "--scale" in result.stderr and "float" in result.stdout


@pytest.mark.long
def test_few_samples_leave_room_for_the_extremes_that_they_missed():
    model, (x, _) = shared_model("fashion_mlp")[0], shared_data("fashion_mlp")
    networks = [quantize(model, x[start : start + 25]) for start in (0, 100, 200)]
    # With every channel stretched to the brim of what 25 samples reach, it is 39 dB.
    assert np.mean([fxnn.evaluate(network, x[-1000:]).snr_db for network in networks]) > 42
