"""The formats of table files. Each is a module with a `Format`, and a line in `FORMATS`."""

import os

from semikernel.core.errors import InputError
from semikernel.io.tables.formats import delimited, excel, json_records, parquet
from semikernel.io.tables.formats.base import Format
from semikernel.io.tables.formats.unsupported import other_format
from semikernel.io.tables.input_file import InputFile

#: The first that recognizes a file reads it. CSV takes nearly any text, so a new one goes above it.
FORMATS = (
    parquet.PARQUET,
    excel.EXCEL,
    json_records.JSON,
    delimited.CSV,
    delimited.TSV,
)
#: For an output whose name does not tell.
DEFAULT_FORMAT = delimited.CSV
GZIP_SUFFIX = ".gz"


def format_of(file: InputFile) -> Format:
    """The format of an input, by its content."""
    for candidate in FORMATS:
        if candidate.recognizes(file):
            return candidate
    remedy = f"Save or export its rows as {usual_suffixes()}."
    if what := other_format(file):
        raise InputError(f"{file.name} is {what}, which is not read as a table. {remedy}")
    raise InputError(
        f"{file.name} is not a table in a known format. {remedy} If it is text with many control "
        'characters, pass `encoding="utf-8"`.'
    )


def format_by_name(path: str | os.PathLike[str]) -> Format | None:
    """The format that the ending of a file's name stands for, if any."""
    name = str(path).lower().removesuffix(GZIP_SUFFIX)
    return next((f for f in FORMATS if name.endswith((*f.suffixes, *f.input_suffixes))), None)


def usual_suffixes() -> str:
    """For messages: .csv, .parquet or .xlsx."""
    *others, last = sorted(f.suffixes[0] for f in FORMATS if f.suffixes)
    return f"{', '.join(others)} or {last}"
