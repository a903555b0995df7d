"""What the SQLite files of labels and of strokes share."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path


@contextmanager
def transaction(path: Path) -> Iterator[sqlite3.Connection]:
    """A connection whose changes are all on disk when the block ends, or else none is."""
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("PRAGMA synchronous = FULL")
        yield database


def cause(error: sqlite3.OperationalError) -> str:
    if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
        return "another program holds it open. Close it there, or end its transaction"
    return str(error)
