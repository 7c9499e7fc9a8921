"""One Keras layer's options and weights, as its lowering sees them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from fxnn._support.errors import FxnnError
from fxnn._support.geometry import Shape, shape_text
from fxnn.model.building.builder import Builder, Codes, Value
from fxnn.readers.keras.architecture import TF_FUNCTION_LAYERS, KerasLayer, KerasModel, parse_layer
from fxnn.readers.lowering_table import Options
from fxnn.readers.report import finite_float32

NO_MASKS = (
    "masks are not supported, since every step takes part in hardware. Train the model on sequences of one length, "
    "without Masking, mask_zero or a mask argument."
)
_FLOAT_DTYPE = re.compile(r"(mixed_)?b?float(16|32|64)")
_WITHOUT_EFFECT = re.compile(
    r"name|trainable|dtype|autocast|input_(dtype|dim|shape)|batch_(input_)?shape|(.*_)?(initializer|regularizer|constraint)"
)


def is_off(value: Any) -> bool:
    """Files do not hold Keras's defaults. Each option that fxnn does not know is by default None or False."""
    return value is False or _holds_nothing(value)


def _holds_nothing(value: Any) -> bool:
    """An absent mask has a None for each input."""
    value = _untagged(value)
    if isinstance(value, list | dict):
        return all(map(_holds_nothing, value.values() if isinstance(value, dict) else value))
    return value is None


def keras_options(config: Mapping[str, Any], arguments: Mapping[str, Any] = {}) -> Options:
    """Those of a layer and those of one call. For a function, Keras 3 uses the first and Keras 2 the second."""
    arguments = {key: value for key, value in arguments.items() if value is not None and key != "name"}
    given = {key: _untagged(value) for key, value in {**config, **arguments}.items()}
    without_effect = filter(_WITHOUT_EFFECT.fullmatch, config.keys() - arguments.keys())
    return Options(given, [*without_effect, *(key for key, value in given.items() if is_off(value))])


def _untagged(value: Any) -> Any:
    if isinstance(value, dict) and value.get("class_name") == "__tuple__":
        value = value["items"] if "items" in value else value["config"]["value"]
    return list(map(_untagged, value)) if isinstance(value, list) else value


@dataclass(eq=False)
class Call:
    builder: Builder
    keras: KerasModel
    layer: KerasLayer
    arguments: dict[str, Any] = field(default_factory=dict)  # Those of this call that are no tensors.
    _taken: int = field(default=0, init=False)

    @cached_property
    def options(self) -> Options:
        config = dict(self.layer.config)
        if self.layer.kind in TF_FUNCTION_LAYERS:
            config.pop("function", None)  # It is the kind of the layer, and no option.
        return keras_options(config, self.arguments)

    def __getitem__(self, option: str) -> Any:
        return self.options[option]

    def get(self, option: str, default: Any = None) -> Any:
        value = self.options.get(option)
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

    @staticmethod
    def mask(given: Any, rank: int) -> np.ndarray | None:
        """One sample's part of a constant mask, which has so many axes at least."""
        if is_off(given):
            return None
        if isinstance(given, dict) and given.get("class_name") in ("__numpy__", "__tensor__"):
            given = given["config"]["value"]
        mask = np.array(given, object)
        if not all(isinstance(entry, int | float) and entry in (0, 1) for entry in mask.flat):
            raise FxnnError(NO_MASKS)
        if mask.ndim > rank:
            if (mask != mask[0]).any():
                raise FxnnError("its mask differs from sample to sample. Give all samples the same one.")
            mask = mask[0]
        return mask.astype(bool)

    def inner(self, entry: dict[str, Any], weights: list[np.ndarray]) -> "Call":
        """For a layer or a cell that this one wraps."""
        self._taken += len(weights)
        return Call(self.builder, self.keras, replace(parse_layer(entry), weights=weights))

    def check_is_float(self) -> None:
        if not _FLOAT_DTYPE.fullmatch(dtype := self.layer.dtype):
            raise FxnnError(f"dtype={dtype!r} is not supported. Give fxnn the float model, before quantization.")

    def check_all_weights_taken(self) -> None:
        if self._taken < len(self.layer.weights):
            raise FxnnError("the file has more weights for it than it takes. Check that they belong to this model.")
