"""Writing rows to an Excel workbook, where text stays text."""

import datetime
import decimal
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.cell import WriteOnlyCell
from openpyxl.utils.exceptions import IllegalCharacterError

from semikernel.core.errors import InputError
from semikernel.core.progress import track
from semikernel.io.tables.table import Table
from semikernel.io.tables.writing import Added, Write, kept_columns, to_arrow

MAX_ROWS, MAX_COLUMNS, MAX_CHARACTERS = 1_048_575, 16_384, 32_767
_REMEDY = "Write a .csv or .parquet file instead."


@contextmanager
def excel_writer(path: Path) -> Iterator[Write]:
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    sheet.freeze_panes = "A2"
    n_rows = 0

    def write(table: Table, added: Added) -> None:
        nonlocal n_rows
        kept = kept_columns(table, added)
        header = [*(table.source.header[position] for position in kept), *added]
        if n_rows + len(table) > MAX_ROWS or len(header) > MAX_COLUMNS:
            raise InputError(f"Excel holds {MAX_ROWS:,} rows of {MAX_COLUMNS:,} columns. {_REMEDY}")
        if n_rows == 0:
            sheet.append([_cell(sheet, name) for name in header])
        columns = [_values(table, position) for position in kept]
        columns += [to_arrow(values).to_pylist() for values in added.values()]
        for row in track(zip(*columns, strict=True), "Writing the workbook", len(table)):
            sheet.append([_cell(sheet, value) for value in row])
        n_rows += len(table)

    try:
        yield write
    finally:
        sheet.close()
    book.save(path)


def _values(table: Table, position: int) -> list[Any]:
    if table.typed_cells is not None:
        return table.typed_cells[:, position].tolist()
    values = table.cells.column(position).to_pylist()
    if table.source.format == "parquet":
        return values
    # Only what reads back the same becomes a number: not 007, 1.10 or a 16-digit code.
    number = re.compile(rf"(?!.{{16}})-?(0|[1-9]\d*)([{table.source.decimal}]\d*[1-9])?")
    return [float(v.replace(",", ".")) if v and number.fullmatch(v) else v for v in values]


def _cell(sheet: Any, value: Any) -> Any:
    match value:
        case None | "":
            return None
        case float() if not math.isfinite(value):
            return None if math.isnan(value) else str(value)
        case int() | decimal.Decimal() if len(str(value)) <= 15:
            return value
        case float() | datetime.date() | datetime.time() | datetime.timedelta():
            if getattr(value, "tzinfo", None) is None:
                return value
    text = str(value)
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"An Excel cell holds at most {MAX_CHARACTERS:,} characters. {_REMEDY}")
    try:
        cell = WriteOnlyCell(sheet, text)
    except IllegalCharacterError as error:
        raise InputError(f"Excel cannot hold the characters in {text[:60]!r}. {_REMEDY}") from error
    cell.data_type = "s"  # else "=1+1" would be a formula and "#N/A" an error
    return cell
