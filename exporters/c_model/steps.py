"""What the template of each primitive's function needs to know."""

import math
from typing import Any

import numpy as np

from fxnn._support.errors import FxnnError
from fxnn.exporters.c_model.literals import array, literal, type_of
from fxnn.formats.integers import least_width
from fxnn.graph import primitives as p


class Step:
    """One primitive as a function. In a loop, that function works on one step of time."""

    def __init__(self, name: str, node: p.Primitive, is_in_loop: bool) -> None:
        self.name, self.node = name, node
        self.channels = node.result.shape[-1]
        self.rows = 1 if is_in_loop else node.result.size // self.channels
        self.size = self.rows * self.channels
        self.type = type_of(node.result)
        self.source_types = [type_of(source) for source in node.sources]
        self.declarations: list[str] = []
        if (bits := _widest_value(node)) > 64:
            raise FxnnError(
                f"layer {node.layer!r}: it has values of {bits} bits, and C's integers have 64. Use fewer bits for it."
            )

    def table(self, key: str, values: Any) -> str:
        """Declares an array, and returns its name."""
        self.declarations.append(array(f"{self.name}_{key}", np.asarray(values)))
        return f"{self.name}_{key}"

    def each(self, key: str, values: Any, index: str = "i") -> str:
        """Returns the expression for a constant that has the last axes of the result."""
        values = np.asarray(values).reshape(-1)
        if values.min() == values.max():
            return literal(values[0])
        is_whole = index != "i" or len(values) == self.size
        return f"{self.table(key, values)}[{index if is_whole else f'i % {len(values)}'}]"

    @property
    def sum_type(self) -> str:
        """Small processors are much faster with 32 bits."""
        return "int32_t" if isinstance(self.node, p.Dot) and _reach_of(self.node) < 1 << 31 else "int64_t"

    @property
    def source_strides(self) -> list[int]:
        shape = self.node.sources[0].shape
        return [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]

    @property
    def runs(self) -> list[int]:
        """For a concatenation, how many values of each source follow each other."""
        assert isinstance(self.node, p.Concatenate)
        return [math.prod(source.shape[self.node.axis :]) for source in self.node.sources]


def _reach_of(dot: p.Dot) -> int:
    """Of any part of its sum."""
    source = dot.sources[0]
    return max(-source.low, source.high) * int(np.abs(dot.matrix.astype(np.int64)).sum(axis=0).max())


def _widest_value(node: p.Primitive) -> int:
    """In bits, of all that its function works out."""
    widths = [node.result.signed_width]
    if isinstance(node, p.Requantize):
        widths.append(node.sources[0].signed_width - min(int(node.shifts.min()), 0))
    elif isinstance(node, p.Rescale):
        widths.append(least_width(*node.product_range))
    elif isinstance(node, p.Dot):
        for ends in node.channel_ranges:
            widths += [least_width(each.min(), each.max()) for each in (ends - node.aligned_bias, node.aligned_bias)]
    elif isinstance(node, p.Add):
        widths += [source.signed_width + shift + 1 for source, shift in zip(node.sources, node.shifts)]
    return max(widths)
