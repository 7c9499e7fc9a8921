"""Cuts patches from large frames. They show a convolution's values as well, for a part of the time and memory."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fxnn._support.geometry import Shape
from fxnn.data.dataset import Dataset


def patches_of(data: Dataset, shapes: Sequence[Shape], count: int, seed: int) -> Dataset:
    """Returns about so many random patches without labels, alike in number from each frame."""
    random = np.random.default_rng(seed)
    rows = data.row_numbers[np.sort(data.random_order(seed)[:count])]
    parts: list[list[np.ndarray]] = [[] for _ in shapes]
    for row in rows:
        whole = [array[row : row + 1].reshape(shape) for array, shape in zip(data.inputs, data.shapes)]
        for _ in range(count // len(rows)):
            shares = random.random(max(map(len, shapes)))
            for own, frame, shape in zip(parts, whole, shapes):
                starts = (int(share * (total - length + 1)) for share, total, length in zip(shares, frame.shape, shape))
                own.append(frame[tuple(slice(start, start + length) for start, length in zip(starts, shape))].copy())
    inputs = tuple(map(np.stack, parts))
    return replace(data, inputs=inputs, shapes=tuple(shapes), labels=None, rows=None, cut_from=data)
