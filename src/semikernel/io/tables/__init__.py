"""Table files as people save them: CSV, TSV, JSON, Parquet and Excel.

`reading` opens an `input_file`, lets one of the `formats` parse it, and has `layout` tell the data
from titles and totals. The result is a `table`, whose target column `labels` turns into classes.
`writing` puts the rows back, with the added columns that `output` arranges.
"""

from semikernel.io.options import ReadOptions
from semikernel.io.tables.formats import format_by_name
from semikernel.io.tables.formats.csv_writer import TextWriter
from semikernel.io.tables.formats.parquet import is_table_folder
from semikernel.io.tables.labels import LabelReader
from semikernel.io.tables.output import output_header
from semikernel.io.tables.reading import read_chunks, read_table
from semikernel.io.tables.table import Table
from semikernel.io.tables.writing import (
    can_grow,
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
    "can_grow",
    "check_output",
    "default_suffix",
    "format_by_name",
    "is_table_folder",
    "output_header",
    "read_chunks",
    "read_table",
    "row_writer",
    "table_writer",
    "write_table",
]
