"""The loudest and the quietest sounds. A front end's formats hold them all, whatever the samples were."""

import math

import numpy as np

from fxnn._support.geometry import Shape

_TONES = 24
SOUNDS = 2 * _TONES + 5
_LOUDEST_FLOATS, _INTEGERS = 128, 1 << 15  # Sound that passes the first is taken for 16-bit integers, at least.


def full_scale_for(peak: float) -> float:
    """Returns the power of two that sound with such a peak is taken to reach."""
    if peak <= 1:
        return 1.0
    return 2.0 ** math.ceil(math.log2(max(peak, _INTEGERS) if peak > _LOUDEST_FLOATS else peak))


def extreme_sounds(shape: Shape) -> np.ndarray:
    """From -1 to 1: silence, a click, noise, and tones, both pure and clipped to a square."""
    steps = np.arange(max(shape))
    turns = np.concatenate([[0], np.geomspace(1 / 512, 1 / 8, _TONES // 2), np.linspace(1 / 8, 1 / 2, _TONES // 2)])
    tones = np.cos(2 * np.pi * np.outer(turns, steps))
    noise = np.random.default_rng(0).normal(size=len(steps))
    sounds = np.vstack([0 * steps, steps == len(steps) // 2, np.sign(noise), tones, np.sign(tones)])
    along_time = [length if axis == np.argmax(shape) else 1 for axis, length in enumerate(shape)]
    return np.broadcast_to(sounds.reshape(-1, *along_time), (len(sounds), *shape)).astype(np.float32)
