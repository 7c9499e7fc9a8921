"""Collects the primitives of one layer."""

from dataclasses import dataclass, field
from typing import Any

from fxnn.graph import primitives as p
from fxnn.graph.tensor import Tensor
from fxnn.model.layer import Layer
from fxnn.quantizer.plan import Conversions


@dataclass(eq=False)
class Emitter:
    layer: Layer
    sources: list[Tensor]
    nodes: list[p.Primitive] = field(default_factory=list)

    def emit(self, primitive: type[p.Primitive], *sources: Tensor, **fields: Any) -> Tensor:
        self.nodes.append(primitive(self.layer.name, sources, **fields))
        return self.nodes[-1].result

    def converted(self, x: Tensor, conversions: Conversions) -> Tensor:
        for primitive, fields in conversions:
            x = self.emit(primitive, x, **fields)
        return x
