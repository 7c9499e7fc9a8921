"""The trainable weights, bias and scales of one layer."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from fxnn._support import geometry
from fxnn._support.errors import FxnnError
from fxnn.formats.fixed import MAX_WIDTH
from fxnn.formats.integers import code_range, extremes, least_width
from fxnn.formats.symmetric import SYMMETRIC, Codebook
from fxnn.graph import primitives as p
from fxnn.graph.tensor import Parameter
from fxnn.plan.layer_plan import Conversion, LayerPlan, Products
from fxnn.to_torch.rounding import NearestCodes, straight_through

_MOST_OCTAVES = 2.0  # That a scale may move. Each widens the sums by a bit.
_DEVIATIONS_IN_A_RANGE = 8


class Values(NamedTuple):
    """Multipliers are part of both."""

    matrix: torch.Tensor
    bias: torch.Tensor | None


def is_trainable(parameter: Parameter) -> bool:
    """Logarithms and floats have other values than a grid's."""
    return parameter.system is None and parameter.floats is None


class Weights(nn.Module):
    """`weight` holds the unrounded codes, as (inputs, output channels), in a `unit` that makes them about 1 in size.

    `bias` is the change from the network's own, in a unit of about the sums' deviation. `scale` is the change of each
    output channel's scale, in octaves. A layer whose channels share one scale has none to learn.
    """

    def __init__(self, node: p.Dot | p.Embed, plan: LayerPlan, keeps_formats: bool, dtype: torch.dtype) -> None:
        super().__init__()
        self.node, weights = node, node.weights
        codes = (node.matrix if isinstance(node, p.Dot) else weights.codes).astype(np.float64)
        self.unit = 2.0 ** round(np.log2(max(np.sqrt(np.mean(np.square(codes))), 1)))
        self.weight = nn.Parameter(torch.tensor(codes / self.unit, dtype=dtype))
        codebook = SYMMETRIC[weights.levels] if weights.levels else Codebook(*code_range(weights.width, weights.signed))
        self.rounding = NearestCodes(codebook)
        self.gap = 1 + codebook.is_odd  # Between two codes.

        self.multipliers: Parameter | None = plan.field_of(p.ChannelMultiply, "multipliers")
        steps = plan.weight_steps
        self.steps = nn.Buffer(torch.tensor(steps, dtype=dtype))
        is_free = plan.scaling != "tensor" and plan.rounds_its_sums and not keeps_formats
        self.scale = nn.Parameter(torch.zeros(len(steps), dtype=dtype)) if is_free else None
        self.snapping = 1.0  # Below 1, scales lie between those that the hardware has.

        self.bias, self.has_free_bias = None, False
        if isinstance(node, p.Dot) and node.bias:
            self._add_bias(node, node.bias, codes * steps, keeps_formats)

    def _add_bias(self, node: p.Dot, bias: Parameter, matrix: np.ndarray, keeps_formats: bool) -> None:
        source, dtype = node.sources[0], self.weight.dtype
        self.has_free_bias = not (keeps_formats or node.sum_shifts.any() or node.bias_shifts.any())
        self.bias = nn.Parameter(torch.zeros(len(bias.codes), dtype=dtype), requires_grad=is_trainable(bias))
        self.bias_codes = nn.Buffer(torch.tensor(bias.unscaled, dtype=dtype))
        deviation = (source.high - source.low) * 2.0**-source.point / _DEVIATIONS_IN_A_RANGE
        self.bias_unit = nn.Buffer(torch.tensor(np.linalg.norm(matrix, axis=0) * deviation, dtype=dtype))
        # Where these are set, the bias makes up for what a change of the weights does to the mean of the sums.
        self.input_means = nn.Buffer(torch.zeros(len(matrix), 1, dtype=dtype))
        self.mean_sums = nn.Buffer(torch.zeros(len(bias.codes), dtype=dtype))

    def forward(self) -> Values:
        steps, multipliers = self._scales()
        matrix = self.rounding(self.weight * self.unit) * steps
        if self.bias is None:
            return Values(matrix, None)
        bias_steps = self._bias_steps(steps, multipliers)
        return Values(matrix, (self.bias_codes + self._bias_change(matrix, bias_steps)) * bias_steps.detach())

    def _scales(self) -> tuple[torch.Tensor, torch.Tensor]:
        """For each channel, what a code of 1 stands for, and the multiplier that is part of that."""
        wanted = self.steps if self.scale is None else self.steps * torch.exp2(self.scale)
        rungs = 2.0 ** self.multipliers.frac_bits[0] if self.multipliers else 1.0
        with torch.no_grad():
            limited = wanted.clamp(self.steps / 2**_MOST_OCTAVES, self.steps * 2**_MOST_OCTAVES)
            octave = limited / (2 * torch.frexp(limited).mantissa)
            nearest = torch.round(limited / octave * rungs) / rungs * octave
            steps = nearest if self.snapping == 1 else torch.lerp(limited, nearest, self.snapping)
        return straight_through(steps, wanted), 2 * torch.frexp(nearest).mantissa

    def _bias_steps(self, steps: torch.Tensor, multipliers: torch.Tensor) -> torch.Tensor:
        assert isinstance(self.node, p.Dot) and self.node.bias
        if self.has_free_bias:
            return steps.detach() * 2.0 ** -self.node.sources[0].point
        return multipliers * multipliers.new_tensor(np.ldexp(1.0, -np.array(self.node.bias.frac_bits)))

    def _bias_change(self, matrix: torch.Tensor, steps: torch.Tensor) -> torch.Tensor:
        """In codes. The bias itself may be too wide for a float, and only its change need fit."""
        assert isinstance(self.node, p.Dot) and self.node.bias and self.bias is not None
        if not is_trainable(self.node.bias):
            return torch.zeros_like(steps)
        earlier_steps = self._bias_steps(self.steps, 2 * torch.frexp(self.steps).mantissa)
        added = self.bias * self.bias_unit + self.mean_sums - (self.input_means * matrix).sum(dim=0)
        change = added / steps + self.bias_codes * (earlier_steps / steps - 1)
        rounded = change.detach().round()
        if not self.has_free_bias:
            low, high = code_range(self.node.bias.width, self.node.bias.signed)
            rounded = rounded.clamp(low - self.bias_codes, high - self.bias_codes)
        return straight_through(rounded, change)

    @torch.no_grad()
    def centre_on(self, input_means: torch.Tensor) -> None:
        """Inputs after a ReLU are all positive, so without this each weight would also act as a bias."""
        matrix = self().matrix
        earlier = (self.input_means * matrix).sum(dim=0)
        self.input_means = input_means
        self.mean_sums += (input_means * matrix).sum(dim=0) - earlier

    @torch.no_grad()
    def written_into(self, plan: LayerPlan) -> LayerPlan:
        """Returns the layer's plan with the present codes and scales."""
        assert plan.products
        snapping, self.snapping = self.snapping, 1.0
        steps, multipliers = self._scales()
        self.snapping = snapping
        codes = self.rounding(self.weight * self.unit)
        frac_bits = tuple((1 - torch.frexp(steps).exponent).tolist())
        weights = self._parameter(_integers(codes), frac_bits)
        bias = plan.products.bias
        if bias and is_trainable(bias):
            change = self._bias_change(codes * steps, self._bias_steps(steps, multipliers))
            bias = self._bias_parameter(bias, _integers(change), frac_bits)
        after = plan.after
        if self.multipliers:
            changed = _integers(multipliers * 2.0 ** self.multipliers.frac_bits[0])
            after = (Conversion(p.ChannelMultiply, multipliers=replace(self.multipliers, codes=changed)), *after[1:])
        return replace(plan, products=Products(weights, bias), after=after)

    def _parameter(self, matrix: np.ndarray, frac_bits: tuple[int, ...]) -> Parameter:
        node, own = self.node, self.node.weights
        kernel = geometry.matrix_kernel(matrix, own.codes.shape, node.transposed) if isinstance(node, p.Dot) else matrix
        width = max(own.width, least_width(*extremes(kernel), signed=own.signed))
        return replace(own, codes=kernel, width=width, frac_bits=frac_bits)

    def _bias_parameter(self, bias: Parameter, change: np.ndarray, frac_bits: tuple[int, ...]) -> Parameter:
        codes = bias.codes.astype(object) + change.astype(object)
        if not self.has_free_bias:
            return replace(bias, codes=np.clip(codes, *code_range(bias.width, bias.signed)))
        codes = np.clip(codes, *code_range(MAX_WIDTH, True))
        return Parameter.narrowest(codes, tuple(bits + self.node.sources[0].point for bits in frac_bits))


def _integers(codes: torch.Tensor) -> np.ndarray:
    if not codes.isfinite().all():
        raise FxnnError("training has made its weights NaN or infinite. Use a lower learning rate.")
    return np.asarray(codes.long().cpu().numpy())
