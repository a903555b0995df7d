"""What the page remembers besides labels. It lies in the label store, so it outlives a restart."""

import json
import sqlite3
from contextlib import suppress
from pathlib import Path
from typing import Any

from semikernel.io.records import transaction

_SCHEMA = "CREATE TABLE IF NOT EXISTS preferences (name TEXT PRIMARY KEY, value TEXT)"


def recall(store: Path, name: str, usual: Any) -> Any:
    with suppress(sqlite3.OperationalError), transaction(store) as database:  # no table yet
        for (value,) in database.execute("SELECT value FROM preferences WHERE name = ?", [name]):
            return json.loads(value)
    return usual


def memorize(store: Path, name: str, value: Any) -> None:
    with transaction(store) as database:
        database.execute(_SCHEMA)
        database.execute("REPLACE INTO preferences VALUES (?, ?)", [name, json.dumps(value)])
