"""Tables that are not text: a sheet of an Excel workbook, and a Parquet file."""

import shlex
import zipfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from fxnn._support.errors import FxnnError, first_few, suggestion
from fxnn._support.extras import require
from fxnn._support.files import check_size, first_bytes
from fxnn.data.files.archives import MAX_DATA_BYTES
from fxnn.data.files.cells import Cells, cells_of_rows, number_in, read_text_cells

PARQUET_MAGIC = b"PAR1"


def is_workbook(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return "xl/workbook.xml" in archive.namelist()


def read_cells(path: Path, sheet: str = "") -> Cells:
    """Of any kind of table."""
    if path.is_dir():
        return _parquet_cells(path)
    head = first_bytes(path, MAX_DATA_BYTES)
    if head.startswith(b"PK") and is_workbook(path):
        return _sheet_cells(path, sheet)
    return _parquet_cells(path) if head.startswith(PARQUET_MAGIC) else read_text_cells(path)


def _sheet_cells(path: Path, name: str) -> Cells:
    """A formula gives the value that was saved with it."""
    openpyxl = require("openpyxl", "tables", "Reading an Excel workbook")
    with zipfile.ZipFile(path) as archive:
        check_size("unpacked, it", sum(entry.file_size for entry in archive.infolist()), MAX_DATA_BYTES)
    with path.open("rb") as file, closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as workbook:
        sheets = {sheet.title: sheet for sheet in workbook.worksheets if any(_rows_of(sheet))}
        if name and name not in sheets:
            raise FxnnError(f"it has no sheet {name!r} with values. {suggestion(name, sheets)}")
        shown = [title for title, sheet in sheets.items() if sheet.sheet_state == "visible"]
        if not name and len(shown) > 1:
            names = first_few(map(repr, shown))
            longest = max(shown, key=lambda title: sum(1 for _ in _rows_of(sheets[title])))
            example = shlex.quote(f"{path.name}:{longest}")
            raise FxnnError(f"it has several sheets: {names}. Name one after the path, as in {example}")
        if not (name or shown):
            raise FxnnError("it has no rows. Give one sample on each line.")
        sheet = sheets[name or shown[0]]
        with closing(openpyxl.load_workbook(file, read_only=True)) as with_formulas:
            _check_formulas(sheet, with_formulas[sheet.title])
        return cells_of_rows(_rows_of(sheet))


def _check_formulas(values: Any, formulas: Any) -> None:
    """A library that writes a formula does not work it out, and its cell would pass for an empty one."""
    formulas.reset_dimensions()
    for saved, written in zip(values.iter_rows(), formulas.iter_rows()):
        for value, cell in zip(saved, written):
            if cell.data_type == "f" and value.value is None and value.data_type == "n":
                raise FxnnError(
                    f"the formula in cell {cell.coordinate} has no saved value. "
                    "Open the file in a spreadsheet program and save it, or write numbers in place of formulas."
                )


def _rows_of(sheet: Any) -> Iterator[tuple[int, list[str]]]:
    """Those with any value, as a CSV file would have them."""
    sheet.reset_dimensions()  # The size that a file states is often wrong.
    for number, row in enumerate(sheet.iter_rows(values_only=True), start=1):
        cells = ["" if value is None else str(value) for value in row]
        if any(map(str.strip, cells)):
            yield number, cells


def _parquet_cells(path: Path) -> Cells:
    parquet = require("pyarrow.parquet", "tables", "Reading a Parquet file")
    dataset = parquet.ParquetDataset(path.resolve(), partitioning="hive" if path.is_dir() else None)
    files = [fragment.metadata for fragment in dataset.fragments]
    groups = [file.row_group(index) for file in files for index in range(file.num_row_groups)]
    chunks = [group.column(index) for group in groups for index in range(group.num_columns)]
    size = sum(max(8 * chunk.num_values, chunk.total_uncompressed_size) for chunk in chunks)
    check_size("unpacked, it", size, MAX_DATA_BYTES)
    table = dataset.read()
    index_names = (table.schema.pandas_metadata or {}).get("index_columns", [])
    header: list[str] = []
    columns: list[np.ndarray] = []
    text: dict[int, dict[int, str]] = {}
    if not table.num_rows:
        raise FxnnError("it has no rows. Give one sample in each row.")
    for name, column in zip(table.column_names, table.columns):
        if name in index_names and name.startswith("__index_level_"):
            continue
        numbers, words = _column_of(name, column.combine_chunks())
        header += [name] if numbers.shape[1] == 1 else [f"{name}_{place}" for place in range(numbers.shape[1])]
        for row, place in np.argwhere(np.isnan(numbers)).tolist():
            text.setdefault(len(header) - numbers.shape[1] + place, {})[row] = words[row] if words else ""
        columns.append(numbers)
    return Cells(header, np.hstack(columns), text, list(range(1, table.num_rows + 1)))


def _column_of(name: str, column: Any) -> tuple[np.ndarray, list[str]]:
    """Its numbers, with a column for each entry if it holds lists; and its cells as text if it holds any."""
    import pyarrow

    rows, types = len(column), pyarrow.types
    while types.is_list(column.type) or types.is_large_list(column.type) or types.is_fixed_size_list(column.type):
        if column.null_count or len(column.value_lengths().unique()) > 1:
            raise FxnnError(f"the lists in its column {name!r} differ in length. Give each sample as many values.")
        column = column.flatten()
    kind = column.type
    if types.is_integer(kind) or types.is_floating(kind) or types.is_boolean(kind) or types.is_decimal(kind):
        return column.cast(pyarrow.float64(), safe=False).to_numpy(zero_copy_only=False).reshape(rows, -1), []
    if len(column) != rows or types.is_nested(kind) or types.is_binary(kind) or types.is_large_binary(kind):
        raise FxnnError(f"its column {name!r} holds {kind}, and neither numbers nor words. Save the table without it.")
    words = ["" if value is None else value.strip() for value in column.cast(pyarrow.string()).to_pylist()]
    return np.array([[number_in(word) if "," not in word else np.nan] for word in words]), words
