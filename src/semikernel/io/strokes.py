"""Strokes of paint in a picture, and their colors, despite soft rims and compression."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from semikernel.core.pixels import to_rgb
from semikernel.core.types import Array

#: Colors within this distance in RGB are one paint.
SAME_PAINT = 50
#: Colors that were blended with the image are one paint up to the first distance, and two from
#: the second. In between there is no telling.
_BLENDED_SAME, _BLENDED_DISTINCT = 70, 130
#: A channel that changes by less than this is not painted.
_FAINT = 20


class PaintError(ValueError):
    """What is wrong with a picture of marks, as the end of a sentence about it."""


class _Paint(NamedTuple):
    color: Array
    #: The flat positions of the pixels that have about this color.
    pixels: Array
    #: Whether they have exactly this color, as under an opaque brush in a lossless file.
    is_exact: bool


def find_strokes(picture: Array, image: Array) -> list[tuple[Array, Array]]:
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
        raise PaintError("has no strokes")
    if ground is image and _shows_through(colors, image, paints):
        raise PaintError("has strokes through which the image shows")
    return [(paint.color, paint.pixels) for paint in paints]


def color_groups(values: Array) -> Iterator[tuple[Array, Array]]:
    """Take away the commonest color with all near it, again and again; yield it and which went."""
    values = values.astype(np.int32)
    bins, left = (values >> 4) @ [256, 16, 1], np.ones(len(values), bool)
    while left.any():
        color = np.median(values[left & (bins == np.bincount(bins[left]).argmax())], axis=0).round()
        members = left & _is_near(values, color)
        left &= ~members
        yield color, members


def is_flat(colors: Array) -> Array:
    """Where the color is nearly the same for two pixels all around."""
    return ndimage.morphological_gradient(colors, size=(5, 5, 1)).max(axis=2) <= 3


def _is_near(values: Array, color: Array) -> Array:
    return np.square(values - color).sum(axis=1) < SAME_PAINT**2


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
        raise PaintError("is neither a copy of the image nor a layer of strokes")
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
        raise PaintError(f"has {count:,} specks rather than strokes")
    for number, box in enumerate(ndimage.find_objects(strokes), 1):
        inside = painted[box] & (strokes[box] == number)
        force, values = (strength[box] * inside), colors[box][inside]
        in_core = (force >= 0.9 * ndimage.maximum_filter(force, 15))[inside]
        core, flat = values[in_core], is_flat(colors[box])[inside][in_core]
        rows, columns = np.nonzero(inside)
        pixels = (rows + box[0].start) * painted.shape[1] + columns + box[1].start
        for rank, (color, members) in enumerate(color_groups(core)):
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
        if gaps[index] >= SAME_PAINT and paint.is_exact and known.is_exact:
            paints.append(paint)
        elif gaps[index] < _BLENDED_SAME:
            paints[index] = known._replace(pixels=np.append(known.pixels, paint.pixels))
        else:
            first, second = (p.color.astype(np.uint8).tobytes().hex() for p in (known, paint))
            raise PaintError(f"has blurred #{first} and #{second}, which may be one color")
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
