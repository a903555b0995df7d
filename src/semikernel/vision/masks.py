"""Marks and masks as arrays of labels: checking them, and laying them over an image."""

from itertools import product

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageColor
from scipy import ndimage

from semikernel.core.errors import InputError
from semikernel.core.images import to_rgb
from semikernel.core.types import Array

MAX_SEGMENTS = 255
# The first are Okabe and Ito's, which stay distinct under color blindness.
_FIRST = ["#e69f00", "#56b4e9", "#009e73", "#f0e442", "#0072b2", "#d55e00", "#cc79a7"]
_CUBE = np.array(list(product([255, 0, 128, 192, 64], repeat=3)))[1:]
#: A color for each label from 0, which is black, to 255.
PALETTE = np.vstack(
    [[0, 0, 0], *map(ImageColor.getrgb, _FIRST), np.resize(_CUBE[_CUBE.any(axis=1)], (248, 3))]
).astype(np.uint8)


def pixels_of(image: ArrayLike | Image.Image) -> Array:
    """An array as it is; a Pillow image with its palette or inks turned into colors."""
    if isinstance(image, Image.Image) and not image.mode.startswith(("I", "F")):
        image = image.convert("RGBA")
    return np.asarray(image)


def check_marks(marks: ArrayLike, shape: tuple[int, ...]) -> Array:
    """The marks of an image of this shape, as integers."""
    marks = np.asarray(marks)
    if marks.shape != shape[:2]:
        raise InputError(
            f"The marks have the shape {marks.shape}, but the image needs {shape[:2]}: "
            "one integer a pixel, with 0 for unmarked."
        )
    is_whole = marks.dtype.kind in "biu" or (marks.dtype.kind == "f" and (marks % 1 == 0).all())
    if not is_whole or marks.min() < 0 or marks.max() >= 2**30:
        raise InputError("Marks must be whole numbers from 1 upward, with 0 for unmarked.")
    return marks.astype(np.int32)


def marked_labels(marks: Array) -> Array:
    """The labels in use, ascending."""
    labels = np.unique(marks[marks > 0])
    if len(labels) > MAX_SEGMENTS:
        raise InputError(
            f"The marks have {len(labels)} different values, and the limit is {MAX_SEGMENTS}. "
            "Use one value for each segment."
        )
    return labels


def find_background(mask: Array, chosen: int | None = None) -> int:
    """The `chosen` label, or else the one that holds most of the border of the first mask."""
    labels = marked_labels(mask)
    if chosen is None:
        border = np.concatenate([mask[0], mask[-1], mask[:, 0], mask[:, -1]])
        return int(labels[np.bincount(np.searchsorted(labels, border)).argmax()])
    if chosen not in labels:
        raise InputError(
            f"The background must be one of the marks {labels.tolist()}; got {chosen}."
        )
    return chosen


def overlay(image: ArrayLike, mask: ArrayLike, palette: ArrayLike = PALETTE) -> Array:
    """The image in 8-bit RGB, with each segment tinted and outlined in `palette[label]`.

    Pixels with the label 0 stay as they are.
    """
    image, palette = to_rgb(pixels_of(image)), np.asarray(palette, np.uint8)
    mask = check_marks(mask, image.shape)
    paint = palette.take(mask, axis=0, mode="wrap")
    outline = ndimage.morphological_gradient(mask, size=3 + 2 * (max(mask.shape) // 1000)) > 0
    tinted = image - image // 3 + paint // 3
    np.copyto(tinted, paint, where=outline[..., None])
    np.copyto(tinted, image, where=(mask == 0)[..., None])
    return tinted
