"""Elementwise functions that exporters spell out in several operators."""

from collections.abc import Callable

import numpy as np

from fxnn.model import operations as ops
from fxnn.model.activations import Curve, Rectifier
from fxnn.model.building.builder import Builder, Value
from fxnn.model.layer import Layer

_PROBES = np.concatenate([-np.geomspace(1e-2, 1e4, 200), np.geomspace(1e-2, 1e4, 200)])


def probed(builder: Builder, *values: Value) -> list[np.ndarray] | None:
    """If each value is a function of one and the same tensor's elements, their results for the same many inputs."""
    roots, results = zip(*(_traced(builder, value.layer) for value in values))
    is_shared = len({root.name for root in roots}) == len({value.axes for value in values}) == 1
    return list(results) if is_shared else None


def _traced(builder: Builder, layer: Layer) -> tuple[Layer, np.ndarray]:
    steps: list[Callable[[np.ndarray], np.ndarray]] = []
    while layer.inputs and not layer.quantizer:
        operation, function = layer.operation, layer.activation
        if isinstance(operation, ops.Identity) and not (isinstance(function, Rectifier) and function.slopes.size > 1):
            steps.append(layer.finished)
        elif isinstance(operation, ops.Scale) and _treats_channels_alike(operation):
            offset = 0 if operation.bias is None else operation.bias[0]
            steps.append(np.polynomial.Polynomial([offset, operation.kernel[0]]))
        else:
            break
        layer = builder.source_of(layer)
    results = _PROBES
    for step in reversed(steps):
        results = step(results)
    return layer, results


def _treats_channels_alike(scale: ops.Scale) -> bool:
    return not np.ptp(scale.kernel) and (scale.bias is None or not np.ptp(scale.bias))


def as_softsign(builder: Builder, x: Value, divisor: Value) -> Value | None:
    """x / divisor, if the divisor is 1 + |x|."""
    found = probed(builder, x, divisor)
    return builder.activation(x, Curve("softsign")) if found and np.allclose(1 + np.abs(found[0]), found[1]) else None


def greater_of(builder: Builder, x: Value, other: Value | np.ndarray, is_lesser: bool = False) -> Value:
    if isinstance(other, np.ndarray) and other.size == 1:
        ends = (-1e38, other.item()) if is_lesser else (other.item(), 1e38)
        return builder.activation(x, Rectifier() if ends == (0, 1e38) else Curve("clip", ends))
    excess = builder.arithmetic("-", *((x, other) if is_lesser else (other, x)))
    return builder.arithmetic("-" if is_lesser else "+", x, builder.activation(excess, Rectifier()))
