"""Strokes of a brush, and the marks that they leave."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw

from semikernel.core.errors import InputError
from semikernel.core.types import Array
from semikernel.io.marks import MAX_PAINTS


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
