"""Fine-tuning wins back accuracy, never loses any, and gives an ordinary network."""

import itertools
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from random_networks import random_network
from support import as_list, demo, quantize, shared, shared_path

import fxnn
from fxnn._support.geometry import Window
from fxnn.data.dataset import Dataset
from fxnn.finetuning.variants import close_variants, variants
from fxnn.model.activations import Rectifier
from fxnn.model.building.builder import Builder
from fxnn.model.operations import Linear
from fxnn.network.network import unwrapped

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.filterwarnings("ignore::fxnn.FxnnWarning")


def narrow(**settings):
    model, x, _ = demo()
    return quantize(model, x[:200], weight_bits="binary", activation_bits=2, **settings)


def codes(network):
    return [each.tolist() for layer in network.parameters().values() for each in layer.values()]


def said(network):
    return {each.code for each in network.diagnostics}


@pytest.mark.parametrize("settings", [{}, {"scaling": "multiplier", "output": "class"}])
def test_it_wins_back_accuracy_without_labels(settings, tmp_path):
    _, x, y = demo()
    start = narrow(**settings)
    earlier = codes(start)
    tuned = fxnn.finetune(start, x[:500], steps=300, x_test=x[500:], y_test=y[500:])
    assert tuned.evaluation.loss < 0.8 * tuned.before.loss and codes(start) == earlier
    tuned.save(tmp_path / "tuned.fxnn")
    again = fxnn.load(tmp_path / "tuned.fxnn")
    assert fxnn.evaluate(again, x[500:], y[500:]).accuracy == tuned.evaluation.accuracy
    assert fxnn.evaluate(start, x[500:], y[500:]).accuracy == tuned.before.accuracy
    assert unwrapped(again).tuning.steps == 300 and again.output_formats == start.output_formats
    assert all(set(np.unique(layer["weights"])) == {-1, 1} for layer in again.parameters().values())
    assert "500 of these 800 samples were also used to calibrate or to fine-tune" in fxnn.evaluate(again, x).notes[0]
    assert tuned.to_dataframe()["stage"].tolist() == ["before", "after"]


def test_steps_and_a_seed_repeat_exactly_and_leave_pytorch_as_it_was():
    _, x, y = demo()
    settings = torch.get_rng_state().tolist(), torch.get_num_threads(), torch.get_deterministic_debug_mode()
    with torch.no_grad():
        first, second, other = (
            fxnn.finetune(narrow(), x, y, steps=40, seed=seed, threads=1 + (seed == 2)) for seed in (1, 1, 2)
        )
    assert codes(first) == codes(second) != codes(other)
    assert settings == (torch.get_rng_state().tolist(), torch.get_num_threads(), torch.get_deterministic_debug_mode())


def test_the_reported_samples_took_no_part():
    """Not even through a copy."""
    _, x, _ = demo()
    twice = np.concatenate([x, x])
    held_out = fxnn.finetune(narrow(), twice, steps=5).evaluation
    assert (held_out.samples, held_out.calibration_samples) == (240, 0)
    given = fxnn.finetune(narrow(), twice, steps=5, x_test=x[600:]).evaluation
    assert (given.samples, given.calibration_samples) == (200, 0)


def test_a_second_run_holds_out_what_the_first_did():
    _, x, _ = demo()
    first = fxnn.finetune(narrow(), x, steps=100)
    second = fxnn.finetune(first, x, steps=50, seed=1)
    assert second.before.snr_db == first.evaluation.snr_db and "test-seen" not in said(second)
    assert len(unwrapped(second).trained_on) == len(unwrapped(first).trained_on) == 560
    assert "test-seen" in said(fxnn.finetune(first, x[:400], steps=1, x_test=x[400:]))


def test_training_that_goes_wrong_leaves_the_start(monkeypatch):
    from fxnn.finetuning.training.teacher import Teacher

    _, x, _ = demo()
    lessons = Teacher.lessons

    def misleading(*arguments):
        return (each._replace(targets=[np.roll(each.targets[0], 1, axis=1)]) for each in lessons(*arguments))

    monkeypatch.setattr(Teacher, "lessons", misleading)
    monkeypatch.setattr("fxnn.finetuning.training.descent._WEIGHT_RATE", 1)
    tuned = fxnn.finetune(narrow(), x, steps=200)
    assert codes(tuned) == codes(narrow()) and "not-improved" in said(tuned)
    assert tuned.evaluation.agreement == tuned.before.agreement


def test_labels_of_other_samples_are_left_out():
    _, x, y = demo()
    tuned = fxnn.finetune(narrow(), x, np.random.default_rng(0).permutation(y), steps=40)
    assert "labels-left-out" in said(tuned) and codes(tuned) == codes(fxnn.finetune(narrow(), x, steps=40))
    assert codes(tuned) != codes(fxnn.finetune(narrow(), x, y, steps=40))


@pytest.mark.parametrize("objective", ["accuracy", "luts"])
def test_ctrl_c_keeps_the_best_so_far(objective, request):
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)  # A job in the background ignores it.
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, earlier))
    model, x, _ = demo()
    seen = []

    def interrupt(result):
        seen.append(result)
        if len(seen) == 8:
            signal.raise_signal(signal.SIGINT)
            signal.raise_signal(signal.SIGINT)

    start = narrow() if objective == "accuracy" else quantize(model, x, 8, output="logits")
    tuned = fxnn.finetune(start, x, steps=320, objective=objective, max_loss=5, progress=interrupt)
    assert "interrupted" in said(tuned) and codes(tuned) != codes(start)
    assert len(seen) < 10
    assert "interrupted" not in said(fxnn.finetune(tuned, x, steps=1, objective=objective))
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_minutes_end_it():
    _, x, _ = demo()
    start = time.monotonic()
    fxnn.finetune(narrow(), x, minutes=0.02)
    assert 0.5 < time.monotonic() - start < 60


@pytest.mark.parametrize("seed", range(24))
@pytest.mark.long_after(3)
def test_random_networks(seed):
    network, x = random_network(seed, most_bits=6, levels=seed % 2)
    random = np.random.default_rng(seed)
    x = [
        each[random.integers(len(each), size=40)] * random.uniform(0.5, 1, (40, *each.shape[1:])) for each in as_list(x)
    ]
    x = x if len(x) > 1 else x[0]
    if not network.parameters():
        with pytest.raises(fxnn.FxnnError, match="no weights to train"):
            fxnn.finetune(network, x, steps=1)
        return
    tuned = fxnn.finetune(network, x, steps=20)
    assert tuned.input_formats == network.input_formats and tuned.evaluation.samples == 6
    for ours, reference in zip(as_list(tuned.predict(x)), as_list(tuned.predict(x, engine="numpy"))):
        assert np.array_equal(ours, reference)


@pytest.mark.parametrize(
    "name", ["iris_sigmoid_k2", "mnist_lstm", "surname_embedding_lstm", "mnist_transformer", "mnist_ae_nested"]
)
@pytest.mark.long_after(1)
def test_other_kinds_of_model_come_nearer_to_float(name):
    x = np.load(shared("models", name, "reference.npz"))["x"]
    tuned = fxnn.finetune(quantize(shared_path(name), x[:32], weight_bits=2, method="nearest"), x, steps=100)
    assert tuned.evaluation.snr_db > tuned.before.snr_db + 0.2


def test_blocks_keep_a_branch_with_its_shortcut():
    from fxnn.finetuning.training.blocks import blocks_of

    model = fxnn.load_model(shared_path("mlperf_resnet8"))
    blocks = blocks_of(model)
    assert [layer for block in blocks for layer in block.layers] == list(model.layers) and len(blocks) >= 3
    for earlier, block in itertools.pairwise(blocks):
        own = {layer.name for layer in block.layers}
        assert {name for layer in block.layers for name in layer.inputs} - own == set(earlier.ends)


@pytest.mark.long
def test_few_samples_are_reconstructed_block_by_block(monkeypatch):
    from fxnn.finetuning.training import blocks

    train_block, ratios = blocks._train_block, []

    def watched(course, student, block, training, validation, share):
        earlier = validation.whole_error()
        train_block(course, student, block, training, validation, share)
        ratios.append(validation.whole_error() / earlier)

    monkeypatch.setattr(blocks, "_train_block", watched)
    x = np.load(shared("data", "cifar10_test1000_jpeg.npz"))["x"]
    start = quantize(shared_path("mlperf_resnet8"), x[:64], weight_bits="binary", activation_bits=4)
    tuned = fxnn.finetune(start, x[:200], steps=600, x_test=x[500:])
    assert len(ratios) == 4 and max(ratios) <= 1 and np.median(ratios) < 0.95
    assert tuned.evaluation.snr_db > tuned.before.snr_db + 0.3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"minutes": 1, "steps": 5}, "either minutes or steps"),
        ({"minutes": float("nan")}, "minutes is a number above 0"),
        ({"steps": 0}, "steps is a whole number"),
        ({"objective": "area"}, "unknown objective"),
        ({"objective": "luts"}, "layer 'hidden': training for LUTs needs weights .* that can be zero"),
        ({"part": "lfe5u-25f"}, "change no accuracy"),
        ({"seed": -1}, "the seed is a whole number"),
        ({"x_test": np.zeros((0, 64))}, "no samples to evaluate on"),
        ({"y_test": [1]}, "y_test needs its samples"),
        ({"x": np.ones((50, 64))}, "needs 20 different samples or more, and there are 1"),
        ({"x": np.full((50, 64), np.nan)}, "sample 0 .* holds NaN"),
    ],
)
def test_wrong_arguments(arguments, message):
    with pytest.raises(fxnn.FxnnError, match=message):
        fxnn.finetune(narrow(), **{"x": demo()[1]} | arguments)


def test_networks_that_cannot_be_trained():
    model, x, _ = demo()
    with pytest.raises(fxnn.FxnnError, match="takes a quantized network"):
        fxnn.finetune(model, x)
    with pytest.raises(fxnn.FxnnError, match="layer 'hidden': its weights are lv"):
        fxnn.finetune(quantize(model, x, config={"model": {"weights": "lv20"}}), x)
    with pytest.raises(fxnn.FxnnError, match="came quantized"):
        fxnn.finetune(quantize(shared_path("qkeras_jet3"), x[:, :16]), x[:, :16])


def test_without_pytorch_the_message_says_what_to_install(tmp_path):
    narrow().save(tmp_path / "net.fxnn")
    program = """
import sys, fxnn
sys.modules["torch"] = None
for call in (lambda net: net.to_torch(), lambda net: fxnn.finetune(net, None)):
    try:
        call(fxnn.load("net.fxnn"))
    except fxnn.FxnnError as error:
        print(error)
"""
    printed = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert printed.stdout.count("pip install '.[torch]'") == 2


def convolutions(shape, channels, channels_first=False):
    """Two blocks of two layers each, and a dense layer on their mean."""
    builder, random = Builder(), np.random.default_rng(0)
    builder.origin = ("x", "InputLayer")
    x = builder.input((shape[-1], *shape[:-1])).moved(0, 2) if channels_first else builder.input(shape)
    for number, count in enumerate(channels):
        builder.origin = (f"conv{number}", "Conv2D")
        kernel = np.float32(random.normal(0, 0.5 / x.shape[-1] ** 0.5, (3, 3, x.shape[-1], count)))
        window = Window.with_mode("same", x.shape[:-1], (3, 3), (1 + number // 2,) * 2, (1, 1))
        x = builder.activation(builder.linear(x, Linear(kernel, np.zeros(count, "f"), count, window)), Rectifier())
    builder.origin = ("mean", "GlobalAveragePooling2D")
    x = builder.global_pool(x, maximum=False, keep_axes=False)
    builder.origin = ("last", "Dense")
    return builder.model("m", [builder.linear(x, Linear(np.float32(random.normal(size=(count, 5))), None, 5))], ())


@pytest.mark.parametrize("channels_first", [False, True])
@pytest.mark.parametrize("colours", [1, 3])
def test_variants_of_an_image_keep_its_colours_and_may_be_mirrored(colours, channels_first):
    model = convolutions((16, 16, colours), [2], channels_first)
    ramp = np.broadcast_to(np.arange(16)[:, None] + np.float32([0, 100, 200][:colours]), (40, 16, 16, colours))
    x = np.moveaxis(ramp, -1, 1) if channels_first else ramp
    for vary in (variants, close_variants):
        (found,) = vary(model, Dataset.of(x, [x.shape[1:]]), np.arange(40), np.random.default_rng(0))
        found = np.moveaxis(found, 1, -1) if channels_first else found
        assert np.allclose(np.diff(found, axis=-1), 100, atol=0.01)
        rises = found[:, 0, 8, 0] > found[:, 0, 7, 0]
        assert rises.all() != (vary is close_variants and colours == 3)
        assert len(np.unique(found[rises, 0, 8, 0].round())) > 1


@pytest.fixture
def blocks(monkeypatch):
    """With limits by which 60 samples are very few for a small model."""
    from fxnn.finetuning.training import blocks

    monkeypatch.setattr(blocks, "_VERY_MANY_WEIGHTS_A_SAMPLE", 100)
    monkeypatch.setattr(blocks, "_USUAL_SAMPLES", 128)
    monkeypatch.setattr(blocks, "_VALUES_A_WEIGHT", 16)
    return blocks


def test_an_interruption_does_not_wait_for_the_late_blocks(blocks, monkeypatch):
    monkeypatch.setattr(blocks, "_train_block", lambda course, *_: setattr(course.budget, "is_interrupted", True))
    monkeypatch.setattr(blocks, "_with_rest_refitted", lambda *_: pytest.fail("it went on"))
    x = np.float32(np.random.default_rng(1).normal(size=(60, 12, 12, 3)))
    assert "interrupted" in said(fxnn.finetune(quantize(convolutions((12, 12, 3), [8, 8, 32, 32]), x, 3), x, steps=9))


@pytest.mark.parametrize(("has_labels", "samples"), [(False, 200), (True, 30)])
def test_few_validation_samples_measure_only_if_they_have_labels(has_labels, samples):
    (_, x, y), seen = demo(), []
    fxnn.finetune(narrow(), x[200:400], y[200:400] if has_labels else None, steps=1, progress=seen.append)
    assert {result.samples for result in seen} == {samples}


@pytest.mark.parametrize(
    ("samples", "has_labels", "is_kept"), [(200, False, True), (200, True, False), (800, False, False)]
)
@pytest.mark.long
def test_a_count_on_the_variants_of_few_samples_refuses_no_network(samples, has_labels, is_kept, monkeypatch):
    from fxnn.analysis.results import Evaluation

    _, x, y = demo()
    start, drops = narrow(), itertools.count()
    monkeypatch.setattr(Evaluation, "worst_loss", property(lambda _: next(drops)))  # Each is worse than the last.
    tuned = fxnn.finetune(start, x[-samples:], y[-samples:] if has_labels else None, steps=100)
    assert (codes(tuned) != codes(start)) == is_kept


def test_a_wide_first_layer_is_left_out_of_training():
    from fxnn.finetuning.training import blocks, student

    model = convolutions((12, 12, 3), [8, 8, 32, 32])
    x = np.float32(np.random.default_rng(1).normal(size=(30, 12, 12, 3)))
    for bits, ends in [(8, ["conv0", "conv1"]), (4, ["conv1"])]:
        start = unwrapped(quantize(model, x, 3, config={"layers": {"conv0": {"weights": bits, "activations": 8}}}))
        parts = blocks._stem_and_rest(student.Student(start, torch.device("cpu")), blocks.blocks_of(model)[0])
        assert [name for part in parts for name in part.ends] == ends


def test_with_very_few_samples_early_blocks_are_trained_and_late_ones_refitted(blocks, monkeypatch):
    from fxnn.finetuning.training import keeper

    trained, offered, train_block = [], [], blocks._train_block
    monkeypatch.setattr(blocks, "_train_block", lambda *each: trained.extend(each[2].ends) or train_block(*each))
    monkeypatch.setattr(keeper.Keeper, "offer", lambda _, network: offered.append(fxnn.Network(network)))
    monkeypatch.setattr("fxnn.finetuning.training.end_to_end.can_rebalance", lambda _: False)
    model = convolutions((12, 12, 3), [8, 8, 32, 32])
    x = np.float32(np.random.default_rng(1).normal(size=(260, 12, 12, 3)))
    start = quantize(model, x[:60], 3, scaling="multiplier")
    fxnn.finetune(start, x[:60], steps=60, threads=1)
    assert trained == ["conv1"]
    before, after = (unwrapped(each).plan.layers for each in (start, offered[0]))
    for name in ("conv0", "conv3"):
        assert not np.array_equal(before[name].products.weights.codes, after[name].products.weights.codes)
    assert fxnn.evaluate(offered[0], x[60:]).snr_db > fxnn.evaluate(start, x[60:]).snr_db - 1
