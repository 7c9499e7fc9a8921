"""Integers, and arrays of them, in C."""

import numpy as np

from fxnn.formats.integers import extremes, least_width, narrowest_dtype
from fxnn.graph.tensor import Tensor

LEAST, GREATEST = -(1 << 63), (1 << 63) - 1


def type_for(low: int, high: int) -> str:
    signed = low < 0 or high >= 1 << 32
    return f"{narrowest_dtype(least_width(low, high, signed), signed).name}_t"


def type_of(*tensors: Tensor) -> str:
    return type_for(min(x.low for x in tensors), max(x.high for x in tensors))


def literal(number: int) -> str:
    """A limit beyond 64 bits is never reached, so the nearest that C has serves as well."""
    return "INT64_MIN" if number <= LEAST else str(min(int(number), GREATEST))


def array(name: str, values: np.ndarray) -> str:
    rows = (", ".join(map(literal, values.flat[at : at + 16].tolist())) + "," for at in range(0, values.size, 16))
    body = "\n    ".join(rows)
    return f"static const {type_for(*extremes(values))} {name}[{values.size}] = {{\n    {body}\n}};"
