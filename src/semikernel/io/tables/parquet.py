from semikernel.io.tables.formats.parquet import ParquetPart  # noqa: F401  # MOVED
from semikernel.io.tables.formats.parquet import parquet_files  # noqa: F401  # MOVED
from semikernel.io.tables.formats.parquet import parquet_parts  # noqa: F401  # MOVED
