"""Channels that learn how many of their top bits they are worth, none included."""

from dataclasses import replace

import numpy as np
import torch
from torch import nn

from fxnn.finetuning.training.digits import charged, whole_and_chance
from fxnn.graph import primitives as p
from fxnn.plan.layer_plan import Conversion, LayerPlan
from fxnn.quantizer.calibrating.pricing.market import Reader
from fxnn.quantizer.calibrating.pricing.narrowing import raised
from fxnn.to_torch.layer import TorchLayer
from fxnn.to_torch.rounding import straight_through

_MEMORY = 0.98  # Of the running means.


class FewBits(nn.Module):
    """It follows a layer, and clears each channel's lowest bits.

    The layer's own bias adds the half that makes this a rounding. Where it cannot, the biases of its readers add that
    half afterwards, if it `has_offsets`. They then also add the mean of a channel that has no bits left.
    """

    def __init__(
        self, layer: TorchLayer, readers: list[Reader], has_offsets: bool, x: torch.Tensor, generator: torch.Generator
    ) -> None:
        """`x` are some of the layer's results."""
        super().__init__()
        self._name, self._readers, self._tensor, self._generator = layer.layer.name, readers, layer.result, generator
        self._rounds_by_bias = bool(layer.weights and layer.weights.has_free_bias and layer.layer.at_most_clips)
        self._has_offsets = has_offsets
        self._unit = 2.0**-layer.result.point
        dropped = layer.plan.field_of(p.Truncate, "dropped_bits") or (0,) * x.shape[-1]
        self.most = nn.Buffer(layer.result.width - x.new_tensor(dropped))
        self.bits = nn.Parameter(self.most.clone())
        self.means = nn.Buffer(x.flatten(end_dim=-2).mean(dim=0) / self._unit)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        codes = x.detach() / self._unit
        self.means.lerp_(codes.flatten(end_dim=-2).mean(dim=0), 1 - _MEMORY)
        whole, chance = whole_and_chance(self.bits, self.most)
        fewer, more = self._kept(codes, whole), self._kept(codes, torch.minimum(whole + 1, self.most))
        has_more = chance > torch.empty_like(codes).uniform_(generator=self._generator)
        smooth = x * (has_more | (whole > 0)) + chance * (more - fewer) * self._unit
        return straight_through(torch.where(has_more, more, fewer) * self._unit, smooth)

    def charged(self, firmness: float) -> torch.Tensor:
        return charged(*whole_and_chance(self.bits, self.most), firmness)

    def _kept(self, codes: torch.Tensor, bits: torch.Tensor) -> torch.Tensor:
        """As the readers see them."""
        step = torch.exp2(self._tensor.width - bits)
        before, after = self._added(bits)
        return ((codes + before).clamp_(max=self._tensor.high) / step).floor_().mul_(step * (bits > 0)).add_(after)

    def _added(self, bits: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """To each channel's codes, before their low bits are cleared and afterwards."""
        finest = torch.exp2(self._tensor.width - self.most)
        halves = (torch.exp2(self._tensor.width - bits) - finest) / 2
        before = (halves / finest).floor() * finest * (bits > 0) * self._rounds_by_bias
        return before, torch.where(bits > 0, halves - before, self.means) * self._has_offsets

    @torch.no_grad()
    def write_into(self, plans: dict[str, LayerPlan]) -> None:
        bits = torch.minimum(self.bits.round(), self.most)
        before, after = (each.double().cpu().numpy() for each in self._added(bits))
        dropped = self._tensor.width - bits.long().cpu().numpy()
        plan = plans[self._name]
        if self._rounds_by_bias:
            multipliers = plan.field_of(p.ChannelMultiply, "multipliers")
            plan = _with_bias_raised(plan, before * self._unit / (multipliers.values if multipliers else 1))
        others = tuple(each for each in plan.after if each.primitive is not p.Truncate)
        plans[self._name] = replace(plan, after=(*others, Conversion(p.Truncate, dropped_bits=tuple(dropped.tolist()))))
        for reader in self._readers:
            name = reader.layer.name
            plans[name] = _adapted(reader, plans[name], after * self._unit, dropped < self._tensor.width)


def _adapted(reader: Reader, plan: LayerPlan, offsets: np.ndarray, is_alive: np.ndarray) -> LayerPlan:
    """Its bias takes in the `offsets` of the channels that it reads, and it has no weights for those that are gone."""
    assert plan.products
    weights, linear = plan.products.weights, reader.linear
    matrix = linear.as_matrix(weights.codes)
    sums = np.ldexp((offsets[reader.channels] * matrix).sum(axis=0), -np.array(weights.frac_bits))
    weights = replace(weights, codes=linear.as_kernel(matrix * is_alive[reader.channels]))
    return _with_bias_raised(replace(plan, products=replace(plan.products, weights=weights)), sums)


def _with_bias_raised(plan: LayerPlan, values: np.ndarray) -> LayerPlan:
    if not values.any():
        return plan
    assert plan.products and plan.products.bias
    bias = plan.products.bias
    return replace(plan, products=replace(plan.products, bias=raised(bias, np.ldexp(values, np.array(bias.frac_bits)))))
