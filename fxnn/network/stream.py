"""A causal network on an endless signal."""

from typing import Any

import numpy as np

from fxnn._support.errors import FxnnError, check_choice, located
from fxnn._support.geometry import shape_text
from fxnn.data.dataset import Dataset, each_of, for_user, joined
from fxnn.data.frames import with_columns
from fxnn.data.recordings import as_signal, steps_of
from fxnn.formats.fixed import checked_codes
from fxnn.graph.primitives import Frames
from fxnn.network.integer import IntegerNetwork, decoded


class Stream:
    """A causal network that remembers its past from call to call, as `Network.stream` returns it.

    A signal gives the same results in pieces of any length as it does whole. A piece has the axes (time, channels),
    and so has each result. Where layers have strides, steps wait until there are enough for a result.
    """

    def __init__(self, network: IntegerNetwork, engine: str = "native") -> None:
        check_choice("engine", engine, ("native", "numpy"))
        self._network, self._engine = network.as_stream, engine
        self.clear()

    def clear(self) -> None:
        """Forgets the past, so that the next piece starts a new signal."""
        self._kept: dict[Any, np.ndarray] = {}
        self._waiting = [np.zeros((0, *node.shape[1:]), node.result.dtype) for node in self._network.graph.inputs]

    def predict(self, x: Any) -> Any:
        """Returns the real results for the next piece `x` of the signal, in a list if there are several outputs."""
        codes = []
        for node, piece in zip(
            self._network.graph.inputs, self._pieces(with_columns(x, self._network.contract.columns))
        ):
            if not np.isfinite(piece).all():
                raise FxnnError("the piece holds NaN or infinity. Replace such values; the stream has not moved on.")
            codes.append(node.format.encode(node.conversion.applied(piece) if node.conversion else piece))
        return for_user(list(map(decoded, self._continued(codes), self._network.graph.outputs)))

    def run(self, codes: Any) -> Any:
        """Returns the output codes for the next piece of input `codes`, as the hardware does."""
        return for_user(self._continued(list(map(checked_codes, self._pieces(codes), self._network.input_formats))))

    def _pieces(self, x: Any) -> list[np.ndarray]:
        shapes = self._network.input_shapes
        pieces = [as_signal(each, shape[1:]) for each, shape in zip(each_of(x, len(shapes), "input"), shapes)]
        if len(set(map(len, pieces))) > 1:
            raise FxnnError("the inputs differ in their number of steps. Give as many of each.")
        return pieces

    def _continued(self, codes: list[np.ndarray]) -> list[np.ndarray]:
        network = self._network
        shapes = tuple(network.input_shapes)
        if "native" in self._kept and not len(self._waiting[0]) and len(codes[0]) == shapes[0][0]:  # One block.
            found = network.in_short_call(codes[0][None], True, self._kept["native"])
            if found is not None:
                return [found[0]]
        signals = [np.concatenate(parts) for parts in zip(self._waiting, codes)]
        count, rest = divmod(len(signals[0]), shapes[0][0])
        self._waiting = [signal[len(signal) - rest :].copy() for signal in signals]
        blocks = (signal[: len(signal) - rest].reshape(count, *shape) for signal, shape in zip(signals, shapes))
        data = Dataset(tuple(blocks), shapes)
        outputs = network.graph.outputs
        if not count:
            return [np.zeros((0, *tensor.shape[1:]), tensor.dtype) for tensor in outputs]
        results = joined(network.results(data, outputs, self._engine, are_codes=True, kept=self._kept), count)
        return [each.reshape(count * tensor.shape[0], *tensor.shape[1:]) for each, tensor in zip(results, outputs)]


def has_other_length(network: IntegerNetwork, x: Any) -> bool:
    """Whether the model's file leaves its length open, and these samples have another than the network."""
    axes = network.time_axes
    if not axes or isinstance(x, Dataset) or len(axes) > 1 or axes[0] is None:
        return False
    shape = network.input_shapes[0]
    return steps_of(x, [shape], axes) not in (None, shape[axes[0]]) and np.ndim(x) == len(shape) + 1


def whole_signals(network: IntegerNetwork, x: Any, engine: str, are_codes: bool) -> Any:
    """Runs samples of another length, each as a stream of its own."""
    (shape,), (axis,) = network.input_shapes, network.time_axes
    signals = np.moveaxis(np.asarray(x), (axis or 0) + 1, 1)
    with located(f"the network was quantized for samples of {shape_text(shape)}, and other lengths run as streams"):
        stream = Stream(network, engine)
        block = network.as_stream.input_shapes[0][0]
        flows = [network.in_blocks.flows[tensor] for tensor in network.graph.outputs]
        keeps_pace = all(
            flow.axis is None or tensor.shape[flow.axis] * block == flow.tensor.shape[0] * shape[axis or 0]
            for flow, tensor in zip(flows, network.graph.outputs)
        )
        framings = [node.framing for node in network.graph.nodes if isinstance(node, Frames)]
        if any(each.size - each.before > each.stride for each in framings):
            raise FxnnError("its frames look ahead, so a stream gives more of them. Use Network.stream.")
        if signals.shape[1] % block or not signals.size or not keeps_pace:
            raise FxnnError(f"that needs a multiple of {block} steps, and no padding at the end. Use Network.stream.")
    results = []
    for signal in signals:
        stream.clear()
        outputs = stream.run(signal) if are_codes else stream.predict(signal)
        outputs = outputs if isinstance(outputs, list) else [outputs]
        results.append(
            [each[-1] if flow.axis is None else np.moveaxis(each, 0, flow.axis) for each, flow in zip(outputs, flows)]
        )
    return for_user(list(map(np.stack, zip(*results))))


def in_blocks(network: IntegerNetwork, data: Dataset) -> Dataset:
    """Frames, one after another, as the blocks of one signal."""
    blocks, shapes = [], network.as_stream.input_shapes
    for node, frames, shape in zip(network.graph.inputs, data.inputs, shapes):
        frames = frames[data.row_numbers].reshape(-1, *node.shape)
        signal = np.moveaxis(frames, (network.in_blocks.flows[node.result].axis or 0) + 1, 1).reshape(-1, *shape[1:])
        blocks.append(signal[: len(signal) - len(signal) % shape[0]].reshape(-1, *shape))
    return Dataset(tuple(blocks), tuple(shapes), contract=data.contract, source=data.source)
