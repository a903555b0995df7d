"""The SQLite database of a label log: a store on disk, or one in memory."""

import hashlib
import json
import os
import sqlite3
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from semikernel.core.errors import InputError
from semikernel.core.types import Array
from semikernel.io.sqlite import cause
from semikernel.labeling.entries import LABEL_FIELDS, Entry

FORMAT = 2
#: "SKLS", which marks an SQLite file as a label store.
APPLICATION_ID = 0x534B4C53
#: Seconds to wait for another process that is writing.
_PATIENCE = 30

_NEW_COLUMNS = {
    **dict.fromkeys(["change", "undoes", "population", "size", "saw_correction"], "INTEGER"),
    **dict.fromkeys(["annotator", "sought", "file_label"], "TEXT"),
    "among": "BLOB",
}
#: The statements that lead from each format to the next. A new store goes through all of them.
_MIGRATIONS = [
    [
        "CREATE TABLE about (target TEXT)",
        "INSERT INTO about VALUES (NULL)",
        """CREATE TABLE rows (
            id INTEGER PRIMARY KEY, number INTEGER NOT NULL, cells TEXT NOT NULL,
            UNIQUE (number, cells)
        )""",
        """CREATE TABLE log (
            id INTEGER PRIMARY KEY, time TEXT NOT NULL, action TEXT NOT NULL,
            row INTEGER REFERENCES rows, label TEXT, origin TEXT, old_label TEXT
        )""",
        f"PRAGMA application_id = {APPLICATION_ID}",
    ],
    [
        *(f"ALTER TABLE log ADD COLUMN {name} {kind}" for name, kind in _NEW_COLUMNS.items()),
        """CREATE TABLE populations (
            id INTEGER PRIMARY KEY, checksum TEXT UNIQUE, columns TEXT, digests BLOB
        )""",
    ],
]
_PLAIN_FIELDS = (
    "action",
    "row",
    "origin",
    "undoes",
    "change",
    "time",
    "annotator",
    "saw_correction",
)
_COLUMNS = (*LABEL_FIELDS, *_PLAIN_FIELDS, "population", "size", "among")
_INSERT = f"INSERT INTO log ({', '.join(_COLUMNS)}) VALUES ({', '.join('?' * len(_COLUMNS))})"


class StoredRow(NamedTuple):
    #: Where the row stood when it was first logged, which only decides among equal rows.
    number: int
    cells: Mapping[str, str | None]


class Population(NamedTuple):
    """All rows of a table at the time of an audit: a digest of each, by these columns."""

    columns: list[str]
    digests: Array


class StoredDraw(NamedTuple):
    """A draw of `size` rows from those of a `population` that the packed mask `among` marks."""

    size: int
    population: Population
    among: Array


class Database:
    """An append-only log, which threads and processes can share. The caller holds a lock.

    Parameters
    ----------
    path
        The store, or None for a database in memory.
    target
        The column that its labels belong to. A store that was used for another is refused.
    writable
        Whether to start a store where there is none, and to bring an old one up to date.
    """

    def __init__(
        self, path: str | os.PathLike[str] | None, target: str | None = None, writable: bool = True
    ) -> None:
        self.path = None if path is None else Path(path).absolute()
        self._memory = None if path else sqlite3.connect(":memory:", check_same_thread=False)
        self.patience: float = _PATIENCE
        #: The last line that was read. It shows whether the file is still the same.
        self._last: tuple[int, str] | None = None
        if self.path and writable:
            if not self.path.parent.is_dir():
                raise InputError(
                    f"Cannot write {path}: create the folder {self.path.parent} first."
                )
            if not self.path.exists():
                self.path.touch()
        if self.path and not is_store(self.path) and not (writable and _is_empty(self.path)):
            raise InputError(f"{path} is not a label store. Give the store another name.")
        with self._transaction() as database:
            is_current = self._check(database, str(path), target)
        if writable and not is_current:
            with self._transaction("IMMEDIATE") as database:
                self._check(database, str(path), target)
                _migrate(database, target)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_memory": self._memory and self._memory.serialize()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if content := state["_memory"]:
            self._memory = sqlite3.connect(":memory:", check_same_thread=False)
            self._memory.deserialize(content)

    def read(self) -> tuple[list[Entry], dict[int, StoredRow]]:
        """The entries that have not been read yet, and their rows by id."""
        after = self._last[0] if self._last else 0
        with self._transaction() as database:
            self._require_same_file(database)
            cursor = database.execute("SELECT * FROM log WHERE id > ? ORDER BY id", [after])
            names = [column[0] for column in cursor.description]
            if not (lines := [dict(zip(names, line, strict=True)) for line in cursor]):
                return [], {}
            rows = database.execute(
                "SELECT id, number, cells FROM rows WHERE id IN (SELECT row FROM log WHERE id > ?)",
                [after],
            ).fetchall()
            ids = {line.get("population") for line in lines} - {None}
            populations = {id_: _population(database, id_) for id_ in ids}
        self._last = lines[-1]["id"], lines[-1]["time"]
        _update_format_1([line for line in lines if line.get("change") is None])
        entries = [_entry(line, populations) for line in lines]
        return entries, {id_: StoredRow(number, json.loads(cells)) for id_, number, cells in rows}

    def append(
        self, entries: Sequence[Entry], rows: Mapping[int, int | StoredRow]
    ) -> dict[int, int]:
        """Log all `entries` or none; they are on disk when this returns.

        `rows` maps each entry's row to its id here, or to its content if it has none yet. The
        result maps them all to ids.
        """
        with self._transaction("IMMEDIATE") as database:
            self._require_same_file(database)
            ids: dict[Any, int] = {key: _row_id(database, row) for key, row in rows.items()}
            database.executemany(
                _INSERT,
                [_line(database, entry._replace(row=ids.get(entry.row))) for entry in entries],
            )
        return ids

    def _check(self, database: sqlite3.Connection, name: str, target: str | None) -> bool:
        """Refuse what is no store for `target`. Returns whether it needs no change."""
        if not database.execute("SELECT * FROM sqlite_master").fetchone():
            return False
        if database.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
            raise InputError(f"{name} is a database, but not a label store.")
        if (version := database.execute("PRAGMA user_version").fetchone()[0]) > FORMAT:
            raise InputError(f"{name} comes from a later semikernel. Upgrade to read it.")
        (own,) = database.execute("SELECT target FROM about").fetchone()
        if own and target and own.casefold() != target.casefold():
            raise InputError(
                f"{name} holds labels for the column {own!r}, not {target!r}. Pass that as "
                "`target=`, or use another store."
            )
        return version == FORMAT and bool(own or not target)

    def _require_same_file(self, database: sqlite3.Connection) -> None:
        query = "SELECT id, time FROM log WHERE id = ?"
        if self._last and database.execute(query, self._last[:1]).fetchone() != self._last:
            raise InputError(
                f"{self.path} was replaced by another copy while it was open. Put the newer file "
                "back, or start again to go on from this one."
            )

    @contextmanager
    def _transaction(self, lock: str = "") -> Iterator[sqlite3.Connection]:
        """A file gets a connection each time, so that it needs no closing and suits any thread."""
        verb = "save to" if lock else "read"
        try:
            opened = _connect(self.path, self.patience) if self.path else nullcontext(self._memory)
            with opened as database:
                assert database is not None
                database.execute("PRAGMA synchronous = EXTRA")
                with database:
                    database.execute(f"BEGIN {lock}")
                    yield database
        except sqlite3.OperationalError as error:  # such as a full disk
            raise OSError(f"Cannot {verb} the label store {self.path}: {cause(error)}.") from error
        except sqlite3.DatabaseError as error:
            raise InputError(f"{self.path} is damaged ({error}). Get a whole copy.") from error


def is_store(path: Path) -> bool:
    """Whether `path` is an SQLite file."""
    if not path.is_file():
        return False
    # Closing a plain handle on the file would drop the locks that this process holds on it.
    with _connect(path, 0) as database:
        try:
            database.execute("PRAGMA schema_version")
        except sqlite3.DatabaseError as error:
            return error.sqlite_errorcode != sqlite3.SQLITE_NOTADB
    return not _is_empty(path)


def default_store(file: str | os.PathLike[str], target: str | None = None) -> Path:
    """Where the labels of a table or folder are kept: mail.kind.labels beside mail.csv."""
    path = Path(file).resolve()
    stem = path.name if path.is_dir() else Path(path.name.removesuffix(".gz")).stem
    column = "".join(c if c.isalnum() else "_" for c in (target or "label").casefold())
    return path.with_name(f"{stem}.{column}.labels")


def _connect(path: Path, patience: float) -> closing[sqlite3.Connection]:
    """By its plain path, since SQLite refuses the URI of a file on a Windows share."""
    if not path.is_file():
        raise sqlite3.OperationalError("the file is gone")
    return closing(sqlite3.connect(path.absolute(), patience))


def _is_empty(path: Path) -> bool:
    return path.is_file() and not path.stat().st_size


def _migrate(database: sqlite3.Connection, target: str | None) -> None:
    """Add what the format lacks. The first target that a store is used for becomes its own."""
    for statements in _MIGRATIONS[database.execute("PRAGMA user_version").fetchone()[0] :]:
        for statement in statements:
            database.execute(statement)
    database.execute(f"PRAGMA user_version = {FORMAT}")
    database.execute("UPDATE about SET target = ? WHERE target IS NULL", [target])


def _update_format_1(lines: list[dict[str, Any]]) -> None:
    """Lines of format 1 stay as they were written. Those of one step share their time."""
    steps: dict[tuple[str, str], int] = {}
    for line in lines:
        line["change"] = steps.setdefault((line["time"], line["action"]), line["id"])
        line["action"] = "rename_all" if line["action"] == "rename" else line["action"]


def _entry(line: Mapping[str, Any], populations: Mapping[Any, Population]) -> Entry:
    fields = {name: line.get(name) for name in _PLAIN_FIELDS}
    fields |= {name: json.loads(line[name]) for name in LABEL_FIELDS if line.get(name) is not None}
    if population := populations.get(line.get("population")):
        among = np.frombuffer(zlib.decompress(line["among"]), np.uint8)
        fields["draw"] = StoredDraw(line["size"], population, among)
    return Entry(**fields)  # type: ignore[arg-type]


def _line(database: sqlite3.Connection, entry: Entry) -> list[Any]:
    values = [_dump(getattr(entry, name)) for name in LABEL_FIELDS]
    values += [getattr(entry, name) for name in _PLAIN_FIELDS]
    if (draw := entry.draw) is None:
        return [*values, None, None, None]
    return [
        *values,
        _population_id(database, draw.population),
        draw.size,
        zlib.compress(draw.among),
    ]


def _population(database: sqlite3.Connection, id_: Any) -> Population:
    query = "SELECT columns, digests FROM populations WHERE id = ?"
    columns, digests = database.execute(query, [id_]).fetchone()
    return Population(json.loads(columns), np.frombuffer(digests, "<u8"))


def _population_id(database: sqlite3.Connection, population: Population) -> int:
    columns, digests = json.dumps(population.columns), population.digests.astype("<u8").tobytes()
    checksum = hashlib.sha256(columns.encode() + digests).hexdigest()
    line = [checksum, columns, digests]
    database.execute("INSERT OR IGNORE INTO populations VALUES (NULL, ?, ?, ?)", line)
    query = "SELECT id FROM populations WHERE checksum = ?"
    return database.execute(query, [checksum]).fetchone()[0]


def _row_id(database: sqlite3.Connection, row: int | StoredRow) -> int:
    if not isinstance(row, StoredRow):
        return row
    key = [row.number, _dump(row.cells)]
    database.execute("INSERT OR IGNORE INTO rows (number, cells) VALUES (?, ?)", key)
    return database.execute("SELECT id FROM rows WHERE number = ? AND cells = ?", key).fetchone()[0]


def _dump(value: Any) -> str | None:
    return None if value is None else json.dumps(value, ensure_ascii=False)
