"""Masks made visible."""

from itertools import product

import numpy as np
from numpy.typing import ArrayLike
from PIL import ImageColor
from scipy import ndimage

from semikernel.core.pixels import to_rgb
from semikernel.core.types import Array
from semikernel.vision.inputs import check_marks, pixels_of

# The first are Okabe and Ito's, which stay distinct under color blindness.
_FIRST = ["#e69f00", "#56b4e9", "#009e73", "#f0e442", "#0072b2", "#d55e00", "#cc79a7"]
_CUBE = np.array(list(product([255, 0, 128, 192, 64], repeat=3)))[1:]
#: A color for each label from 0, which is black, to 255.
PALETTE = np.vstack(
    [[0, 0, 0], *map(ImageColor.getrgb, _FIRST), np.resize(_CUBE[_CUBE.any(axis=1)], (248, 3))]
).astype(np.uint8)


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
