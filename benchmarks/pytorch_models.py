"""Small PyTorch models of everyday kinds, each with the shape of one sample."""

from collections.abc import Callable
from typing import Any

import torch
from torch import nn
from torch.nn import functional as F
from torch.nn.utils.parametrizations import weight_norm


class Net(nn.Module):
    """`forward` takes the module itself, whose attributes are the `parts`, and a batch."""

    def __init__(self, forward: Callable[[Any, torch.Tensor], torch.Tensor], **parts: nn.Module | nn.Parameter) -> None:
        super().__init__()
        self.function = forward
        for name, part in parts.items():
            setattr(self, name, part)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.function(self, x)


def conv(inputs: int, outputs: int, size: int = 3, **options: Any) -> nn.Module:
    return nn.Conv2d(inputs, outputs, size, **({"padding": size // 2} | options))


def head(channels: int) -> nn.Module:
    return nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, 5))


def shuffled(m: Any, x: torch.Tensor) -> torch.Tensor:
    kept, changed = m.stem(x).chunk(2, dim=1)
    x = torch.cat([kept, m.branch(changed)], 1)
    n, c, h, w = x.shape
    return m.head(x.view(n, 2, c // 2, h, w).transpose(1, 2).reshape(n, c, h, w))


def gated(m: Any, x: torch.Tensor) -> torch.Tensor:
    signal, gate = m.wide(F.pad(x, (4, 0))).chunk(2, dim=1)
    return x + m.out(torch.tanh(signal) * torch.sigmoid(gate))


def u_net(m: Any, x: torch.Tensor) -> torch.Tensor:
    skip = F.relu(m.down(x))
    return m.out(torch.cat([skip, m.up(F.relu(m.middle(F.max_pool2d(skip, 2))))], 1))


def u_net_with(up: nn.Module) -> nn.Module:
    return Net(u_net, down=conv(3, 4), middle=conv(4, 4), up=up, out=conv(8, 2, 1))


def squeezed(m: Any, x: torch.Tensor) -> torch.Tensor:
    x = m.stem(x)
    return m.head(x * m.gate(x.mean((2, 3))).view(x.size(0), -1, 1, 1).expand_as(x))


def own_attention(m: Any, x: torch.Tensor) -> torch.Tensor:
    q, k, v = m.project(x).reshape(x.size(0), 8, 3, 2, 4).permute(2, 0, 3, 1, 4)
    hidden = torch.ones(8, 8).triu(1).bool()
    weights = (q @ k.transpose(-1, -2) / 2).masked_fill(hidden, float("-inf")).softmax(-1)
    return (weights @ v).transpose(1, 2).flatten(2)


def vision_transformer(m: Any, x: torch.Tensor) -> torch.Tensor:
    x = torch.cat([m.token.expand(x.size(0), -1, -1), m.patches(x).flatten(2).transpose(1, 2)], 1)
    return m.encoder(x + m.positions)[:, 0]


def encoder(**options: Any) -> nn.Module:
    return nn.TransformerEncoderLayer(8, 2, 12, batch_first=True, **options)


IMAGE, SIGNAL, STEPS, ROW = (3, 8, 8), (4, 16), (8, 6), (10,)
S = nn.Sequential
MODELS: dict[str, tuple[Callable[[], nn.Module], tuple[int, ...]]] = {
    "mlp": (
        lambda: S(nn.Linear(10, 8), nn.BatchNorm1d(8), nn.ReLU(), nn.Dropout(), nn.Linear(8, 3), nn.LogSoftmax(1)),
        ROW,
    ),
    "smooth mlp": (lambda: S(nn.Linear(10, 8), nn.Softplus(), nn.Linear(8, 8), nn.Softsign(), nn.Linear(8, 2)), ROW),
    "glu mlp": (lambda: S(nn.Linear(10, 8), nn.GLU(), nn.LayerNorm(4), nn.GELU(), nn.Linear(4, 2), nn.Mish()), ROW),
    "classifier": (lambda: Net(lambda m, x: m.fc(x).argmax(1), fc=nn.Linear(10, 4)), ROW),
    "lenet": (lambda: S(conv(3, 4, padding=0), nn.Tanh(), nn.AvgPool2d(2), nn.Flatten(), nn.Linear(36, 5)), IMAGE),
    "view": (lambda: Net(lambda m, x: m.fc(m.conv(x).view(-1, 256)), conv=conv(3, 4), fc=nn.Linear(256, 3)), IMAGE),
    "vgg": (lambda: S(conv(3, 4), nn.ReLU(), nn.AdaptiveAvgPool2d(3), nn.Flatten(), nn.Linear(36, 5)), IMAGE),
    "adaptive max": (lambda: S(conv(3, 4), nn.PReLU(4), nn.AdaptiveMaxPool2d(2), nn.Flatten()), IMAGE),
    "residual": (
        lambda: Net(lambda m, x: m.head(F.relu(x + m.block(x))), block=S(conv(3, 3), nn.BatchNorm2d(3)), head=head(3)),
        IMAGE,
    ),
    "mobile": (
        lambda: S(
            conv(3, 8, stride=2), nn.Hardswish(), conv(8, 8, groups=8), nn.ReLU6(), conv(8, 4, 1), nn.SiLU(), head(4)
        ),
        IMAGE,
    ),
    "squeeze and excite": (
        lambda: Net(squeezed, stem=conv(3, 6), gate=S(nn.Linear(6, 6), nn.Hardsigmoid()), head=head(6)),
        IMAGE,
    ),
    "shuffle": (lambda: Net(shuffled, stem=conv(3, 8), branch=S(conv(4, 4, groups=4), nn.ReLU()), head=head(8)), IMAGE),
    "spatial attention": (
        lambda: Net(
            lambda m, x: x * m.conv(torch.cat([x.mean(1, True), x.amax(1, True)], 1)).sigmoid(), conv=conv(2, 1)
        ),
        IMAGE,
    ),
    "group norm": (
        lambda: S(conv(3, 4), nn.GroupNorm(2, 4), nn.ELU(), conv(4, 4), nn.InstanceNorm2d(4, affine=True)),
        IMAGE,
    ),
    "u-net": (lambda: u_net_with(nn.ConvTranspose2d(4, 4, 2, 2)), IMAGE),
    "u-net, nearest": (lambda: u_net_with(nn.Upsample(scale_factor=2)), IMAGE),
    "u-net, bilinear": (lambda: u_net_with(nn.Upsample(scale_factor=2, mode="bilinear", align_corners=True)), IMAGE),
    "decoder": (
        lambda: S(
            nn.Linear(10, 16), nn.Unflatten(1, (4, 2, 2)), nn.ConvTranspose2d(4, 2, 3, 2, 1, 1, groups=2), nn.Sigmoid()
        ),
        ROW,
    ),
    "sub-pixel": (lambda: S(conv(3, 4, padding_mode="reflect"), nn.LeakyReLU(), conv(4, 8), nn.PixelShuffle(2)), IMAGE),
    "unshuffle": (lambda: S(nn.PixelUnshuffle(2), conv(12, 4, padding_mode="replicate"), nn.Hardtanh()), IMAGE),
    "gated tcn": (lambda: Net(gated, wide=nn.Conv1d(4, 8, 3, dilation=2), out=nn.Conv1d(4, 4, 1)), SIGNAL),
    "tcn": (
        lambda: Net(lambda m, x: F.relu(m.conv(x)[:, :, :-2] + x), conv=weight_norm(nn.Conv1d(4, 4, 3, padding=2))),
        SIGNAL,
    ),
    "deep sets": (
        lambda: Net(lambda m, x: m.rho(F.relu(m.phi(x)).sum(1)), phi=nn.Linear(6, 8), rho=nn.Linear(8, 3)),
        STEPS,
    ),
    "lstm": (
        lambda: Net(lambda m, x: m.fc(m.rnn(x)[0][:, -1]), rnn=nn.LSTM(6, 5, 2, batch_first=True), fc=nn.Linear(5, 2)),
        STEPS,
    ),
    "bidirectional gru": (
        lambda: Net(lambda m, x: torch.cat([*m.rnn(x)[1]], 1), rnn=nn.GRU(6, 4, batch_first=True, bidirectional=True)),
        STEPS,
    ),
    "conv and rnn": (
        lambda: Net(
            lambda m, x: m.rnn(m.conv(x).permute(2, 0, 1))[1][-1], conv=nn.Conv1d(4, 3, 3, 2), rnn=nn.RNN(3, 4)
        ),
        SIGNAL,
    ),
    "attention": (
        lambda: Net(lambda m, x: m.attend(x, x, x)[0].mean(1), attend=nn.MultiheadAttention(6, 2, batch_first=True)),
        STEPS,
    ),
    "causal attention": (lambda: Net(own_attention, project=nn.Linear(6, 24)), STEPS),
    "transformer": (lambda: S(nn.Linear(6, 8), encoder(activation="gelu", norm_first=True), encoder()), STEPS),
    "vision transformer": (
        lambda: Net(
            vision_transformer,
            patches=nn.Conv2d(3, 8, 4, 4),
            encoder=encoder(),
            token=nn.Parameter(torch.randn(1, 1, 8)),
            positions=nn.Parameter(torch.randn(1, 5, 8)),
        ),
        IMAGE,
    ),
}
