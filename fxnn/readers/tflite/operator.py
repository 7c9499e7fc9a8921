"""One operator of a TFLite file, as its lowering sees it.

A value lacks its tensor's first axis where that is the batch. With a batch of one, converters also put steps or rows
first. Such a value has all its tensor's axes, so the axes of a value and a tensor always agree from the last back.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fxnn._support.errors import FxnnError
from fxnn._support.geometry import Shape, Window
from fxnn.model import operations as ops
from fxnn.model.activations import Activation, Curve, Rectifier
from fxnn.model.building.builder import Builder, Codes, Value
from fxnn.model.quantizers import Grid
from fxnn.readers.lowering_table import Lowering, Options, registrar
from fxnn.readers.report import ALONG_THE_BATCH, finite_float32
from fxnn.readers.tflite.flatbuffer import ACTIVATIONS, Constant, FileTensor

LOWERINGS: dict[str, Lowering] = {}
lowers = registrar(LOWERINGS)
FUSED = "FusedActivationFunction"
WINDOW = f"{FUSED} Padding StrideH StrideW"
FUNCTIONS: dict[str, Activation] = {
    "RELU": Rectifier(),
    "RELU6": Rectifier(cap=6.0),
    "RELU_N1_TO_1": Curve("hard_tanh"),
    "TANH": Curve("tanh"),
    "LOGISTIC": Curve("sigmoid"),
    "HARD_SWISH": Curve("hard_silu"),
    "ELU": Curve("elu"),
    "EXP": Curve("exponential"),
    "SQRT": Curve("sqrt"),
    "ABS": Rectifier(-np.ones(1)),
}


class BatchError(FxnnError):
    """An operator works on the first axis."""

    def __init__(self, cause: str = ALONG_THE_BATCH) -> None:
        super().__init__(cause)


@dataclass(eq=False)
class Operator:
    builder: Builder
    kind: str
    options: Options
    sources: list[FileTensor | None]  # With their true shapes, also where the file leaves those open.
    results: list[FileTensor]
    batch: int = 1  # The file's batch size.
    is_stepped: bool = False  # Its values have time as their first axis; see `Steps`.

    @property
    def result(self) -> FileTensor:
        return self.results[0]

    def source(self, place: int = 0) -> FileTensor:
        source = self.sources[place]
        assert source
        return source

    def get(self, option: str, default: Any = 0) -> Any:
        return self.options.get(option, default)

    def axis(self, x: Value, number: int, place: int = 0) -> int:
        """From an axis of the operand at that place, to that of its value."""
        rank = len(self.source(place).shape)
        axis = range(rank)[number] - rank + x.rank
        if axis < self.is_stepped:
            raise BatchError
        return axis

    def shaped(self, x: Value, shape: Sequence[int], suffix: str = "") -> Value:
        """As a tensor of that shape."""
        if self.is_stepped:
            return x
        if self.batch > 1 and shape[0] != self.batch:
            raise BatchError
        return self.builder.reshape(x, without_batch(shape, self.batch), suffix)

    def picked(self, x: Value, picks: Mapping[int, Sequence[int]], place: int = 0) -> Value:
        """`picks` go by the axes of the operand at that place."""
        shape = self.source(place).shape
        changed = {axis: list(chosen) for axis, chosen in picks.items() if list(chosen) != list(range(shape[axis]))}
        own = {self.axis(x, axis, place): chosen for axis, chosen in changed.items()}
        channels = own.get(x.rank - 1)
        if self.is_stepped and len(own) == 1 and channels and channels == list(range(channels[0], channels[-1] + 1)):
            return self.builder.part(ops.Slice(channels[0], channels[-1] + 1), [x], "", is_inner=False)
        return x if self.is_stepped and not own else self.builder.pick(x, own)

    def pair(self, pattern: str) -> Shape:
        return self.get(pattern.format("H"), 1), self.get(pattern.format("W"), 1)

    def window(self, spatial: Shape, size: Shape) -> Window:
        if len(spatial) != 2:
            raise FxnnError("it takes several images of each sample at once, which is not supported. Give it one.")
        mode = ("same", "valid")[self.get("Padding")]
        strides, dilation = self.pair("Stride{}"), self.pair("Dilation{}Factor")
        if min(strides) < 1:
            raise ValueError("a stride is not positive")
        return Window.with_mode(mode, spatial, size, strides, dilation)

    def with_options(self, **changes: int) -> Options:
        """For an operator that stands in for this one. Those that are not changed must still be read."""
        settled = self.options.given.keys() - self.options.unread()
        return Options({**self.options.given, **changes}, {*settled, *changes})

    def finished(self, x: Value, grid: Grid | None = None) -> Value:
        """With the fused activation, and on the result's grid."""
        fused = ACTIVATIONS[self.get(FUSED)]
        if fused not in ("NONE", "RELU", "RELU6", "RELU_N1_TO_1"):
            raise FxnnError(f"the fused activation {fused} is not supported. Make it a layer of its own.")
        x = x if fused == "NONE" else self.builder.activation(x, FUNCTIONS[fused])
        grid = grid or self.result.grid()
        return self.builder.quantize(x, grid) if grid else x

    def keep_scale(self, place: int = 0) -> None:
        if not all(result.has_codes_like(self.source(place)) for result in self.results if result.grid()):
            raise FxnnError("its result has another scale than its input, which TFLite forbids. Give the float model.")

    def weights(
        self, constant: Constant, arrange: Callable[[np.ndarray], np.ndarray]
    ) -> tuple[np.ndarray, Codes | None]:
        arranged = constant.mapped(arrange)
        return finite_float32(arranged.values), arranged.codes

    def bias(self, bias: Constant | None, codes: Codes | None, x: FileTensor | None) -> np.ndarray | None:
        """TFLite takes an integer bias in units of a product, whatever scale the file gives it."""
        if bias is None or bias.stored.dtype.kind == "f":
            return bias and finite_float32(bias.values)
        assert x and codes
        steps = np.resize(codes.steps.reshape(-1)[: bias.stored.size], bias.stored.size)
        return np.asarray(bias.stored * steps * float(x.scales[0]))


def without_batch(shape: Sequence[int], batch: int) -> Shape:
    """The shape of a tensor's value."""
    return tuple(shape[1:] if shape and shape[0] == batch else shape) or (1,)


def whole_numbers(constant: Constant) -> list[int]:
    numbers: list[int] = constant.values.reshape(-1).tolist()
    return numbers
