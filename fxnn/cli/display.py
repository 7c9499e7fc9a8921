"""What commands print: results on standard output, progress on standard error."""

import json
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import click

from fxnn._support.progress import QUICK_SECONDS, note_step, reporting


def printable(text: str) -> str:
    """Names come from files, and must not send control codes to the terminal."""
    return "".join(letter if letter.isprintable() or letter == "\n" else "?" for letter in text)


def say(text: str = "") -> None:
    click.echo(printable(text))


def print_json(document: dict[str, Any]) -> None:
    click.echo(json.dumps(document, indent=2))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], text_columns: int = 0) -> None:
    """The first columns hold text, and the rest numbers. Nothing is ever cut to fit the terminal."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for index, title in enumerate(header):
        table.add_column(title, justify="left" if index < text_columns else "right")
    for row in rows:
        table.add_row(*(Text(printable(str(cell)).replace("\n", " ")) for cell in row))
    Console(width=1000).print(table)


@contextmanager
def counting(label: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yields a function that is told how many more are done. The bar shows on a terminal alone."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    bar = Progress(*columns, console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty())
    with bar, reporting(label, is_shown=False):
        task = bar.add_task(label, total=total)
        yield lambda count: bar.advance(task, count)


@contextmanager
def progress(label: str, total: int | None) -> Iterator[Callable[[str], None]]:
    """Yields a function to call after each step: a bar on a terminal, and otherwise a line a step."""
    if not sys.stderr.isatty():
        yield steps_on_stderr(label)
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar, reporting(label, is_shown=False):
        task = bar.add_task(label, total=total)
        yield lambda step: bar.update(task, advance=1, description=escape(printable(f"{label}: {step}")))


def steps_on_stderr(label: str) -> Callable[[str], None]:
    """Returns a function that prints a line for a step, unless a terminal shows the library's own progress."""

    def tell(step: str) -> None:
        if not sys.stderr.isatty():
            click.echo(printable(f"{label}: {step}"), err=True)

    return tell


@contextmanager
def shares(label: str) -> Iterator[Callable[[str, float], None]]:
    """Yields a function that is told a job's name and the share of it that is done. Quick work prints nothing."""
    start = time.monotonic()

    def tell(name: str, share: float) -> None:
        if sys.stderr.isatty():
            note_step(printable(f"{label}: {name}, {share:.0%}"))
        elif time.monotonic() - start > QUICK_SECONDS:
            click.echo(printable(f"{label}: {name}, {share:.0%}"), err=True)

    yield tell
