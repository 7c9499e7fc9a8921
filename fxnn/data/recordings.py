"""Long signals, which are cut into frames to serve as samples."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fxnn._support.geometry import Shape
from fxnn.data.dataset import Dataset

USUAL_STEPS = 1024  # Of a model that leaves its length open, where no samples settle it.


def steps_of(x: Any, shapes: Sequence[Shape], open_axes: Sequence[int | None]) -> int | None:
    """The length of the samples along the first open axis, unless they have no such axis."""
    index, axis = next((index, axis) for index, axis in enumerate(open_axes) if axis is not None)
    if isinstance(x, Dataset):
        return x.shapes[index][axis]
    array = x[index] if len(shapes) > 1 and isinstance(x, list | tuple) else x
    shape = np.shape(array) if isinstance(array, list | tuple) or hasattr(array, "__array__") else ()
    return shape[axis + 1] if len(shape) > axis + 1 else None
