"""The file that keeps the strokes on a picture or video, and the masks that were shown.

A frame's mask is a stack of layers, each of which holds the pixels that one step changed.
"""

import json
import sqlite3
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Self

import numpy as np
from msgspec.structs import replace

from semikernel.core.errors import InputError
from semikernel.core.types import Array
from semikernel.io.sqlite import transaction
from semikernel.web.painting.messages import Stroke

#: Format 1 had only the first two tables, and no number.
FORMAT = 2
_SCHEMA = f"""
BEGIN;
CREATE TABLE IF NOT EXISTS picture (height INTEGER NOT NULL, width INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS strokes (
    id INTEGER PRIMARY KEY,
    frame INTEGER NOT NULL,
    segment INTEGER NOT NULL,
    radius REAL NOT NULL,
    points TEXT NOT NULL,
    undone INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE IF NOT EXISTS thumbnails (frame INTEGER PRIMARY KEY, pixels BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS layers (
    id INTEGER PRIMARY KEY,
    kind TEXT NOT NULL,
    frame INTEGER NOT NULL,
    stroke INTEGER NOT NULL,
    pixels BLOB NOT NULL,
    changed TEXT NOT NULL,
    labels TEXT NOT NULL
);
PRAGMA user_version = {FORMAT};
COMMIT;
"""
#: Layers lie on one another, so all go from the first that meets a condition.
_ROLL_BACK = "DELETE FROM layers WHERE id >= (SELECT min(id) FROM layers WHERE {})"


class LayerKind(StrEnum):
    #: What strokes did to their own frame.
    PAINTED = "painted"
    #: What tracking carried from a painted frame to another.
    TRACKED = "tracked"
    #: No pixels: tracking from the stroke is done, for a video that ends with this frame.
    FINISHED = "finished"


@dataclass(frozen=True)
class MaskLayer:
    kind: LayerKind
    frame: int
    #: The id of the latest stroke on the painted frame that it comes from.
    stroke: int
    #: A byte a pixel, compressed to a few kilobytes: the new label, or 0 for no change.
    pixels: bytes = b""
    #: The labels that gained or lost pixels, and all those of the mask that results.
    changed: frozenset[int] = frozenset()
    labels: frozenset[int] = frozenset()

    @classmethod
    def between(cls, before: Array, after: Array, kind: LayerKind, frame: int, stroke: int) -> Self:
        differs = before != after
        pixels = zlib.compress((after * differs).astype(np.uint8).tobytes())
        changed = labels_in(before[differs]) | labels_in(after[differs])
        return cls(kind, frame, stroke, pixels, changed, labels_in(after))


def flatten(
    layers: Iterable[MaskLayer], shape: tuple[int, ...], without: Sequence[int] = ()
) -> Array:
    """Each pixel's topmost label that is not in `without`, and 0 where it has none."""
    mask, is_used = np.zeros(shape, np.uint8), ~np.isin(np.arange(256), [0, *without])
    for layer in layers:
        new = np.frombuffer(zlib.decompress(layer.pixels), np.uint8).reshape(shape)
        np.copyto(mask, new, where=is_used[new])
    return mask


def labels_in(mask: Array) -> frozenset[int]:
    return frozenset(np.flatnonzero(np.bincount(mask.ravel())).tolist()) - {0}


class StrokeStore:
    """A SQLite file. Each change is on disk on return. An undone stroke stays there, flagged."""

    def __init__(self, path: Path, shape: tuple[int, ...]) -> None:
        self.path = path
        try:
            with transaction(path) as database:
                _check_format(database)
                database.executescript(_SCHEMA)
                painted = database.execute("SELECT height, width FROM picture").fetchone()
                if painted is None:
                    database.execute("INSERT INTO picture VALUES (?, ?)", shape)
        except sqlite3.DatabaseError as error:
            raise InputError(
                f"Cannot keep strokes in {path} ({error}). Name another file with `store=`."
            ) from error
        if painted not in (None, shape):
            raise InputError(
                f"{path} has strokes for {painted[1]}×{painted[0]} pixels, but the picture has "
                f"{shape[1]}×{shape[0]}. Name another file with `store=`."
            )

    def strokes(self) -> list[Stroke]:
        query = (
            "SELECT frame, segment, radius, points, id FROM strokes WHERE NOT undone ORDER BY id"
        )
        with transaction(self.path) as database:
            return [
                Stroke(frame, segment, radius, json.loads(points), number)
                for frame, segment, radius, points, number in database.execute(query)
            ]

    def layers(self) -> list[MaskLayer]:
        query = "SELECT kind, frame, stroke, pixels, changed, labels FROM layers ORDER BY id"
        with transaction(self.path) as database:
            # Another server on this file may have undone a stroke.
            database.execute(_ROLL_BACK.format("stroke IN (SELECT id FROM strokes WHERE undone)"))
            return [
                MaskLayer(
                    LayerKind(kind), frame, stroke, pixels, _read_set(changed), _read_set(labels)
                )
                for kind, frame, stroke, pixels, changed, labels in database.execute(query)
            ]

    def thumbnails(self) -> dict[int, bytes]:
        """What each painted frame looked like when it got its latest stroke."""
        with transaction(self.path) as database:
            return dict(database.execute("SELECT frame, pixels FROM thumbnails"))

    def add_stroke(self, stroke: Stroke, thumbnail: bytes) -> Stroke:
        """Returns the stroke with its id."""
        with transaction(self.path) as database:
            database.execute("REPLACE INTO thumbnails VALUES (?, ?)", (stroke.frame, thumbnail))
            cursor = database.execute(
                "INSERT INTO strokes (frame, segment, radius, points) VALUES (?, ?, ?, ?)",
                (stroke.frame, stroke.segment, stroke.radius, json.dumps(stroke.points)),
            )
        return replace(stroke, id=cursor.lastrowid or 0)

    def add_layer(self, layer: MaskLayer) -> None:
        sets = (json.dumps(sorted(labels)) for labels in (layer.changed, layer.labels))
        with transaction(self.path) as database:
            database.execute(
                "INSERT INTO layers VALUES (NULL, ?, ?, ?, ?, ?, ?)",
                (layer.kind.value, layer.frame, layer.stroke, layer.pixels, *sets),
            )

    def undo(self, stroke: Stroke) -> None:
        """Take the stroke back, and put the masks as they were before it."""
        with transaction(self.path) as database:
            database.execute("UPDATE strokes SET undone = 1 WHERE id = ?", [stroke.id])
            database.execute(_ROLL_BACK.format("stroke >= ?"), [stroke.id])

    def forget_masks(self) -> None:
        with transaction(self.path) as database:
            database.execute("DELETE FROM layers")


def _check_format(database: sqlite3.Connection) -> None:
    tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
    if tables and "picture" not in tables:
        raise sqlite3.DatabaseError("it holds something else")
    if database.execute("PRAGMA user_version").fetchone()[0] > FORMAT:
        raise sqlite3.DatabaseError("a newer semikernel wrote it")


def _read_set(text: str) -> frozenset[int]:
    return frozenset(json.loads(text))
