"""One Keras layer's options and weights, as its lowering sees them."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fxnn._support.errors import FxnnError
from fxnn._support.geometry import Shape, shape_text
from fxnn.model.building.builder import Builder, Codes, Value
from fxnn.readers.keras.architecture import KerasLayer, KerasModel, parse_layer
from fxnn.readers.report import finite_float32


@dataclass(eq=False)
class Call:
    builder: Builder
    keras: KerasModel
    layer: KerasLayer
    arguments: dict[str, Any] = field(default_factory=dict)  # Those of this call that are no tensors.
    _taken: int = field(default=0, init=False)

    def __getitem__(self, option: str) -> Any:
        return self.layer.config[option]

    def get(self, option: str, default: Any = None) -> Any:
        value = self.layer.config.get(option)
        return default if value is None else value

    def per_axis(self, option: str, rank: int, default: Any = 1) -> Shape:
        value = self.get(option, default)
        return tuple(map(int, value)) if isinstance(value, list | tuple) else (int(value),) * rank

    @property
    def channels_first(self) -> bool:
        return self.get("data_format") == "channels_first"

    def channels_last(self, x: Value) -> Value:
        return x.moved(0, -1) if self.channels_first else x

    def own_layout(self, x: Value) -> Value:
        return x.moved(-1, 0) if self.channels_first else x

    def weight(self, shape: Shape | None = None) -> np.ndarray:
        """The next weight array, in Keras's order."""
        if self._taken >= len(self.layer.weights):
            raise FxnnError("its weights are missing. Save the model after building it, with its own weights.")
        array = self.layer.weights[self._taken]
        self._taken += 1
        if shape is not None and array.shape != shape:
            raise FxnnError(
                f"it needs weights of shape {shape_text(shape)}, but the file has {shape_text(array.shape)}. "
                "Check that the weights belong to this model."
            )
        return finite_float32(array)

    @property
    def other_weights(self) -> list[np.ndarray]:
        """Those that were not taken yet."""
        return self.layer.weights[self._taken :]

    @property
    def codes(self) -> Codes | None:
        """Of the weight array that was taken last."""
        return self.layer.codes.get(self._taken - 1)

    def bias(self, channels: int) -> np.ndarray | None:
        return self.weight((channels,)) if self.get("use_bias", True) else None

    def inner(self, entry: dict[str, Any], weights: list[np.ndarray]) -> "Call":
        """For a layer or a cell that this one wraps."""
        self._taken += len(weights)
        return Call(self.builder, self.keras, replace(parse_layer(entry), weights=weights))

    def check_all_weights_taken(self) -> None:
        if self._taken < len(self.layer.weights):
            raise FxnnError("the file has more weights for it than it takes. Check that they belong to this model.")
