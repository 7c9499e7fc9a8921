"""What fxnn has to say of a result, as data. The command and the library each put it in their own words."""

import shlex
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

NOTE, DOUBT, RUIN = "note", "doubt", "ruin"


class Option(NamedTuple):
    """What a remedy asks for: a flag of the command, and an argument in Python."""

    name: str
    value: str | float | None = None


def as_flag(option: Option) -> str:
    """
    >>> as_flag(Option("input_range", "0..1"))
    '--input-range 0..1'
    """
    flag = "--" + option.name.replace("_", "-")
    return flag if option.value is None or option.value is True else f"{flag} {shlex.quote(str(option.value))}"


def as_argument(option: Option) -> str:
    """
    >>> as_argument(Option("input_range", "0..1"))
    "input_range='0..1'"
    """
    name = "x" if option.name == "data" else option.name
    if option.value is None:
        return f"`{name}`"
    is_fraction = name in ("scale", "offset")  # Such as 1/255, which Python works out itself.
    return f"{name}={option.value if is_fraction else repr(option.value)}"


@dataclass(frozen=True)
class Diagnostic:
    """A warning as data. Programs go by its `code` and its `severity`, and `str` gives its words.

    Attributes:
        code: A short name, such as "outliers".
        severity: "note" for a right result that may surprise, "doubt" for one that may be unfit for use, and "ruin" for
            one that the commands refuse to write.
        cause: What is the matter.
        remedy: What to do about it. Each `{}` stands for one of the `options`.
        layer: The layer that it concerns.
        file: The user's file that it concerns. A saved network does not keep this.
    """

    code: str
    severity: str
    cause: str
    remedy: str = ""
    options: tuple[Option, ...] = ()
    layer: str | None = None
    file: str | None = None

    def __str__(self) -> str:
        return self.text(as_argument)

    def text(self, spelt: Callable[[Option], str]) -> str:
        """Returns its sentences, with each option written by the function `spelt`."""
        place = f"{self.file}: " if self.file else ""
        return f"{place}{self.cause} {self._remedy(spelt)}".rstrip()

    def _remedy(self, spelt: Callable[[Option], str]) -> str:
        return self.remedy.format(*(spelt(Option(*each)) for each in self.options)) if self.options else self.remedy

    def to_dict(self) -> dict[str, Any]:
        """Returns plain values, as `--json` prints them."""
        return vars(self) | {"remedy": self._remedy(as_flag), "options": dict(self.options)}


def note(code: str, cause: str, remedy: str = "", *options: Option, **place: str | None) -> Diagnostic:
    return Diagnostic(code, NOTE, cause, remedy, options, **place)


def doubt(code: str, cause: str, remedy: str = "", *options: Option, **place: str | None) -> Diagnostic:
    return Diagnostic(code, DOUBT, cause, remedy, options, **place)


def ruin(code: str, cause: str, remedy: str = "", *options: Option, **place: str | None) -> Diagnostic:
    return Diagnostic(code, RUIN, cause, remedy, options, **place)
