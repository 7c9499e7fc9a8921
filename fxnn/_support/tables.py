"""Tables of text, for the terminal, the report and a notebook."""

import html
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple


class Table(NamedTuple):
    header: list[str]
    rows: list[list[str]]
    text_columns: int  # The first ones. The rest hold numbers.

    @classmethod
    def of(cls, items: Sequence[Any], columns: Mapping[str, Callable[[Any], Any]], text_columns: int) -> "Table":
        """A row for each item. It leaves out the columns that are empty in every row."""
        cells = {title: [cell(item) or "" for item in items] for title, cell in columns.items()}
        kept = {title: column for title, column in cells.items() if any(column)}
        texts = sum(title in kept for title in list(columns)[:text_columns])
        return cls(list(kept), [list(row) for row in zip(*kept.values())], texts)


def shown(value: float | None, pattern: str) -> str:
    return "" if value is None else format(value, pattern)


def as_html(parts: Iterable[Table | str | None]) -> str:
    """Tables and paragraphs. Names come from users' files, so all text is escaped."""
    return "\n".join(_table(part) if isinstance(part, Table) else f"<p>{_text(part)}</p>" for part in parts if part)


def _table(table: Table) -> str:
    def row(cells: list[str], tag: str) -> str:
        sides = ["left"] * table.text_columns + ["right"] * len(cells)
        tagged = (f'<{tag} style="text-align: {side}">{_text(cell)}</{tag}>' for cell, side in zip(cells, sides))
        return f"<tr>{''.join(tagged)}</tr>"

    return "\n".join(["<table>", row(table.header, "th"), *(row(cells, "td") for cells in table.rows), "</table>"])


def _text(text: str) -> str:
    """A notebook would typeset what stands between two dollar signs, unless they are in separate elements."""
    return html.escape(text).replace("$", "<span>$</span>")
