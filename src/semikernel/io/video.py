"""Frames from a folder, a video or a TIFF stack, and a video from frames; one at a time."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import numpy as np

from semikernel.core.errors import InputError, needs_extra
from semikernel.core.images import (
    SUFFIXES,
    TIFF_SUFFIXES,
    read_pages,
    read_pixels,
    to_rgb,
    value_range,
)
from semikernel.core.types import Array

with needs_extra("vision"):
    import av

# FFmpeg also opens playlists, which can name other files and addresses.
_CONTAINERS = "mov,matroska,avi,gif,apng,mpeg,mpegts,ogg,flv,asf,mxf,yuv4mpegpipe"
DEFAULT_RATE = Fraction(24)


def read_frames(source: str | os.PathLike[str]) -> Iterator[Array]:
    """The upright frames of a video file, a folder or a TIFF file of many pages.

    Each is uint8 of shape (height, width, 3).
    """
    source = Path(source)
    if source.is_dir():
        return _alike(((str(file), read_pixels(file)) for file in frame_files(source)), source)
    if _is_stack(source):
        pages = enumerate(read_pages(source), 1)
        return _alike(((f"Page {number}", pixels) for number, pixels in pages), source)
    return _video_frames(source)


def frame_files(folder: Path) -> list[Path]:
    """The images in a folder, with numbers in their names sorted by value: 2 before 10."""

    def order(path: Path) -> list[str | int]:
        parts = re.split(r"(\d+)", path.name.lower())
        return [int(part) if position % 2 else part for position, part in enumerate(parts)]

    files = [p for p in folder.iterdir() if p.suffix.lower() in SUFFIXES and p.name[0] != "."]
    if not files:
        raise InputError(f"{folder} holds no images. Give a folder of frames or a video file.")
    return sorted(sorted(files), key=order)


def frame_rate(source: Path) -> Fraction:
    """Frames a second, or `DEFAULT_RATE` where the source does not tell."""
    if source.is_dir() or _is_stack(source):
        return DEFAULT_RATE
    with _open_video(source) as video:
        rate = video.streams.video[0].average_rate
        return Fraction(float(rate or DEFAULT_RATE)).limit_denominator(1001)


@contextmanager
def video_writer(path: Path, rate: Fraction) -> Iterator[Callable[[Array], None]]:
    """Yield a function that adds an RGB frame to an MP4 file that browsers can play.

    H.264 needs even sides, so an odd side gains a pixel.
    """
    with path.open("wb") as file, av.open(file, "w", "mp4") as container:
        stream = container.add_stream("h264", rate, {"preset": "veryfast"}, pix_fmt="yuv420p")
        codec = stream.codec_context

        def write(frame: Array) -> None:
            height, width, _ = frame.shape
            even = np.pad(frame, ((0, height % 2), (0, width % 2), (0, 0)), "edge")
            if not codec.is_open:
                codec.height, codec.width, _ = even.shape
            container.mux(stream.encode(av.VideoFrame.from_ndarray(even, "rgb24")))

        yield write
        container.mux(stream.encode())


def _is_stack(source: Path) -> bool:
    return source.suffix.lower() in TIFF_SUFFIXES


def _alike(images: Iterable[tuple[str, Array]], source: Path) -> Iterator[Array]:
    """Images, each with its name, as frames of one size and one range of values."""
    for number, (name, pixels) in enumerate(images):
        if number == 0:
            limits, shape = value_range(pixels), pixels.shape[:2]
        if pixels.shape[:2] != shape:
            raise InputError(
                f"{name} differs in size from the first frame. Move it out of {source}."
            )
        yield to_rgb(pixels, limits)


def _video_frames(path: Path) -> Iterator[Array]:
    with _open_video(path) as video:
        matrix, size = None, None
        for frame in video.decode(video=0):
            matrix = matrix or _display_matrix(frame)
            # Recordings of calls and screens change their size midway. Players scale those frames.
            width, height = size = size or (frame.width, frame.height)
            yield _as_shown(frame.to_ndarray(format="rgb24", width=width, height=height), matrix)
        if matrix is None:
            raise InputError(f"{path} has no frames.")


def _display_matrix(frame: "av.VideoFrame") -> list[list[int]]:
    """[[a, b], [c, d]]: players show the stored pixel (x, y) at (a·x + c·y, b·x + d·y)."""
    if (stored := frame.side_data.get("DISPLAYMATRIX")) is None:
        return [[1, 0], [0, 1]]
    return np.frombuffer(bytes(stored), np.int32).reshape(3, 3)[:2, :2].tolist()


def _as_shown(pixels: Array, display_matrix: list[list[int]]) -> Array:
    (a, b), (c, d) = display_matrix
    if abs(b) > abs(a):
        pixels, a, d = pixels.swapaxes(0, 1), c, b
    return pixels[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1]


@contextmanager
def _open_video(path: Path) -> Iterator["av.container.InputContainer"]:
    options = {"format_whitelist": _CONTAINERS}
    with path.open("rb") as file:
        try:
            with av.open(file, "r", container_options=options) as container:
                if not container.streams.video:
                    raise InputError(f"{path} has no picture track. Give a video file.")
                yield container
        except (av.FFmpegError, OSError) as error:
            raise InputError(
                f"{path} is damaged or is no video ({error.strerror}). "
                "Give a file such as MP4, MOV, MKV, AVI or GIF, or a folder of frames."
            ) from error
