"""What plain pixels of a given width stand for, from black to white."""

import numpy as np

from fxnn._support.errors import FxnnError
from fxnn.config.settings import Settings
from fxnn.data.dataset import Dataset

_MOST_STRAYS, _MARGIN = 0.02, 0.1  # Noise may take a few values a little past black or white.
_REMEDY = "Give the model's inputs for black and white, as in --input-range 0..1."


def pixel_scaling(data: Dataset | None, index: int, settings: Settings) -> tuple[float, float]:
    """The scale and the offset that turn a pixel into the model's value."""
    assert settings.pixel_bits
    white = (1 << settings.pixel_bits) - 1
    if settings.input_range:
        low, high = settings.input_range
        return (high - low) / white, low
    if data is None:
        raise FxnnError(f"nothing tells what a pixel stands for. {_REMEDY}")
    values = data.inputs[index]
    scale, offset = data.contract.scaling
    if values.dtype == np.uint8 and scale > 0:
        return scale * 255 / white, offset
    are_pixels = values.dtype.kind in "iu" or data.contract.is_scaled
    top = white if are_pixels else 1
    some = np.concatenate([values[row : row + 1].ravel() for row in data.row_numbers[:64]]) / top
    if scale <= 0 or has_strays(some):
        raise FxnnError(f"the values of {data.source} do not run from 0 to {top}, as such pixels would. {_REMEDY}")
    return scale * top / white, offset


def black_and_white(data: Dataset, settings: Settings) -> tuple[float, float] | None:
    if not settings.pixel_bits:
        return None
    scale, offset = pixel_scaling(data, 0, settings)
    return offset, offset + scale * ((1 << settings.pixel_bits) - 1)


def has_strays(shares: np.ndarray) -> bool:
    """Of the way from black to white."""
    return bool(np.mean((shares < -_MARGIN) | (shares > 1 + _MARGIN)) > _MOST_STRAYS)
