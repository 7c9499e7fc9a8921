"""With multipliers on its shortcut, each residual sum has scales of its own."""

from types import SimpleNamespace

import numpy as np
import pytest
from npus import assert_interpreted, program_if_it_suits, timing_for
from onnx.reference import ReferenceEvaluator
from support import need, quantize

import fxnn
from fxnn._support.geometry import Window
from fxnn.finetuning.balancing import free_groups
from fxnn.finetuning.refitting import calibration_of, refitted
from fxnn.graph import primitives as p
from fxnn.model.activations import Rectifier
from fxnn.model.building.builder import Builder
from fxnn.model.operations import Linear, Sum
from fxnn.network.network import unwrapped

pytestmark = pytest.mark.filterwarnings("ignore::fxnn.FxnnWarning")
X = np.float32(np.random.default_rng(1).normal(size=(260, 5, 5, 4)))
GROWING = np.arange(4) < 2


def stage(shortcut_first=False, ends_in_sum=False, has_stem=True, blocks=2, gain=0.5):
    """Two residual blocks. The second makes half of the channels much larger."""
    builder, random = Builder(), np.random.default_rng(0)

    def convolution(name, x, gains=1):
        builder.origin = (name, "Conv2D")
        kernel = random.normal(0, 0.2, (3, 3, 4, 4)) * gains
        window = Window.with_mode("same", (5, 5), (3, 3), (1, 1), (1, 1))
        return builder.linear(x, Linear(np.float32(kernel), np.full(4, 0.3, "f"), 4, window))

    builder.origin = ("x", "InputLayer")
    x = builder.input(X.shape[1:])
    if has_stem:
        x = builder.activation(convolution("stem", x), Rectifier())
    for number, gains in enumerate([gain, np.where(GROWING, 4, 0.3)][:blocks]):
        hidden = builder.activation(convolution(f"hidden{number}", x), Rectifier())
        branch = convolution(f"branch{number}", hidden, gains)
        builder.origin = (f"sum{number}", "Add")
        x = builder.activation(builder.merge([x, branch] if shortcut_first else [branch, x], Sum((1, 1))), Rectifier())
    return builder.model("m", [x if ends_in_sum else convolution("last", x)], ())


def rounded(model=None, **settings):
    return unwrapped(quantize(model or stage(), X[:60], **{"bits": 4, "scaling": "multiplier"} | settings))


def rescaled(network, factors):
    changed = {"branch0": network.equalization_of("branch0") * factors}
    return refitted(network, calibration_of(network.plan, network.data(X[:60]), 0), equalization=changed)


def rebalanced(network):
    torch = pytest.importorskip("torch")
    from fxnn.finetuning.training import course, rebalancing

    samples = SimpleNamespace(training=network.data(X[:60]))
    return rebalancing.rebalanced(
        course.Course(samples, None, None, np.random.default_rng(0), torch.device("cpu")), network
    )


def snr(network):
    return fxnn.evaluate(fxnn.Network(network), X[60:]).snr_db


def multiplied_sums(network):
    return {node.layer for node in network.graph.nodes if isinstance(node, p.ChannelMultiply)} & {"sum0", "sum1"}


@pytest.mark.parametrize("shortcut_first", [False, True])
def test_a_sum_takes_another_scale_than_its_shortcut(shortcut_first):
    start = rounded(stage(shortcut_first), weight_bits=7, activation_bits=7)
    factors = np.array([0.3, 0.55, 0.8, 1])
    tuned = rescaled(start, factors)
    assert multiplied_sums(tuned) == {"sum0", "sum1"} and snr(tuned) > snr(start) - 4 > 20
    assert np.allclose(tuned.equalization_of("sum0") / start.equalization_of("sum0"), factors)
    assert np.array_equal(tuned.equalization_of("sum1"), start.equalization_of("sum1"))
    again = unwrapped(quantize(stage(shortcut_first), X[:60], like=fxnn.Network(tuned)))
    assert snr(again) > snr(tuned) - 2


def test_a_retrained_branch_keeps_the_scale_of_a_shortcut_from_the_input():
    tuned = rebalanced(rounded(stage(has_stem=False, blocks=1), bits=None, weight_bits=8, activation_bits=4))
    again = unwrapped(quantize(stage(has_stem=False, blocks=1, gain=3), X[:60], like=fxnn.Network(tuned)))
    assert multiplied_sums(tuned) and np.array_equal(again.equalization_of("branch0"), tuned.equalization_of("branch0"))


def test_a_channel_that_grows_later_keeps_its_fine_steps_until_then():
    start = rounded()
    tuned = rebalanced(start)
    ratios = tuned.equalization_of("sum0") / tuned.equalization_of("sum1")
    assert ratios[GROWING].min() > 1.3 * ratios[~GROWING].max() and snr(tuned) > snr(start) + 0.5


def test_without_the_setting_no_multiplier_is_added():
    assert not multiplied_sums(rebalanced(rounded(scaling="channel")))


@pytest.mark.parametrize("spelt_out", [False, True])
def test_early_sums_are_free_though_the_last_is_an_output(spelt_out):
    start = rounded(stage(ends_in_sum=True), config={"layers": {"sum0": {"activations": "u4/1" if spelt_out else 4}}})
    free = {layer.name for group in free_groups(start) for layer in group.members}
    assert start.equalization_of("sum0") is None and "sum1" not in free and ("sum0" in free) != spelt_out
    tuned = rebalanced(start)
    assert tuned.equalization_of("sum1") is None and snr(tuned) > snr(start) - 0.5


def test_it_saves_exports_and_runs_everywhere(tmp_path):
    fxnn.Network(rescaled(rounded(), np.array([0.3, 0.6, 1, 1.3]))).save(tmp_path / "net.fxnn")
    network = fxnn.load(tmp_path / "net.fxnn")
    expected = network.predict(X, engine="numpy")
    assert multiplied_sums(unwrapped(network)) and np.array_equal(network.predict(X), expected)
    graph, timing = unwrapped(network).graph, timing_for("ulx3s-25f")
    assert_interpreted(graph, timing.core, program_if_it_suits(graph, timing))
    fxnn.export(network, tmp_path / "export")
    assert list((tmp_path / "export").rglob("sum0_multipliers*"))
    assert np.array_equal(ReferenceEvaluator(network.to_onnx()).run(None, {"x": X[:4]})[0], expected[:4])
    torch = pytest.importorskip("torch")
    assert np.array_equal(network.to_torch()(torch.tensor(X)).detach().numpy(), expected)


@pytest.mark.long
@pytest.mark.parametrize("options", [{"multipliers": 8}, {"multipliers": "full"}], ids=str)
def test_its_design_equals_the_emulator(tmp_path, options):
    need("ghdl")
    fxnn.generate(fxnn.Network(rescaled(rounded(), np.array([0.3, 0.6, 1, 1.3]))), tmp_path, **options)
    result = fxnn.verify(tmp_path, samples=2, simulator="ghdl")
    assert result, result.first_difference
