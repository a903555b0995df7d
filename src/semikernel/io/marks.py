"""Marks as people paint them: on a transparent layer, a blank canvas or a copy of the image."""

from pathlib import Path

import numpy as np
from scipy.spatial.distance import cdist

from semikernel.core.distances import nearest_center
from semikernel.core.errors import InputError
from semikernel.core.images import read_pixels
from semikernel.core.pixels import to_rgb
from semikernel.core.types import Array
from semikernel.io.strokes import SAME_PAINT, PaintError, color_groups, find_strokes, is_flat
from semikernel.vision.drawing import PALETTE

MAX_PAINTS = 63
_REMEDY = "Paint opaque strokes in distinct colors, best on a transparent layer, and save as PNG."


class Paints:
    """Reads files of marks, and gives one color the same label in all of them.

    A file's new colors are numbered from most red, then most green, then most blue.

    Attributes
    ----------
    colors : ndarray of shape (labels, 3)
        The color of label 1, 2, and so on.
    """

    def __init__(self) -> None:
        self.colors = np.empty((0, 3), np.uint8)

    @property
    def palette(self) -> Array:
        """A color for each label from 0 to 255: the paints, then colors unlike them."""
        distances = cdist(PALETTE[1:], self.colors).min(axis=1, initial=np.inf)
        spare = PALETTE[1:][np.argsort(distances < 2 * SAME_PAINT, kind="stable")]
        return np.vstack([PALETTE[:1], self.colors, spare])[: len(PALETTE)]

    def read_marks(self, path: Path, image: Array) -> Array:
        """The label of each pixel that is painted over the RGB `image`, and 0 elsewhere."""
        picture = _read(path, image)
        if picture.ndim == 2:
            return self._numbered(picture)
        try:
            colors, positions = zip(*find_strokes(picture, image), strict=True)
        except PaintError as error:
            raise InputError(f"{path} {error}. {_REMEDY}") from None
        self._learn(np.array(colors), path)
        marks = np.zeros(image.shape[:2], np.int32)
        for label, pixels in zip(self._labels(np.array(colors)), positions, strict=True):
            marks.flat[pixels] = label
        return marks

    def read_mask(self, path: Path, image: Array) -> Array:
        """The label of every pixel, from a picture in which each color is a segment."""
        picture = _read(path, image)
        if picture.ndim == 2:
            return self._numbered(picture + (picture.min() == 0))
        colors = to_rgb(picture)
        flat = colors[is_flat(colors)]
        if flat.size < colors.size / 2:
            raise InputError(f"{path} is no mask: each segment must have one flat color.")
        groups = color_groups(flat[:: len(flat) // 10**6 + 1])
        self._learn(np.array([color for color, _ in groups]), path)
        return self._labels(colors.reshape(-1, 3)).reshape(colors.shape[:2])

    def _numbered(self, labels: Array) -> Array:
        self.colors = np.vstack([self.colors, PALETTE[1 + len(self.colors) : 1 + labels.max()]])
        return labels.astype(np.int32)

    def _learn(self, paints: Array, path: Path) -> None:
        if len(self.colors):
            paints = paints[cdist(paints, self.colors).min(axis=1) >= SAME_PAINT]
        paints = paints[np.lexsort(-(paints.T[::-1] / 64).round())]
        if len(self.colors) + len(paints) > MAX_PAINTS:
            raise InputError(f"{path} has more than {MAX_PAINTS} colors. {_REMEDY}")
        self.colors = np.vstack([self.colors, paints]).astype(np.uint8)

    def _labels(self, colors: Array) -> Array:
        return 1 + nearest_center(colors, self.colors.astype(np.float32))


def _read(path: Path, image: Array) -> Array:
    """The numbers of a gray label image; else RGBA if some of it is transparent; else RGB."""
    pixels = read_pixels(path)
    if pixels.shape[:2] != image.shape[:2]:
        raise InputError(
            f"{path} is {pixels.shape[1]}×{pixels.shape[0]} pixels, but the image is "
            f"{image.shape[1]}×{image.shape[0]}. Paint on the upright image at its own size."
        )
    if pixels.ndim == 2 and pixels.dtype.kind in "iu" and pixels.max() <= MAX_PAINTS:
        return pixels.clip(0)
    return pixels if pixels.shape[2:] == (4,) and pixels[..., 3].min() < 255 else to_rgb(pixels)
