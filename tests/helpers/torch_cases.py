"""Checks of live PyTorch modules. The command line names one."""

import sys

import pytest
import torch
from torch import nn

import fxnn


def a_module_and_its_loader():
    torch.manual_seed(0)
    module = nn.Sequential(
        nn.Conv2d(2, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.Dropout(), nn.Flatten(), nn.Linear(64, 3)
    )
    module[3].eval()
    x, y = torch.randn(120, 2, 6, 6), torch.arange(120) % 3
    before = {name: value.clone() for name, value in module.state_dict().items()}
    loader = torch.utils.data.DataLoader(torch.utils.data.TensorDataset(x, y), batch_size=32)
    network = fxnn.quantize(module, iter(loader), 12)
    assert [part.training for part in module] == [True, True, True, False, True, True] and module.training
    assert all(torch.equal(value, before[name]) for name, value in module.state_dict().items())
    assert len(network.calibration_indices) == 120
    assert network.predict(x.requires_grad_()) == pytest.approx(module.eval()(x).detach().numpy(), abs=0.01)


def two_inputs_and_refusals():
    class Pair(nn.Module):
        def __init__(self):
            super().__init__()
            self.words, self.last = nn.Embedding(9, 2), nn.Linear(9, 2)

        def forward(self, tokens, features):
            return self.last(torch.cat([self.words(tokens).flatten(1), features], dim=1))

    module, batch = Pair(), {"features": torch.randn(5, 3), "tokens": torch.randint(9, (5, 3))}
    model = fxnn.load_model(module, example=batch)
    assert model.predict(batch) == pytest.approx(module(**batch).detach().numpy(), abs=1e-5)
    with pytest.raises(fxnn.FxnnError, match="Give some samples"):
        fxnn.load_model(module)
    with pytest.raises(fxnn.FxnnError, match=r"cannot run on a batch of shape \(1, 3\), \(1, 2\)"):
        fxnn.load_model(module, example=(batch["tokens"], torch.zeros(5, 2)))

    class Masked(nn.Linear):
        def forward(self, features, unused=None, mask=None, labels=None):
            return super().forward(features if mask is None else features * mask)

    module, batch = Masked(3, 2), {"mask": torch.rand(5, 3), "features": torch.randn(5, 3), "labels": torch.ones(5)}
    model = fxnn.load_model(module, example=batch)
    assert model.predict([batch]) == pytest.approx(module(**batch).detach().numpy(), abs=1e-5)
    shuffled = torch.utils.data.DataLoader(batch["features"], batch_size=2, shuffle=True)
    with pytest.raises(fxnn.FxnnError, match="shuffles its samples"):
        fxnn.evaluate(fxnn.quantize(nn.Linear(3, 2), shuffled, 8), shuffled, torch.arange(5) % 2)


def stacked_states():
    class Stacked(nn.LSTM):
        def forward(self, x, hidden, cell):
            return super().forward(x, (hidden, cell))

    module = Stacked(3, 4, 2, batch_first=True, bidirectional=True).eval()
    x, states = torch.randn(6, 5, 3), torch.randn(2, 4, 6, 4)
    steps, lasts = module(x, *states)
    for dynamo in (False, True):
        torch.onnx.export(module, (x[:1], *states[:, :, :1].contiguous()), "stacked.onnx", dynamo=dynamo)
        ours = fxnn.load_model("stacked.onnx").predict([x, *states.transpose(1, 2)])
        for mine, theirs in zip(ours, [steps, *(each.transpose(0, 1) for each in lasts)], strict=True):
            assert mine == pytest.approx(theirs.detach().numpy(), abs=1e-5)


if __name__ == "__main__":
    globals()[sys.argv[1]]()
