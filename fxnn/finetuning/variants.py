"""Data augmentation: new samples from few. They need no labels, since the float model says what they should give."""

import numpy as np

from fxnn.data.dataset import Dataset
from fxnn.model.model import Model
from fxnn.model.operations import Linear
from fxnn.quantizer.calibrating.tokens import embeddings_of

_MOST_BLEND = 0.5
_MOST_SHIFT = 1 / 8  # Of an image's side, or of a signal's length.


def can_vary(model: Model) -> bool:
    """Between two tokens there is none."""
    return not embeddings_of(model)


def samples_at(data: Dataset, places: np.ndarray) -> list[np.ndarray]:
    """Files are read in rising order, and each row once."""
    rows, order = np.unique(data.row_numbers[places], return_inverse=True)
    return [x[order] for x in data.batch(rows)]


def variants(model: Model, data: Dataset, places: np.ndarray, random: np.random.Generator) -> list[np.ndarray]:
    """Each of those samples is moved a part of the way to another (mixup). For a convolution, it is also shifted."""
    others = samples_at(data, random.integers(len(data), size=len(places)))
    shares = random.uniform(0, _MOST_BLEND, len(places)).astype(np.float32)
    blends = []
    for own, other in zip(samples_at(data, places), others):
        share = shares.reshape(-1, *[1] * (own.ndim - 1))
        blends.append((1 - share) * own.astype(np.float32) + share * other.astype(np.float32))
    convolves = any(isinstance(layer.operation, Linear) and layer.operation.window for layer in model.layers)
    return [shifted(blends[0], random)] if convolves and len(blends) == 1 else blends


def shifted(x: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Along every axis but that of the channels, with a mirror image where the sample ends."""
    sizes = np.array(x.shape[1:-1], int)
    most = (_MOST_SHIFT * sizes).astype(int)
    padded = np.pad(x, [(0, 0), *zip(most, most), (0, 0)], "reflect")
    starts = random.integers(2 * most + 1, size=(len(x), len(sizes)))
    return np.stack([each[tuple(map(slice, start, start + sizes))] for each, start in zip(padded, starts)])
