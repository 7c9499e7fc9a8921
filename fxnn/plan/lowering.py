"""Lowers one layer to integer primitives. It follows the layer's plan, with no samples and no choices."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fxnn._support.errors import located
from fxnn._support.geometry import Shape
from fxnn.formats.integers import trailing_zeros
from fxnn.graph import primitives as p
from fxnn.graph.tensor import Tensor
from fxnn.model import operations as ops
from fxnn.model.layer import Layer
from fxnn.model.sound import Spectrum, Transform
from fxnn.plan.layer_plan import Conversions, LayerPlan, Products


class LoweredLayer:
    """Its `nodes`, and their `result`. A layer that only passes its source on has no nodes."""

    def __init__(self, layer: Layer, plan: LayerPlan, sources: list[Tensor]) -> None:
        self.layer = layer
        self.nodes: list[p.Primitive] = []
        operands = list(map(self._converted, sources, plan.before)) or sources
        self.result = self._converted(self._operation(plan, operands), plan.after)

    def extend(self, conversions: Conversions) -> None:
        self.result = self._converted(self.result, conversions)

    def _converted(self, x: Tensor, conversions: Conversions) -> Tensor:
        for conversion in conversions:
            self.nodes.append(conversion.node(self.layer.name, x))
            x = self.nodes[-1].result
        return x

    def _emit(self, primitive: type[p.Primitive], sources: list[Tensor], **fields: Any) -> Tensor:
        self.nodes.append(primitive(self.layer.name, tuple(sources), **fields))
        return self.nodes[-1].result

    def _operation(self, plan: LayerPlan, sources: list[Tensor]) -> Tensor:
        emit = self._emit
        match operation := self.layer.operation:
            case ops.Identity() if not sources:
                shape = self.layer.shape
                return emit(p.Input, [], shape=shape, format=plan.format, meaning=plan.meaning, encoding=plan.encoding)
            case ops.Linear() if plan.products:
                return self._linear(operation, plan.products, sources)
            case ops.Identity() | ops.Scale():  # An imported scale is taken in by the conversions after it.
                return sources[0]
            case ops.Pool(window=window, maximum=maximum):
                twos = 0 if maximum else split_divisors(operation, sources[0].shape)[0]
                return emit(p.Reduce, sources, window=window, maximum=maximum, divisor_bits=twos)
            case ops.Sum(signs=signs):
                return emit(p.Add, sources, signs=signs, divisor_bits=split_divisors(operation, sources[0].shape)[0])
            case ops.Product():
                return emit(p.Multiply, sources)
            case ops.Softmax() if table := plan.softmax:
                shift = table.index_shift
                return emit(p.Softmax, sources, table=table.entries, index_shift=shift, max_error=table.max_error)
            case ops.Reshape():
                return emit(p.Reshape, sources, shape=operation.shape)
            case ops.Rearrange():
                return emit(p.Rearrange, sources, selection=operation.selection)
            case ops.Slice():
                return emit(p.Slice, sources, start=operation.start, stop=operation.stop)
            case ops.State(of=of, channels=channels):
                return emit(p.State, sources, of=of, channels=channels, format=plan.format, meaning=plan.meaning)
            case ops.MatMul():
                return emit(p.MatMul, sources)
            case ops.Mean() if plan.products:
                return emit(p.Dot, sources, weights=plan.products.weights)
            case ops.Embed() if plan.products:
                return emit(p.Embed, sources, weights=plan.products.weights)
            case ops.Frames():
                return emit(p.Frames, sources, framing=operation.framing)
            case Spectrum(length=length, gives_power=gives_power) if plan.spectrum:
                return emit(p.Spectrum, sources, length=length, gives_power=gives_power, **vars(plan.spectrum))
            case Transform() if plan.products:
                return emit(p.Dot, sources, weights=plan.products.weights, window=operation.window)
            case ops.Concatenate():
                return emit(p.Concatenate, sources, axis=operation.axis)
        raise ValueError(f"the plan of layer {self.layer.name!r} does not fit its operation")

    def _linear(self, linear: ops.Linear, products: Products, sources: list[Tensor]) -> Tensor:
        if linear.spread:
            sources = [self._emit(p.Rearrange, sources, selection=linear.spread)]
        fields: dict[str, Any] = {"weights": products.weights, "bias": products.bias}
        fields |= {"window": linear.window, "groups": linear.groups, "transposed": linear.spread is not None}
        if products.shift_add_bits:
            return self._emit(p.ShiftAddDot, sources, product_bits=products.shift_add_bits, **fields)
        return self._emit(p.Dot, sources, **fields)


def lower_layers(
    layers: Sequence[Layer], plans: Mapping[str, LayerPlan], given: Mapping[str, Tensor]
) -> tuple[list[p.Primitive], dict[str, Tensor]]:
    """Returns their nodes and each one's result. The results of the earlier layers that they read are `given`."""
    nodes, results = [], dict(given)
    for layer in layers:
        with located(f"layer {layer.name!r}"):
            lowered = LoweredLayer(layer, plans[layer.name], [results[name] for name in layer.inputs])
        nodes += lowered.nodes
        results[layer.name] = lowered.result
    return nodes, results


def split_divisors(operation: ops.Pool | ops.Sum, shape: Shape) -> tuple[int, np.ndarray]:
    """Returns how often 2 divides all of a mean's divisors, which only moves the binary point, and what is left."""
    divisors = operation.counts(shape) if isinstance(operation, ops.Pool) else np.array([operation.divisor])
    twos = trailing_zeros(divisors)
    return twos, divisors >> twos
