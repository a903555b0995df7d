"""Strokes of a brush, their file, and the marks that they leave."""

import json
import sqlite3
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from semikernel.core.errors import InputError
from semikernel.core.types import Array
from semikernel.io.marks import MAX_PAINTS
from semikernel.workflow.records import transaction

_SCHEMA = """
CREATE TABLE IF NOT EXISTS picture (height INTEGER NOT NULL, width INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS strokes (
    id INTEGER PRIMARY KEY,
    frame INTEGER NOT NULL,
    segment INTEGER NOT NULL,
    radius REAL NOT NULL,
    points TEXT NOT NULL,
    undone INTEGER NOT NULL DEFAULT 0
);
"""


@dataclass(frozen=True)
class Stroke:
    """A round brush drawn through `points`, which are (x, y) in the pixels of the file."""

    frame: int
    #: The label that it paints. 0 erases.
    segment: int
    radius: float
    points: list[list[float]]
    id: int = 0

    def check(self, shape: tuple[int, ...]) -> None:
        reach = 10 * max(shape)  # a stroke may leave the picture, but not by any distance
        if not 0 <= self.segment <= MAX_PAINTS:
            raise InputError(f"Segments are numbered from 1 to {MAX_PAINTS}.")
        is_path = self.points and all(len(point) == 2 for point in self.points)
        if not (is_path and np.abs(self.points).max() < reach and 0 < self.radius < reach):
            raise InputError("A stroke needs a radius and points on the picture.")


class StrokeFile:
    """The strokes on one picture or video, in SQLite. An undone stroke stays there, flagged."""

    def __init__(self, path: Path, shape: tuple[int, ...]) -> None:
        self.path = path
        try:
            with transaction(path) as database:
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

    def read(self) -> list[Stroke]:
        query = (
            "SELECT frame, segment, radius, points, id FROM strokes WHERE NOT undone ORDER BY id"
        )
        with transaction(self.path) as database:
            return [
                Stroke(frame, segment, radius, json.loads(points), number)
                for frame, segment, radius, points, number in database.execute(query)
            ]

    def add(self, stroke: Stroke) -> Stroke:
        """Write the stroke to disk, and return it with its id."""
        with transaction(self.path) as database:
            cursor = database.execute(
                "INSERT INTO strokes (frame, segment, radius, points) VALUES (?, ?, ?, ?)",
                (stroke.frame, stroke.segment, stroke.radius, json.dumps(stroke.points)),
            )
        return replace(stroke, id=cursor.lastrowid or 0)

    def undo(self, stroke: Stroke) -> None:
        with transaction(self.path) as database:
            database.execute("UPDATE strokes SET undone = 1 WHERE id = ?", [stroke.id])


def draw_marks(strokes: Iterable[Stroke], shape: tuple[int, ...], scale: float) -> Array:
    """The label of each pixel that is painted, on a picture `scale` times the size of the file."""
    layer = Image.new("L", (shape[1], shape[0]))
    pen = ImageDraw.Draw(layer)
    for stroke in strokes:
        # Pillow counts from the middle of the first pixel, and the page from its corner.
        points = [(x * scale - 0.5, y * scale - 0.5) for x, y in stroke.points]
        radius = max(stroke.radius * scale, 0.5)
        pen.line(points, stroke.segment, round(2 * radius))
        for point in points:
            pen.circle(point, radius, stroke.segment)
    return np.asarray(layer)
