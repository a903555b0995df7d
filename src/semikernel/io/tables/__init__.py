"""Table files as people save them: CSV, TSV, JSON Lines, Parquet and Excel."""

from semikernel.io.tables.labels import LabelReader
from semikernel.io.tables.output import output_header
from semikernel.io.tables.parquet import is_table_folder
from semikernel.io.tables.reading import read_chunks, read_table
from semikernel.io.tables.table import ReadOptions, Table
from semikernel.io.tables.text_writer import TextWriter
from semikernel.io.tables.writing import (
    check_output,
    default_suffix,
    row_writer,
    table_writer,
    write_table,
)

__all__ = [
    "LabelReader",
    "ReadOptions",
    "Table",
    "TextWriter",
    "check_output",
    "default_suffix",
    "is_table_folder",
    "output_header",
    "read_chunks",
    "read_table",
    "row_writer",
    "table_writer",
    "write_table",
]
