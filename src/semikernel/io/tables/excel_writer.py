"""Writing rows to an Excel workbook, where each value stays what it is."""

import datetime
import decimal
import json
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.cell import WriteOnlyCell
from python_calamine import CellError

from semikernel.core.errors import InputError
from semikernel.core.progress import track
from semikernel.io.tables.grid import longest_cell
from semikernel.io.tables.output import Added, Write, in_file_order, output_header
from semikernel.io.tables.table import Table

MAX_ROWS, MAX_COLUMNS, MAX_CHARACTERS = 1_048_576, 16_384, 32_767
#: Excel shows and keeps this many digits of a number that is typed in.
_DIGITS = 15
_REMEDY = "Write a .csv or .parquet file instead."
#: What XML cannot hold or would change, which Excel spells _x001B_, and text that looks so itself.
_TO_ESCAPE = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")


def check_size(table: Table, n_rows: int, n_added: int = 2) -> None:
    """Refuse `n_rows` of data like those of `table`, if a sheet cannot hold them."""
    n_rows += len(table.title) + 1 + len(table.asides or ())
    n_columns = table.cells.num_columns + n_added
    if n_rows > MAX_ROWS or n_columns > MAX_COLUMNS:
        raise InputError(
            f"Excel holds {MAX_ROWS:,} rows of {MAX_COLUMNS:,} columns, and the output has "
            f"{n_rows:,} rows of {n_columns:,}. {_REMEDY}"
        )
    if where := longest_cell(table, MAX_CHARACTERS):
        raise InputError(f"{where} over Excel's limit of {MAX_CHARACTERS:,} characters. {_REMEDY}")


@contextmanager
def excel_writer(path: Path) -> Iterator[Write]:
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    n_rows = 0

    def write(table: Table, added: Added) -> None:
        nonlocal n_rows
        check_size(table, n_rows + len(table), len(added))
        is_native = table.source.format == "workbook"
        if n_rows == 0:
            sheet.freeze_panes = f"A{len(table.title) + 2}"
            for row in [*table.title, output_header(table, added)]:
                sheet.append([_cell(sheet, value, is_native) for value in row])
        rows, added_columns = in_file_order(table, added)
        columns = [_values(rows, position) for position in range(rows.cells.num_columns)]
        columns += [cells.to_pylist() for cells in added_columns]
        for row in track(zip(*columns, strict=True), "Writing the workbook", len(rows)):
            sheet.append([_cell(sheet, value, is_native) for value in row])
        n_rows += len(rows) + len(table.title)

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
    # Only what reads back the same becomes a number: not 007, 1.10, -0 or a 16-digit code.
    mark = table.source.decimal
    number = re.compile(rf"(?!.{{{_DIGITS + 1}}}|-0$)-?(0|[1-9]\d*)([{mark}]\d*[1-9])?", re.ASCII)
    return [float(v.replace(",", ".")) if v and number.fullmatch(v) else v for v in values]


def _cell(sheet: Any, value: Any, is_native: bool) -> Any:
    """What a sheet cannot hold exactly becomes text, unless it came from one."""
    match value:
        case None | "":
            return None
        case float() if not math.isfinite(value):
            return None if math.isnan(value) else str(value)
        case float():  # openpyxl would write 16 digits, and some need 17
            return value if float(f"{value:.16g}") == value else _typed(sheet, repr(value), "n")
        case int() if is_native and not isinstance(value, bool):
            return _typed(sheet, str(value), "n")
        case int() | decimal.Decimal() if len(str(value)) <= _DIGITS:
            return value
        case datetime.date() | datetime.time() | datetime.timedelta():
            if is_native or _is_excel_time(value):
                return value
        case CellError():
            return _typed(sheet, value.value, "e")
        case list() | dict():
            value = json.dumps(value, ensure_ascii=False, default=str)
    if len(text := str(value)) > MAX_CHARACTERS:
        raise InputError(f"An Excel cell holds at most {MAX_CHARACTERS:,} characters. {_REMEDY}")
    return _typed(sheet, _TO_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", text), "s")


def _is_excel_time(value: Any) -> bool:
    """Excel has milliseconds, no time zones, and a wrong calendar before March 1900."""
    if isinstance(value, datetime.date) and (value.year, value.month) < (1900, 3):
        return False
    fraction = getattr(value, "microsecond", 0) % 1000 + getattr(value, "nanosecond", 0)
    return not fraction and getattr(value, "tzinfo", None) is None


def _typed(sheet: Any, text: str, data_type: str) -> Any:
    """Left to itself, openpyxl takes "=1+1" for a formula, and cuts long escaped text short."""
    cell = WriteOnlyCell(sheet)
    cell._value, cell.data_type = text, data_type
    return cell
