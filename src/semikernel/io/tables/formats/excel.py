"""A sheet of an Excel or OpenDocument workbook.

openpyxl is slow to import, so that is left to the functions that need it.
"""

import datetime
import decimal
import io
import json
import math
import re
import warnings
import zipfile
from functools import partial
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from semikernel.cells import find_decimal
from semikernel.core.errors import InputError
from semikernel.core.progress import track
from semikernel.core.types import Array
from semikernel.encoding.frames import columns_like, listing
from semikernel.io.options import ReadOptions
from semikernel.io.tables.formats.base import Format, Writer
from semikernel.io.tables.input_file import InputFile
from semikernel.io.tables.layout.header import find_header
from semikernel.io.tables.layout.profile import HEAD_ROWS
from semikernel.io.tables.output import Added, in_file_order, output_header
from semikernel.io.tables.table import Table, TableFile, longest_cell, to_cells

MAX_UNPACKED_BYTES = 2 * 10**9
MAX_ROWS, MAX_COLUMNS, MAX_CHARACTERS = 1_048_576, 16_384, 32_767
#: Excel shows and keeps this many digits of a number that is typed in.
_DIGITS = 15
_REMEDY = "Write a .csv or .parquet file instead."
#: What XML cannot hold or would change, which Excel spells _x001B_, and text that looks so itself.
_TO_ESCAPE = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")
#: How a zip archive begins, and how a file of the older Office does.
_CONTAINERS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_workbook(file: InputFile) -> Table:
    name, options = file.name, file.options
    try:
        values, merged = _sheet_values(io.BytesIO(file.content.read()), name, options)
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{name} is damaged, locked or not a workbook ({error}). Save it again as .xlsx or "
            "CSV; if it is an archive, unpack it."
        ) from error
    texts = pa.array([value for value in values[:HEAD_ROWS].flat if isinstance(value, str)], "str")
    mark = options.decimal or find_decimal([texts], ",", name) or "."
    grid = np.frompyfunc(_text, 2, 1)(values, mark)
    used = np.flatnonzero((grid != "").any(axis=0))
    header_row, upper = find_header(grid[:HEAD_ROWS, used].tolist(), name, options)
    if header_row > len(grid):
        raise InputError(f"{name} has no row {header_row}. Check `header_row=`.")
    for (top, left), (bottom, _) in merged:  # a cell that spans rows of data holds for each
        if header_row <= top < len(grid) and left < grid.shape[1]:
            grid[top : bottom + 1, left] = grid[top, left]
    title = values[: header_row - 1, used].tolist()
    if upper:
        names = grid[header_row - 1, used]
        grid[header_row - 1, used] = np.where(names == "", upper, names)
    used = used[(grid[header_row - 1 :, used] != "").any(axis=0)]
    header, *body = grid[header_row - 1 :, used].tolist()
    separator = ";" if mark == "," else ","
    source = TableFile(name, EXCEL.name, header, is_sheet=True, separator=separator, decimal=mark)
    cells, numbers = to_cells(body, source, header_row + 1), np.arange(header_row, len(grid)) + 1
    return Table(source, cells, numbers, values[header_row:, used], title=title)


def _sheet_values(content: io.BytesIO, name: str, options: ReadOptions) -> tuple[Array, list[Any]]:
    """The cells of the sheet, and the first and last cell of each range that is merged."""
    archive = zipfile.ZipFile(content) if zipfile.is_zipfile(content) else None
    if archive and sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
        raise InputError(f"{name} unpacks to over the limit of 2 GB. Save it as CSV.")
    content.seek(0)
    is_open_document = bool(archive and "content.xml" in archive.namelist())  # tells no merges
    book = CalamineWorkbook.from_filelike(content)
    sheet = _choose_sheet(book, name, options, load_merged_cells=not is_open_document)
    rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    values = np.array(rows or [[]], dtype=object)
    if archive and _has_early_dates(archive, values):
        _restore_early_dates(values, content, sheet.name)
    return values, [] if is_open_document else sheet.merged_cell_ranges


def _choose_sheet(
    book: CalamineWorkbook, name: str, options: ReadOptions, **loading: bool
) -> CalamineSheet:
    """The wanted sheet, or else the longest visible one; first among those with the target."""
    if options.sheet is not None:
        if not (titles := columns_like(options.sheet, book.sheet_names)):
            raise InputError(
                f"{name} has no sheet {options.sheet!r}. It has {listing(book.sheet_names)}."
            )
    else:
        tabs = [tab for tab in book.sheets_metadata if tab.typ == SheetTypeEnum.WorkSheet]
        titles = [tab.name for tab in tabs if tab.visible == SheetVisibleEnum.Visible]
    sheets = [book.get_sheet_by_name(title, **loading) for title in titles]
    if not (sheets := [sheet for sheet in sheets if sheet.height]):
        raise InputError(f"{name} is empty where it is not hidden. Check `sheet=`.")
    if len(sheets) == 1:
        return sheets[0]

    def has_target(sheet: CalamineSheet) -> bool:
        cells = [str(cell) for row in sheet.to_python(nrows=HEAD_ROWS) for cell in row]
        return bool(options.target and columns_like(options.target, cells))

    sheet = max(sheets, key=lambda sheet: (has_target(sheet), sheet.height))
    warnings.warn(
        f"Read the sheet {sheet.name!r} of {name}. For another, pass `sheet=`.", stacklevel=2
    )
    return sheet


def _has_early_dates(archive: zipfile.ZipFile, values: Array) -> bool:
    """Dates before 1900 are stored as negative numbers, which calamine takes for times of day."""
    columns = [at for at, cells in enumerate(values.T) if datetime.time in map(type, cells)]
    if not columns:
        return False
    from openpyxl.utils import get_column_letter

    letters = "|".join(get_column_letter(at + 1) for at in columns)
    negative = re.compile(rf'<c r="({letters})\d+"[^>]*><v>-'.encode())
    sheets = (name for name in archive.namelist() if name.startswith("xl/worksheets/"))
    return any(negative.search(archive.read(name)) for name in sheets)


def _restore_early_dates(values: Array, content: io.BytesIO, title: str) -> None:
    import openpyxl

    with warnings.catch_warnings(action="ignore"):  # about styles and extensions
        sheet = openpyxl.load_workbook(content, read_only=True, data_only=True)[title]
        sheet.reset_dimensions()
        for row, others in zip(values, sheet.values, strict=False):
            for at, (value, other) in enumerate(zip(row, others, strict=False)):
                if isinstance(value, datetime.time) and isinstance(other, datetime.datetime):
                    row[at] = other.date() if other.time() == datetime.time() else other


def _text(value: Any, mark: str) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, datetime.timedelta):
        value = value.total_seconds()
    if isinstance(value, float):
        return repr(value).removesuffix(".0").replace(".", mark)
    if isinstance(value, CellError):
        return value.value
    return str(value).upper() if isinstance(value, bool) else str(value)


class ExcelWriter(Writer):
    """One sheet, in which each value stays what it is."""

    def __init__(self, file: BinaryIO, suffix: str = "", like: TableFile | None = None) -> None:
        import openpyxl

        super().__init__(file, suffix, like)
        self._book = openpyxl.Workbook(write_only=True)
        self._sheet = self._book.create_sheet()
        self._new_cell = partial(openpyxl.cell.WriteOnlyCell, self._sheet)
        self._n_rows = 0

    def write(self, table: Table, added: Added) -> None:
        self.check(table, self._n_rows + len(table), len(added))
        is_native = table.source.format == EXCEL.name
        if self._n_rows == 0:
            self._sheet.freeze_panes = f"A{len(table.title) + 2}"
            for row in [*table.title, output_header(table, added)]:
                self._sheet.append([self._cell(value, is_native) for value in row])
        rows, added_columns = in_file_order(table, added)
        columns = [_values(rows, position) for position in range(rows.cells.num_columns)]
        columns += [cells.to_pylist() for cells in added_columns]
        for row in track(zip(*columns, strict=True), "Writing the workbook", len(rows)):
            self._sheet.append([self._cell(value, is_native) for value in row])
        self._n_rows += len(rows) + len(table.title)

    def close(self, is_complete: bool) -> None:
        self._sheet.close()
        if is_complete:
            self._book.save(self.file)

    @staticmethod
    def check(table: Table, n_rows: int, n_added: int = 2) -> None:
        n_rows += len(table.title) + 1 + len(table.asides or ())
        n_columns = table.cells.num_columns + n_added
        if n_rows > MAX_ROWS or n_columns > MAX_COLUMNS:
            raise InputError(
                f"Excel holds {MAX_ROWS:,} rows of {MAX_COLUMNS:,} columns, and the output has "
                f"{n_rows:,} rows of {n_columns:,}. {_REMEDY}"
            )
        if where := longest_cell(table, MAX_CHARACTERS):
            raise InputError(
                f"{where} over Excel's limit of {MAX_CHARACTERS:,} characters. {_REMEDY}"
            )

    def _cell(self, value: Any, is_native: bool) -> Any:
        """What a sheet cannot hold exactly becomes text, unless it came from one."""
        match value:
            case None | "":
                return None
            case float() if not math.isfinite(value):
                return None if math.isnan(value) else str(value)
            case float():  # openpyxl would write 16 digits, and some need 17
                return value if float(f"{value:.16g}") == value else self._typed(repr(value), "n")
            case int() if is_native and not isinstance(value, bool):
                return self._typed(str(value), "n")
            case int() | decimal.Decimal() if len(str(value)) <= _DIGITS:
                return value
            case datetime.date() | datetime.time() | datetime.timedelta():
                if is_native or _is_excel_time(value):
                    return value
            case CellError():
                return self._typed(value.value, "e")
            case list() | dict():
                value = json.dumps(value, ensure_ascii=False, default=str)
        if len(text := str(value)) > MAX_CHARACTERS:
            raise InputError(
                f"An Excel cell holds at most {MAX_CHARACTERS:,} characters. {_REMEDY}"
            )
        return self._typed(_TO_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", text), "s")

    def _typed(self, text: str, data_type: str) -> Any:
        """Left to itself, openpyxl takes "=1+1" for a formula, and cuts long escaped text short."""
        cell = self._new_cell()
        cell._value, cell.data_type = text, data_type
        return cell


def _values(table: Table, position: int) -> list[Any]:
    if table.typed_cells is not None:
        return table.typed_cells[:, position].tolist()
    values = table.cells.column(position).to_pylist()
    if not table.source.is_sheet:
        return values
    # Only what reads back the same becomes a number: not 007, 1.10, -0 or a 16-digit code.
    mark = table.source.decimal
    number = re.compile(rf"(?!.{{{_DIGITS + 1}}}|-0$)-?(0|[1-9]\d*)([{mark}]\d*[1-9])?", re.ASCII)
    return [float(v.replace(",", ".")) if v and number.fullmatch(v) else v for v in values]


def _is_excel_time(value: Any) -> bool:
    """Excel has milliseconds, no time zones, and a wrong calendar before March 1900."""
    if isinstance(value, datetime.date) and (value.year, value.month) < (1900, 3):
        return False
    fraction = getattr(value, "microsecond", 0) % 1000 + getattr(value, "nanosecond", 0)
    return not fraction and getattr(value, "tzinfo", None) is None


EXCEL = Format(
    "excel",
    recognizes=lambda file: file.start.startswith(_CONTAINERS),
    read=lambda file: [read_workbook(file)],
    writer=ExcelWriter,
    suffixes=(".xlsx",),
    input_suffixes=(".xlsm", ".xlsb", ".xls", ".ods"),
    other_contents="formulas, formats and other sheets",
)
