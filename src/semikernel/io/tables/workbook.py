"""Reading a sheet of an Excel or OpenDocument workbook."""

import datetime
import io
import re
import warnings
import zipfile
from typing import Any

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

from semikernel.core.errors import InputError
from semikernel.core.types import Array
from semikernel.encoding.frames import columns_like, listing
from semikernel.io.tables.decimals import find_decimal
from semikernel.io.tables.grid import to_cells
from semikernel.io.tables.header import find_header
from semikernel.io.tables.profile import HEAD_ROWS
from semikernel.io.tables.table import ReadOptions, Source, Table

MAX_UNPACKED_BYTES = 2 * 10**9


def read_workbook(file: io.BufferedReader, name: str, options: ReadOptions) -> Table:
    try:
        values, merged = _sheet_values(io.BytesIO(file.read()), name, options)
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{name} is damaged, locked or not a workbook ({error}). Save it again as .xlsx or "
            "CSV; if it is an archive, unpack it."
        ) from error
    texts = pa.array([value for value in values[:HEAD_ROWS].flat if isinstance(value, str)], "str")
    decimal = options.decimal or find_decimal([texts], ",", name) or "."
    grid = np.frompyfunc(_text, 2, 1)(values, decimal)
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
    source = Source(name, "workbook", header, ";" if decimal == "," else ",", decimal)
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


def _text(value: Any, decimal: str) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, datetime.timedelta):
        value = value.total_seconds()
    if isinstance(value, float):
        return repr(value).removesuffix(".0").replace(".", decimal)
    if isinstance(value, CellError):
        return value.value
    return str(value).upper() if isinstance(value, bool) else str(value)
