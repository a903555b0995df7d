"""What the page keeps in the label store besides labels, so that it outlives a restart."""

import sqlite3
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from semikernel.io.atomic import unused_paths
from semikernel.io.sqlite import transaction
from semikernel.labeling.log.database import default_store
from semikernel.labeling.loop import Loop
from semikernel.web.labeling.jobs import AssessmentSummary
from semikernel.web.labeling.messages import CurvePoint

Value = TypeVar("Value")

_PREFERENCES = "CREATE TABLE IF NOT EXISTS preferences (name TEXT PRIMARY KEY, value TEXT)"
_ESTIMATES = """CREATE TABLE IF NOT EXISTS estimates (
    labels INTEGER PRIMARY KEY, measure TEXT, value REAL, low REAL, high REAL
)"""
#: An estimate gets a point of its own once the labels have grown by this factor.
_SPACING = 1.03


def store_for(loop: Loop) -> Path:
    """The loop's store. Without one it gets its file's, or else a new one in the working folder."""
    if loop.store is None:
        if loop.data is not None:
            loop.keep_in(default_store(loop.data.file, loop.target))
        else:
            loop.keep_in(*unused_paths([Path("rows.labels")]))
    assert loop.log.path is not None
    return loop.log.path


def recall(store: Path, name: str, kind: type[Value]) -> Value | None:
    """The preference of that name, if one was memorized."""
    with suppress(sqlite3.OperationalError), transaction(store) as database:  # no table yet
        for (value,) in database.execute("SELECT value FROM preferences WHERE name = ?", [name]):
            return msgspec.json.decode(value, type=kind)
    return None


def memorize(store: Path, name: str, value: object) -> None:
    text = msgspec.json.encode(value).decode()
    with transaction(store) as database:
        database.execute(_PREFERENCES)
        database.execute("REPLACE INTO preferences VALUES (?, ?)", [name, text])


class AccuracyHistory:
    """Estimated accuracy as the labels grew. The last of the `points` is always the latest."""

    def __init__(self, store: Path) -> None:
        self.store = store
        self.points: list[CurvePoint] = []
        with suppress(sqlite3.OperationalError), transaction(store) as database:  # no table yet
            query = "SELECT value, low, high, labels, measure FROM estimates ORDER BY labels"
            self.points = [CurvePoint(*line) for line in database.execute(query)]

    def add(self, summary: AssessmentSummary) -> None:
        if (accuracy := summary.accuracy) is None:
            return
        point = CurvePoint(
            accuracy.value, accuracy.low, accuracy.high, summary.n_labels, summary.measure
        )
        earlier = [old for old in self.points if old.labels < point.labels]
        if len(earlier) > 1 and earlier[-1].labels < _SPACING * earlier[-2].labels:
            earlier.pop()
        self.points = [*earlier, point]
        # A full disk is reported when a label meets it. The curve can do without its copy.
        with suppress(sqlite3.OperationalError), transaction(self.store) as database:
            database.execute(_ESTIMATES)
            last_kept = earlier[-1].labels if earlier else -1
            database.execute("DELETE FROM estimates WHERE labels > ?", [last_kept])
            database.execute(
                "INSERT INTO estimates VALUES (:labels, :measure, :value, :low, :high)",
                msgspec.structs.asdict(point),
            )

    def of(self, measure: str) -> list[CurvePoint]:
        return [point for point in self.points if point.measure == measure]
