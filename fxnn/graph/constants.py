"""Everything constant that a layer's result depends on, by the name it is exported under."""

from collections.abc import Iterator, Sequence

import numpy as np

from fxnn.formats.integers import least_width
from fxnn.graph import primitives as p
from fxnn.graph.tensor import Parameter


def constants_of(node: p.Primitive) -> dict[str, Parameter]:
    """Shifts are listed where they differ between channels, and so need a memory."""
    match node:
        case p.Dot():
            bias = {"bias": node.bias} | _shifts("bias_shift", node.bias_shifts) if node.bias else {}
            return {"weights": node.weights} | bias | _shifts("sum_shift", node.sum_shifts)
        case p.Requantize():
            return _shifts("shift", node.shifts)
        case p.Lookup() | p.Softmax():
            return {"table": node.table}
        case p.Rectify():
            return {"slopes": node.slopes}
    return {}


def layer_constants(nodes: Sequence[p.Primitive]) -> Iterator[tuple[str, Parameter]]:
    for node in nodes:
        yield from constants_of(node).items()


def _shifts(name: str, shifts: np.ndarray) -> dict[str, Parameter]:
    if shifts.min() == shifts.max():
        return {}
    signed = bool(shifts.min() < 0)
    return {name: Parameter(shifts, least_width(shifts.min(), shifts.max(), signed), signed, (0,))}
