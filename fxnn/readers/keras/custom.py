"""Lets users describe a layer of their own in terms of those that fxnn knows."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from fxnn._support.errors import FxnnError
from fxnn.model.activations import SampledCurve
from fxnn.model.building.builder import Value
from fxnn.readers.keras.architecture import KerasLayer
from fxnn.readers.keras.call import Call, keras_options
from fxnn.readers.report import finite_float32

_Function = TypeVar("_Function", bound=Callable[..., Any])
_Apply = Callable[[Call, list[Any]], Value]
_REGISTERED: dict[str, Callable[..., Any]] = {}
_CURVE_POINTS = (1 << 14) + 1


def register_layer(name: str) -> Callable[[_Function], _Function]:
    """Returns a decorator for a function that describes a custom Keras layer in terms of built-in ones.

    The function gets a `CustomLayer` and the input tensors, which have a `shape`. It returns the output tensor.

    Args:
        name: The name of the Keras class, or of one layer.

    Example:
        >>> import fxnn
        >>> @fxnn.register_layer("Halve")
        ... def halve(layer, x):
        ...     return layer.apply("Rescaling", x, scale=0.5)
    """

    def register(lowering: _Function) -> _Function:
        _REGISTERED[name] = lowering
        return lowering

    return register


class CustomLayer:
    """A user's layer as its lowering sees it, with its `name`, `config` and `weights` from the model file.

    `arguments` holds the keyword arguments of this call. The lowering must read each that is not None or False.
    """

    def __init__(self, call: Call, apply: _Apply) -> None:
        self.name = call.layer.name
        self.config = call.layer.config
        self.arguments = keras_options({}, call.arguments)
        self.weights = [finite_float32(array) for array in call.layer.weights]
        self._call, self._apply = call, apply

    def apply(self, kind: str, *inputs: Any, weights: Sequence[Any] = (), **options: Any) -> Any:
        """Applies the built-in Keras layer `kind` to the `inputs`, with its `weights` and Keras 3's `options`."""
        layer = KerasLayer("", kind, options, weights=[np.asarray(array) for array in weights])
        keras = replace(self._call.keras, major_version=3, backend=None)
        return self._apply(Call(self._call.builder, keras, layer), list(inputs))

    def table(self, x: Any, function: Callable[[np.ndarray], Any], low: float, high: float) -> Any:
        """Applies a numpy `function` to each element of `x`. Inputs beyond `low` and `high` count as those limits."""
        points = np.linspace(low, high, _CURVE_POINTS)
        values = np.asarray(function(points), np.float64)
        if not low < high or values.shape != points.shape or not np.isfinite(values).all():
            raise FxnnError(f"its function must give one finite value for each input from {low} up to {high}.")
        return self._call.builder.activation(x, SampledCurve("table", points, values))


def lowering_for(layer: KerasLayer) -> Callable[..., Any] | None:
    if not layer.name:  # Asked for by a lowering, which may well be replacing that very class.
        return None
    names = (layer.name, layer.kind, layer.kind.split(">")[-1])
    return next((_REGISTERED[name] for name in names if name in _REGISTERED), None)


def run(lowering: Callable[..., Any], call: Call, operands: list[Any], apply: _Apply) -> Value:
    layer = CustomLayer(call, apply)
    try:
        result = lowering(layer, *operands)
    except FxnnError:
        raise
    except Exception as error:
        raise FxnnError(f"its registered lowering failed with {error!r}.") from error
    if not isinstance(result, Value):
        raise FxnnError("its registered lowering must return the tensor that apply or table gave.")
    if unread := layer.arguments.unread():
        raise FxnnError(f"it is called with {unread[0]}=..., which its lowering does not read from layer.arguments.")
    return result
