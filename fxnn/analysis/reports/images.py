"""For a model from images to images: its input, its float and fixed-point results, and their difference."""

import base64
import io
from typing import NamedTuple

import numpy as np

from fxnn.analysis.measuring.diagnosis import decibels
from fxnn.analysis.measuring.evaluation import Evaluator
from fxnn.model.frames import frame_axes
from fxnn.network.quantized import QuantizedNetwork

_SAMPLES, _LEAST_SIDE = 3, 8
_MOST_SIDE = 256  # A larger frame shows only its middle, since scaling it down would hide the errors.
_CHANNELS = (1, 3)


class Picture(NamedTuple):
    title: str
    caption: str
    png: str  # In base 64.


def comparisons(network: QuantizedNetwork, evaluator: Evaluator) -> list[list[Picture]]:
    """A row of pictures for each of some samples. A model of another kind has none."""
    model, data, task = evaluator.float_model, evaluator.data, evaluator.tasks[0]
    is_first = frame_axes(model) == (1, 2) or model.input_shapes[0][-1] not in _CHANNELS
    if task.classes or not all(_is_image(shapes[0], is_first) for shapes in (model.input_shapes, model.output_shapes)):
        return []
    network, rows = network.sized_for(data), []
    for place in np.unique(np.linspace(0, len(data) - 1, _SAMPLES).astype(int)):
        sample = data.take(np.array([place]))
        batch, tensor = next(sample.batches(1)), network.graph.outputs[0]
        images = [batch[0][0], model.run(batch)[0][0], tensor.values(next(network.results(sample, (tensor,)))[0][0])]
        images += [] if task.targets is None else [task.targets[sample.row_numbers[0]]]
        rows.append(_row(*(np.moveaxis(image, 0, -1) if is_first else image for image in images)))
    return rows


def _is_image(shape: tuple[int, ...], has_channels_first: bool) -> bool:
    channels, *sides = shape if has_channels_first else shape[::-1]
    return channels in _CHANNELS and len(sides) == 2 and min(sides) >= _LEAST_SIDE


def _row(x: np.ndarray, exact: np.ndarray, fixed: np.ndarray, target: np.ndarray | None = None) -> list[Picture]:
    """As for `--metric psnr`, the peak is the range of what the result is held against."""
    reference = exact if target is None else target
    ends = float(reference.min()), float(reference.max())

    def psnr(image: np.ndarray, other: np.ndarray) -> str:
        noise = np.mean(np.square(image.astype(np.float64) - other))
        return f"PSNR {decibels((ends[1] - ends[0]) ** 2, noise):.1f} dB"

    def against_target(image: np.ndarray) -> str:
        return f"{psnr(image, target)} against the target" if target is not None and image.shape == target.shape else ""

    error = fixed - exact
    most = float(np.abs(_middle(error, x, exact)).max())
    input_ends = ends if against_target(x) else (float(x.min()), float(x.max()))
    pictures = [
        ("Input", against_target(x), x, input_ends),
        ("Float", against_target(exact), exact, ends),
        ("Fixed point", against_target(fixed), fixed, ends),
        ("Difference", f"{psnr(fixed, exact)}; black and white are ∓{most:.2g}", error, (-most, most)),
    ]
    return [Picture(title, text, _png(_middle(image, x, exact), *scale)) for title, text, image, scale in pictures]


def _middle(image: np.ndarray, *others: np.ndarray) -> np.ndarray:
    """The same share of each image, whatever its size."""
    for axis in (0, 1):
        share = min(_MOST_SIDE / max(other.shape[axis] for other in others), 1)
        margin = int(image.shape[axis] * (1 - share) / 2)
        image = image.take(range(margin, image.shape[axis] - margin), axis)
    return image


def _png(image: np.ndarray, black: float, white: float) -> str:
    from PIL import Image

    pixels = np.rint(255 * np.clip((image - black) / (white - black or 1), 0, 1)).astype(np.uint8)
    stream = io.BytesIO()
    Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels).save(stream, "PNG")
    return base64.b64encode(stream.getvalue()).decode()
