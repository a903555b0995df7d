"""Cutting an image file into segments."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from semikernel import vision
from semikernel.core.errors import InputError
from semikernel.core.images import read_image
from semikernel.core.options import File
from semikernel.core.progress import step
from semikernel.core.types import Array
from semikernel.io.marks import Paints
from semikernel.io.masks import describe_segments, png_output, write_mask
from semikernel.labeling.outputs import check_outputs


@dataclass(frozen=True)
class Segmented:
    """`mask` has each pixel's label; `segments` has each label's color and share of the pixels."""

    mask: Array
    segments: list[dict[str, Any]]
    written: list[Path]


def segment(
    image: File,
    marks: File | None = None,
    output: File | None = None,
    *,
    n_segments: int | None = None,
    overlay: File | None = None,
    overwrite: bool = False,
    random_state: int = 0,
) -> Segmented:
    """Write an image's mask and a tinted copy of it, as `semikernel segment` does."""
    if marks is None and n_segments is None:
        raise InputError('Give `marks="MARKS.png"`, or `n_segments=` with their number, or both.')
    mask_path = png_output(output, image, "mask", overwrite)
    overlay_path = png_output(overlay, output or image, "overlay", overwrite)
    check_outputs([mask_path, overlay_path], [image, marks], overwrite)
    paints = Paints()
    with step("Segmenting"):
        pixels = read_image(image)
        strokes = paints.read_marks(Path(marks), pixels) if marks else None
        mask = vision.segment(pixels, strokes, n_segments=n_segments, random_state=random_state)
        if mask.max() >= len(paints.palette):
            raise InputError("The labels would pass 255. Ask for fewer segments.")
        write_mask(mask_path, overlay_path, pixels, mask, paints.palette)
    segments = describe_segments(np.bincount(mask.ravel()), paints.palette)
    return Segmented(mask, segments, [mask_path, overlay_path])
