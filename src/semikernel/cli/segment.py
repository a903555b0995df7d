"""semikernel segment"""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from semikernel.cli.options import AsJson, Overwrite, Seed
from semikernel.cli.outputs import check_outputs
from semikernel.cli.summary import Summary
from semikernel.core.errors import InputError

MARKS_HELP = "Strokes, one color a segment, on a transparent layer or on a copy of the image."


def segment(
    image: Annotated[Path, Argument(help="A PNG, JPEG, TIFF or other image.")],
    *,
    marks: Annotated[Path | None, Option(help=MARKS_HELP)] = None,
    n_segments: Annotated[
        int | None,
        Option("-k", min=2, max=255, help="How many segments to find, with those that are marked."),
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="The mask. By default, IMAGE_mask.png.")
    ] = None,
    overlay: Annotated[
        Path | None, Option(help="The tinted image. By default, beside the mask.")
    ] = None,
    seed: Seed = 0,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Cut an image into segments, from a few painted strokes or from none.

    In the mask, each pixel's palette index is its label.
    """
    if marks is None and n_segments is None:
        raise InputError("Give --marks MARKS.png, or -k with the number of segments, or both.")
    mask_path = png_output(output, image, "mask", overwrite)
    overlay_path = png_output(overlay, output or image, "overlay", overwrite)
    check_outputs([mask_path, overlay_path], [image, marks], overwrite)

    import numpy as np

    from semikernel import vision
    from semikernel.core.progress import step
    from semikernel.io.atomic import atomic_path
    from semikernel.io.images import read_image, write_png
    from semikernel.io.marks import Paints

    paints = Paints()
    with step("Segmenting"):
        pixels = read_image(image)
        strokes = paints.read_marks(marks, pixels) if marks else None
        mask = vision.segment(pixels, strokes, n_segments=n_segments, random_state=seed)
        if mask.max() >= len(paints.palette):
            raise InputError("The labels would pass 255. Ask for fewer segments.")
        with atomic_path(mask_path) as first, atomic_path(overlay_path) as second:
            write_png(first, mask, paints.palette)
            write_png(second, vision.overlay(pixels, mask, paints.palette))
    summary = segment_summary(np.bincount(mask.ravel()), paints.palette)
    summary.show(mask_path, overlay_path, as_json=as_json)


def segment_summary(areas: Any, palette: Any) -> Summary:
    """The color of each label that occurs, and its share of the pixels."""
    segments = [
        {"label": label, "color": f"#{palette[label].tobytes().hex()}", "share": area / areas.sum()}
        for label, area in enumerate(areas.tolist())
        if area
    ]
    summary = Summary()
    lines = ("{label:>3}  {color}  {share:6.1%}".format(**segment) for segment in segments)
    summary.add("Segments", *lines, segments=segments)
    return summary


def png_output(named: Path | None, beside: Path, ending: str, overwrite: bool) -> Path:
    """The picture to write: `named`, or else a new file such as photo_mask.png."""
    path = named or beside.parent / f"{beside.stem}_{ending}.png"
    if path.suffix.lower() != ".png":
        raise InputError(f"Pictures are written as PNG, so {path} must end in .png.")
    if named is None and path.exists() and not overwrite:
        raise InputError(f"{path} exists already. Name another output, or pass --overwrite.")
    return path
