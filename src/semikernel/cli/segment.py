"""semikernel segment"""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from semikernel import workflow
from semikernel.cli.options import AsJson, Overwrite, Seed
from semikernel.cli.summary import Summary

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
    result = workflow.segment(
        image,
        marks,
        output,
        n_segments=n_segments,
        overlay=overlay,
        overwrite=overwrite,
        random_state=seed,
    )
    segment_summary(result.segments).show(*result.written, as_json=as_json)


def segment_summary(segments: list[dict[str, Any]]) -> Summary:
    summary = Summary()
    lines = ("{label:>3}  {color}  {share:6.1%}".format(**segment) for segment in segments)
    summary.add("Segments", *lines, segments=segments)
    return summary
