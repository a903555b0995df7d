"""Estimated accuracy as the labels grew. It lies in the label store, so it outlives a restart."""

import sqlite3
from contextlib import suppress
from pathlib import Path
from typing import Any

from semikernel.io.records import transaction
from semikernel.web.desk.verdict import Verdict

_SCHEMA = """CREATE TABLE IF NOT EXISTS estimates (
    labels INTEGER PRIMARY KEY, measure TEXT, value REAL, low REAL, high REAL
)"""
_FIELDS = ("labels", "measure", "value", "low", "high")
#: An estimate gets a point of its own once the labels have grown by this factor.
_SPACING = 1.03


class History:
    """`points` are in the order of their number of labels. The last is always the latest."""

    def __init__(self, store: Path) -> None:
        self.store = store
        self.points: list[dict[str, Any]] = []
        with suppress(sqlite3.OperationalError), transaction(store) as database:  # no table yet
            lines = database.execute("SELECT * FROM estimates ORDER BY labels")
            self.points = [dict(zip(_FIELDS, line, strict=True)) for line in lines]

    def add(self, verdict: Verdict) -> None:
        if verdict.accuracy is None:
            return
        point = {"labels": verdict.n_labels, "measure": verdict.measure, **verdict.accuracy}
        earlier = [old for old in self.points if old["labels"] < verdict.n_labels]
        if len(earlier) > 1 and earlier[-1]["labels"] < _SPACING * earlier[-2]["labels"]:
            earlier.pop()
        self.points = [*earlier, point]
        # A full disk is reported when a label meets it. The curve can do without its copy.
        with suppress(sqlite3.OperationalError), transaction(self.store) as database:
            database.execute(_SCHEMA)
            last_kept = earlier[-1]["labels"] if earlier else -1
            database.execute("DELETE FROM estimates WHERE labels > ?", [last_kept])
            database.execute(
                "INSERT INTO estimates VALUES (?,?,?,?,?)", [point[f] for f in _FIELDS]
            )

    def of(self, measure: str) -> list[dict[str, Any]]:
        return [point for point in self.points if point["measure"] == measure]
