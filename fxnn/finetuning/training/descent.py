"""Adam on the weights, biases and scales of some layers, with what keeps rounded weights from flickering."""

import math
from collections.abc import Iterable, Sequence

import torch

from fxnn.to_torch.weights import Weights

_WEIGHT_RATE, _BIAS_RATE, _SCALE_RATE = 0.012, 0.008, 0.008  # For each cell, so that coarse weights move further.
_PULL = 0.2  # As a share of a weight's learning rate.
_SPREAD = 0.3  # Of a cell, which is the distance between two codes.
# These are shares of the training's length.
_WARMING, _PULLING_FROM, _SNAPPING = 0.03, 0.3, (0.3, 0.7)

Group = tuple[Iterable[torch.Tensor | None], float]  # Parameters, and their peak learning rate.


def ramp(done: float, start: float, end: float) -> float:
    return min(max((done - start) / (end - start), 0), 1)


def adam(groups: Iterable[Group]) -> torch.optim.Adam:
    rates = [{"params": [each for each in group if each is not None], "peak": peak} for group, peak in groups]
    return torch.optim.Adam(rates, betas=(0.9, 0.99), eps=1e-12, fused=True)


def take_step(optimizer: torch.optim.Optimizer, loss: torch.Tensor, done: float) -> float:
    """The learning rates warm up, and then follow half a cosine. Returns them as a share of their peaks."""
    pace = ramp(done + 1e-3, 0, _WARMING) * (1 + math.cos(math.pi * done)) / 2
    for group in optimizer.param_groups:
        group["lr"] = pace * group["peak"]
    optimizer.zero_grad()
    if loss.requires_grad and loss.isfinite():
        loss.backward()
        optimizer.step()
    return pace


class Descent:
    def __init__(self, layers: Sequence[Weights], generator: torch.Generator, pace: float = 1) -> None:
        self._layers, self._pace = layers, pace
        groups: list[Group] = []
        with torch.no_grad():
            for layer in layers:
                cell = layer.gap / layer.unit
                rates = (layer.weight, _WEIGHT_RATE), (layer.bias, _BIAS_RATE), (layer.scale, _SCALE_RATE)
                groups += [([parameter], pace * cell * rate) for parameter, rate in rates]
                # From the very middle of their cells, all weights would reach an edge at about the same time.
                layer.weight += _SPREAD * cell * torch.empty_like(layer.weight).uniform_(-1, 1, generator=generator)
        self._optimizer = adam(groups)

    def step(self, loss: torch.Tensor, done: float) -> None:
        rate = take_step(self._optimizer, loss, done) * self._pace * _WEIGHT_RATE
        for layer in self._layers:
            _settle(layer, 2 * rate * _PULL * ramp(done, _PULLING_FROM, 1))
            layer.snapping = ramp(done, *_SNAPPING)

    def finish(self) -> None:
        """The scales become those that the hardware has."""
        for layer in self._layers:
            layer.snapping = 1


@torch.no_grad()
def _settle(layer: Weights, pull: float) -> None:
    """A weight near an edge is pulled toward its code, so that only a steady gradient moves it."""
    codebook, margin = layer.rounding.codebook, layer.gap / 2
    layer.weight.clamp_((codebook.low - margin) / layer.unit, (codebook.high + margin) / layer.unit)
    if pull:
        layer.weight.lerp_(layer.rounding(layer.weight * layer.unit) / layer.unit, pull)
