"""Following marked objects through a video file or a folder of frames."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from semikernel import vision
from semikernel.core import progress
from semikernel.core.errors import InputError
from semikernel.core.images import write_png
from semikernel.core.types import Array, File
from semikernel.io.atomic import atomic_folder, atomic_path
from semikernel.io.marks import Paints
from semikernel.io.video import frame_files, frame_rate, read_frames, video_writer
from semikernel.labeling.outputs import check_outputs
from semikernel.vision.tracking import find_background
from semikernel.workflow.segmenting import describe_segments, png_output

MASKS, ANIMATION = "masks", "overlay.mp4"

#: One file for the first frame, or files by the numbers of their frames.
FrameFiles = File | Mapping[int, File] | None


@dataclass(frozen=True)
class Tracked:
    """`segments` has each label's color and share of all pixels. `background` is not followed."""

    segments: list[dict[str, Any]]
    background: int
    n_frames: int
    written: list[Path]


def track(
    video: File,
    marks: FrameFiles = None,
    output: File | None = None,
    *,
    mask: FrameFiles = None,
    background: int | None = None,
    overwrite: bool = False,
    random_state: int = 0,
) -> Tracked:
    """Write a mask for each frame and a tinted video, as `semikernel track` does.

    `marks` are strokes, and `mask` is a finished mask in their place. Each is a file for the first
    frame, or a dict from frame numbers to files.
    """
    video, strokes, wholes = Path(video), _by_frame(marks), _by_frame(mask)
    files = strokes | wholes
    if twice := strokes.keys() & wholes.keys():
        raise InputError(f"Frame {min(twice)} has two files. Give it `marks=` or `mask=`.")
    if 0 not in files:
        raise InputError("Give `marks=` or `mask=` for the first frame.")
    for path in files.values():
        if path.resolve().parent == _named(video):
            raise InputError(f"{path} would be read as a frame. Move it out of {video}.")
    folder = Path(output or _named(video).parent / f"{_named(video).stem}_tracked")
    check_folder(folder, [video, *files.values()], overwrite)

    paints, given = Paints(), {}
    for number, frame in _chosen_frames(video, files):
        read = paints.read_mask if number in wholes else paints.read_marks
        given[number] = read(files[number], frame)

    waiting = []  # itertools.tee would hold dozens of frames at a time

    def frames() -> Iterator[Array]:
        for frame in read_frames(video):
            waiting.append(frame)
            yield frame

    masks = vision.track(frames(), given, background=background, random_state=random_state)
    pairs = ((waiting.pop(), labels) for labels in masks)
    return write_tracks(folder, video, pairs, paints.palette, background)


def save_frame(
    video: File, number: int, output: File | None = None, *, overwrite: bool = False
) -> Path:
    """Save one frame, counted from 0, as a PNG file to paint marks on. Returns that file."""
    video = Path(video)
    path = png_output(output, _named(video), f"frame{number}", overwrite)
    check_outputs([path], video.iterdir() if video.is_dir() else [video], overwrite)
    for _, frame in _chosen_frames(video, [number]):
        with atomic_path(path) as temporary:
            write_png(temporary, frame)
    return path


def write_tracks(
    folder: Path,
    video: Path,
    frames_and_masks: Iterable[tuple[Array, Array]],
    palette: Array,
    background: int | None = None,
) -> Tracked:
    """Replace `folder` by the masks and the tinted video. `video` gives their names and rate."""
    stems = [source.stem for source in frame_files(video)] if video.is_dir() else []
    names = stems if len(set(stems)) == len(stems) > 0 else map("{:05d}".format, count())
    pairs = progress.track(frames_and_masks, "Tracking", len(stems) or None)
    areas, n_frames, untinted = np.zeros(len(palette), int), 0, background or 0
    with (
        atomic_folder(folder) as temporary,
        video_writer(temporary / ANIMATION, frame_rate(video)) as show,
    ):
        (temporary / MASKS).mkdir()
        for (frame, labels), name in zip(pairs, names, strict=False):
            n_frames += 1
            untinted = untinted or find_background(labels, None)
            write_png(temporary / MASKS / f"{name}.png", labels, palette)
            show(vision.overlay(frame, labels * (labels != untinted), palette))
            areas += np.bincount(labels.ravel(), minlength=len(areas))
    written = [folder / MASKS, folder / ANIMATION]
    return Tracked(describe_segments(areas, palette), untinted, n_frames, written)


def check_folder(folder: Path, inputs: list[Path], overwrite: bool) -> None:
    """The folder is replaced whole, so it may hold nothing but the results of an earlier run."""
    if not folder.resolve().parent.is_dir():
        raise InputError(f"Cannot write {folder}: create the folder {folder.parent} first.")
    if not folder.exists():
        return
    results = {folder / ANIMATION, folder / MASKS, *(folder / MASKS).glob("*.png")}
    is_ours = folder.is_dir() and all(path in results for path in folder.rglob("*"))
    if not is_ours or any(p.resolve().is_relative_to(folder.resolve()) for p in [*inputs, Path()]):
        raise InputError(f"{folder} is in use for other files. Name a new folder with `output=`.")
    if any(folder.iterdir()) and not overwrite:
        raise InputError(
            f"{folder} holds earlier results. Name a new folder, or pass `overwrite=True`."
        )


def _named(video: Path) -> Path:
    """A folder such as "." has no name of its own, from which to make others."""
    return video.resolve() if video.is_dir() else video


def _by_frame(files: FrameFiles) -> dict[int, Path]:
    if isinstance(files, Mapping):
        return {number: Path(file) for number, file in files.items()}
    return {} if files is None else {0: Path(files)}


def _chosen_frames(video: Path, numbers: Collection[int]) -> Iterator[tuple[int, Array]]:
    if min(numbers) < 0:
        raise InputError(f"{video} has no frame {min(numbers)}: its frames are numbered from 0.")
    last = max(numbers)
    for number, frame in enumerate(read_frames(video)):
        if number in numbers:
            yield number, frame
        if number == last:
            return
    raise InputError(f"{video} has no frame {last}: its frames are numbered from 0 to {number}.")
