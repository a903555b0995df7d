"""Writing the masks that the page shows, at the size of the file."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

from semikernel import vision
from semikernel.core.images import write_png
from semikernel.core.types import Array
from semikernel.io.atomic import atomic_path
from semikernel.io.records import unused_paths
from semikernel.labeling.outputs import check_outputs
from semikernel.vision.drawing import PALETTE
from semikernel.vision.scaling import follow_edges
from semikernel.web.painting.frames import Frames, as_shown
from semikernel.workflow.segmenting import png_output
from semikernel.workflow.tracking import check_folder, write_tracks


def destinations(source: Path, is_video: bool, output: Path | None) -> list[Path]:
    """A video's folder, or an image's mask and overlay. Only a named `output` is ever replaced."""
    if is_video:
        (folder,) = (
            [output] if output else unused_paths([source.with_name(f"{source.stem}_tracked")])
        )
        check_folder(folder, [source], overwrite=True)
        return [folder]
    mask = png_output(output, source, "mask", overwrite=True)
    overlay = png_output(None, output or source, "overlay", overwrite=True)
    files = [mask, *unused_paths([overlay])] if output else unused_paths([mask, overlay])
    check_outputs(files, [source])
    return files


def export(
    frames: Frames,
    masks: Iterable[Array],
    background: int,
    files: Sequence[Path],
    before_frame: Callable[[], None],
) -> list[Path]:
    """Write to `destinations`. If `before_frame` raises, nothing is written."""

    def pairs() -> Iterator[tuple[Array, Array]]:
        for mask, frame in zip(masks, islice(frames.originals(), frames.count), strict=True):
            before_frame()
            if mask.shape != frame.shape[:2]:
                mask = follow_edges(mask, as_shown(frame), frame)
            yield frame, mask

    if frames.is_video:
        return write_tracks(files[0], frames.source, pairs(), PALETTE, background).written
    ((image, mask),) = pairs()
    with atomic_path(files[0]) as first, atomic_path(files[1]) as second:
        write_png(first, mask, PALETTE)
        write_png(second, vision.overlay(image, mask))
    return list(files)
