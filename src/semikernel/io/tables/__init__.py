"""Table files as people save them: CSV, TSV, Parquet and Excel."""

from semikernel.io.tables.labels import LabelReader
from semikernel.io.tables.reading import read_chunks, read_table
from semikernel.io.tables.table import ReadOptions, Table
from semikernel.io.tables.writing import TextWriter, table_writer, write_table

__all__ = [
    "LabelReader",
    "ReadOptions",
    "Table",
    "TextWriter",
    "read_chunks",
    "read_table",
    "table_writer",
    "write_table",
]
