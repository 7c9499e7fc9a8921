"""One layer of a plan in PyTorch."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import nn

from fxnn._support.errors import located
from fxnn.engine.program import run_nodes
from fxnn.graph import primitives as p
from fxnn.graph.tensor import Tensor
from fxnn.model import operations as ops
from fxnn.model.layer import Layer
from fxnn.plan.layer_plan import LayerPlan
from fxnn.plan.lowering import LoweredLayer
from fxnn.to_torch import steps, windows
from fxnn.to_torch.rounding import straight_through
from fxnn.to_torch.weights import Values, Weights, is_trainable

Function = Callable[[Sequence[torch.Tensor]], torch.Tensor]
EXACT_BITS = {torch.float32: 23, torch.float64: 52}  # With a sign, and room to add the half that rounds.


class TorchLayer(nn.Module):
    def __init__(
        self, layer: Layer, plan: LayerPlan, sources: list[Tensor], keeps_formats: bool, dtype: torch.dtype
    ) -> None:
        super().__init__()
        self.layer, self.plan, self.sources = layer, plan, sources
        self.zero = nn.Buffer(torch.zeros((), dtype=dtype), persistent=False)  # It follows `double()` and the like.
        lowered = LoweredLayer(layer, plan, sources)
        self.nodes, self.result = lowered.nodes, lowered.result
        self.weights: Weights | None = None
        if plan.products and isinstance(layer.operation, ops.Linear | ops.Embed):
            node = next(node for node in self.nodes if isinstance(node, p.WeightedSum | p.Embed))
            if isinstance(node, p.Dot | p.Embed) and is_trainable(node.weights):
                self.weights = Weights(node, plan, keeps_formats, dtype)
        self.factor_dtype: torch.dtype | None = None  # Training may multiply in shorter floats, which round the sums.
        self.narrowing: nn.Module = nn.Identity()  # Training for the least logic puts its widths here.

    def extra_repr(self) -> str:
        return f"{self.layer.name!r}, {self.layer.kind}, {self.result.described}"

    def written_into(self, plan: LayerPlan) -> LayerPlan:
        with located(f"layer {self.layer.name!r}"):
            return self.weights.written_into(plan) if self.weights else plan

    def function(self, is_exact: bool) -> Function:
        """With the weights as they are now, which a loop uses for many steps.

        Unless it `is_exact`, sums that are too wide for a float are rounded.
        """
        values = self.weights() if self.weights else None
        has_values = all(map(steps.is_exact, self.nodes)) and (not is_exact or self._fits_a_float(values))
        if has_values or isinstance(self.layer.operation, ops.State) or not self.sources:
            return lambda sources: self.narrowing(self._stepped(sources, values))
        nodes = LoweredLayer(self.layer, self.written_into(self.plan), self.sources).nodes
        return lambda sources: self.narrowing(
            straight_through(self._emulated(nodes, sources), self._stepped(sources, values))
        )

    def centre_on(self, sources: Sequence[torch.Tensor]) -> None:
        """From now on, its bias keeps the mean of its sums for such sources where the weights would move it."""
        if not (self.weights and self.weights.has_free_bias and isinstance(dot := self.weights.node, p.Dot)):
            return
        x = self._stepped(sources, None, dot.sources[0]).detach()
        with torch.enable_grad():  # The mean of what a weight multiplies is the gradient of the mean of its sums.
            channels = 1 if dot.groups == 1 else dot.result.shape[-1]
            probe = x.new_zeros(len(self.weights.weight), channels, requires_grad=True)
            mean = windows.dot(x, probe, None, dot.window, dot.groups).mean()
            self.weights.centre_on(torch.autograd.grad(channels * mean, probe)[0])

    def _stepped(
        self, sources: Sequence[torch.Tensor], values: Values | None, wanted: Tensor | None = None
    ) -> torch.Tensor:
        if isinstance(first := next(iter(self.nodes), None), p.Input | p.State):
            known = {first.result: sources[0]}
        else:
            known = dict(zip(self.sources, sources))
        wanted = wanted or self.result
        for node in self.nodes:
            if wanted not in known and node.result not in known:
                known[node.result] = self._step(node, [known[source] for source in node.sources], values)
        return known[wanted]

    def _step(self, node: p.Primitive, sources: list[torch.Tensor], values: Values | None) -> torch.Tensor:
        if values and isinstance(node, p.Dot) and self.weights and node is self.weights.node:
            x, matrix = (each.to(self.factor_dtype) for each in (sources[0], values.matrix))
            bias = None if values.bias is None else values.bias.to(self.factor_dtype)
            return windows.dot(x, matrix, bias, node.window, node.groups).to(sources[0].dtype)
        if values and isinstance(node, p.Embed):
            return steps.rows_of(values.matrix, sources[0], node)
        if values and isinstance(node, p.ChannelMultiply):  # The weights have taken it in.
            return sources[0]
        return steps.step(node, sources)

    def _fits_a_float(self, values: Values | None) -> bool:
        widest = max((node.result.signed_width for node in self.nodes), default=0)
        if values and self.weights and isinstance(dot := self.weights.node, p.Dot):
            widest += max(self._sum_bits(dot, values) - dot.result.width, 0)
        return widest <= EXACT_BITS.get(self.zero.dtype, 0)

    def _sum_bits(self, dot: p.Dot, values: Values) -> int:
        """That a partial sum can need with the present weights, on the grid that the first ones had."""
        source = dot.sources[0]
        reach = values.matrix.detach().abs().sum(dim=0) * max(-source.low, source.high) * 2.0**-source.point
        if values.bias is not None:
            reach = reach + values.bias.detach().abs()
        assert self.weights
        finer = 1 if self.weights.scale is None else 2 ** (1 - self.weights.scale.detach().clamp(max=0))
        codes = reach * finer / steps.like(reach, steps.units_of(dot.result))
        return math.frexp(codes.max().item())[1] + 1

    def _emulated(self, nodes: Sequence[p.Primitive], sources: Sequence[torch.Tensor]) -> torch.Tensor:
        codes = {tensor: codes_of(tensor, x) for tensor, x in zip(self.sources, sources)}
        result = nodes[-1].result
        if sources[0].dim() > len(self.sources[0].shape):
            (codes[result],) = run_nodes(nodes, codes, [result])
        else:  # One step of a loop.
            for node in nodes:
                codes[node.result] = node.run(*(codes[source] for source in node.sources))
        return steps.like(sources[0], codes[result] * steps.units_of(result))


def codes_of(tensor: Tensor, x: torch.Tensor) -> np.ndarray:
    return np.ascontiguousarray(x.detach().cpu().numpy() / steps.units_of(tensor), tensor.dtype)
