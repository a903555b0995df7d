"""Marks as people paint them: on a transparent layer, a blank canvas or a copy of the image.

Strokes and their colors are found despite soft rims and compression.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.spatial.distance import cdist

from semikernel.core.errors import InputError
from semikernel.core.images import read_pixels, to_rgb
from semikernel.core.landmarks import nearest_center
from semikernel.core.types import Array
from semikernel.vision.masks import PALETTE

MAX_PAINTS = 63
_REMEDY = "Paint opaque strokes in distinct colors, best on a transparent layer, and save as PNG."
#: Colors within this distance in RGB are one paint.
_SAME_PAINT = 50
#: Colors that were blended with the image are one paint up to the first distance, and two from
#: the second. In between there is no telling.
_BLENDED_SAME, _BLENDED_DISTINCT = 70, 130
#: A channel that changes by less than this is not painted.
_FAINT = 20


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
        spare = PALETTE[1:][np.argsort(distances < 2 * _SAME_PAINT, kind="stable")]
        return np.vstack([PALETTE[:1], self.colors, spare])[: len(PALETTE)]

    def read_marks(self, path: Path, image: Array) -> Array:
        """The label of each pixel that is painted over the RGB `image`, and 0 elsewhere."""
        picture = _read(path, image)
        if picture.ndim == 2:
            return self._numbered(picture)
        try:
            colors, positions = zip(*_find_strokes(picture, image), strict=True)
        except _PaintError as error:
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
        flat = colors[_is_flat(colors)]
        if flat.size < colors.size / 2:
            raise InputError(f"{path} is no mask: each segment must have one flat color.")
        groups = _color_groups(flat[:: len(flat) // 10**6 + 1])
        self._learn(np.array([color for color, _ in groups]), path)
        return self._labels(colors.reshape(-1, 3)).reshape(colors.shape[:2])

    def _numbered(self, labels: Array) -> Array:
        self.colors = np.vstack([self.colors, PALETTE[1 + len(self.colors) : 1 + labels.max()]])
        return labels.astype(np.int32)

    def _learn(self, paints: Array, path: Path) -> None:
        if len(self.colors):
            paints = paints[cdist(paints, self.colors).min(axis=1) >= _SAME_PAINT]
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


class _PaintError(ValueError):
    """What is wrong with a picture of marks, as the end of a sentence about it."""


class _Paint(NamedTuple):
    color: Array
    #: The flat positions of the pixels that have about this color.
    pixels: Array
    #: Whether they have exactly this color, as under an opaque brush in a lossless file.
    is_exact: bool


def _find_strokes(picture: Array, image: Array) -> list[tuple[Array, Array]]:
    """The color and the flat pixel positions of each paint in an RGB or RGBA picture.

    The picture is a transparent layer, a black or white canvas, or a copy of the RGB `image`.
    """
    colors, ground = to_rgb(picture), None
    if picture.shape[2] == 4 and _agreement(colors, image, picture[..., 3] > 127) < 0.5:
        colors, strength = picture[..., :3], picture[..., 3]
        painted = strength > 0.3 * strength.max()
    else:
        ground = _ground(colors, image)
        strength = _difference(colors, ground)
        painted = _above_noise(strength, colors, ground)
    paints = _merge(sorted(_paints(colors, strength, painted), key=lambda p: -len(p.pixels)))
    if not paints:
        raise _PaintError("has no strokes")
    if ground is image and _shows_through(colors, image, paints):
        raise _PaintError("has strokes through which the image shows")
    return [(paint.color, paint.pixels) for paint in paints]


def _color_groups(values: Array) -> Iterator[tuple[Array, Array]]:
    """Take away the commonest color with all near it, again and again; yield it and which went."""
    values = values.astype(np.int32)
    bins, left = (values >> 4) @ [256, 16, 1], np.ones(len(values), bool)
    while left.any():
        color = np.median(values[left & (bins == np.bincount(bins[left]).argmax())], axis=0).round()
        members = left & _is_near(values, color)
        left &= ~members
        yield color, members


def _is_flat(colors: Array) -> Array:
    """Where the color is nearly the same for two pixels all around."""
    return ndimage.morphological_gradient(colors, size=(5, 5, 1)).max(axis=2) <= 3


def _is_near(values: Array, color: Array) -> Array:
    return np.square(values - color).sum(axis=1) < _SAME_PAINT**2


def _difference(first: Array, second: Array) -> Array:
    gaps = np.maximum(first, second) - np.minimum(first, second)
    return np.maximum(np.maximum(gaps[..., 0], gaps[..., 1]), gaps[..., 2])


def _agreement(first: Array, second: Array, where: Array | tuple[slice, ...]) -> float:
    agrees = _difference(first[where], second[where]) < _FAINT
    return float(agrees.sum() / max(agrees.size, 1))


def _ground(colors: Array, image: Array) -> Array:
    """What the strokes were painted on: the image, or a black or white canvas."""
    sample = (slice(None, None, max(min(image.shape[:2]) // 200, 1)),) * 2
    grounds = [image, *(np.broadcast_to(np.uint8(gray), image.shape) for gray in (0, 255))]
    shares = [_agreement(colors, ground, sample) for ground in grounds]
    if max(shares) < 0.4:
        raise _PaintError("is neither a copy of the image nor a layer of strokes")
    return grounds[int(np.argmax(shares))]


def _above_noise(strength: Array, colors: Array, ground: Array) -> Array:
    """Where a picture differs from its ground by more than compression explains."""
    noise = strength[strength < _FAINT].mean()
    if noise < 0.25:
        return strength > _FAINT
    parts, count = ndimage.label(strength > min(30 + 5 * noise, 70))
    # Compression moves colors about, but only paint brings one that was nowhere near.
    rows, columns = np.nonzero(parts)
    low = high = ground[rows, columns]
    for down, across in np.ndindex(3, 3):
        nearby = ground[
            (rows + 2 * down - 2).clip(0, len(ground) - 1),
            (columns + 2 * across - 2).clip(0, ground.shape[1] - 1),
        ]
        low, high = np.minimum(low, nearby), np.maximum(high, nearby)
    values = colors[rows, columns]
    is_new = _difference(values, values.clip(low, high)) > 60
    return (np.bincount(parts[rows, columns][is_new], minlength=count + 1) >= 4)[parts]


def _paints(colors: Array, strength: Array, painted: Array) -> Iterator[_Paint]:
    """The paints of each stroke, read where it is strongest, since its rim is a mixture."""
    strokes, count = ndimage.label(ndimage.maximum_filter(painted, 5))
    if count > 5000:
        raise _PaintError(f"has {count:,} specks rather than strokes")
    for number, box in enumerate(ndimage.find_objects(strokes), 1):
        inside = painted[box] & (strokes[box] == number)
        force, values = (strength[box] * inside), colors[box][inside]
        in_core = (force >= 0.9 * ndimage.maximum_filter(force, 15))[inside]
        core, flat = values[in_core], _is_flat(colors[box])[inside][in_core]
        rows, columns = np.nonzero(inside)
        pixels = (rows + box[0].start) * painted.shape[1] + columns + box[1].start
        for rank, (color, members) in enumerate(_color_groups(core)):
            is_exact = (core[members] == color).all(axis=1).sum() > max(members.sum() / 2, 2)
            if rank == 0 or members.mean() > 0.2 or (is_exact and flat[members].any()):
                yield _Paint(color, pixels[_is_near(values, color)], is_exact)


def _merge(found: list[_Paint]) -> list[_Paint]:
    """Join the strokes of each paint, which keeps the color of the first."""
    paints: list[_Paint] = []
    for paint in found:
        gaps = [np.linalg.norm(paint.color - known.color) for known in paints]
        if min(gaps, default=np.inf) >= _BLENDED_DISTINCT:
            paints.append(paint)
            continue
        index = int(np.argmin(gaps))
        known = paints[index]
        if gaps[index] >= _SAME_PAINT and paint.is_exact and known.is_exact:
            paints.append(paint)
        elif gaps[index] < _BLENDED_SAME:
            paints[index] = known._replace(pixels=np.append(known.pixels, paint.pixels))
        else:
            first, second = (p.color.astype(np.uint8).tobytes().hex() for p in (known, paint))
            raise _PaintError(f"has blurred #{first} and #{second}, which may be one color")
    return paints


def _shows_through(colors: Array, image: Array, paints: list[_Paint]) -> bool:
    """Whether the paint inside strokes rises and falls with the image beneath it."""
    marked = np.zeros(image.shape[:2], bool)
    marked.flat[np.concatenate([paint.pixels for paint in paints])] = True
    rows, columns = np.nonzero(ndimage.minimum_filter(marked, 3, mode="constant"))
    above, below = (
        layer[rows, columns + 1].astype(float) - layer[rows, columns] for layer in (colors, image)
    )
    return bool((above * below).sum() > 0.3 * np.square(below).sum() + 100)
