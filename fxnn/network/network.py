"""A quantized network, as users see it."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any

import numpy as np

from fxnn._support.diagnostics import Diagnostic
from fxnn._support.errors import FxnnError, warn
from fxnn._support.extras import require
from fxnn._support.files import PathLike
from fxnn._support.tables import Table, as_html
from fxnn.config.scopes import Config
from fxnn.data.dataset import for_user, joined
from fxnn.formats.fixed import Fixed
from fxnn.graph.graph import layer_constants
from fxnn.model.model import Model
from fxnn.network import storage
from fxnn.network.integer import IntegerNetwork
from fxnn.network.layer_formats import FORMAT_COLUMNS, format_key, layer_formats, memory_summary
from fxnn.network.origin import Origin, Tuning
from fxnn.network.quantized import QuantizedNetwork, as_quantized
from fxnn.network.scaled_weights import ScaledWeights, scaled_weights
from fxnn.network.stream import Stream, has_other_length, whole_signals


class Network:
    """A quantized network, as `quantize` and `load` return it. Threads may share one.

    Example:
        >>> import fxnn
        >>> from fxnn.demo import DATA, MODEL
        >>> data = fxnn.load_data(DATA, MODEL, scale=1 / 16)
        >>> network = fxnn.quantize(MODEL, data, bits=6)
        >>> x = [[0.5] * 64]
        >>> codes = network.run(network.encode(x))
        >>> bool((network.output_formats[0].decode(codes) == network.predict(x)).all())
        True
    """

    def __init__(self, integer: IntegerNetwork) -> None:
        self._integer = integer

    def __repr__(self) -> str:
        return f"<fxnn.Network {self._integer.name!r}: {self.parameter_bits:,} parameter bits>"

    def _repr_html_(self) -> str:
        columns = {title: attrgetter(title) for title in FORMAT_COLUMNS}
        table = Table.of(layer_formats(self._integer), columns, len(columns))
        summary = f"The network {self._integer.name!r} has {memory_summary(self._integer)}"
        return as_html([summary, table, format_key(self._integer), *self.notes])

    @property
    def model(self) -> Model:
        """Returns the float model that it came from."""
        return as_quantized(self._integer).model

    @property
    def diagnostics(self) -> tuple[Diagnostic, ...]:
        """Returns the warnings from its making, as data. One of the severity "ruin" means that it is unfit for use."""
        return self._integer.all_diagnostics if isinstance(self._integer, QuantizedNetwork) else ()

    @property
    def notes(self) -> tuple[str, ...]:
        """Returns the `diagnostics` in words."""
        return tuple(map(str, self.diagnostics))

    @property
    def settings(self) -> Config | None:
        """Returns the configuration that it was made with, arguments included.

        This and the next three are None for a network that an earlier release saved.
        """
        return self._origin.config if self._origin else None

    @property
    def seed(self) -> int | None:
        """Returns the seed that picked its calibration samples."""
        return self._origin.seed if self._origin else None

    @property
    def version(self) -> str | None:
        """Returns the version of fxnn that made it."""
        return self._origin.version if self._origin else None

    @property
    def calibration_indices(self) -> np.ndarray | None:
        """Returns the rows of its calibration samples in the data, or in the order that a loader gave them."""
        return self._origin.calibration_indices.copy() if self._origin else None

    @property
    def _origin(self) -> Origin | None:
        return self._integer.origin if isinstance(self._integer, QuantizedNetwork) else None

    @property
    def input_formats(self) -> list[Fixed]:
        """Returns the format of each input's codes."""
        return self._integer.input_formats

    @property
    def output_formats(self) -> list[Fixed]:
        """Returns the format of each output's codes."""
        return [tensor.format for tensor in self._integer.graph.outputs]

    @property
    def parameter_bits(self) -> int:
        """Returns the bits of all weights, biases, slopes and per-channel scales. Tables are not counted."""
        return self._integer.parameter_bits

    def parameters(self) -> dict[str, dict[str, np.ndarray]]:
        """Returns the codes of each layer's `weights` and `bias`, in Keras's shapes.

        Beside them stand its `shift` if its channels differ in scale, and any `table` or `slopes`.
        """
        layers = {name: dict(layer_constants(nodes)) for name, nodes in self._integer.graph.layers.items()}
        return {
            layer: {name: constant.codes.copy() for name, constant in constants.items()}
            for layer, constants in layers.items()
            if "weights" in constants
        }

    def scaled_weights(self) -> dict[str, ScaledWeights]:
        """Returns each layer's integer weights, with the scales that turn them back into the model's own."""
        return scaled_weights(as_quantized(self._integer).plan)

    def predict(self, x: Any, engine: str = "native", threads: int | None = None, weights_only: bool = False) -> Any:
        """Quantizes real inputs, runs the network, and returns its outputs as float64.

        Args:
            x: A batch of samples, or a list of batches for several inputs.
            engine: "native" is the C++ emulator. "numpy" is its slower reference, which gives the same result.
            threads: The threads of the emulator. By default it uses all cores.
            weights_only: Whether the float model runs with the quantized weights and biases, and nothing else is
                rounded.
        """
        if weights_only:
            integer = as_quantized(self._integer).sized_for(x)
            data = integer.samples(x)
            return for_user(joined(integer.results_in_float(data, integer.model.batch_size), len(data)))
        if (found := self._in_short_call(x, False, engine, threads)) is not None:
            return found
        if has_other_length(self._integer, x):
            return whole_signals(self._integer, x, engine, are_codes=False)
        return self._integer.sized_for(x).predict(x, engine, threads)

    def encode(self, x: Any) -> Any:
        """Returns the input codes that `run` and the hardware take for the real inputs `x`."""
        return self._integer.sized_for(x).encode(x)

    def run(self, codes: Any, engine: str = "native", threads: int | None = None) -> Any:
        """Returns the output codes for input `codes`, as the hardware does.

        `engine` and `threads` are as for `predict`.
        """
        if (found := self._in_short_call(codes, True, engine, threads)) is not None:
            return found
        if has_other_length(self._integer, codes):
            return whole_signals(self._integer, codes, engine, are_codes=True)
        return self._integer.sized_for(codes).run(codes, engine, threads)

    def _in_short_call(self, x: Any, are_codes: bool, engine: str, threads: int | None) -> np.ndarray | None:
        return self._integer.in_short_call(x, are_codes) if engine == "native" and threads in (None, 1) else None

    def stream(self, engine: str = "native", *, hop: int | str | None = None) -> Stream:
        """Returns a `Stream`, which runs a causal network on an endless signal. A layer that looks ahead is refused.

        Args:
            engine: As for `predict`.
            hop: Runs any network on a sliding window, every so many steps or after a time such as "250ms".
        """
        return Stream(self._integer.with_hop(hop), engine)

    def trace(self, x: Any, engine: str = "native", threads: int | None = None) -> dict[str, np.ndarray]:
        """Returns the codes after each layer for the real inputs `x`.

        `engine` and `threads` are as for `predict`. A layer includes the normalization and the activation that were
        folded into it.
        """
        return self._integer.sized_for(x).trace(x, engine, threads)

    def with_output(self, output: str) -> "Network":
        """Returns the same integers with another `output`: the "logits" before a softmax, or the winning "class"."""
        return self if output == self._integer.output else Network(as_quantized(self._integer).with_output(output))

    def with_input_shape(self, shape: str | Sequence[int]) -> "Network":
        """Returns a fully convolutional network for frames of another `shape`, such as (1080, 1920, 1)."""
        return Network(as_quantized(self._integer).with_input_shape(shape))

    def to_onnx(self, form: str = "qdq") -> Any:
        """Returns an `onnx.ModelProto` that takes and gives what `predict` does, in float32.

        The `form` "qdq" is standard ONNX, and "qonnx" is for hls4ml and FINN. If it cannot express a step exactly, a
        warning and the model's `doc_string` say which, and by how much the result can differ.
        """
        from fxnn.to_onnx.model import onnx_model  # It needs the package onnx.

        integer = as_quantized(self._integer)
        model, diagnostics = onnx_model(integer.graph, integer.name, form)
        warn(*diagnostics)
        return model

    def to_torch(self) -> Any:
        """Returns a trainable `torch.nn.Module` that gives what `predict` does. It takes a tensor for each input.

        Its parameters are each layer's weights, bias and scales, and gradients pass straight through all rounding.
        For a loss on logits, call `with_output("logits")` first.
        """
        integer = as_quantized(self._integer)
        require("torch", "torch", "to_torch")
        from fxnn.to_torch.module import TorchNetwork

        return TorchNetwork(integer.plan, integer.has_given_biases)

    def from_torch(self, module: Any) -> "Network":
        """Returns this network with the weights that were trained in a `module` from its `to_torch`."""
        integer = as_quantized(self._integer)
        if not hasattr(module, "written_into") or not module.is_of(integer.plan):
            raise FxnnError("from_torch takes a module that this network's to_torch gave.")
        return Network(integer.tuned(module.written_into(integer.plan), Tuning()))

    def save(self, path: PathLike) -> None:
        """Writes a .fxnn file to `path`. It holds the float model too."""
        storage.save(self._integer, path)


def load(path: PathLike) -> Network:
    """Opens a .fxnn file that this or an earlier release saved, and returns its `Network`.

    Args:
        path: The file.

    Example:
        >>> import fxnn
        >>> from fxnn.demo import DATA, MODEL
        >>> data = fxnn.load_data(DATA, MODEL, scale=1 / 16)
        >>> network = fxnn.quantize(MODEL, data, bits=6)
        >>> network.save("net.fxnn")
        >>> fxnn.load("net.fxnn").parameter_bits == network.parameter_bits
        True
    """
    return Network(storage.load(path))


def unwrapped(network: Network, caller: str = "it") -> IntegerNetwork:
    """Where a user's argument enters fxnn."""
    if not isinstance(network, Network):
        raise FxnnError(f"{caller} takes a quantized network. Call fxnn.quantize or fxnn.load first.")
    return network._integer
