"""Several seeds, data frames, plots, a network's origin and its weights' scales, and progress."""

import io
import sys
import time

import numpy as np
import pytest
from support import DEMO, cli, cli_json, demo, quantize, shared_model, shared_path

import fxnn
from fxnn._support import progress


@pytest.fixture(scope="module")
def three_seeds():
    return fxnn.sweep(*demo(), bits=[3, 4, 6], metric="f1", seed=[2, 0, 1])


def test_each_seed_gives_the_points_that_it_gives_alone(three_seeds):
    alone = fxnn.sweep(*demo(), bits=[3, 4, 6], metric="f1", seed=1)
    assert tuple(point for point in three_seeds if point.seed == 1) == alone.points
    assert len({point.calibration_indices for point in three_seeds}) == 3
    point = three_seeds[-1]
    assert tuple(three_seeds.network(point).calibration_indices) == point.calibration_indices


def test_a_width_must_pass_with_every_seed(three_seeds):
    losses = [point.worst_loss for point in three_seeds if point.bits == 3]
    assert three_seeds.narrowest(max(losses)).bits == 3 < three_seeds.narrowest(np.median(losses)).bits


def test_data_frames(three_seeds):
    frame = three_seeds.to_dataframe()
    assert list(frame.columns[:3]) == ["bits", "seed", "metric"] and "rmse" not in frame
    assert frame[["bits", "seed", "metric", "lut"]].values.tolist() == [
        [point.bits, point.seed, point.metric, point.hardware.lut] for point in three_seeds
    ]
    found = fxnn.search(*demo(), max_loss=2, seed=[0, 1])
    assert found.to_dataframe().parameter_bits.tolist() == [run.parameter_bits for run in found.runs]
    assert [run.seed for run in found.runs] == [0, 1] and found.config == found.runs[0].config
    result = fxnn.evaluate(found.network, *demo()[1:])
    assert result.to_dataframe().loc[0, "loss_high"] == result.loss_interval[1]


@pytest.mark.parametrize(("suffix", "mark"), [("pdf", b"%PDF"), ("svg", b"<svg")])
def test_the_plot_has_the_median_and_the_range_of_the_seeds(three_seeds, tmp_path, suffix, mark):
    axes = three_seeds.plot()
    scores = np.reshape([point.metric for point in three_seeds], (3, 3))
    (curve,) = (line for line in axes.lines if "fixed point" in line.get_label())
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("bits", "F1")
    assert curve.get_ydata().tolist() == np.median(scores, axis=1).tolist()
    assert set(axes.collections[0].get_paths()[0].vertices[:, 1]) == {*scores.min(axis=1), *scores.max(axis=1)}
    axes.figure.savefig(tmp_path / f"plot.{suffix}")
    assert mark in (tmp_path / f"plot.{suffix}").read_bytes()[:500]


def test_a_saved_network_can_be_made_again_from_what_it_records(tmp_path):
    model, x, _ = demo()
    x = np.concatenate([x, x[::-1] / 2])
    quantize(
        model, x, weight_bits=3, scaling="multiplier", config={"layers": {"hidden": {"activations": 5}}}, seed=7
    ).save(tmp_path / "n.fxnn")
    network = fxnn.load(tmp_path / "n.fxnn")
    assert (network.seed, network.version, len(network.calibration_indices)) == (7, fxnn.__version__, 1000)
    again = quantize(network.model, x, config=network.settings, seed=network.seed)
    assert np.array_equal(again.predict(x), network.predict(x))
    assert fxnn.evaluate(network, x[network.calibration_indices]).calibration_samples == 1000


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("fashion_cnn", {"scaling": "multiplier"}),
        ("housing_concat_k3_h5", {"config": {"model": {"encoding": "features"}}}),
        ("mlperf_kws_dscnn", {}),
    ],
)
@pytest.mark.long_after(2)
def test_the_scales_turn_the_codes_back_into_the_models_weights(name, options):
    model, x, _ = shared_model(name)
    network = quantize(model, [each[:200] for each in x] if isinstance(x, list) else x[:200], 11, **options)
    found = network.scaled_weights()
    assert found.keys() == network.parameters().keys() - {"average_pooling2d"}
    for layer, weights in found.items():
        assert np.array_equal(weights.codes, network.parameters()[layer]["weights"])
        assert np.array_equal(weights.floats, model.by_name[layer].operation.kernel)
        assert np.linalg.norm(weights.values - weights.floats) < 0.02 * np.linalg.norm(weights.floats), layer
    by_input = (each.scales.reshape(-1, each.scales.shape[-1]) for each in found.values())
    assert any(np.ptp(scales, axis=0).any() for scales in by_input)


@pytest.mark.parametrize("options", [{"scaling": "multiplier"}, {"config": {"model": {"encoding": "features"}}}])
def test_weights_only_is_the_limit_of_ever_wider_activations(options):
    model, x, y = demo()
    wide, narrow = (
        quantize(model, x, weight_bits=3, activation_bits=bits, output="logits", **options) for bits in (24, 2)
    )
    assert wide.predict(x, weights_only=True) == pytest.approx(wide.predict(x), abs=0.01)
    outputs = narrow.predict(x, weights_only=True)
    assert np.abs(outputs - narrow.predict(x)).max() > 1
    assert fxnn.evaluate(narrow, x, y, weights_only=True).accuracy == np.mean(outputs.argmax(axis=1) == y)


def test_a_sweep_of_the_weights_alone():
    alone, both = (cli_json("sweep", *DEMO, "--bits", 2, *more)["points"][0] for more in (["--weights-only"], []))
    assert alone["snr_db"] > both["snr_db"] + 1 and alone["weight_bits"] == 2 and alone["hardware"] is None
    assert "activations in float" in cli("eval", *DEMO, "--weight-bits", 2, "--weights-only").stdout


def test_an_imported_models_scales_are_its_files():
    for weights in quantize(fxnn.load_model(shared_path("tflite_kws"))).scaled_weights().values():
        assert weights.values == pytest.approx(weights.floats, rel=1e-5)


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(
    ("stream", "seconds", "is_shown"), [(Terminal, 0.01, True), (Terminal, 60, False), (io.StringIO, 0.01, False)]
)
def test_only_a_long_call_that_someone_watches_shows_its_progress(monkeypatch, stream, seconds, is_shown):
    model, x, _ = demo()

    def slow_batches():
        yield x
        time.sleep(0.4)

    monkeypatch.setattr(progress, "QUICK_SECONDS", seconds)
    monkeypatch.setattr(sys, "stderr", stream())
    quantize(model, slow_batches())
    shown = sys.stderr.getvalue()
    assert ("Quantizing for 0 s, reading batch 1" in shown) == bool(shown) == is_shown
    assert "\n" not in shown and not shown[-79:].strip()
