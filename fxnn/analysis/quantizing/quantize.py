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
    """Quantizes a model without retraining it, checks the result against the model, and returns a `Network`.

    The command `fxnn quantize` gives the same network. A model that is quantized already keeps its own integers, unless
    you give widths. A ruined network is still returned, with a warning and with one of its `diagnostics` of the
    severity "ruin".

    Args:
        model: A `Model`, a `Network`, or anything that `load_model` reads.
        x: Samples. Of a result of `load_data`, a quarter calibrates and the rest checks, as with `--data`. An array or
            a loader only calibrates. At most 1,000 samples calibrate, and only a loader's first batches are read,
            unless it is sorted by class.
        bits: The width of the weights and the hidden activations. By default they have 8 bits, and the few tensors that
            limit the accuracy have more.
        weight_bits: The width of the weights alone, or "binary", "ternary" or "odd2".
        activation_bits: The width of the hidden activations alone.
        precision: One format for every tensor, such as "s16/10". It needs no samples.
        config: Settings for the model, for types of layer and for layers: a `Config`, a dict or a file. The other
            arguments replace its model scope, and no other scope.
        method: "compensated" is post-training quantization with cross-layer equalization, GPTQ rounding and bias
            correction, and is the default. "nearest" only rounds.
        scaling: "channel" gives each output channel a power-of-two scale, and "tensor" gives each layer one.
            "multiplier" adds a small multiplier to each channel.
        output: "scores" ends as the model does, "logits" ends before a softmax or sigmoid, and "class" gives the
            winner's index.
        raw_input: Whether the input's codes are the integers of the file that `load_data` read.
        pixel_bits: Makes the input and output images plain pixels of so many bits.
        input_range: The range of the inputs, such as "0..255". No layer then overflows within it.
        input_shape: The shape of one sample, as for `load_model`.
        seed: Picks the calibration samples.
        like: An earlier network of the same architecture, whose formats and scales are kept. Only the weights and
            biases change, so a design that was built for it can reload them.
        calibration: Samples that only calibrate. All of `x` then checks.
        stream: Whether the samples are the frames of one signal, so that recurrent states carry over.
        max_loss: The accuracy drop, in points, above which the network counts as ruined.
        metric: The metric by which labelled samples judge the drop, as for `evaluate`.

    Example:
        >>> import fxnn
        >>> from fxnn.demo import DATA, MODEL
        >>> data = fxnn.load_data(DATA, MODEL, scale=1 / 16)
        >>> network = fxnn.quantize(MODEL, data, weight_bits=4, activation_bits=8)
        >>> network.parameters()["hidden"]["weights"].shape
        (64, 32)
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
