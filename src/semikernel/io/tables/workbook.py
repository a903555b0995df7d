"""Reading a sheet of an Excel or OpenDocument workbook."""

import datetime
import io
import warnings
import zipfile
from typing import Any

import numpy as np
from python_calamine import CalamineError, CalamineWorkbook

from semikernel.core.errors import InputError
from semikernel.encoding.frames import listing
from semikernel.io.tables.decimals import detect_decimal
from semikernel.io.tables.layout import HEAD_ROWS, data_rows, find_header, to_cells
from semikernel.io.tables.table import ReadOptions, Source, Table

MAX_UNPACKED_BYTES = 2 * 10**9


def read_workbook(file: io.BufferedReader, name: str, options: ReadOptions) -> Table:
    try:
        values = _sheet_values(io.BytesIO(file.read()), name, options.sheet)
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{name} is damaged, locked or not a workbook ({error}). Save it again as .xlsx or CSV."
        ) from error
    texts = [[value for value in row if isinstance(value, str)] for row in values[:HEAD_ROWS]]
    decimal = options.decimal or detect_decimal(texts, ",", name)
    rows = [[_text(value, decimal) for value in row] for row in values]
    header_row = find_header(rows[:HEAD_ROWS], name, options)
    if header_row > len(rows):
        raise InputError(f"{name} has no row {header_row}. Check --header-row.")
    grid = np.array(rows[header_row - 1 :], dtype=object)
    used = (grid != "").any(axis=0)
    header, *body = grid[:, used].tolist()
    source = Source(name, "workbook", header, ";" if decimal == "," else ",", decimal)
    typed = np.array(values, dtype=object)[header_row:, used]
    numbers = np.arange(header_row, len(rows)) + 1
    return data_rows(Table(source, to_cells(body, source, header_row + 1), numbers, typed))


def _sheet_values(content: io.BytesIO, name: str, wanted: str | None) -> list[list[Any]]:
    """The rows of the wanted sheet, or else of the one with the most rows."""
    if zipfile.is_zipfile(content):
        with zipfile.ZipFile(content) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise InputError(f"{name} unpacks to over the limit of 2 GB. Save it as CSV.")
    content.seek(0)
    book = CalamineWorkbook.from_filelike(content)
    if wanted is not None and wanted not in book.sheet_names:
        raise InputError(f"{name} has no sheet {wanted!r}. It has {listing(book.sheet_names)}.")
    sheets = [
        book.get_sheet_by_name(title, load_merged_cells=False)
        for title in ([wanted] if wanted else book.sheet_names)
    ]
    sheet = max(sheets, key=lambda sheet: sheet.height)
    if sum(other.height > 0 for other in sheets) > 1:
        warnings.warn(
            f"Read the longest sheet of {name}, {sheet.name!r}. For another, pass --sheet.",
            stacklevel=2,
        )
    return sheet.to_python(skip_empty_area=False)


def _text(value: Any, decimal: str) -> str:
    if isinstance(value, datetime.timedelta):
        value = value.total_seconds()
    if isinstance(value, float):
        return repr(value).removesuffix(".0").replace(".", decimal)
    return str(value).upper() if isinstance(value, bool) else str(value)
