"""Encodings under which an input's codes are the data file's own integers."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from fxnn._support.errors import FxnnError, located
from fxnn.config.settings import Settings
from fxnn.data.dataset import Dataset
from fxnn.data.encoding import Encoding
from fxnn.formats.fixed import Fixed
from fxnn.formats.integers import least_width
from fxnn.formats.notations import FormatRequest
from fxnn.model.decoding import decoder_name
from fxnn.model.model import Model
from fxnn.quantizer.calibrating.pixel_scale import pixel_scaling
from fxnn.quantizer.calibrating.statistics.samples import Calibration

_MOST_BITS = 24  # The float model's inputs are float32.
_BATCH_SAMPLES = 256


def choose_raw_inputs(
    model: Model, settings: dict[str, Settings], calibration: Calibration
) -> tuple[dict[str, Encoding], dict[str, Settings]]:
    """The encodings of the inputs that are to be raw, and the settings with their formats spelt out."""
    encodings, settings = {}, dict(settings)
    for index, layer in enumerate(model.inputs):
        own = settings[layer.name]
        if not own.is_raw:
            continue
        key = "raw", index, own.pixel_bits, own.input_range, own.input, own.input_request.complete and own.input_request
        with located(f"input {layer.name!r}"):
            work = partial(format_and_encoding, calibration.data, index, len(layer.shape), own)
            format, encodings[layer.name] = calibration.once(key, work)
        request = FormatRequest(format.width, format.frac_bits, format.signed, format.rounding, format.overflow)
        settings[layer.name] = replace(own, input=request)
        settings[decoder_name(model, layer.name)] = Settings(
            activations=FormatRequest(format.width + 1), method="nearest"
        )
    return encodings, settings


def format_and_encoding(data: Dataset | None, index: int, rank: int, settings: Settings) -> tuple[Fixed, Encoding]:
    if settings.pixel_bits:
        scale, offset = pixel_scaling(data, index, settings)
        format = Fixed(settings.pixel_bits, -round(math.log2(scale)), False, "half_up")
        return format, _undoing(scale, offset, format, rank)
    if data is None:
        raise FxnnError("raw input takes the range of its integers from samples. Give some with --data.")
    scale, offset = data.contract.scaling
    if not scale:
        raise FxnnError("raw input cannot undo a scale of zero. Give another --scale.")
    format = _format_of(data, index)
    if (request := settings.input_request).complete or settings.input:
        format = request.with_default_rules("half_up", None).resolve(format.frac_bits, format.signed)
    encoding = _undoing(scale, offset, format, rank)
    for span in data.spans(_BATCH_SAMPLES):
        integers = data.inputs[index][span].ravel()
        codes = format.encode(encoding.applied(data.batch(span)[index]))
        if (wrong := np.flatnonzero(codes.ravel() != integers)).size:
            raise FxnnError(
                f"in the format {format}, the data's integer {integers[wrong[0]]:.0f} gets the code "
                f"{codes.flat[wrong[0]]}. Leave the input's format open, or leave out --raw-input."
            )
    return format, encoding


def _undoing(scale: float, offset: float, format: Fixed, rank: int) -> Encoding:
    factor, axes = 2.0**-format.frac_bits / scale, (1,) * rank
    return Encoding(np.full(axes, factor), np.full(axes, -offset * factor + 0.0), is_raw=True)


def _format_of(data: Dataset, index: int) -> Fixed:
    """Of whole bytes. Its binary point keeps the values, and so the first weights, about as large as they were."""
    values = data.inputs[index]
    if values.dtype.kind in "iu" and values.dtype.itemsize <= 2:
        low, high = np.iinfo(values.dtype).min, np.iinfo(values.dtype).max
    elif data.reread and (bits := data.contract.sample_bits):  # Later sound may be louder than this.
        low, high = -(1 << bits - 1), (1 << bits - 1) - 1
    else:
        low, high = _range_of_integers(values, data.source)
    signed = low < 0
    width = 8 * math.ceil(least_width(low, high, signed) / 8)
    if width > _MOST_BITS:
        raise FxnnError(f"the integers of {data.source} need over {_MOST_BITS} bits. Leave out --raw-input.")
    return Fixed(width, -round(math.log2(abs(data.contract.scaling[0]))), signed, "half_up")


def _range_of_integers(values: np.ndarray, source: str) -> tuple[int, int]:
    """Over the whole file, since the samples that calibrate may miss its ends."""
    low = high = 0
    for start in range(0, len(values), _BATCH_SAMPLES):
        batch = values[start : start + _BATCH_SAMPLES].astype(np.float64)
        if (others := batch[~np.isfinite(batch) | (batch != np.rint(batch))]).size:
            raise FxnnError(
                f"raw input takes integers, and {source} holds {others[0]:g}. "
                "Give the data as it was before scaling, with --scale; or leave out --raw-input."
            )
        low, high = min(low, int(batch.min())), max(high, int(batch.max()))
    return low, high
