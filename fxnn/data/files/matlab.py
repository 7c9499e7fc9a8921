"""MATLAB's habits: samples may lie along the last axis, and classes count from 1."""

import math
import warnings

import numpy as np

from fxnn._support.errors import FxnnWarning
from fxnn._support.geometry import Shape


def samples_first(x: np.ndarray, shape: Shape) -> np.ndarray:
    is_last = math.prod(x.shape[1:]) != math.prod(shape) == math.prod(x.shape[:-1])
    return np.moveaxis(x, -1, 0) if is_last else x


def counted_from_zero(labels: np.ndarray, classes: int, place: object) -> np.ndarray:
    if labels.size != len(labels) or not np.isin(labels, range(1, classes + 1)).all() or labels.max() < 2:
        return labels
    message = f"{place}: its labels count from 1, as MATLAB's do, so 1 is taken for the model's first class."
    warnings.warn(message, FxnnWarning, stacklevel=2)
    return labels - 1
