"""A student whose weights and channels learn their widths, and what they cost in a fully parallel design."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from fxnn.finetuning.training.bits import FewBits
from fxnn.finetuning.training.course import Course
from fxnn.finetuning.training.digits import FewDigits
from fxnn.finetuning.training.student import Student
from fxnn.formats.integers import extremes, least_width
from fxnn.graph import primitives as p
from fxnn.graph.tensor import MAX_OPERAND_WIDTH
from fxnn.network.quantized import QuantizedNetwork
from fxnn.plan.layer_plan import LayerPlan
from fxnn.quantizer.calibrating.pricing.market import Reader, luts_a_digit, weighted_readers
from fxnn.quantizer.calibrating.pricing.narrowing import LUTS_A_BIT, LUTS_A_NEURON, without_unread_channels
from fxnn.to_torch.layer import TorchLayer

_HEADROOM = 4  # The weights that stay must grow, to stand in for those that go.


class PricedStudent(Student):
    def __init__(self, start: QuantizedNetwork, course: Course, inputs: Sequence[np.ndarray]) -> None:
        super().__init__(start, course.device)
        with torch.no_grad():
            results = self.results(inputs)
            self.centre_on(results)
        generator = course.generator()
        self.digits: dict[str, FewDigits] = {}
        self.bits: dict[str, FewBits] = {}
        self._read: dict[str, tuple[str, torch.Tensor]] = {}  # For each reader, whose bits each of its weights takes.
        for name, layer in self.module.by_name.items():
            if (weights := layer.weights) and isinstance(weights.node, p.Dot):
                codes = weights.weight.detach() * weights.unit
                self.digits[name] = FewDigits(codes, _HEADROOM << weights.node.weights.width - 1, generator)
                weights.rounding, weights.scale = self.digits[name], None
            if readers := self._readers_to_adapt(layer):
                has_offsets = all(map(self._takes_offsets, readers))
                layer.narrowing = self.bits[name] = FewBits(layer, readers, has_offsets, results[name], generator)
                for reader in readers:
                    self._read[reader.layer.name] = name, torch.tensor(reader.channels, device=self.device)

    def _readers_to_adapt(self, layer: TorchLayer) -> list[Reader]:
        """None, unless the layer has a format of its own, and they take its results as they are."""
        readers = weighted_readers(self.model, layer.layer)
        their_layers = [self.module.by_name[reader.layer.name] for reader in readers]
        are_trained = all(each.weights and not each.plan.before for each in their_layers)
        has_format = layer.plan.format or (layer.weights and layer.plan.after)
        is_plain = layer.result.width <= MAX_OPERAND_WIDTH and len(set(layer.result.frac_bits)) == 1
        return readers if are_trained and has_format and is_plain and not layer.result.meaning else []

    def _takes_offsets(self, reader: Reader) -> bool:
        """Its bias cannot stand for an offset that its padding lacks."""
        weights = self.module.by_name[reader.layer.name].weights
        return bool(weights and weights.has_free_bias and not reader.linear.sees_zeros)

    def luts(self, firmness: float) -> torch.Tensor:
        """Only roughly, but with a gradient."""
        bits = {name: each.charged(firmness) for name, each in self.bits.items()}
        alive = {name: each.clamp(max=1) for name, each in bits.items()}
        parts = [torch.ones((), device=self.device)]  # So that it is never zero.
        parts += [(LUTS_A_BIT * bits[name] + LUTS_A_NEURON * alive[name]).sum() for name in bits]
        for name, digits in self.digits.items():
            if name in self._read:
                source, channels = self._read[name]
                each = (luts_a_digit(bits[source]) * alive[source])[channels]
            else:
                each = luts_a_digit(self.module.by_name[name].sources[0].width)
            parts.append(((digits.charged(firmness) * each).sum(dim=0) * alive.get(name, 1)).sum())
        return torch.stack(parts).sum()

    @torch.no_grad()
    def limit_counts(self) -> None:
        for digits in self.digits.values():
            digits.digits.clamp_(0, digits.most)
        for bits in self.bits.values():
            bits.bits.clamp_(torch.zeros_like(bits.most), bits.most)

    def network(self) -> QuantizedNetwork:
        self.module.eval()  # Each count is rounded, and none is drawn.
        network = super().network()
        self.module.train()
        plans = dict(network.plan.layers)
        for each in self.bits.values():
            each.write_into(plans)
        widths = {name: layer.result.width for name, layer in self.module.by_name.items()}
        plans = without_unread_channels(self.model, plans, widths)
        plans |= {name: _in_fewest_bits(plans[name]) for name in self.digits}
        return replace(network, plan=replace(network.plan, layers=plans))


def _in_fewest_bits(plan: LayerPlan) -> LayerPlan:
    """The weights may have outgrown their format, and are no longer the levels that they may have been."""
    assert plan.products
    weights = plan.products.weights
    weights = replace(weights, width=max(least_width(*extremes(weights.codes)), 2), signed=True, levels=None)
    return replace(plan, products=replace(plan.products, weights=weights))
