"""What a search steers by, what it compares with, and the work that it saves."""

import itertools

import numpy as np
import pytest
from support import demo, dense, model_of, shared_model

import fxnn
from fxnn.analysis.exploring.experiment import Experiment
from fxnn.analysis.exploring.runner import Runner
from fxnn.analysis.exploring.search.searcher import Searcher
from fxnn.analysis.exploring.search.shares import shares_of
from fxnn.analysis.measuring.expectation import Chances
from fxnn.analysis.quantizing.quantize import request_for
from fxnn.analysis.quantizing.samples import samples_of
from fxnn.config.scopes import as_config
from fxnn.data.dataset import Dataset
from fxnn.network.network import Network
from fxnn.quantizer.calibrating import sequence
from fxnn.quantizer.calibrating.reuse import ChosenLayers
from fxnn.quantizer.quantize import build_network, calibrate_for

pytestmark = pytest.mark.filterwarnings("ignore::fxnn.FxnnWarning")


@pytest.mark.parametrize("are_probabilities", [False, True])
@pytest.mark.parametrize("outputs", [1, 5])
def test_the_expected_loss_is_the_true_one_and_steadier_than_a_count(outputs, are_probabilities):
    expected, counted, true = [], [], []
    for seed in range(12):
        random = np.random.default_rng(seed)
        logits = 2 * random.normal(size=(3000, max(outputs, 2)))
        chances = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
        labels = (logits + random.gumbel(size=logits.shape)).argmax(axis=1)
        theirs, ours = logits.argmax(axis=1), (logits + 0.3 * random.normal(size=logits.shape)).argmax(axis=1)
        # The model is three times too sure of itself.
        given = chances**3 / (chances**3).sum(axis=1, keepdims=True) if are_probabilities else 3 * logits
        if outputs == 1:
            given = given[:, 1:] if are_probabilities else np.diff(given)
        expected.append(Chances.fitted([(given, labels)], are_probabilities).given_up(given, ours).mean())
        counted.append(np.mean(theirs == labels) - np.mean(ours == labels))
        true.append(np.mean(chances.max(axis=1) - chances[np.arange(len(ours)), ours]))
    assert np.mean(expected) == pytest.approx(np.mean(true), rel=0.1)
    assert np.std(expected) < np.std(counted) / 3


def test_labels_overrule_what_was_expected_only_when_they_are_sure():
    def passes(counted):
        result = fxnn.Evaluation(samples=1, loss=1, loss_interval=counted, expected_loss_interval=(0.1, 0.3))
        return Searcher(None, fxnn.Config(), "parameter_bits", 0.5, None).passes(result)

    assert passes((0.2, 1.8)) and not passes((0.6, 1.4))


@pytest.mark.long
def test_the_uniform_setting_has_the_searchs_own_rules():
    result = fxnn.search(*demo(), max_loss=4)
    assert result.uniform_activation_bits == 8 and result.uniform_levels in ("binary", "ternary", "odd2")
    assert result.parameter_bits <= result.uniform_parameter_bits
    narrow = fxnn.search(*demo(), max_loss=4, objective="bit_operations")
    assert narrow.bit_operations <= narrow.uniform_bit_operations < result.uniform_bit_operations


def test_only_the_input_is_widened_if_only_it_is_at_fault(tmp_path):
    random = np.random.default_rng(0)
    sizes = np.array([1e4, 1, 1, 1])
    first, second = random.normal(size=(4, 16)) / sizes[:, None], random.normal(size=(16, 3))
    model = model_of(tmp_path, (4,), dense(first, activation="relu"), dense(second, activation="softmax"))
    x = (random.normal(size=(3000, 4)) * sizes).astype(np.float32)
    found = fxnn.search(model, x, max_loss=4, config={"model": {"encoding": "shared"}}).config
    assert found.model["activations"] == 8 and not any("activations" in own for own in found.layers.values())
    assert [own["input"] > 14 for own in found.layers.values() if "input" in own] == [True]


def test_only_changed_layers_are_chosen_again_and_the_result_is_the_same(monkeypatch):
    model, x, _ = shared_model("mlperf_resnet8")
    calibration = calibrate_for(model, fxnn.Config(), Dataset.of(x[:16], model.input_shapes), 0)
    changed, earlier, chosen = fxnn.Config(layers={"conv2d_7": {"weights": "odd2"}}), ChosenLayers(), []
    build_network(model, fxnn.Config(), calibration, earlier)
    fresh = build_network(model, changed, calibration)
    real = sequence.chosen_for
    monkeypatch.setattr(
        sequence, "chosen_for", lambda stage, *rest: chosen.append(stage.layer.name) or real(stage, *rest)
    )
    reused = build_network(model, changed, calibration, earlier)
    assert "conv2d_7" in chosen and "dense" in chosen and not {"conv2d", "conv2d_5", "conv2d_8"} & set(chosen)
    np.testing.assert_equal(Network(reused).parameters(), Network(fresh).parameters())
    np.testing.assert_equal(Network(reused).predict(x[:8]), Network(fresh).predict(x[:8]))


def deep_model(folder, layers, random):
    sizes = [8] * (layers - 2) + [32, 32, 4]
    kernels = [np.eye(*shape) + random.normal(size=shape) / 20 for shape in itertools.pairwise(sizes)]
    return model_of(folder, (8,), *(dense(kernel) for kernel in kernels))


@pytest.mark.long
def test_twice_the_layers_take_no_more_trials(tmp_path):
    random, counts = np.random.default_rng(0), []
    x = random.normal(size=(400, 8))
    for layers in 6, 12:
        tried = []
        fxnn.search(deep_model(tmp_path, layers, random), x, max_loss=20, progress=tried.append)
        counts.append(len(tried))
    assert counts[1] < 1.4 * counts[0]


def test_a_trials_noise_and_cost_go_to_the_layers_that_cause_them(tmp_path):
    random = np.random.default_rng(0)
    model, x = deep_model(tmp_path, 6, random), random.normal(size=(400, 8))
    request = request_for(model, fxnn.Config(), x, None, None)
    experiment = Experiment.of(request, samples_of(request))
    searcher = Searcher(Runner(experiment, None), fxnn.Config(), "parameter_bits", 1, None)
    names = [layer.name for layer in model.layers[1:]]
    configs = (as_config({"model": {"weights": 8}, "layers": {names[2]: {"weights": bits}}}) for bits in (8, 3))
    wide, narrow = shares_of(searcher, [(config, names) for config in configs])
    assert narrow.noises[names[2]] > 20 * max(narrow.noises[name] for name in (*names[:2], *names[4:]))
    assert wide.costs[names[2]] - narrow.costs[names[2]] >= 5 * 64
    assert sum(narrow.costs.values()) < sum(wide.costs.values())
