"""Makes a loop of the layers that a file's operators give between reading their states and writing them."""

from fxnn._support.errors import FxnnError
from fxnn.model import operations as ops
from fxnn.model.building.builder import Builder, Value
from fxnn.readers.tflite.flatbuffer import FileTensor
from fxnn.readers.tflite.steps import Steps

_NO_CELL = (
    "its recurrent cell has more than dense layers, activations and arithmetic on vectors of one length, "
    "which is not supported. Use an LSTM, a GRU or a simple cell."
)


class Cell:
    """All that it reads from outside must be built before it, as (steps, channels)."""

    def __init__(self, builder: Builder, feed: Value) -> None:
        self._builder = builder
        self.start = builder.part(ops.Slice(0, feed.shape[-1]), [feed], "_input")
        self._states: dict[str, Value] = {}

    def state(self, name: str, channels: int, initial: Value | None = None) -> Steps:
        """`initial` holds its first value, and then zeros."""
        state = self._states[name] = self._builder.part(ops.State("", channels), [self.start], f"_previous_{name}")
        return Steps(self._builder.part(ops.Sum((1, 1)), [state, initial], f"_started_{name}") if initial else state)

    def feed_back(self, name: str, steps: Steps, tensor: FileTensor) -> None:
        x, layers = steps.signal, self._builder.layers_from(self.start)
        if steps != Steps(x) or x.shape != self._states[name].shape or isinstance(x.layer.operation, ops.State):
            raise FxnnError(_NO_CELL)
        if x.layer not in layers[1:]:  # It is only a delay.
            x = self._builder.part(ops.Slice(0, x.shape[-1]), [x], f"_{name}")
        if (grid := tensor.grid()) and not x.layer.quantizer:
            x = self._builder.quantize(x, grid, f"_{name}")
        self._builder.feed_back(x, self._states[name])

    def check(self) -> None:
        for layer in self._builder.layers_from(self.start):
            mixes = isinstance(layer.operation, ops.Rearrange | ops.Reshape | ops.MatMul) or getattr(
                layer.operation, "window", None
            )
            if mixes or layer.shape[:-1] != self.start.shape[:1]:
                raise FxnnError(_NO_CELL)
