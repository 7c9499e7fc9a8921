"""The options that commands share."""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import click

from fxnn._support.errors import FxnnError
from fxnn._support.widths import parse_widths

Decorator = Callable[[Any], Any]
STRICT = "fxnn.strict"  # Where the context keeps --strict.


class Number(click.ParamType):
    name = "number"

    def __init__(self, least: float = -math.inf, example: str = "0.5 or 1/255") -> None:
        self._least, self._example = least, example

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        try:
            top, _, bottom = str(value).partition("/")
            number = float(Fraction(float(top)) / Fraction(float(bottom or 1)))
        except (ValueError, ZeroDivisionError, OverflowError):
            self.fail(f"{value!r} is not a number. Write it like {self._example}.", param, ctx)
        if number < self._least:
            self.fail(f"{value} is less than {self._least:g}.", param, ctx)
        return number


class Widths(click.ParamType):
    name = "widths"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> list[int]:
        try:
            return parse_widths(str(value))
        except FxnnError as error:
            self.fail(str(error), param, ctx)


class WeightWidth(click.ParamType):
    name = "width"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int | str:
        word = str(value).strip().lower()
        if word in ("binary", "ternary", "odd2"):
            return word
        if word.isalpha():
            self.fail(f"{value!r} is neither a width from 1 to 32, nor binary, ternary or odd2.", param, ctx)
        return int(_WIDTH.convert(value, param, ctx))


def together(*decorators: Decorator) -> Decorator:
    def decorate(function: Any) -> Any:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


model = together(
    click.argument("model"),
    click.option("--weights", metavar="FILE", help="The weights of a .json model.  [default: the file beside it]"),
    click.option("--outputs", metavar="LAYERS", help="End the model at these layers, as in fc2,fc3."),
    click.option("--input-shape", metavar="H,W,C", help="One sample's shape, for a model that takes any size."),
)
data_file = together(
    click.option("--data", metavar="FILE", help="Samples: NumPy, HDF5, .mat, CSV, .xlsx, Parquet, IDX, WAV or images."),
    click.option("--labels", metavar="FILE", help="Labels, if they are not in the data file."),
    click.option("--label-column", metavar="NAME|N", help="The column of a table that holds the labels."),
    click.option("--scale", type=Number(), help="Multiply the samples by this, as in 1/255. A .fxnn file keeps it."),
    click.option("--offset", type=Number(), help="Add this to the samples, after --scale."),
)
seed = click.option(
    "--seed", type=click.IntRange(min=0), default=0, help="The seed of every random choice.  [default: 0]"
)
classes = click.option("--classes", metavar="A,B,C|FILE", help="The names of the classes, in the model's order.")
data = together(
    data_file,
    classes,
    click.option(
        "--metric",
        metavar="NAME",
        help="Judge by top5, auc, f1, mae, psnr or anomaly-auc.  [default: accuracy or RMSE]",
    ),
    click.option("--calibration", metavar="FILE", help="Samples to calibrate on.  [default: part of the data]"),
    seed,
    click.option("--threads", type=click.IntRange(1, 1024), metavar="N", help="Emulate on N threads.  [default: all]"),
)
settings = together(
    click.option("--config", metavar="FILE", help="Settings for the model, for types of layer and for layers."),
    click.option(
        "--method",
        metavar="compensated|nearest",
        help="compensated is GPTQ rounding with cross-layer equalization and bias correction; nearest only rounds.  "
        "[default: compensated]",
    ),
    click.option(
        "--scaling",
        metavar="channel|tensor|multiplier",
        help="A power-of-two scale for each channel or each layer, or a small multiplier for each channel too.  "
        "[default: channel]",
    ),
    click.option(
        "--output",
        metavar="scores|logits|class",
        help="End before the softmax with logits, or with the winning class.  [default: scores]",
    ),
    click.option("--raw-input", is_flag=True, default=None, help="Take the data file's own integers as input codes."),
    click.option("--pixel-bits", type=int, metavar="N", help="Take and give images as plain pixels of so many bits."),
)
_WIDTH = click.IntRange(1, 32)
widths = together(
    click.option(
        "--bits",
        type=_WIDTH,
        metavar="N",
        help="The width of weights and hidden activations.  [default: 8, and more where needed]",
    ),
    click.option(
        "--weight-bits", type=WeightWidth(), metavar="N", help="The width of weights alone, or binary, ternary or odd2."
    ),
    click.option("--activation-bits", type=_WIDTH, metavar="N", help="The width of hidden activations alone."),
    click.option("--precision", metavar="FORMAT", help="One format everywhere, such as s16/10. Needs no data."),
    click.option("--input-range", metavar="LOW..HIGH", help="The range of the inputs, if known."),
)
like = click.option(
    "--like",
    metavar="OLD.fxnn",
    help="Keep that network's formats and scales, so that its design can reload the weights.",
)
name = click.option("--name", metavar="NAME", help="Start every name with this, so that two can share a project.")
stream = click.option("--stream", is_flag=True, help="Run a causal model on an endless signal, step by step.")
network = together(model, data, widths, settings, like)
accepted_loss = click.option(
    "--max-loss",
    type=Number(least=0),
    metavar="POINTS",
    help="Write nothing if accuracy drops by more, or if a class is lost.  [default: 10]",
)
target = together(
    click.option("--part", help="The FPGA; see fxnn parts.  [default: xc7a100tcsg324-1]"),
    click.option(
        "--clock-mhz",
        type=Number(),
        help="The clock, which sets the depth of the pipelines.  [default: 100; less on slow parts]",
    ),
)
hardware = together(
    click.option(
        "--multipliers",
        metavar="N|full|fit",
        help="The products a cycle for all layers; full wires in every weight, and fit fills the part.  "
        "[default: at most 16]",
    ),
    click.option(
        "--rate",
        type=Number(example="5000 or 5e3"),
        metavar="PER_SECOND",
        help="Make the smallest design that takes so many samples a second.",
    ),
    click.option(
        "--latency", metavar="TIME", help="Make the smallest design that answers within a time such as 2ms or 50us."
    ),
    target,
)
placement_seed = click.option(
    "--seed", type=click.IntRange(1, 2**31 - 1), default=1, show_default=True, help="The seed of the placement."
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
strict = click.option(
    "--strict",
    is_flag=True,
    expose_value=False,
    callback=lambda context, _, value: context.meta.update({STRICT: value}),
    help="Exit with 1 after a warning that puts the result in doubt.",
)
force = click.option("--force", is_flag=True, help="Replace files that are not this command's own.")


def destination(metavar: str, help: str, **more: Any) -> Decorator:
    return click.option("-o", "--out", metavar=metavar, help=help, **more)
