"""What a reader found: the model or, if some layers cannot be run, all the reasons."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fxnn._support.errors import FxnnError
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
