"""Reads a format in our notation, or in those of Vitis HLS, VHDL, Simulink, fxpmath and DSP manuals."""

import re
from dataclasses import dataclass, replace
from typing import Any

from fxnn._support.diagnostics import note
from fxnn._support.errors import FxnnError, located, suggestion, warn
from fxnn.formats.fixed import AP_ROUNDINGS, OVERFLOWS, ROUNDINGS, AlwaysZero, Fixed
from fxnn.formats.sign_magnitude import SignMagnitude
from fxnn.formats.small_float import SmallFloat
from fxnn.formats.symmetric import SYMMETRIC, Codebook

_AP_OVERFLOWS = {"wrap": "wrap", "sat": "saturate", "sat_sym": "symmetric", "sat_zero": "zero"}
FLOAT_TYPES = ("float16", "float32")
_NUMBER = r"([+-]?[0-9]{1,6})"


@dataclass(frozen=True)
class FormatRequest:
    """What a user wrote of a format. None leaves that part to the quantizer."""

    width: int
    frac_bits: int | None = None
    signed: bool | None = None
    rounding: str | None = None
    overflow: str | None = None
    float_type: str | None = None  # Parameters are rounded to this, and exported in it.
    system: tuple[str, int | None] | None = None  # A kind of shift-add format, with any fraction bits given.
    levels: str | None = None  # One of the symmetric kinds. The width is then what a memory takes.

    @property
    def sign_magnitude(self) -> SignMagnitude | None:
        return SignMagnitude.of(self.system[0], self.width, self.system[1]) if self.system else None

    @property
    def complete(self) -> bool:
        return self.frac_bits is not None

    def codebook(self, signed: bool) -> Codebook:
        format = self.resolve(signed=signed)
        return SYMMETRIC[self.levels] if self.levels else Codebook(format.min_code, format.max_code)

    def with_default_rules(self, rounding: str | None, overflow: str | None) -> "FormatRequest":
        return replace(self, rounding=self.rounding or rounding, overflow=self.overflow or overflow)

    def resolve(self, frac_bits: int = 0, signed: bool = True) -> Fixed:
        """The format, with the arguments standing in for what was left open."""
        return Fixed(
            self.width,
            frac_bits if self.frac_bits is None else self.frac_bits,
            signed if self.signed is None else self.signed,
            self.rounding or "half_even",
            self.overflow or "saturate",
        )


def parse_format(text: object) -> Any:
    """Reads a number format from its name, and returns a `Fixed`, a `SignMagnitude` or a `SmallFloat`.

    Args:
        text: A name such as `s16/10`, `u8/8:floor:wrap`, `ap_fixed<8,4>`, `Q4.4`, `lv20`, `sv24/14` or `e7m16`.

    Example:
        >>> str(parse_format("ap_fixed<8,3,AP_RND,AP_SAT>"))
        's8/5:half_up'
    """
    if small := small_float(text):
        return small
    request = _parse(text)
    if request.system:
        return parse_request(text).sign_magnitude
    if (request.width, request.signed, request.overflow) == (1, True, "symmetric") and "<" in str(text):
        warn(note("always-zero", f"The format {text} holds only 0."))
        return AlwaysZero(1, request.frac_bits or 0, True, str(request.rounding), "symmetric")
    if not request.complete:
        example = f"s{request.width}/{request.width // 2}"
        raise FxnnError(f"format {text!r}: the binary point is missing. Add the fraction bits, as in {example}.")
    return parse_request(text).resolve()


def small_float(text: object) -> SmallFloat | None:
    match = re.fullmatch(r"e([0-9]{1,2})m([0-9]{1,2})", str(text).strip().lower())
    return SmallFloat(int(match[1]), int(match[2])) if match else None


def parse_request(text: object) -> FormatRequest:
    """Like parse_format, but `s8`, `u8` and `8` are allowed too."""
    request = _parse(text)
    with located(f"format {str(text)!r}"):
        if request.sign_magnitude and (request.rounding or request.overflow):
            raise FxnnError("it always rounds to nearest and saturates. Leave out the rules.")
        request.resolve(signed=False)
    return request


def _parse(text: object) -> FormatRequest:
    if isinstance(text, Fixed):
        return FormatRequest(text.width, text.frac_bits, text.signed, text.rounding, text.overflow)
    with located(f"format {str(text)[:80]!r}"):
        if len(str(text)) > 200:
            raise FxnnError("it is longer than 200 characters. Write it like s16/10.")
        # Spaces mean nothing, except that they must not join two numbers into one.
        squeezed = re.sub(r"(?<![0-9\s])\s+|\s+(?![0-9\s])", "", str(text).strip().lower().replace("−", "-"))
        head, *rules = squeezed.split(":")
        request = _parse_notation(head)
        for rule in rules:
            if rule not in ROUNDINGS + OVERFLOWS:
                raise FxnnError(f"unknown rule {rule!r}. {suggestion(rule, ROUNDINGS + OVERFLOWS)}")
            request = replace(request, rounding=rule) if rule in ROUNDINGS else replace(request, overflow=rule)
        if len(rules) > 1 + (len({rule in ROUNDINGS for rule in rules}) == 2):
            raise FxnnError("it has two rules of one kind. Give one rounding and one overflow rule.")
        return request


def _parse_notation(text: str) -> FormatRequest:
    if text in SYMMETRIC:
        raise FxnnError(f"only weights can be {text}. Give a width, or a format like s16/10.")
    if match := re.fullmatch(r"([su])?([0-9]{1,6})", text):
        return FormatRequest(int(match[2]), signed=match[1] == "s" if match[1] else None)
    if match := re.fullmatch(r"([fls]v)([0-9]{1,6})(?:/([0-9]{1,6}))?", text):
        return FormatRequest(int(match[2]), system=(match[1], int(match[3]) if match[3] else None))
    if match := re.fullmatch(rf"(?:fxp-)?([su]){_NUMBER}/{_NUMBER}", text):
        return FormatRequest(int(match[2]), int(match[3]), match[1] == "s")
    if match := re.fullmatch(rf"(?:ap_)?(u?)fixed<{_NUMBER},{_NUMBER}((?:,\w+)*)>", text):
        width, int_bits = int(match[2]), int(match[3])
        return FormatRequest(width, width - int_bits, not match[1], *_ap_rules(match[4].split(",")[1:]))
    if match := re.fullmatch(rf"(?:ap_)?(u?)int<{_NUMBER}>", text):
        return FormatRequest(int(match[2]), 0, not match[1], *_ap_rules([]))
    if match := re.fullmatch(rf"([su])fixed\({_NUMBER}downto{_NUMBER}\)", text):
        return FormatRequest(int(match[2]) - int(match[3]) + 1, -int(match[3]), match[1] == "s")
    if match := re.fullmatch(rf"fixdt\(([01]),{_NUMBER},{_NUMBER}\)", text):
        return FormatRequest(int(match[2]), int(match[3]), match[1] == "1")
    if match := re.fullmatch(r"(u?)int([0-9]{1,6})(?:_t)?", text):
        return FormatRequest(int(match[2]), 0, not match[1])
    if match := re.fullmatch(r"(u?)q(?:([0-9]{1,6})\.)?([0-9]{1,6})", text):
        signed, frac_bits = not match[1], int(match[3])
        int_bits = int(match[2] or signed)
        if signed and int_bits == 0:
            raise FxnnError(
                f"it is ambiguous. Write s{frac_bits + 1}/{frac_bits} if the sign bit comes on top of the "
                f"{frac_bits}, or s{frac_bits}/{frac_bits} if it is one of them."
            )
        return FormatRequest(int_bits + frac_bits, frac_bits, signed)
    raise FxnnError(
        "not a notation that fxnn knows. Write s16/10 for signed, 16 bits in all, 10 of them fraction; "
        "u8/8, ap_fixed<16,6>, Q6.10 and sfixed(5 downto -10) work too."
    )


def _ap_rules(arguments: list[str]) -> tuple[str, str]:
    words = [word.removeprefix("ap_") for word in arguments]
    rounding, overflow, *rest = words + ["trn", "wrap"][len(words) :]
    for word, known in ((rounding, AP_ROUNDINGS), (overflow, _AP_OVERFLOWS)):
        if word not in known:
            names = [f"AP_{name.upper()}" for name in known]
            raise FxnnError(f"AP_{word.upper()} is not supported here. Use one of {', '.join(names)}.")
    if rest not in ([], ["0"]):
        raise FxnnError("saturation bits are not supported. Leave out the fifth argument.")
    return AP_ROUNDINGS[rounding], _AP_OVERFLOWS[overflow]
