"""Rebalancing moves each channel's scale to where the outputs have the least noise, and keeps every format."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from random_networks import random_model
from support import as_list, quantize

import fxnn
from fxnn._support.geometry import Window
from fxnn.finetuning.balancing import balanced, free_groups
from fxnn.finetuning.refitting import calibration_of, refitted
from fxnn.model.activations import Curve, Rectifier
from fxnn.model.building.builder import Builder
from fxnn.model.operations import Linear, Sum
from fxnn.network.network import unwrapped

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.filterwarnings("ignore::fxnn.FxnnWarning")
X = np.float32(np.random.default_rng(1).normal(size=(360, 6, 6, 8)))
FELT = np.arange(8) < 4


def residual(groups=1, gains=1):
    """A residual block and two more layers. The last one multiplies each of its inputs by its gain."""
    builder, random = Builder(), np.random.default_rng(0)

    def convolution(name, x, groups=1, gains=1):
        builder.origin = (name, "Conv2D")
        kernel = 0.1 * random.standard_t(3, (3, 3, 8 // groups, 8)) * np.reshape(gains, (-1, 1))
        window = Window.with_mode("same", (6, 6), (3, 3), (1, 1), (1, 1))
        return builder.linear(x, Linear(np.float32(kernel), np.full(8, 0.5, "f"), 8, window, groups))

    builder.origin = ("x", "InputLayer")
    first = builder.activation(convolution("first", builder.input(X.shape[1:])), Rectifier())
    branch = convolution("branch", builder.activation(convolution("hidden", first, groups), Rectifier()))
    builder.origin = ("sum", "Add")
    total = builder.activation(builder.merge([branch, first], Sum((1, 1))), Rectifier())
    late = builder.activation(convolution("late", total), Rectifier())
    return builder.model("m", [convolution("last", late, gains=gains)], ())


def rounded(model=None, **settings):
    return unwrapped(quantize(model or residual(), X[:60], **{"bits": 4, "scaling": "multiplier"} | settings))


def course_on(network, x):
    from fxnn.finetuning.training.course import Course

    return Course(SimpleNamespace(training=network.data(x)), None, None, np.random.default_rng(0), torch.device("cpu"))


def formats(network):
    return {name: result.format for name, result in network.graph.layer_results.items()}


def snr(network):
    return fxnn.evaluate(fxnn.Network(network), X[60:]).snr_db


def test_sensitivities_are_those_of_noise_in_the_float_model():
    from fxnn.finetuning.training.rebalancing import sensitivities_of

    model = residual(gains=np.where(FELT, 4, 1))
    network = rounded(model, bits=12)
    found = sensitivities_of(course_on(network, X), network)
    for name, channel in [("late", 0), ("late", 7), ("branch", 3)]:
        noise = np.zeros((len(X), 6, 6, 8), np.float32)
        noise[..., channel] = np.random.default_rng(0).choice([-0.01, 0.01], noise.shape[:-1])
        change = model.run([X], {}, {name: noise})[0] - model.predict(X)
        measured = np.square(change).sum() / len(X) / (0.01 * network.equalization_of(name)[channel]) ** 2
        assert found[name][channel] == pytest.approx(measured, rel=0.15)


def test_a_channel_that_the_outputs_feel_more_gets_finer_steps():
    network = rounded()
    calibration = calibration_of(network.plan, network.data(X[:60]), 0)
    even = {layer.name: np.ones(8) for layer in network.model.layers}
    plain = balanced(network, calibration, even)["late"]
    uneven = balanced(network, calibration, even | {"late": np.where(FELT, 30, 0.03)})["late"]
    assert np.mean(np.log2(uneven / plain)[FELT]) > np.mean(np.log2(uneven / plain)[~FELT]) + 0.1


@pytest.mark.parametrize("scaling", ["multiplier", "channel"])
@pytest.mark.parametrize("groups", [1, 2, 8])
@pytest.mark.long_after(1)
def test_it_mends_a_poor_equalization(scaling, groups):
    from fxnn.finetuning.training.rebalancing import rebalanced

    good = rounded(residual(groups), scaling=scaling)
    writers = [layer.name for group in free_groups(good) for layer in group.writers]
    assert {"first", "branch"} <= set(writers)
    spoilt = {name: good.equalization_of(name) * np.where(FELT, 0.35, 1.5) for name in writers}
    poor = refitted(good, calibration_of(good.plan, good.data(X[:60]), 0), equalization=spoilt)
    mended = rebalanced(course_on(poor, X[:60]), replace(poor, tuning=None))
    assert snr(mended) > max(snr(poor) + 1, snr(good) - 0.3)
    assert formats(mended) == formats(good)
    assert [each.weights.width for each in mended.graph.weighted_sums] == [4] * 5


def test_ties_do_not_lift_a_residual_sum():
    network = rounded(weight_bits=10, config={"layers": {"branch": {"activations": 6}}})
    tuned = refitted(network, calibration_of(network.plan, network.data(X[:60]), 0))
    (wanted,) = network.model.run([X], to=["sum"])

    def lift(network):
        tensor = network.graph.layer_results["sum"]
        (codes,) = next(network.results(network.data(X), [tensor], batch_size=len(X)))
        ideal = wanted * network.equalization_of("sum") * 2.0**tensor.point
        return np.mean((codes - ideal)[(ideal > 2) & (ideal < 10)])

    assert abs(lift(tuned)) < lift(network) / 2


@pytest.mark.parametrize(
    "settings",
    [
        {"bits": 8},
        {"scaling": "tensor"},
        {"config": {"layers": {name: {"weights": "s4/3"} for name in ("hidden", "late")}}},
        {"method": "nearest"},
        {"input_range": (-5, 5)},
        {"config": {"model": {"bias": 12}}},
    ],
    ids=str,
)
def test_what_the_user_settled_is_not_rebalanced(settings):
    from fxnn.finetuning.training.rebalancing import can_rebalance

    assert can_rebalance(rounded()) and not can_rebalance(rounded(**settings))


def test_few_samples_are_rebalanced_once(monkeypatch, tmp_path):
    from fxnn.finetuning.training import blocks, keeper

    monkeypatch.setattr(blocks, "_WEIGHTS_A_SAMPLE", 10)
    monkeypatch.setattr(blocks, "_USUAL_SAMPLES", 64)

    def accept(self, network):
        self.best = network
        return SimpleNamespace(snr_db=np.inf)

    monkeypatch.setattr(keeper.Keeper, "offer", accept)
    start = fxnn.Network(rounded())
    fxnn.finetune(start, X[:60], steps=6).save(tmp_path / "tuned.fxnn")
    tuned = fxnn.load(tmp_path / "tuned.fxnn")
    first, second, third = (
        unwrapped(each).equalization_of("sum") for each in (start, tuned, fxnn.finetune(tuned, X[:60], steps=6))
    )
    assert not np.array_equal(first, second) and np.array_equal(second, third)
    assert np.array_equal(tuned.predict(X), tuned.predict(X, engine="numpy"))


def dense_layers(head=None):
    """Four dense layers. The first works on each pixel, and its ReLU comes after flattening."""
    builder, random = Builder(), np.random.default_rng(0)
    builder.origin = ("x", "InputLayer")
    x = builder.input(X.shape[1:])
    for name, channels in {"d0": 4, "d1": 16, "d2": 16, "d3": 3}.items():
        builder.origin = (name, "Dense")
        kernel = random.standard_t(3, (x.shape[-1], channels)) / x.shape[-1] ** 0.5
        x = builder.linear(x, Linear(np.float32(kernel), np.full(channels, 0.3, "f"), channels))
        if name == "d0":
            builder.origin = ("flat", "Flatten")
            x = builder.reshape(x, [144])
        if function := head if name == "d3" else Rectifier():
            x = builder.activation(x, function)
    return builder.model("m", [x], ())


@pytest.mark.parametrize("config", [{"model": {"encoding": "features"}}, {"layers": {"flat": {"activations": 4}}}])
def test_an_encoded_input_and_a_rounded_flattening(config):
    from fxnn.finetuning.training.rebalancing import rebalanced

    start = rounded(dense_layers(), config=config)
    assert len(free_groups(start)) == 3
    assert snr(rebalanced(course_on(start, X[:60]), start)) > snr(start) - 1.5


def test_a_final_sigmoid_changes_no_scale():
    from fxnn.finetuning.training.rebalancing import rebalanced

    starts = [rounded(dense_layers(Curve("sigmoid")), output=output) for output in ("scores", "logits")]
    scores, logits = (rebalanced(course_on(each, X[:60]), each).equalization_of("d2") for each in starts)
    assert np.allclose(scores, logits, rtol=0.15)


def test_a_layer_that_cannot_be_refitted_keeps_its_inputs_as_they_were():
    start = rounded(dense_layers(), scaling="channel", config={"layers": {"d3": {"bias": "sv24"}}})
    tuned = refitted(start, calibration_of(start.plan, start.data(X[:60]), 0))
    assert np.array_equal(tuned.equalization_of("d2"), start.equalization_of("d2"))


def test_what_comes_from_an_earlier_network_stays():
    from fxnn.finetuning.training.rebalancing import can_rebalance

    old = fxnn.Network(rounded(dense_layers(), config={"layers": {"d2": {"bias": "s8/4"}}}))
    start = unwrapped(quantize(dense_layers(), X[:60], like=old))
    tuned = refitted(start, calibration_of(start.plan, start.data(X[:60]), 0))
    assert not can_rebalance(start) and set(tuned.plan.layers["d2"].products.bias.frac_bits) == {4}


@pytest.mark.parametrize("seed", range(24))
@pytest.mark.long_after(3)
def test_random_networks_keep_their_formats(seed):
    from fxnn.finetuning.training.rebalancing import rebalanced

    settings = [{"scaling": "multiplier"}, {"scaling": "channel"}, {"weight_bits": "odd2"}][seed % 3]
    for number in range(100 * seed, 100 * seed + 100):
        random = np.random.default_rng(number)
        model = random_model(random)
        x = np.float32(random.normal(size=(30, *model.input_shapes[0])))
        if free_groups(start := unwrapped(quantize(model, x, 4, **settings))):
            break
    assert free_groups(start)
    tuned = rebalanced(course_on(start, x), start)
    assert formats(tuned) == formats(start)
    tuned = fxnn.Network(tuned)
    for ours, reference in zip(as_list(tuned.predict(x)), as_list(tuned.predict(x, engine="numpy"))):
        assert np.array_equal(ours, reference)
