"""The one exception that users catch, and helpers for its messages."""

import difflib
import traceback
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from fxnn._support.diagnostics import NOTE, Diagnostic, as_flag

_WRONG_FORM = (AssertionError, AttributeError, IndexError, TypeError)


class FxnnError(Exception):
    """An error that a user can cause and correct. Its message names the place, the cause and the remedy."""


class CheckError(FxnnError):
    """The input was fine, but what was asked to hold does not."""


class Damaged(ValueError):
    """What one of fxnn's own parsers found wrong with a file. `reading` adds the place and the remedy."""


class FxnnWarning(UserWarning):
    """Something that the user should know of a result."""

    @property
    def diagnostic(self) -> Diagnostic:
        """Returns the warning as a `Diagnostic`."""
        diagnostic: Diagnostic = self.args[0]
        return diagnostic


class Doubt(FxnnWarning):
    """The result may be unfit for use. With --strict, a command that raises one fails."""


def warn(*diagnostics: Diagnostic) -> None:
    for diagnostic in diagnostics:
        warnings.warn((FxnnWarning if diagnostic.severity == NOTE else Doubt)(diagnostic), stacklevel=3)


def for_the_command(raised: BaseException | str) -> str:
    """The words of an error or a warning. Where it holds a diagnostic, its options are flags."""
    held = next(iter(getattr(raised, "args", ())), None)
    return held.text(as_flag) if isinstance(held, Diagnostic) else str(raised)


@contextmanager
def located(place: object) -> Iterator[None]:
    """Puts a file's or layer's name in front of the errors raised inside."""
    try:
        yield
    except FxnnError as error:
        (held,) = error.args
        if isinstance(held, Diagnostic):
            error.args = (replace(held, file=f"{place}: {held.file}" if held.file else str(place)),)
        else:
            error.args = (f"{place}: {held}",)
        raise


@contextmanager
def reading(place: object, what: str, remedy: str) -> Iterator[None]:
    """Reports whatever a damaged file makes a parser raise, which no parser documents in full."""
    with located(place):
        try:
            yield
        except FxnnError:
            raise
        except FileNotFoundError as error:
            raise FxnnError("no such file. Check the path.") from error
        except PermissionError as error:
            raise FxnnError("no permission to read it. Check the file's access rights.") from error
        except Exception as error:
            if _is_from_own_code(error):
                raise FxnnError(
                    f"fxnn cannot follow what it holds as {what}. If the program that saved it can open it, "
                    "that is a fault of fxnn's: please report it."
                ) from error
            raise FxnnError(f"cannot be read as {what} ({_cause_of(error)[:200].strip()}). {remedy}") from error


def _cause_of(error: Exception) -> str:
    if isinstance(error, _WRONG_FORM):
        return "a part of it has another form than it should"
    if isinstance(error, KeyError):
        return f"it lacks {error}"
    return str(error) or type(error).__name__


def _is_from_own_code(error: Exception) -> bool:
    """Or from numpy on its behalf, and not from a parser. The text of such an error means nothing to a user."""
    modules = [str(frame.f_globals.get("__name__")) for frame, _ in traceback.walk_tb(error.__traceback__)]
    last = next(name for name in reversed(modules) if not name.startswith("numpy._core"))
    is_plain = isinstance(error, (*_WRONG_FORM, KeyError, ArithmeticError)) or type(error) is ValueError
    return is_plain and last.startswith(("fxnn.readers", "fxnn.model", "fxnn.data", "fxnn._support.geometry"))


def suggestion(word: object, choices: Iterable[str]) -> str:
    """A sentence that leads from a misspelt word to the right one."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    close = difflib.get_close_matches(str(word).lower()[:100], by_lower_case, n=1)
    if close:
        return f"Did you mean {by_lower_case[close[0]]!r}?"
    names = list(by_lower_case.values())
    return f"Choose from: {', '.join(names[:20])}{', ...' if len(names) > 20 else '.'}"


def first_few(items: Iterable[object], most: int = 3) -> str:
    """
    >>> first_few("abcde")
    'a, b, c and 2 more'
    """
    texts = list(map(str, items))
    return ", ".join(texts[:most]) + (f" and {len(texts) - most} more" if len(texts) > most else "")


def check_count(what: str, value: Any, low: int, high: int) -> None:
    if isinstance(value, bool) or not hasattr(value, "__index__") or not low <= value <= high:
        raise FxnnError(f"{what} is a whole number from {low} to {high:,}, not {value!r}.")


def check_choice(what: str, word: object, choices: Iterable[str]) -> None:
    choices = list(choices)
    if not isinstance(word, str) or word not in choices:
        raise FxnnError(f"unknown {what} {word!r}. {suggestion(word, choices)}")
