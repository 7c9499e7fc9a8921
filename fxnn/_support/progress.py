"""One line that says how far a long call has come, in a terminal or a notebook. Quick calls show nothing."""

import os
import sys
import threading
import time
from collections.abc import Iterable, Iterator, Sized
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

QUICK_SECONDS = 2.0
_REFRESH_SECONDS = 0.25
_WIDTH = 78
_T = TypeVar("_T")


class _Line(threading.Thread):
    """It has a thread of its own, so that the seconds run on within a long step."""

    def __init__(self, title: str) -> None:
        super().__init__(daemon=True)
        self.title, self.stream = title, sys.stderr
        self.steps: dict[object, str] = {}  # Of the loops under way, the outermost first.
        self.is_over = threading.Event()

    def run(self) -> None:
        start = time.monotonic()
        if self.is_over.wait(QUICK_SECONDS):
            return
        while not self.is_over.is_set():
            self._show(", ".join([f"{self.title} for {time.monotonic() - start:.0f} s", *self.steps.copy().values()]))
            self.is_over.wait(_REFRESH_SECONDS)
        self._show("")

    def _show(self, text: str) -> None:
        """The cursor goes back to the start, so that a warning takes the line's place."""
        print(f"{text[:_WIDTH]:{_WIDTH}}", end="\r", file=self.stream, flush=True)


_LINE: ContextVar[_Line | None] = ContextVar("line", default=None)


@contextmanager
def reporting(title: str, is_shown: bool = True) -> Iterator[None]:
    """Around a call that may take long, or as its decorator. Within another, only that one has a line."""
    if _LINE.get():
        yield
        return
    line = _Line(title)
    token = _LINE.set(line)
    if is_shown and _is_watched():
        line.start()
    try:
        yield
    finally:
        _LINE.reset(token)
        line.is_over.set()
        if line.is_alive():
            line.join()


def tracked(items: Iterable[_T], step: str, total: int | None = None) -> Iterator[_T]:
    """Yields the items, and counts them on the line."""
    steps, key = line.steps if (line := _LINE.get()) else {}, object()
    total = len(items) if total is None and isinstance(items, Sized) else total
    try:
        for number, item in enumerate(items, start=1):
            steps[key] = f"{step} {number:,}" + (f" of {total:,}" if total else "")
            yield item
    finally:
        steps.pop(key, None)


def note_step(step: str) -> None:
    """Says what is under way, until the next such note."""
    if line := _LINE.get():
        line.steps[note_step] = step


def _is_watched() -> bool:
    is_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    return os.environ.get("FXNN_PROGRESS") != "0" and (is_notebook or bool(sys.stderr and sys.stderr.isatty()))
