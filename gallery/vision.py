"""Segmenting photos from a few strokes, and tracking a ball behind a post.

The photos come with scikit-image: "coffee" by Rachel Michetti, "camera" by Lav Varshney and "brick"
from CC0Textures (all CC0); "astronaut" by NASA and "rocket" by SpaceX (both public domain).
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from PIL import Image, ImageDraw
from skimage import data, draw

from semikernel.core.images import to_rgb
from semikernel.vision import overlay, segment, track
from semikernel.vision.masks import PALETTE

FOLDER = Path(__file__).parents[1] / "docs" / "gallery"
# For each photo, strokes as a label and the (x, y) of its points.
STROKES = {
    "coffee": [
        (1, [(30, 30), (30, 370)]),
        (1, [(560, 30), (560, 370)]),
        (2, [(110, 200), (160, 320), (270, 365)]),
        (2, [(450, 170), (440, 280)]),
        (3, [(200, 70), (290, 35), (380, 70)]),
        (3, [(270, 230), (310, 230)]),
        (4, [(245, 145), (335, 145)]),
    ],
    "astronaut": [
        (1, [(130, 30), (130, 180)]),
        (1, [(330, 40), (330, 200), (490, 200), (480, 30)]),
        (1, [(50, 30), (50, 200)]),
        (2, [(60, 330), (200, 300), (330, 290)]),
        (2, [(90, 420), (220, 450)]),
        (3, [(180, 60), (230, 40), (225, 160)]),
        (4, [(320, 450), (420, 400), (470, 460)]),
    ],
    "camera": [
        (1, [(30, 30), (480, 30), (480, 150)]),
        (2, [(210, 90), (110, 190), (80, 420)]),
        (3, [(470, 260), (470, 480)]),
        (3, [(200, 350), (200, 450)]),
    ],
}


def draw_strokes(shape, strokes):
    marks = Image.new("L", shape[1::-1])
    for label, points in strokes:
        ImageDraw.Draw(marks).line(points, label, width=7)
    return np.asarray(marks)


def with_marks(image, marks):
    return np.where(marks[..., None] > 0, PALETTE[marks], to_rgb(image))


def save(name, rows, height):
    """Rows of (title, picture), in columns as wide as the first row's pictures."""
    widths = [picture.shape[1] / picture.shape[0] for _, picture in rows[0]]
    figure, axes = plt.subplots(
        len(rows), len(widths), figsize=(10, height), width_ratios=widths, layout="constrained"
    )
    for axis, (title, picture) in zip(axes.flat, (p for row in rows for p in row), strict=True):
        axis.imshow(picture)
        axis.set_title(title, fontsize=10)
        axis.set_axis_off()
    figure.canvas.draw()
    picture = Image.fromarray(np.asarray(figure.canvas.buffer_rgba())).convert("RGB")
    picture.quantize().save(FOLDER / f"{name}.png", optimize=True)


def segments():
    columns = []
    for name, strokes in STROKES.items():
        image = getattr(data, name)()
        marks = draw_strokes(image.shape, strokes)
        result = overlay(image, segment(image, marks))
        columns.append([("Marks", with_marks(image, marks)), ("Segments", result)])
    image = data.astronaut()
    columns.append(
        [("No marks", image), ("n_segments=6", overlay(image, segment(image, n_segments=6)))]
    )
    save("segment", list(zip(*columns, strict=True)), 4.7)


def ball():
    scene, post, frames = data.rocket()[200:400, :400], data.brick()[:200, :70, None], []
    for number in range(26):
        frame = scene.copy()
        pixels = draw.disk((70 + 2 * number, 40 + 13 * number), 18)
        frame[pixels] = data.coffee()[300:340, 170:210][draw.disk((20, 20), 18)]
        frame[:, 170:240] = post
        frames.append(frame)
    marks = draw_strokes(
        scene.shape,
        [(1, [(20, 20), (380, 20)]), (1, [(20, 170), (380, 170)]), (2, [(32, 70), (48, 70)])],
    )
    masks = list(track(frames, marks))
    shown = [(f"Frame {n}", overlay(frames[n], 2 * (masks[n] == 2))) for n in (6, 10, 13, 16, 25)]
    panels = [("Marks on frame 0", with_marks(frames[0], marks)), *shown]
    save("track", [panels[:3], panels[3:]], 3.9)


if __name__ == "__main__":
    segments()
    ball()
