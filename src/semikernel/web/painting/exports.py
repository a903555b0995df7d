"""Writing the masks that the page shows, at the size of the file."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

from semikernel.core.types import Array
from semikernel.io.atomic import unused_paths
from semikernel.io.masks import check_folder, png_output, write_mask, write_tracks
from semikernel.labeling.outputs import check_outputs
from semikernel.vision.masks import PALETTE
from semikernel.vision.resampling import follow_edges
from semikernel.web.painting.frame_cache import FrameCache, as_shown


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
    frames: FrameCache,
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
    write_mask(files[0], files[1], image, mask, PALETTE)
    return list(files)
