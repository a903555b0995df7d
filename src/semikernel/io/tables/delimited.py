from semikernel.io.tables.formats.delimited import CHUNK_CHARACTERS  # noqa: F401  # MOVED
