"""Marks as people paint them: on a transparent layer, a blank canvas or a copy of the image."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy import ndimage
from scipy.spatial.distance import cdist

from semikernel.core.distances import nearest_center
from semikernel.core.pixels import to_rgb
from semikernel.core.types import Array
from semikernel.io.images import read_pixels
from semikernel.vision.drawing import PALETTE

#: Colors within this distance in RGB are one paint.
SAME_PAINT = 50
MAX_PAINTS = 63
_REMEDY = "Paint opaque strokes on a transparent layer or on a copy of the image, and save as PNG."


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
        if picture.shape[2] == 4 and not _is_copy(to_rgb(picture), image, picture[..., 3] > 127):
            colors, strength, beneath = picture[..., :3], picture[..., 3], None
            painted = strength > 0.3 * strength.max()
        else:
            colors = to_rgb(picture)
            beneath = _beneath(colors, image, path)
            strength = _difference(colors, beneath)
            painted = _above_noise(strength)
        found = list(_stroke_colors(colors, strength, painted, path))
        if not found:
            raise ValueError(f"Found no strokes in {path}. {_REMEDY}")
        values = colors[painted]
        labels = self._label(values, np.array(found), path)
        is_solid = np.linalg.norm(values - self.colors[labels - 1].astype(int), axis=1) < SAME_PAINT
        marks = np.zeros(painted.shape, np.int32)
        marks[painted] = labels * is_solid
        if beneath is image and _shows_through(colors, image, marks):
            raise ValueError(f"The image shows through the strokes in {path}. {_REMEDY}")
        return marks

    def read_mask(self, path: Path, image: Array) -> Array:
        """The label of every pixel, from a picture in which each color is a segment."""
        picture = _read(path, image)
        if picture.ndim == 2:
            return self._numbered(picture + (picture.min() == 0))
        colors = to_rgb(picture)
        values = colors.reshape(-1, 3)
        is_flat = _is_flat(colors).ravel()
        if is_flat.mean() < 0.5:
            raise ValueError(f"{path} is no mask: each segment must have one flat color.")
        found = [color for color, _ in _groups(values[is_flat][:: is_flat.sum() // 10**6 + 1])]
        return self._label(values, np.array(found), path).reshape(colors.shape[:2])

    def _numbered(self, labels: Array) -> Array:
        self.colors = np.vstack([self.colors, PALETTE[1 + len(self.colors) : 1 + labels.max()]])
        return labels.astype(np.int32)

    def _label(self, values: Array, found: Array, path: Path) -> Array:
        """The label of the paint nearest to each value, once the `found` colors are known."""
        paints = np.array([color for color, _ in _groups(found)])
        if len(self.colors):
            paints = paints[cdist(paints, self.colors).min(axis=1) >= SAME_PAINT]
        paints = paints[np.lexsort(-(paints.T[::-1] / 64).round())]
        if len(self.colors) + len(paints) > MAX_PAINTS:
            raise ValueError(f"{path} has more than {MAX_PAINTS} colors. {_REMEDY}")
        self.colors = np.vstack([self.colors, paints]).astype(np.uint8)
        return 1 + nearest_center(values, self.colors.astype(np.float32))


def _read(path: Path, image: Array) -> Array:
    """The numbers of a gray label image; else RGBA if some of it is transparent; else RGB."""
    pixels = read_pixels(path)
    if pixels.shape[:2] != image.shape[:2]:
        raise ValueError(
            f"{path} is {pixels.shape[1]}×{pixels.shape[0]} pixels, but the image is "
            f"{image.shape[1]}×{image.shape[0]}. Paint on the upright image at its own size."
        )
    if pixels.ndim == 2 and pixels.dtype.kind in "iu" and pixels.max() <= MAX_PAINTS:
        return pixels.clip(0)
    return pixels if pixels.shape[2:] == (4,) and pixels[..., 3].min() < 255 else to_rgb(pixels)


def _difference(first: Array, second: Array) -> Array:
    gaps = np.maximum(first, second) - np.minimum(first, second)
    return np.maximum(np.maximum(gaps[..., 0], gaps[..., 1]), gaps[..., 2])


def _is_copy(colors: Array, image: Array, visible: Array) -> bool:
    return bool(visible.any() and (_difference(colors[visible], image[visible]) < 20).mean() > 0.5)


def _beneath(colors: Array, image: Array, path: Path) -> Array:
    """What the strokes were painted on: the image, or a black or white canvas."""
    step = max(min(image.shape[:2]) // 200, 1)
    grounds = [image, *(np.broadcast_to(np.uint8(gray), image.shape) for gray in (0, 255))]
    shares = [(_difference(colors[::step, ::step], g[::step, ::step]) < 20).mean() for g in grounds]
    if max(shares) < 0.4:
        raise ValueError(f"{path} is neither a copy of the image nor a layer of strokes. {_REMEDY}")
    return grounds[int(np.argmax(shares))]


def _above_noise(strength: Array) -> Array:
    """Where a picture differs from its ground by more than compression explains."""
    noise = strength[strength < 20].mean()
    if noise < 0.25:
        return strength > 20
    parts = ndimage.label(strength > min(30 + 5 * noise, 70))[0]
    is_stroke = np.bincount(parts[strength > 80], minlength=parts.max() + 1) >= 6
    return is_stroke[parts]


def _stroke_colors(colors: Array, strength: Array, painted: Array, path: Path) -> Iterator[Array]:
    """The paints of each connected stroke, read where it is strongest: soft rims are mixtures."""
    strokes, count = ndimage.label(painted, np.ones((3, 3)))
    if count > 5000:
        raise ValueError(f"{path} has {count:,} specks rather than strokes. {_REMEDY}")
    for number, box in enumerate(ndimage.find_objects(strokes), 1):
        force = np.where(strokes[box] == number, strength[box], 0)
        core = (force > 0) & (force >= 0.9 * ndimage.maximum_filter(force, 15))
        is_flat = _is_flat(colors[box])[core]
        for rank, (color, members) in enumerate(_groups(colors[box][core])):
            if rank == 0 or members.mean() > 0.2 or is_flat[members].sum() > 2:
                yield color


def _groups(values: Array) -> Iterator[tuple[Array, Array]]:
    """Take away the commonest color with all near it, again and again; yield it and which went."""
    values = values.astype(np.int32)
    bins, left = (values >> 4) @ [256, 16, 1], np.ones(len(values), bool)
    while left.any():
        color = np.median(values[left & (bins == np.bincount(bins[left]).argmax())], axis=0)
        members = left & (np.square(values - color).sum(axis=1) < SAME_PAINT**2)
        left &= ~members
        yield color.round(), members


def _is_flat(colors: Array) -> Array:
    """Where the color is nearly the same for two pixels all around."""
    return ndimage.morphological_gradient(colors, size=(5, 5, 1)).max(axis=2) <= 3


def _shows_through(colors: Array, image: Array, marks: Array) -> bool:
    """Whether the paint inside strokes rises and falls with the image beneath it."""
    inner = ndimage.binary_erosion(marks > 0)
    pairs = inner[:, 1:] & (marks[:, 1:] == marks[:, :-1]) & inner[:, :-1]
    above, below = (
        layer[:, 1:][pairs].astype(float) - layer[:, :-1][pairs] for layer in (colors, image)
    )
    return bool((above * below).sum() > 0.3 * np.square(below).sum() + 100)
