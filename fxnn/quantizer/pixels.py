"""Gives a network's images as plain pixels, on the scale of those that it takes."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fxnn._support.diagnostics import Diagnostic, Option, doubt
from fxnn.graph.tensor import Meaning
from fxnn.model.heads import SOFTMAXES, head_of
from fxnn.model.model import Model
from fxnn.model.quantizers import Grid
from fxnn.plan.layer_plan import Conversion
from fxnn.plan.plan import Plan
from fxnn.quantizer.calibrating.pixel_scale import has_strays
from fxnn.quantizer.calibrating.statistics.samples import Calibration
from fxnn.quantizer.conversions.chain import Chain
from fxnn.quantizer.conversions.grids import onto_grid


def with_pixel_outputs(plan: Plan, bits: int, scale: float, offset: float) -> Plan:
    """Each output that is an image is rounded to pixels, and clipped to black and white."""
    layers, grid = dict(plan.layers), Grid.whole(1, bits, False, rounding="half_up")
    for name, tensor in zip(plan.model.outputs, plan.graph.outputs):
        if _is_an_image(plan, name):
            # In pixels, the offset need not be a whole number, as a zero point would.
            chain = onto_grid(Chain.of(tensor).scaled(1 / scale, -offset / scale), grid)
            if chain.conversions:
                last = chain.conversions[-1]
                meant = Conversion(last.primitive, **last.fields | {"meaning": Meaning(scale, -offset / scale + 0.0)})
                layers[name] = layers[name].then(*chain.conversions[:-1], meant)
    return replace(plan, layers=layers)


def clipping_doubts(plan: Plan, calibration: Calibration) -> Iterator[Diagnostic]:
    """For each output in pixels that the model takes far past black or white."""
    for name, tensor in zip(plan.model.outputs, plan.graph.outputs):
        seen = calibration.layers[name].after
        if _is_an_image(plan, name) and seen.sample is not None:
            black, white = tensor.values(np.array([0, tensor.high]))
            if has_strays((seen.sample - black) / (white - black)):
                cause = (
                    f"the model's output runs from {seen.low.min():.3g} to {seen.high.max():.3g}, and pixels clip it "
                    f"to the input's {black:.3g} to {white:.3g}."
                )
                yield doubt("clipped-pixels", cause, "Leave out {}.", Option("pixel_bits"), layer=name)


def _is_an_image(plan: Plan, output: str) -> bool:
    return plan.output == "scores" and is_an_image(plan.model, output)


def is_an_image(model: Model, output: str) -> bool:
    is_like_the_input = len(model.by_name[output].shape) == len(model.input_shapes[0]) > 1
    return is_like_the_input and head_of(model, output) not in SOFTMAXES


def as_displayed(images: np.ndarray, black: float, white: float) -> np.ndarray:
    """A float model's images are clipped too, or what clipping gains would hide what quantization loses.

    Those that go far past black or white are left as they are, since clipping spoils them.
    """
    return images if has_strays((images - black) / (white - black)) else np.clip(images, black, white)
