"""Splits a CSV or TSV file, or other rows of cells, into a header and columns of numbers or text."""

import csv
import io
import itertools
import re
from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import mode

import numpy as np

from fxnn._support.errors import FxnnError
from fxnn._support.files import unpacked

_LINES_TO_LOOK_AT = 100
_NUMBER = re.compile(r"[+−-]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][+−-]?[0-9]+)?|[+-]?(nan|inf)", re.IGNORECASE)
_GROUPED = re.compile(r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}")
_TOTALS = re.compile(r"((grand )?totals?|sum|mean|average):?", re.IGNORECASE)
_TRUTHS = {"true": "1", "false": "0"}
LABEL_HEADERS = ("label", "labels", "target", "targets", "class", "classes", "y_true", "gt", "ground_truth")
MISSING = ("", "?", "na", "n/a", "#n/a", "null", "none", "nan", "-")


@dataclass(frozen=True, eq=False)
class Cells:
    header: list[str] | None
    numbers: np.ndarray  # NaN where a cell holds no number.
    text: dict[int, dict[int, str]]  # Those cells, by column and row.
    lines: list[int]

    def name(self, column: int) -> str:
        return repr(self.header[column]) if self.header and self.header[column] else str(column)

    def names(self, columns: Iterable[int]) -> tuple[str, ...]:
        return tuple(self.header[column] for column in columns) if self.header else ()

    def is_text(self, column: int) -> bool:
        words = sum(cell.lower() not in MISSING for cell in self.text.get(column, {}).values())
        return words > len(self.lines) / 2

    def is_empty(self, column: int) -> bool:
        """But for a few remarks."""
        cells = self.text.get(column, {})
        is_label = bool(self.header and self.header[column].lower() in LABEL_HEADERS)
        return len(cells) == len(self.lines) and sum(map(bool, cells.values())) <= len(cells) / 4 * (not is_label)


def read_text_cells(path: Path) -> Cells:
    with io.TextIOWrapper(unpacked(path), encoding="utf-8-sig", errors="backslashreplace", newline="") as file:
        head = list(itertools.islice(filter(_has_content, file), _LINES_TO_LOOK_AT))
        separator = _separator(head)
        first_rows = [row for _, row in _rows(head, separator)]
        file.seek(0)
        return _cells(first_rows, _rows(file, separator), unusual_mark="." if separator == ";" else ",")


def cells_of_rows(rows: Iterator[tuple[int, list[str]]]) -> Cells:
    """For a sheet, whose rows come with their numbers. Those may end early, and the table may start in any column."""
    head = list(itertools.islice(rows, _LINES_TO_LOOK_AT))
    margin = min(next(index for index, cell in enumerate(row) if cell.strip()) for _, row in head)
    width = max(len(row) for _, row in head)

    def filled(row: list[str]) -> list[str]:
        return (row + [""] * (width - len(row)))[0 if any(row[:margin]) else margin :]

    every = ((number, filled(row)) for number, row in itertools.chain(head, rows))
    return _cells([filled(row) for _, row in head], every, unusual_mark=",")


def _cells(first_rows: list[list[str]], rows: Iterable[tuple[int, list[str]]], unusual_mark: str) -> Cells:
    if not first_rows:
        raise FxnnError("it has no rows. Give one sample on each line.")
    skipped, header = _start_of_data(first_rows)
    width = max(mode(map(_filled_length, first_rows[skipped:])), len(header or ()))
    return _without_totals(_parsed(itertools.islice(rows, skipped, None), header, width, unusual_mark))


def number_in(cell: str) -> float:
    """NaN if it holds none."""
    cell = _TRUTHS.get(cell.lower(), cell)
    return float(cell.replace(",", ".").replace("−", "-")) if _NUMBER.fullmatch(cell) else np.nan


def _has_content(line: str) -> bool:
    return bool(line.strip(' \t\r\n,;|"\x1a\xa0')) and not line.lower().startswith("sep=")


def _rows(lines: Iterable[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    cleaned = (line if _has_content(line) else "" for line in lines)
    reader = csv.reader(
        map(str.strip, cleaned) if separator == " " else cleaned, delimiter=separator, skipinitialspace=True
    )
    return ((reader.line_num, row) for row in reader if row)


def _separator(lines: list[str]) -> str:
    """The comma comes after the others, since it may be a decimal mark."""
    body = lines[len(lines) // 2 :]
    for separator in "\t;|, ":
        rows = [row for _, row in _rows(body, separator)]
        split = sum(_filled_length(row) > 1 and _count_numbers(row) > 0 for row in rows)
        if split > len(rows) / 2:
            return separator
    return max(",;\t|", key=lambda separator: min((line.count(separator) for line in body), default=0))


def _count_numbers(row: list[str]) -> int:
    return sum(bool(_NUMBER.fullmatch(cell)) or cell.lower() in _TRUTHS for cell in map(str.strip, row))


def _filled_length(row: list[str]) -> int:
    return max((index + 1 for index, cell in enumerate(row) if cell.strip()), default=0)


def _start_of_data(rows: list[list[str]]) -> tuple[int, list[str] | None]:
    """How many rows of title and header to skip, and the header."""
    numbers = max(map(_count_numbers, rows[len(rows) // 2 :]))
    length = mode(map(_filled_length, rows[len(rows) // 2 :]))
    start = next(i for i, row in enumerate(rows) if _count_numbers(row) > numbers / 2 or not numbers)
    while _filled_length(rows[start]) <= length / 2 and start + 1 < len(rows):
        start += 1
    # A first sample with some bad cells is still a sample, and gets its own message.
    while start and _is_sample(rows[start - 1], rows[start:], length):
        start -= 1
    first, rest = rows[start], rows[start + 1 :]
    if _is_header_with_numbers([cell.strip() for cell in first], rest) if numbers else _is_header_of_words(first, rest):
        start += 1
    if start and _lacks_first_name(rows[start - 1], rows[start:], length):
        return start, ["", *(cell.strip() for cell in rows[start - 1])]
    full = [[cell.strip() for cell in row[: _filled_length(row)]] for row in rows[:start]]
    full = [row for row in full if len(row) >= length]
    if len(full) > 1 and _holds_units(full[-1]):
        full.pop()
    return start, full[-1] if full else None


def _holds_units(row: list[str]) -> bool:
    """Unlike names, units repeat, or stand in brackets."""
    cells = [cell for cell in row if cell]
    return len(set(cells)) < len(cells) or all(cell[0] in "([" for cell in cells)


def _lacks_first_name(header: list[str], rows: list[list[str]], length: int) -> bool:
    """R's write.table puts each row's name first, and has no heading for those."""
    names = [row[0] for row in rows]
    are_names = len(set(names)) == len(names) and not any(
        _NUMBER.fullmatch(name) and not name.isdigit() for name in names
    )
    return are_names and len(header) == _filled_length(header) == length - 1 and all(" " not in cell for cell in header)


def _is_sample(row: list[str], rest: list[list[str]], length: int) -> bool:
    # No column is called "?", though one may be called "na".
    if (_count_numbers(row) or "?" in map(str.strip, row)) and _filled_length(row) == length:
        return True
    # With its numbers missing, it is known by words that come again.
    cells = [(index, cell) for index, cell in enumerate(row) if cell.strip()]
    known = [
        cell.strip().lower() in MISSING or any(r != row and r[i : i + 1] == [cell] for r in rest) for i, cell in cells
    ]
    return len(row) >= length and sum(known) > len(known) / 2


def _is_header_of_words(first: list[str], rest: list[list[str]]) -> bool:
    """Above columns of categories, a header is the row none of whose words comes again."""
    again = any(row[i : i + 1] == [word] for i, word in enumerate(first) for row in rest)
    return len(first) > 1 and bool(rest) and not again


def _is_header_with_numbers(first: list[str], rest: list[list[str]]) -> bool:
    """Such as `400,410,420,target`, or the `0,1,2` that pandas gives unnamed columns."""
    words = {index: cell for index, cell in enumerate(first[: _filled_length(first)]) if not _count_numbers([cell])}
    if not rest or any(row[i : i + 1] == [word] for i, word in words.items() for row in rest):
        return False
    numbers = [cell for cell in first if _NUMBER.fullmatch(cell)]
    unlike_the_rest = len(numbers) > 2 or words.get(0) == "" or all(map(_has_fraction, rest))
    counts_up = bool(numbers) and numbers == list(map(str, range(len(numbers))))
    return (counts_up and unlike_the_rest) or any(word.lower() in LABEL_HEADERS for word in words.values())


def _has_fraction(row: list[str]) -> bool:
    return any(re.search("[.,]", cell) and _NUMBER.fullmatch(cell.strip()) for cell in row)


def _parsed(rows: Iterable[tuple[int, list[str]]], header: list[str] | None, width: int, unusual_mark: str) -> Cells:
    """Either mark is a decimal point. The unusual one could group thousands, so it must be the only one, and sure."""
    numbers, lines = array("d"), list[int]()
    text: dict[int, dict[int, str]] = {}
    first_with: dict[str, tuple[int, str]] = {}
    surely_decimal: set[str] = set()
    for line, row in rows:
        is_comment = row[0].startswith("#") and (_filled_length(row) < width or row[0].strip("#")[:1].isspace())
        if is_comment or (header and [cell.strip() for cell in row[:width]] == header):
            continue
        if len(row) < width or any(map(str.strip, row[width:])):
            raise FxnnError(f"line {line} has {len(row)} values where the others have {width}. Mend or remove it.")
        joined = "".join(row)
        for mark in (mark for mark in ".," if mark in joined and mark not in surely_decimal):
            for cell in (cell.strip() for cell in row if mark in cell and _NUMBER.fullmatch(cell.strip())):
                first_with.setdefault(mark, (line, cell))
                if not _GROUPED.fullmatch(cell):
                    surely_decimal.add(mark)
        try:
            if "_" in joined:  # Python would read 1_0 as 10.
                raise ValueError
            numbers.fromlist(list(map(float, row[:width])))
        except ValueError:
            for column, cell in enumerate(map(str.strip, row[:width])):
                numbers.append(number_in(cell))
                if not _count_numbers([cell]):
                    text.setdefault(column, {})[len(lines)] = cell
        lines.append(line)
    if unusual_mark in first_with and (len(first_with) > 1 or not surely_decimal):
        line, cell = first_with[unusual_mark]
        raise FxnnError(
            f"line {line}: in {cell!r}, {unusual_mark!r} could mark decimals or thousands. "
            "Save the numbers with one kind of decimal mark and no thousands separator."
        )
    return Cells(header, np.frombuffer(numbers).reshape(-1, width), text, lines)


def _without_totals(cells: Cells) -> Cells:
    """A spreadsheet may end in a row of sums or means. A class can be called "average" too, but has other numbers."""
    last = len(cells.lines) - 1
    titled = [column for column, words in cells.text.items() if _TOTALS.fullmatch(words.get(last, ""))]
    if not titled or last < 2:
        return cells
    above, row = cells.numbers[:last], cells.numbers[last]
    known = np.isfinite(cells.numbers).all(axis=0)
    adds_up = known.any() and np.allclose(above[:, known].sum(axis=0), row[known], rtol=1e-3)
    if cells.is_text(titled[0]) and not adds_up:
        return cells
    text = {column: {at: word for at, word in words.items() if at != last} for column, words in cells.text.items()}
    return Cells(cells.header, above, text, cells.lines[:last])
