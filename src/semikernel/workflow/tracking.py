"""Following marked objects through a video file or a folder of frames."""

from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from semikernel import vision
from semikernel.core.errors import InputError
from semikernel.core.images import write_png
from semikernel.core.options import File
from semikernel.core.types import Array
from semikernel.io.atomic import atomic_path
from semikernel.io.marks import Paints
from semikernel.io.masks import Tracked, check_folder, png_output, write_tracks
from semikernel.io.video import read_frames
from semikernel.labeling.outputs import check_outputs

#: One file for the first frame, or files by the numbers of their frames.
FrameFiles = File | Mapping[int, File] | None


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
