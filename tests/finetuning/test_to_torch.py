"""The PyTorch module gives the emulator's results, before training and after it."""

import copy

import numpy as np
import pytest
from random_conversions import random_conversions
from random_networks import priced_network, random_network
from random_sequences import sequence_network
from support import as_list, demo, quantize, shared, shared_path

import fxnn
from fxnn.network.network import unwrapped

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.filterwarnings("ignore::fxnn.FxnnWarning")


def results(module, x):
    return as_list(module(*(torch.tensor(each, dtype=torch.float64) for each in as_list(x))))


def assert_equal(module, network, x):
    for ours, theirs in zip(results(module, x), as_list(network.predict(x)), strict=True):
        assert np.array_equal(ours.detach().numpy(), theirs)


def shaken(module, seed):
    """Every parameter moves far enough to change codes."""
    generator = torch.Generator().manual_seed(seed)
    for parameter in module.parameters():
        parameter.data += 0.5 * torch.randn(parameter.shape, generator=generator)
    return module


def check(network, x, seed):
    module = network.to_torch()
    assert_equal(module, network, x)
    assert_equal(module, network.from_torch(module), x)
    outputs = [each for each in results(module, x) if each.requires_grad]
    if outputs:
        sum(each.square().sum() for each in outputs).backward()
    assert all(each.grad.isfinite().all() for each in module.parameters() if each.grad is not None)
    assert_equal(shaken(module, seed), network.from_torch(module), x)


KINDS = {
    "narrow": lambda seed: random_network(seed, most_bits=8),
    "wide": random_network,
    "levels": lambda seed: random_network(seed, most_bits=8, levels=True),
    "shift-add": lambda seed: random_network(seed, most_bits=12, shift_add=True),
    "priced": priced_network,
    "sequence": sequence_network,
    "conversions": random_conversions,
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(40))
@pytest.mark.long_after(4 * len(KINDS))
def test_random_networks(kind, seed):
    check(*KINDS[kind](seed), seed)


@pytest.mark.parametrize(
    "name",
    [
        *("tflite_kws", "qkeras_jet3", "mlperf_resnet8", "onnx_torch_lstm_gru", "onnx_mnist_qdq", "hgq2_mnist"),
        *("qonnx_tfc_1w1a", "tflite_mnist_lstm", "surname_embedding_lstm", "mnist_transformer", "qonnx_espcn"),
        *("qkeras_auto_po2", "qkeras_binary_ternary", "mini_xception"),
    ],
)
@pytest.mark.long_after(2)
def test_models_from_every_framework(name):
    x = np.load(shared("models", name, "reference.npz"))["x"]
    check(quantize(shared_path(name), x[:32]), x[:4], 0)


def test_a_users_own_training_loop(tmp_path):
    model, x, y = demo()
    network = quantize(model, x, weight_bits="binary", activation_bits=2, scaling="multiplier")
    module = copy.deepcopy(network.with_output("logits").to_torch())
    optimizer = torch.optim.Adam(module.parameters(), 0.003)
    losses = []
    for _ in range(150):
        optimizer.zero_grad()
        losses.append(torch.nn.functional.cross_entropy(module(torch.tensor(x)), torch.tensor(y).long()))
        losses[-1].backward()
        optimizer.step()
    network.from_torch(module).save(tmp_path / "trained.fxnn")
    trained = fxnn.load(tmp_path / "trained.fxnn")
    assert np.array_equal(trained.with_output("logits").predict(x), module(torch.tensor(x)).detach().numpy())
    assert min(losses) < 0.8 * losses[0]
    assert trained.output_formats == network.output_formats


def test_formats_that_the_user_spelt_out_stay():
    model, x, _ = demo()
    network = quantize(model, x, config={"model": {"weights": 4, "bias": "s6/5", "scaling": "tensor"}})
    before, after = (
        [each.products for each in unwrapped(net).plan.layers.values() if each.products]
        for net in (network, network.from_torch(shaken(network.to_torch(), 0)))
    )
    assert before and not any(np.array_equal(a.bias.codes, b.bias.codes) for a, b in zip(before, after))
    formats = [[(each.weights.format_text, each.bias.format_text) for each in side] for side in (before, after)]
    assert formats[0] == formats[1]


def test_other_types_of_float():
    model, x, _ = demo()
    network = quantize(model, x, 4)
    assert_equal(network.to_torch().double(), network, x)
    assert np.array_equal(network.to_torch()(torch.tensor(x).bfloat16()).detach(), network.predict(x))


def test_refusals():
    model, x, _ = demo()
    network = quantize(model, x, 4)
    module = network.to_torch()
    with pytest.raises(fxnn.FxnnError, match="that this network's to_torch gave"):
        quantize(model, x, 5).from_torch(module)
    with pytest.raises(fxnn.FxnnError, match="do not fit the model's input"):
        module(torch.zeros(2, 3))
    next(module.parameters()).data[0] = torch.nan
    with pytest.raises(fxnn.FxnnError, match=r"layer '.*': training has made its weights NaN"):
        network.from_torch(module)
