"""What a reader found: the model or, if some layers cannot be run, all the reasons."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fxnn._support.errors import FxnnError, located
from fxnn._support.files import GIB
from fxnn._support.geometry import Shape
from fxnn.model.model import Model, SourceLayer

MAX_CONFIG_BYTES = GIB // 16
MAX_NESTING = 16
_MOST_NAMED = 3  # Of the layers that share a problem.


@dataclass(frozen=True)
class Reading:
    place: str
    summary: tuple[SourceLayer, ...]
    model: Model | None

    def supported_model(self) -> Model:
        if self.model:
            return self.model
        names: dict[tuple[str, str], dict[str, None]] = {}
        for layer in self.summary:
            if layer.problem:
                names.setdefault((layer.kind, layer.problem), {})[repr(layer.name)] = None
        problems = []
        for (kind, problem), alike in names.items():
            more = f" and {len(alike) - _MOST_NAMED} more" * (len(alike) > _MOST_NAMED)
            problems.append(f"  layer {', '.join(list(alike)[:_MOST_NAMED])}{more} ({kind}): {problem}")
        raise FxnnError("\n".join([f"{self.place}: fxnn cannot run this model.", *problems]))


def with_open_length(read: Callable[[int], Reading], reading: Reading, axes: Sequence[int | None]) -> Reading:
    """`read` gives the reading for any length, and `axes` tell which of each input's is open."""
    if not reading.model or set(axes) == {None}:
        return reading
    return replace(reading, model=replace(reading.model, open_axes=tuple(axes), reread=partial(_model_of, read)))


def _model_of(read: Callable[[int], Reading], length: int) -> Model:
    with located(f"for sequences of {length:,} steps"):
        return read(length).supported_model()


def describe(
    name: str, kind: str, shape: Shape | None, weights: Sequence[np.ndarray], problem: str | None
) -> SourceLayer:
    numeric = [array for array in weights if array.size and array.dtype.kind in "iuf"]
    extent = None
    if numeric:
        extent = min(float(array.min()) for array in numeric), max(float(array.max()) for array in numeric)
    return SourceLayer(name, kind, shape, sum(array.size for array in numeric), extent, problem)


def finite_float32(array: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        array = np.asarray(array, np.float32)
    if not np.isfinite(array).all():
        raise FxnnError("its weights hold NaN or infinity. Training may have diverged: use an earlier checkpoint.")
    return array
