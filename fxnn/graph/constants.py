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
            scale = Parameter.narrowest(np.array(node.weights.frac_bits), (0,))
            more = {"scale": scale} if node.logarithms else _shifts("sum_shift", node.sum_shifts)
            return {"weights": node.weights} | bias | more
        case p.Requantize():
            # A layer's last narrowing comes after these, and has a shift too.
            return _shifts(f"{node.role}_shift" if node.role in ("accumulator", "inner") else "shift", node.shifts)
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
