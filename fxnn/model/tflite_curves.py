"""tflite-micro's 16-bit sigmoid and tanh. Both draw straight lines between the points of one table."""

from functools import cache

import numpy as np

_ONE, _POINTS, _PER_UNIT = 1 << 16, 256, 24


@cache
def _points() -> np.ndarray:
    """sigmoid(i / 24). The lines lie under the curve, so each point is raised by half of their greatest gap."""
    before, at, after = (_ONE / (1 + np.exp(-(np.arange(_POINTS) + step) / _PER_UNIT)) for step in (-1, 0, 1))
    gap = (2 * at - before - after) / 8
    return np.append(np.rint(at + gap / 2)[:-1], _ONE - 1)


def _odd_part(x: np.ndarray, factor: int, unit: int, top: int) -> np.ndarray:
    """sigmoid(factor * x) - 1/2 in whole units of 1 / `unit`, and `top` of those past the table's end."""
    position = np.floor(x.astype(np.float64) * 3 * 4096 + 0.5) / (3 * 4096) * factor * _PER_UNIT
    position = np.round(position * 512) / 512  # It is a whole number of these, but for the division's error.
    above_half = np.interp(np.abs(position), np.arange(_POINTS), _points()) / _ONE - 0.5
    return np.sign(position) * np.where(np.abs(position) >= _POINTS - 1, top, np.floor(above_half * unit + 0.5)) / unit


def sigmoid(x: np.ndarray) -> np.ndarray:
    return 0.5 + _odd_part(x, 1, 1 << 15, (1 << 14) - 1)


def tanh(x: np.ndarray) -> np.ndarray:
    return 2 * _odd_part(x, 2, 1 << 16, (1 << 15) - 1)
