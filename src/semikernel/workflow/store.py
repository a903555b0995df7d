"""The label store: an SQLite file with a log of all that was decided about a table's rows."""

import json
import os
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, NamedTuple

from semikernel.core.errors import InputError

FORMAT = 1
#: "SKLS", which marks an SQLite file as a label store.
APPLICATION_ID = 0x534B4C53
#: Seconds to wait for another process that is writing.
_PATIENCE = 30

_SCHEMA = [
    "CREATE TABLE about (target TEXT)",
    """CREATE TABLE rows (
        id INTEGER PRIMARY KEY, number INTEGER NOT NULL, cells TEXT NOT NULL, UNIQUE (number, cells)
    )""",
    """CREATE TABLE log (
        id INTEGER PRIMARY KEY, time TEXT NOT NULL, action TEXT NOT NULL,
        row INTEGER REFERENCES rows, label TEXT, origin TEXT, old_label TEXT
    )""",
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT}",
]


class Entry(NamedTuple):
    """One line of the log. A "label" of `None` takes the row's label back."""

    action: Literal["label", "offer", "release", "rename"]
    row: int | None = None
    label: Any = None
    origin: str | None = None
    old_label: Any = None


class StoredRow(NamedTuple):
    #: Where the row stood when it was first logged, which only decides among equal rows.
    number: int
    cells: Mapping[str, str | None]


class LabelStore:
    """An append-only log of labels, which threads and processes can share.

    Parameters
    ----------
    path
    target
        The column that its labels belong to. A store that was made for another is refused.
    create
        Whether to start a store where there is no file.
    """

    def __init__(
        self, path: str | os.PathLike[str], target: str | None = None, *, create: bool = False
    ) -> None:
        self.path = Path(path).absolute()
        if create and not self.path.parent.is_dir():
            raise InputError(f"Cannot write {path}: create the folder {Path(path).parent} first.")
        if create and not (self.path.exists() and self.path.stat().st_size):
            with self._transaction("rwc", "IMMEDIATE") as database:
                if not database.execute("SELECT * FROM sqlite_master").fetchone():
                    for statement in _SCHEMA:
                        database.execute(statement)
                    database.execute("INSERT INTO about VALUES (?)", [target])
        self.target = self._check(str(path), target)

    def read(self, after: int = 0) -> tuple[list[Entry], dict[int, StoredRow], int]:
        """The entries that follow entry number `after`, their rows by id, and the last number."""
        with self._transaction() as database:
            lines = database.execute(
                "SELECT id, action, row, label, origin, old_label FROM log "
                "WHERE id > ? ORDER BY id",
                [after],
            ).fetchall()
            rows = database.execute(
                "SELECT id, number, cells FROM rows WHERE id IN (SELECT row FROM log WHERE id > ?)",
                [after],
            ).fetchall()
        entries = [Entry(a, row, _load(new), o, _load(old)) for _, a, row, new, o, old in lines]
        stored = {id_: StoredRow(number, json.loads(cells)) for id_, number, cells in rows}
        return entries, stored, lines[-1][0] if lines else after

    def append(
        self, entries: Iterable[Entry], rows: Mapping[int, int | StoredRow]
    ) -> dict[int, int]:
        """Log all `entries` or none; they are on disk when this returns.

        `rows` maps each entry's row to its id here, or to its content if it has none yet. The
        result maps them all to ids.
        """
        time = datetime.now(UTC).isoformat(timespec="milliseconds")
        with self._transaction("rw", "IMMEDIATE") as database:
            ids: dict[Any, int] = {key: _row_id(database, row) for key, row in rows.items()}
            database.executemany(
                "INSERT INTO log (time, action, row, label, origin, old_label) "
                "VALUES (?, ?, ?, ?, ?, ?)",
                [
                    (time, e.action, ids.get(e.row), _dump(e.label), e.origin, _dump(e.old_label))
                    for e in entries
                ],
            )
        return ids

    def _check(self, name: str, target: str | None) -> str | None:
        if not is_store(self.path):
            raise InputError(f"{name} is not a label store. Give the store another name.")
        with self._transaction() as database:
            if database.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
                raise InputError(f"{name} is a database, but not a label store.")
            if database.execute("PRAGMA user_version").fetchone()[0] > FORMAT:
                raise InputError(f"{name} comes from a later semikernel. Upgrade to read it.")
            (own,) = database.execute("SELECT target FROM about").fetchone()
        if own and target and own.casefold() != target.casefold():
            raise InputError(
                f"{name} holds labels for the column {own!r}, not {target!r}. Pass that as "
                "`target=`, or use another store."
            )
        return own

    @contextmanager
    def _transaction(self, mode: str = "rw", lock: str = "") -> Iterator[sqlite3.Connection]:
        """A connection of its own, so that a store needs no closing and suits any thread."""
        address = f"{self.path.as_uri()}?mode={mode}"
        try:
            with closing(sqlite3.connect(address, _PATIENCE, uri=True)) as database, database:
                database.execute("PRAGMA synchronous = EXTRA")
                database.execute(f"BEGIN {lock}")
                yield database
        except sqlite3.OperationalError as error:  # such as a full disk
            verb = "save to" if lock else "read"
            raise OSError(f"Cannot {verb} the label store {self.path}: {error}.") from error
        except sqlite3.DatabaseError as error:
            raise InputError(f"{self.path} is damaged ({error}). Get a whole copy.") from error


def is_store(path: Path) -> bool:
    """Whether `path` is an SQLite file."""
    if not path.is_file():
        return False
    # Closing a plain handle on the file would drop the locks that this process holds on it.
    with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", 0, uri=True)) as database:
        try:
            database.execute("PRAGMA schema_version")
        except sqlite3.DatabaseError as error:
            return error.sqlite_errorcode != sqlite3.SQLITE_NOTADB
    return path.stat().st_size > 0


def default_store(file: str | os.PathLike[str], target: str | None = None) -> Path:
    """Where the labels of a table or folder are kept: mail.kind.labels beside mail.csv."""
    path = Path(file).resolve()
    stem = path.name if path.is_dir() else Path(path.name.removesuffix(".gz")).stem
    column = "".join(c if c.isalnum() else "_" for c in (target or "label").casefold())
    return path.with_name(f"{stem}.{column}.labels")


def _row_id(database: sqlite3.Connection, row: int | StoredRow) -> int:
    if not isinstance(row, StoredRow):
        return row
    key = [row.number, _dump(row.cells)]
    database.execute("INSERT OR IGNORE INTO rows (number, cells) VALUES (?, ?)", key)
    return database.execute("SELECT id FROM rows WHERE number = ? AND cells = ?", key).fetchone()[0]


def _dump(value: Any) -> str | None:
    return None if value is None else json.dumps(value, ensure_ascii=False)


def _load(text: str | None) -> Any:
    return None if text is None else json.loads(text)
