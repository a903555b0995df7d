"""Checks of what users pass as images and marks."""

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from semikernel.core.errors import InputError
from semikernel.core.types import Array

MAX_SEGMENTS = 255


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
