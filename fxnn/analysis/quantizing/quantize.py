"""The library's `quantize`."""

from collections.abc import Sequence
from typing import Any

from fxnn._support.errors import FxnnError, warn
from fxnn._support.progress import reporting
from fxnn.analysis.measuring.metrics import metric_of
from fxnn.analysis.quantizing.pipeline import Pipeline
from fxnn.analysis.quantizing.request import Request
from fxnn.config.arguments import with_arguments
from fxnn.config.scopes import Config
from fxnn.data.batches import first_batch, is_loader
from fxnn.data.dataset import Dataset
from fxnn.formats.fixed import Fixed
from fxnn.model.settling import settled_for, with_samples
from fxnn.network.network import Network, unwrapped
from fxnn.network.quantized import as_quantized
from fxnn.quantizer.calibrating.statistics.samples import most_samples
from fxnn.readers.front_end import with_front_end
from fxnn.readers.loading import float_model_of
from fxnn.readers.pytorch import is_module


@reporting("Quantizing")
def quantize(
    model: Any,
    x: Any = None,
    bits: int | None = None,
    *,
    weight_bits: int | str | None = None,
    activation_bits: int | None = None,
    precision: str | Fixed | None = None,
    config: Any = None,
    method: str | None = None,
    scaling: str | None = None,
    output: str | None = None,
    raw_input: bool = False,
    pixel_bits: int | None = None,
    input_range: str | tuple[float, float] | None = None,
    input_shape: str | Sequence[int] | None = None,
    seed: int = 0,
    like: Network | None = None,
    calibration: Any = None,
    stream: bool = False,
    max_loss: float | None = None,
    metric: Any = None,
) -> Network:
    """Quantizes a model, and checks the result against it. The command `fxnn quantize` gives the same network.

    A result of `load_data` as `x` is `--data`: a quarter of it calibrates, and the rest checks. Any other `x`, or
    `calibration`, is `--calibration`. At most 1,000 samples calibrate, which the `seed` picks. Of a loader, only
    the first batches are read, unless it is sorted by class.

    `bits` is the width of weights and hidden activations; `precision` instead sets one format everywhere. With no
    width, they have 8 bits, and the few that limit the result more. `weight_bits` can also name symmetric levels:
    "binary", "ternary" or "odd2". These arguments replace the model scope of `config`, and no other scope.
    `method`, `scaling`, `output`, `pixel_bits` and `input_range` are the settings of those names. With
    `raw_input`, the input's codes are the integers of the file that `load_data` read. `input_shape` is as for
    `load_model`.
    With `like`, an earlier network of the same architecture, all stays as in that one but weights and biases.
    With `stream`, the samples are frames of one signal, and states go on from each to the next.
    A model that came quantized keeps its own integers, unless widths are given. `x` then serves only for what its
    file left in float.

    If the network is ruined, or loses over `max_loss`, it is still returned, with a warning and one of its
    `diagnostics` of the severity "ruin". With labelled samples, a `metric` as for `evaluate` judges that.
    """
    settings: dict[str, Any] = {"method": method, "scaling": scaling, "output": output, "input_range": input_range}
    settings["pixel_bits"] = pixel_bits
    chosen = with_arguments(config, bits, weight_bits, activation_bits, precision, raw_input, **settings)
    if calibration is None and not isinstance(x, Dataset):
        x, calibration = None, x
    old = None if like is None else as_quantized(unwrapped(like, "like"))
    request = request_for(
        model,
        chosen,
        x,
        None,
        calibration,
        input_shape,
        like=old,
        is_stream=stream,
        max_loss=max_loss,
        seed=seed,
        metric=metric_of(metric),
    )
    network = Pipeline(request).result.network
    warn(*network.all_diagnostics)
    return Network(network)


def request_for(
    source: Any, config: Config, x: Any, y: Any, calibration: Any, input_shape: Any = None, **more: Any
) -> Request:
    """From the library's arguments. A network, given as the model, brings its input contract along."""
    example = calibration if x is None else x
    if is_module(source) and config.front_end:
        raise FxnnError(
            "samples of sound cannot show a module's input. Give it as fxnn.load_model(module, example=features)."
        )
    if is_module(source) and is_loader(example):  # Its first batch shows the module's input, and must not be lost.
        batch, loader = first_batch(example)
        x, calibration = (None, loader) if x is None else (loader, calibration)
        example = [batch]
    model, data = with_front_end(float_model_of(source, example, input_shape), config.front_end, config._source), None
    if x is not None:
        model, data = with_samples(model, x, y)
    if calibration is not None:
        model, calibration = with_samples(model, calibration, most=most_samples(model))
    if isinstance(source, Network):
        more["contract"] = unwrapped(source).contract
    return Request(settled_for(model, None), config, data, calibration, **more)
