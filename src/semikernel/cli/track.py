"""semikernel track"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from semikernel import workflow
from semikernel.cli.options import AsJson, Overwrite, Seed
from semikernel.cli.segment import MARKS_HELP, segment_summary
from semikernel.cli.summary import Summary
from semikernel.core.errors import InputError


def track(
    video: Annotated[Path, Argument(help="A video file, or a folder of frames.")],
    *,
    marks: Annotated[
        list[str] | None,
        Option(
            metavar="[N=]FILE",
            help=f"{MARKS_HELP} They are for the first frame, or for frame N, counted from 0. "
            "Repeat this to correct later frames.",
        ),
    ] = None,
    mask: Annotated[
        list[str] | None,
        Option(metavar="[N=]FILE", help="In place of marks: a whole mask, one color a segment."),
    ] = None,
    background: Annotated[
        int | None,
        Option(metavar="LABEL", help="What is not followed. By default, most of the border."),
    ] = None,
    save_frame: Annotated[
        int | None,
        Option(min=0, metavar="N", help="Only save frame N as a PNG file, to paint marks on."),
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="A new folder. By default, VIDEO_tracked.")
    ] = None,
    seed: Seed = 0,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Follow marked objects through a video. Writes a mask for each frame, and overlay.mp4."""
    if save_frame is not None:
        path = workflow.save_frame(video, save_frame, output, overwrite=overwrite)
        Summary().show(path, as_json=as_json)
        return
    if not marks and not mask:
        raise InputError(
            "Give --marks or --mask for the first frame. --save-frame 0 saves it to paint on."
        )
    result = workflow.track(
        video,
        _by_frame(marks or []),
        output,
        mask=_by_frame(mask or []),
        background=background,
        overwrite=overwrite,
        random_state=seed,
    )
    summary = segment_summary(result.segments)
    summary.add("Background", f"label {result.background}", background=result.background)
    summary.add("Frames", f"{result.n_frames:,}", frames=result.n_frames)
    summary.show(*result.written, as_json=as_json)


def _by_frame(entries: list[str]) -> dict[int, str]:
    """The files of a repeated [N=]FILE option."""
    files = {}
    for entry in entries:
        prefix, equals, rest = entry.partition("=")
        number, name = (int(prefix), rest) if equals and prefix.isdecimal() else (0, entry)
        if number in files:
            raise InputError(f"Frame {number} has two files. Write N=FILE for those of frame N.")
        files[number] = name
    return files
