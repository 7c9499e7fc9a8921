"""What commands print: results on standard output, progress on standard error."""

import json
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import click

from fxnn._support.progress import QUICK_SECONDS, note_step, reporting

_TABLE_WIDTH = 100


def printable(text: str) -> str:
    """Names come from files, and must not send control codes to the terminal."""
    return "".join(letter if letter.isprintable() or letter == "\n" else "?" for letter in text)


def say(text: str = "") -> None:
    click.echo(printable(text))


def print_json(document: dict[str, Any]) -> None:
    click.echo(json.dumps(document, indent=2))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], text_columns: int = 0, keys: int = 1) -> None:
    """The first columns hold text, and the rest numbers. Nothing is cut to fit 100 columns.

    A wider table first gets its titles on two lines. Then it is printed in parts, each of which repeats the `keys`.
    """
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    cells = [[printable(str(cell)).replace("\n", " ") for cell in row] for row in rows]
    columns = list(zip(header, *cells))
    if _width(columns) > _TABLE_WIDTH:
        columns = [(_on_two_lines(title), *column) for title, *column in columns]
    for number, part in enumerate(_parts(columns, keys)):
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
        for index in part:
            is_text = index < text_columns
            table.add_column(
                columns[index][0], justify="left" if is_text else "right", no_wrap=not is_text, overflow="fold"
            )
        for row in cells:
            table.add_row(*(Text(row[index]) for index in part))
        if number:
            say()
        Console(width=_TABLE_WIDTH).print(table)


def _width(columns: Sequence[Sequence[str]]) -> int:
    widths = [max(map(len, "\n".join(column).split("\n"))) for column in columns]
    return sum(widths) + 2 * (len(widths) - 1)


def _on_two_lines(title: str) -> str:
    breaks = [f"{title[:index]}\n{title[index + 1 :]}" for index, letter in enumerate(title) if letter == " "]
    return min(breaks, key=lambda lines: _width([[lines]]), default=title)


def _parts(columns: Sequence[Sequence[str]], keys: int) -> list[list[int]]:
    """The indices of each part's columns. A later part with only empty cells is left out."""
    parts = [list(range(min(keys + 1, len(columns))))]
    for index in range(keys + 1, len(columns)):
        if _width([columns[each] for each in (*parts[-1], index)]) > _TABLE_WIDTH:
            parts.append(list(range(keys)))
        parts[-1].append(index)
    return parts[:1] + [part for part in parts[1:] if any(any(columns[index][1:]) for index in part[keys:])]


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
