"""Builds a sound front end from layers: from a signal to a row of features for each frame."""

from dataclasses import dataclass

import numpy as np

from fxnn._support.framing import Framing
from fxnn._support.geometry import Window
from fxnn.model import operations as ops
from fxnn.model.activations import Curve, SampledCurve
from fxnn.model.building.builder import Builder, Value
from fxnn.model.sound import Spectrum, Transform


@dataclass(frozen=True, eq=False)
class FrontEnd:
    """Its steps, in order. None leaves one out."""

    framing: Framing
    window: np.ndarray
    fft_length: int
    preemphasis: float | None = None
    magnitude: Curve | None = None  # Of each bin's power.
    bank: np.ndarray | None = None
    logarithm: Curve | SampledCurve | None = None  # With no bank, it is of the power.
    depth: float | None = None  # No feature lies more than this below the clip's peak,
    is_relative: bool = False  # which is taken for zero.
    cepstrum: np.ndarray | None = None


def centred_framing(steps: int, size: int, stride: int, fft_length: int, reflects: bool) -> Framing:
    """Half an FFT pads each end, and the window lies in the FFT's middle, which changes no bin's power."""
    count = 1 + (steps - fft_length % 2) // stride
    return Framing(size, stride, count, fft_length // 2 - (fft_length - size) // 2, reflects)


def frames_of(builder: Builder, signal: Value, framing: Framing) -> Value:
    return builder.part(ops.Frames(framing), [signal], "_frames")


def features_of(builder: Builder, signal: Value, steps: FrontEnd) -> Value:
    """The signal has the axes (time, 1)."""
    if steps.preemphasis:
        taps = np.array([[-steps.preemphasis], [1]], np.float32)
        causal = Window((2,), (1,), (1,), ((1, 0),))
        signal = builder.part(Transform(taps, causal), [signal], "_preemphasis", is_wide=True)
    frames = frames_of(builder, signal, steps.framing)
    spectrum = Spectrum(steps.window.astype(np.float32), steps.fft_length, gives_power=True)
    uses_peak = steps.depth is not None or steps.is_relative
    goes_on = uses_peak or steps.cepstrum is not None
    if steps.bank is None:
        x = builder.part(
            spectrum, [frames], "_spectrum" * goes_on, steps.logarithm or steps.magnitude, is_inner=goes_on
        )
    else:
        x = builder.part(spectrum, [frames], "_spectrum", steps.magnitude, is_wide=True)
        bank = Transform(steps.bank.astype(np.float32))
        x = builder.part(bank, [x], "_bands" * goes_on, steps.logarithm, is_inner=goes_on)
    if uses_peak:
        x = _against_peak(builder, x, steps)
    if steps.cepstrum is not None:
        x = builder.part(Transform(steps.cepstrum.astype(np.float32)), [x], "", is_inner=False)
    return x


def _against_peak(builder: Builder, x: Value, steps: FrontEnd) -> Value:
    """max(x, peak - depth) is max(x - peak, -depth) + peak."""
    goes_on = steps.cepstrum is not None
    with builder.inner("_peak"):
        peak = builder.global_pool(builder.reshape(x, (-1, 1), "_column"), maximum=True, keep_axes=True)
        peak = builder.broadcast(peak, x.shape)
    floor = None if steps.depth is None else Curve("clip", (-steps.depth, 0))
    if steps.is_relative:
        return builder.part(ops.Sum((1, -1)), [x, peak], "_below" * goes_on, floor, is_inner=goes_on)
    below = builder.part(ops.Sum((1, -1)), [x, peak], "_below", floor)
    return builder.part(ops.Sum((1, 1)), [below, peak], "_floored" * goes_on, is_inner=goes_on)
