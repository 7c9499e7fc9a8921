"""What can be set for a layer, and how a written value becomes a checked one."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from fxnn._support.errors import FxnnError, check_choice
from fxnn.formats.fixed import MAX_WIDTH, OVERFLOWS, ROUNDINGS
from fxnn.formats.notations import FLOAT_TYPES, FormatRequest, parse_request, small_float
from fxnn.formats.symmetric import STORED_BITS
from fxnn.graph.tensor import MAX_OPERAND_WIDTH

DEFAULT_BITS = 8
LEAST_INPUT_BITS = 8
LEAST_OUTPUT_BITS = 16
# The settings that say how to quantize, which a quantized file has settled.
CHOICES = {
    "weights", "bias", "accumulator", "activations", "lut_price",
    "rounding", "overflow", "scaling", "method", "curves",
}  # fmt: skip
PLAIN_ROUNDING_BITS = 13  # From this width on, fitting gains nothing that a sweep could show.
MAX_TABLE_SIZE = 1 << 16


class Blanket(str):
    """A value that a program wrote for many layers at once. It is not refused for a layer that has no use for it."""

    __slots__ = ()


@dataclass(frozen=True)
class Settings:
    """One layer's settings. None means that fxnn decides."""

    input: FormatRequest | None = None
    weights: FormatRequest = FormatRequest(DEFAULT_BITS)  # noqa: RUF009
    bias: FormatRequest | None = None
    accumulator: FormatRequest | None = None
    activations: FormatRequest = FormatRequest(DEFAULT_BITS)  # noqa: RUF009
    rounding: str | None = None
    overflow: str | None = None
    scaling: str = "channel"
    method: str = "compensated"
    lut_price: float = 0.0
    table_size: int | None = None
    curves: str = "exact"
    input_range: tuple[float, float] | None = None
    encoding: str = "auto"
    output: str = "scores"
    pixel_bits: int | None = None
    multipliers: int | str | None = None
    # The keys that were set for this layer or its type, rather than for the whole model.
    specific: frozenset[str] = frozenset()
    own: frozenset[str] = frozenset()  # Those of them that name this very part of a user's layer.

    @property
    def is_fitted(self) -> bool:
        """Whether the weights may be refitted. A format that is spelt out is obeyed to the letter."""
        return self.method == "compensated" and not (
            self.weights.complete or self.weights.float_type or self.weights.system
        )

    @property
    def input_request(self) -> FormatRequest:
        if self.input:
            return self.input
        if self.activations.complete or "activations" in self.specific:
            return self.activations
        return FormatRequest(max(self.activations.width, LEAST_INPUT_BITS))

    @property
    def is_raw(self) -> bool:
        """Whether an input's codes are plain integers, from which its values follow by a scale and an offset."""
        return self.encoding == "raw" or bool(self.pixel_bits)

    @property
    def has_fixed_bias(self) -> bool:
        return bool(self.bias and (self.bias.complete or self.bias.float_type or self.bias.system))


def _format(value: Any, kind: str) -> FormatRequest:
    request = parse_request(value)
    if request.system and request.system[0] != kind:
        raise FxnnError(
            f"{value} does not serve here. Use lv for weights, sv for bias and accumulator, fv for the rest."
        )
    # An fv value is scaled into (-1, 1), as an automatic binary point does too.
    return FormatRequest(request.width, None, True, None, "symmetric") if request.system and kind == "fv" else request


def _operand(value: Any, kind: str = "fv") -> FormatRequest:
    request = _format(value, kind)
    if request.width > MAX_OPERAND_WIDTH:
        raise FxnnError(f"{request.width} bits is past the limit of {MAX_OPERAND_WIDTH} for operands. Use fewer.")
    return request


def _weights(value: Any) -> FormatRequest:
    name = str(value).strip().lower()
    if name.isdecimal() and name.lstrip("0") == "1":  # In two's complement, one bit would hold only -1 and 0.
        name = "binary"
    return FormatRequest(STORED_BITS[name], signed=True, levels=name) if name in STORED_BITS else _operand(value, "lv")


def _or_float(parse: Callable[[Any], FormatRequest], width: int) -> Callable[[Any], FormatRequest]:
    """A float type is emulated in fixed point of the given width."""

    def parse_either(value: Any) -> FormatRequest:
        name = str(value).strip().lower()
        if name in FLOAT_TYPES or small_float(name):
            return FormatRequest(width, signed=True, float_type=name)
        return parse(value)

    return parse_either


def _choice(what: str, *choices: str) -> Callable[[Any], str]:
    def parse(value: Any) -> str:
        word = str(value).strip().lower()
        check_choice(what, word, choices)
        return word

    return parse


def _table_size(value: Any) -> int:
    sizes = {str(1 << bits): 1 << bits for bits in range(2, MAX_TABLE_SIZE.bit_length())}
    if str(value) not in sizes:
        raise FxnnError(f"{value!r} is not a power of two from 4 to {MAX_TABLE_SIZE}. Try 1024.")
    return sizes[str(value)]


def _pixel_bits(value: Any) -> int:
    if str(value).strip() not in map(str, range(8, 17)):
        raise FxnnError(f"{value!r} is not a pixel's width from 8 to 16. Try 8 or 10.")
    return int(value)


def _lut_price(value: Any) -> float:
    try:
        price = float(str(value))
    except ValueError:
        price = math.nan
    if not 0 <= price <= 1:
        raise FxnnError(f"{value!r} is not a number from 0 to 1. Try 1e-6, or run fxnn search --objective luts.")
    return price


def _multipliers(value: Any) -> int | str:
    word = str(value).strip().lower()
    if word != "full" and not (word.isdecimal() and len(word) < 10 and int(word)):
        raise FxnnError(f"{value!r} is neither a whole number from 1 up, nor `full`. A whole design can also be `fit`.")
    return word if word == "full" else int(word)


def _input_range(value: Any) -> tuple[float, float]:
    try:
        low, high = map(float, value.split("..") if isinstance(value, str) else value)
    except (TypeError, ValueError, OverflowError):
        low = high = math.nan
    if not -1e30 < low < high < 1e30:
        raise FxnnError(f"{value!r} is not a range. Give the least and the greatest input, as in 0..255.")
    return low, high


PARSERS: dict[str, Callable[[Any], Any]] = {
    "input": _operand,
    "weights": _or_float(_weights, MAX_OPERAND_WIDTH),
    "bias": _or_float(partial(_format, kind="sv"), MAX_WIDTH),
    "accumulator": partial(_format, kind="sv"),
    "activations": _operand,
    "rounding": _choice("rounding", *ROUNDINGS),
    "overflow": _choice("overflow rule", *OVERFLOWS),
    "scaling": _choice("scaling", "channel", "tensor", "multiplier"),
    "method": _choice("method", "compensated", "nearest"),
    "lut_price": _lut_price,
    "table_size": _table_size,
    "curves": _choice("kind of curves", "exact", "shift-add"),
    "input_range": _input_range,
    "encoding": _choice("encoding", "shared", "features", "raw"),
    "output": _choice("output", "scores", "logits", "class"),
    "pixel_bits": _pixel_bits,
    "multipliers": _multipliers,
}


HELP = {
    "input": "auto: as activations, but at least 8 bits",
    "weights": "auto: 8 bits, more where needed; a format, binary, ternary, odd2, lv20 or a float type",
    "bias": "auto: at the accumulator's binary point",
    "accumulator": "auto: exact, so that it cannot overflow",
    "activations": "auto: 8 bits, more where needed; the last layer's outputs get at least 16",
    "rounding": "auto: half_up; half_even where a format is spelt out",
    "overflow": "auto: saturate; or wrap, symmetric, zero",
    "scaling": "a power of two for each channel or tensor, or a 4-bit multiplier too",
    "method": "compensated, which needs data, or nearest",
    "lut_price": "output noise to accept for each LUT saved, like 1e-6",
    "table_size": "entries in an activation's table",
    "curves": "exact, or shift-add: S stands in for sigmoid and tanh",
    "input_range": "like 0..255; every layer holds the inputs within it",
    "encoding": "auto; shared; features: a scale for each; raw: the file's integers",
    "output": "scores, logits or class",
    "pixel_bits": "like 8; images go in and come out as plain pixels",
    "multipliers": "in each layer's hardware: a number, or full",
}


def is_auto(value: Any) -> bool:
    return value is None or str(value).strip().lower() == "auto"


def parse_setting(key: str, value: Any) -> Any:
    """`auto` takes back what a less specific scope set."""
    parts = value if key == "input_range" and isinstance(value, list | tuple) else [value]
    if any(isinstance(part, list | tuple | dict) for part in parts):
        raise FxnnError(f"it takes one value, not a list or entries: {HELP[key]}.")
    if is_auto(value) or str(value).strip().lower() == "exact":
        return getattr(Settings(), key)
    return PARSERS[key](value)
