"""semikernel track"""

from collections.abc import Collection, Iterator
from itertools import count
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from semikernel.cli.options import AsJson, Overwrite, Seed
from semikernel.cli.outputs import check_outputs
from semikernel.cli.segment import MARKS_HELP, png_output, segment_summary
from semikernel.cli.summary import Summary
from semikernel.core.errors import InputError

MASKS, ANIMATION = "masks", "overlay.mp4"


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
    beside = video.resolve() if video.is_dir() else video
    if save_frame is not None:
        path = png_output(output, beside, f"frame{save_frame}", overwrite)
        _save_frame(video, save_frame, path, overwrite)
        Summary().show(path, as_json=as_json)
        return
    files = _by_frame(marks or [], mask or [])
    for path, _ in files.values():
        if path.resolve().parent == beside:
            raise InputError(f"{path} would be read as a frame. Move it out of {video}.")
    output = output or beside.parent / f"{beside.stem}_tracked"
    _check_folder(output, [video, *(path for path, _ in files.values())], overwrite)

    import numpy as np

    from semikernel import vision
    from semikernel.core import progress
    from semikernel.io.atomic import atomic_folder
    from semikernel.io.images import write_png
    from semikernel.io.marks import Paints
    from semikernel.io.video import frame_files, frame_rate, read_frames, video_writer
    from semikernel.vision.tracking import find_background

    paints, given = Paints(), {}
    for number, frame in _chosen_frames(video, files):
        path, is_mask = files[number]
        given[number] = (paints.read_mask if is_mask else paints.read_marks)(path, frame)
    palette = paints.palette
    sources = frame_files(video) if video.is_dir() else []
    stems = [source.stem for source in sources]
    names = stems if len(set(stems)) == len(stems) > 0 else map("{:05d}".format, count())

    waiting = []  # itertools.tee would hold dozens of frames at a time

    def frames() -> Iterator[Any]:
        for frame in read_frames(video):
            waiting.append(frame)
            yield frame

    masks = vision.track(frames(), given, background=background, random_state=seed)
    areas = np.zeros(len(palette), int)
    with (
        atomic_folder(output) as folder,
        video_writer(folder / ANIMATION, frame_rate(video)) as show,
    ):
        (folder / MASKS).mkdir()
        named = zip(progress.track(masks, "Tracking", len(sources) or None), names, strict=False)
        for n_frames, (labels, name) in enumerate(named, 1):
            if n_frames == 1:
                background = find_background(labels, background)
            write_png(folder / MASKS / f"{name}.png", labels, palette)
            show(vision.overlay(waiting.pop(), labels * (labels != background), palette))
            areas += np.bincount(labels.ravel(), minlength=len(areas))
    summary = segment_summary(areas, palette)
    summary.add("Background", f"label {background}", background=background)
    summary.add("Frames", f"{n_frames:,}", frames=n_frames)
    summary.show(output / MASKS, output / ANIMATION, as_json=as_json)


def _by_frame(marks: list[str], masks: list[str]) -> dict[int, tuple[Path, bool]]:
    """For each frame that has a file, that file and whether it is a whole mask."""
    files = {}
    for entry, is_mask in [(entry, False) for entry in marks] + [(entry, True) for entry in masks]:
        prefix, equals, rest = entry.partition("=")
        number, name = (int(prefix), rest) if equals and prefix.isdecimal() else (0, entry)
        if number in files:
            raise InputError(f"Frame {number} has two files. Write N=FILE for those of frame N.")
        files[number] = Path(name), is_mask
    if 0 not in files:
        raise InputError(
            "Give --marks or --mask for the first frame. --save-frame 0 saves it to paint on."
        )
    return files


def _chosen_frames(video: Path, numbers: Collection[int]) -> Iterator[tuple[int, Any]]:
    from semikernel.io.video import read_frames

    last = max(numbers)
    for number, frame in enumerate(read_frames(video)):
        if number in numbers:
            yield number, frame
        if number == last:
            return
    raise InputError(f"{video} has no frame {last}: its frames are numbered from 0 to {number}.")


def _save_frame(video: Path, number: int, path: Path, overwrite: bool) -> None:
    from semikernel.io.atomic import atomic_path
    from semikernel.io.images import write_png

    check_outputs([path], video.iterdir() if video.is_dir() else [video], overwrite)
    for _, frame in _chosen_frames(video, [number]):
        with atomic_path(path) as temporary:
            write_png(temporary, frame)


def _check_folder(folder: Path, inputs: list[Path], overwrite: bool) -> None:
    """The folder is replaced whole, so it may hold nothing but the results of an earlier run."""
    if not folder.resolve().parent.is_dir():
        raise InputError(f"Cannot write {folder}: create the folder {folder.parent} first.")
    if not folder.exists():
        return
    results = {folder / ANIMATION, folder / MASKS, *(folder / MASKS).glob("*.png")}
    is_ours = folder.is_dir() and all(path in results for path in folder.rglob("*"))
    if not is_ours or any(p.resolve().is_relative_to(folder.resolve()) for p in [*inputs, Path()]):
        raise InputError(f"{folder} is in use for other files. Name a new folder with -o.")
    if any(folder.iterdir()) and not overwrite:
        raise InputError(f"{folder} holds earlier results. Name a new folder, or pass --overwrite.")
