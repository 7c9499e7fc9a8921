"""The nodes and constants of an ONNX graph under way."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fxnn._support.extras import require
from fxnn._support.geometry import Shape

onnx = require("onnx", "onnx", "Writing an ONNX model")


class Value(NamedTuple):
    """A tensor of the ONNX graph. Its axes may lie in another order than fxnn's, which have the channels last."""

    name: str
    shape: Shape  # Of one sample, in fxnn's order.
    order: Shape  # For each of its axes after the batch's, which of fxnn's that is.

    @classmethod
    def plain(cls, name: str, shape: Shape) -> "Value":
        return cls(name, shape, tuple(range(len(shape))))

    def place_of(self, axis: int) -> int:
        """ONNX's number for one of fxnn's axes."""
        return 1 + self.order.index(axis % len(self.shape))

    def laid_out(self, constant: Any) -> np.ndarray:
        """A constant for the last of fxnn's axes, as it broadcasts against this tensor."""
        array = np.asarray(constant, np.float64)
        if not np.ptp(array):
            return np.array(array.flat[0])
        return array.reshape((1,) * (len(self.shape) - array.ndim) + array.shape).transpose(self.order)


class Writer:
    def __init__(self, taken: Sequence[str]) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.layer = ""  # Whose steps are being written.
        self.inexact: dict[str, list[str]] = {}  # For each way in which the file can differ, the layers where it can.
        self._taken, self._counts = set(taken), Counter[str]()

    def constant(self, values: Any, dtype: Any = np.float32) -> str:
        name = self._name("constant")
        self.constants.append(onnx.numpy_helper.from_array(np.asarray(values, dtype), name))
        return name

    def node(self, kind: str, *inputs: str, **attributes: Any) -> str:
        name = self._name(kind)
        self.nodes.append(onnx.helper.make_node(kind, inputs, [name], name, **attributes))
        return name

    def apply(self, kind: str, x: Value, *more: str, **attributes: Any) -> Value:
        return x._replace(name=self.node(kind, x.name, *more, **attributes))

    def plus(self, x: Value, terms: Any) -> Value:
        return self.apply("Add", x, self.constant(x.laid_out(terms))) if np.any(terms) else x

    def times(self, x: Value, factors: Any) -> Value:
        return self.apply("Mul", x, self.constant(x.laid_out(factors))) if np.any(np.not_equal(factors, 1)) else x

    def indices(self, x: Value) -> str:
        return self.node("Cast", x.name, to=onnx.TensorProto.INT64)

    def in_order(self, x: Value, order: Shape) -> Value:
        if x.order == order:
            return x
        return self.apply("Transpose", x, perm=[0, *map(x.place_of, order)])._replace(order=order)

    def channels_last(self, x: Value) -> Value:
        return self.in_order(x, tuple(range(len(x.shape))))

    def channels_first(self, x: Value) -> Value:
        return self.in_order(x, (len(x.shape) - 1, *range(len(x.shape) - 1)))

    def may_differ(self, how: str) -> None:
        layers = self.inexact.setdefault(how, [])
        layers += [self.layer] * (self.layer not in layers)

    def _name(self, kind: str) -> str:
        """As PyTorch's exporter names its nodes, so that readers find the layer in it."""
        name = base = f"/{self.layer}/{kind}"
        while name in self._taken:
            self._counts[base] += 1
            name = f"{base}_{self._counts[base]}"
        self._taken.add(name)
        return name
