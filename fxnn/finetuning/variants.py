"""Data augmentation: new samples from few. They need no labels, since the float model says what they should give."""

import numpy as np

from fxnn.data.dataset import Dataset
from fxnn.model.model import Model
from fxnn.model.operations import Linear
from fxnn.quantizer.calibrating.tokens import embeddings_of

_MOST_BLEND = 0.5
_COLOURS = 3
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
    if (axis := _channel_axis(model)) is None:
        return blends
    return [np.moveaxis(shifted(np.moveaxis(blends[0], axis, -1), random), -1, axis)]


def close_variants(model: Model, data: Dataset, places: np.ndarray, random: np.random.Generator) -> list[np.ndarray]:
    """A blend has less contrast than a sample. So these are only shifted if they can be, and colour images mirrored."""
    if (axis := _channel_axis(model)) is None:
        return variants(model, data, places, random)
    x = shifted(np.moveaxis(samples_at(data, places)[0], axis, -1), random)
    if x.ndim == 4 and x.shape[-1] == _COLOURS:
        is_mirrored = random.random(len(x)) < 0.5
        x[is_mirrored] = x[is_mirrored, :, ::-1]
    return [np.moveaxis(x, -1, axis)]


def _channel_axis(model: Model) -> int | None:
    """Of a batch, if the model has one input and a convolution. PyTorch's samples have their channels first."""
    convolutions = (layer for layer in model.layers if isinstance(layer.operation, Linear) and layer.operation.window)
    if len(model.inputs) + len(model.states) > 1 or not (first := next(convolutions, None)):
        return None
    given, read = model.inputs[0].shape, model.by_name[first.inputs[0]].shape
    return 1 if given != read and given == (read[-1], *read[:-1]) else -1


def shifted(x: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Along every axis but that of the channels, with a mirror image where the sample ends."""
    sizes = np.array(x.shape[1:-1], int)
    most = (_MOST_SHIFT * sizes).astype(int)
    padded = np.pad(x, [(0, 0), *zip(most, most), (0, 0)], "reflect")
    starts = random.integers(2 * most + 1, size=(len(x), len(sizes)))
    return np.stack([each[tuple(map(slice, start, start + sizes))] for each, start in zip(padded, starts)])
