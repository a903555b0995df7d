"""Writing masks: that of an image with a tinted copy, and those of a video with a tinted video."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from semikernel.core import progress
from semikernel.core.errors import InputError
from semikernel.core.images import write_png
from semikernel.core.options import File
from semikernel.core.types import Array
from semikernel.io.atomic import atomic_folder, atomic_path
from semikernel.io.video import frame_files, frame_rate, video_writer
from semikernel.vision.masks import find_background, overlay

#: What the folder of a tracked video holds.
MASKS, ANIMATION = "masks", "overlay.mp4"


@dataclass(frozen=True)
class Tracked:
    """`segments` has each label's color and share of all pixels. `background` is not followed."""

    segments: list[dict[str, Any]]
    background: int
    n_frames: int
    written: list[Path]


def write_mask(
    mask_path: Path, overlay_path: Path, image: Array, mask: Array, palette: Array
) -> None:
    """Write an image's mask and its tinted copy. If either cannot be made, neither appears."""
    with atomic_path(mask_path) as first, atomic_path(overlay_path) as second:
        write_png(first, mask, palette)
        write_png(second, overlay(image, mask, palette))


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
            untinted = untinted or find_background(labels)
            write_png(temporary / MASKS / f"{name}.png", labels, palette)
            show(overlay(frame, labels * (labels != untinted), palette))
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


def describe_segments(areas: Array, palette: Array) -> list[dict[str, Any]]:
    """The color of each label that occurs, and its share of the pixels."""
    total = int(areas.sum())
    return [
        {"label": label, "color": f"#{palette[label].tobytes().hex()}", "share": area / total}
        for label, area in enumerate(areas.tolist())
        if area
    ]


def png_output(named: File | None, beside: File, ending: str, overwrite: bool) -> Path:
    """The picture to write: `named`, or else a new file such as photo_mask.png."""
    path = Path(named or Path(beside).parent / f"{Path(beside).stem}_{ending}.png")
    if path.suffix.lower() != ".png":
        raise InputError(f"Pictures are written as PNG, so {path} must end in .png.")
    if named is None and path.exists() and not overwrite:
        raise InputError(f"{path} exists already. Name another output, or pass `overwrite=True`.")
    return path
