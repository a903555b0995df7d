"""What a person's work leaves on disk besides labels: small SQLite tables, and exports."""

import logging
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path

from semikernel.core.errors import InputError


@contextmanager
def transaction(path: Path) -> Iterator[sqlite3.Connection]:
    """A connection whose changes are all on disk when the block ends, or else none is."""
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("PRAGMA synchronous = FULL")
        yield database


def unused_paths(paths: Sequence[Path]) -> list[Path]:
    """`paths`, or if any of them exists, all with the same number added: a_2.csv and b_2.skm."""
    numbered = ([path.with_stem(f"{path.stem}_{n}") for path in paths] for n in count(2))
    chosen = list(paths)
    while any(path.exists() or path.is_symlink() for path in chosen):
        chosen = next(numbered)
    return chosen


def cause(error: sqlite3.OperationalError) -> str:
    if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
        return "another program holds it open. Close it there, or end its transaction"
    return str(error)


def describe_failure(error: Exception) -> str:
    """One sentence for the page. The traceback of a bug goes to the log."""
    if isinstance(error, InputError | ModuleNotFoundError):
        return str(error)
    if isinstance(error, OSError):
        return f"{error.strerror}." if error.strerror else str(error)
    if isinstance(error, sqlite3.OperationalError):
        return f"The file cannot be written: {cause(error)}."
    if isinstance(error, MemoryError):
        return "The computer ran out of memory."
    logging.getLogger("semikernel").error("This is a bug in semikernel.", exc_info=error)
    return f"This is a bug in semikernel ({type(error).__name__}). Its terminal has the details."
