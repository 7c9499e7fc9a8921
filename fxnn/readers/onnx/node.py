"""One node of an ONNX graph, as its lowering sees it, and the kinds of tensor that pass between nodes."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from fxnn._support.errors import FxnnError
from fxnn._support.geometry import Shape
from fxnn.model.building.axes import shaped, users_shape
from fxnn.model.building.builder import Builder, Codes, Value
from fxnn.model.quantizers import Grid
from fxnn.readers.lowering_table import Lowering, Options, registrar
from fxnn.readers.report import ALONG_THE_BATCH, finite_float32

LOWERINGS: dict[str, Lowering] = {}
lowers = registrar(LOWERINGS)
Constant = np.ndarray | None
# By ONNX's numbers for types.
INTEGER_TYPES = {2: "uint8", 3: "int8", 4: "uint16", 5: "int16", 6: "int32", 7: "int64", 12: "uint32", 13: "uint64"}
INTEGER_TYPES |= {21: "uint4", 22: "int4", 25: "uint2", 26: "int2"}
ON_INTEGERS = "on these integers it truncates or wraps round, which is not supported. Cast them to float first."


class Lifted(NamedTuple):
    """A tensor whose first axis is not the batch. The value then has all its axes, for a batch of one."""

    value: Value


class Coded(NamedTuple):
    """A tensor that the file holds as integers. Only of a model's input and of an embedding is the grid unknown."""

    value: Value
    grid: Grid | None


class Tokens(NamedTuple):
    """A tensor that was cast to integers, which only an embedding can read."""

    value: Value


class Classes(NamedTuple):
    """The place of the greatest of these scores, along their last axis. Only an output may read it."""

    value: Value


class MovesTheBatch(FxnnError):
    def __init__(self) -> None:
        super().__init__(ALONG_THE_BATCH)


@dataclass(eq=False)
class Node:
    builder: Builder
    kind: str
    options: Options
    opset: int
    batch: int  # The batch size that the file's shape constants were written for.
    codes: dict[int, Codes] = field(default_factory=dict)  # Of the inputs that are quantized constants, by their place.
    is_lifted: bool = False  # Its values have all the file's axes; see `Lifted`.
    outputs: tuple[str, ...] = ()  # One that is left out has an empty name.
    may_mask: bool = False  # Only softmaxes and maxima read its result.
    has_open_batch: bool = False
    integer_type: str = ""  # Such as int8, if the file holds its operands as integers.
    grid: Grid | None = None  # Of its first operand, if the file holds that as codes.

    def get(self, option: str, default: Any = None) -> Any:
        return self.options.get(option, default)

    def masks_with(self, low: np.ndarray) -> bool:
        """Whether these very low constants only hide scores, so that any such value will do."""
        if not self.may_mask and np.isneginf(low).any():
            raise FxnnError("its mask of minus infinity has no code. Follow it with a softmax, or use a finite value.")
        return self.may_mask

    def check_batch_of_one(self) -> None:
        if self.is_lifted and self.batch > 1:
            raise FxnnError(f"it mixes the batch of {self.batch} with other axes. Export the model for a batch of one.")

    def same_for_all(self, constant: np.ndarray, rank: int) -> np.ndarray:
        """Without the axes before its last so many."""
        if constant.ndim <= rank:
            return constant
        rows = constant.reshape(-1, *constant.shape[constant.ndim - rank :])
        if constant.ndim > rank + (not self.is_lifted) or len(rows) not in (1, self.batch) or (rows != rows[0]).any():
            raise FxnnError("its constant differs from sample to sample, or adds axes. Each sample must run alike.")
        return np.asarray(rows[0])

    def weight_codes(self, arrange: Callable[[np.ndarray], np.ndarray]) -> Codes | None:
        codes = self.codes.get(1)
        return codes and codes._replace(steps=arrange(codes.steps))

    def axis(self, x: Value, number: int) -> int:
        """From the file's number of an axis to the value's."""
        if self.is_lifted:
            if x.shape[number] == 1 and self.kind != "Transpose":  # It may be the batch.
                self.check_batch_of_one()
            return range(x.rank)[number]
        if number in (0, -len(users_shape(x)) - 1):
            raise MovesTheBatch
        return x.axis(number)

    def full_shape(self, x: Value) -> Shape:
        return x.shape if self.is_lifted else (self.batch, *users_shape(x))

    def reshaped(self, shape: list[int], x: Value) -> Value:
        """Unless it is lifted, the first axis must still be the batch."""
        if self.is_lifted:
            return self.builder.viewed(x, np.broadcast_to(0, x.shape).reshape(shape).shape or (1,))
        rest = shape[1:]
        whole_samples = shape[0] in (self.batch, 1) if -1 in rest else math.prod(rest) == math.prod(x.shape)
        if not whole_samples:
            raise MovesTheBatch
        return shaped(self.builder, x, rest)


def per_sample(node: Node, constant: np.ndarray, x: Value) -> np.ndarray:
    """A constant that broadcasts against x, without the batch axis."""
    return finite_float32(node.same_for_all(constant, x.rank))
