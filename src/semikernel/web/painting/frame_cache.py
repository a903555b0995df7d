"""The frames of an image or a video, at the size at which they are shown and painted."""

import io
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

from semikernel.core.errors import InputError
from semikernel.core.images import SUFFIXES, read_image
from semikernel.core.types import Array
from semikernel.io.video import read_frames
from semikernel.vision.resampling import shrink
from semikernel.web.routing import describe_failure

#: About what a laptop's screen shows. Segments are found on far fewer pixels than this.
SHOWN_PIXELS = 1_500_000
#: Two thumbnails show one frame if the standard deviation of their difference is below this.
#: Encoding a video again changes them by less, and a frame's worth of motion mostly by more.
_SAME_THUMBNAIL = 3


class FrameCache:
    """Any frame at once, in any order. A video is decoded in the background, into scratch files.

    Attributes
    ----------
    shape, full_shape
        Height and width, as shown and as in the file.
    count, is_complete, problem
        How many frames are ready, whether more will come, and why the rest cannot be read.
    """

    def __init__(self, source: Path) -> None:
        self.source, self.is_video = source, not _is_still(source)
        remaining = self.originals()
        first = next(remaining)
        self._first = as_shown(first)
        self.shape, self.full_shape = self._first.shape[:2], first.shape[:2]
        self.count, self.is_complete, self.problem = 1, False, ""
        self._scratch = TemporaryDirectory(prefix="semikernel-frames-")
        self._is_closed = False
        self._reader = threading.Thread(target=self._decode, args=[remaining], daemon=True)
        self._reader.start()

    def originals(self) -> Iterator[Array]:
        """All frames at their own size."""
        if not self.is_video:
            return iter([read_image(self.source)])
        return read_frames(self.source)

    def pixels(self, number: int) -> Array:
        return read_image(self._file(number)) if number else self._first

    def jpeg(self, number: int) -> bytes:
        return self._file(number).read_bytes() if number else _jpeg(self._first)

    def thumbnail(self, number: int) -> bytes:
        """32×32 gray levels, by which `resembles` knows the frame again."""
        gray = Image.fromarray(self.pixels(number)).convert("L")
        return gray.resize((32, 32), Image.Resampling.BOX).tobytes()

    def resembles(self, number: int, thumbnail: bytes) -> bool:
        now, then = (np.frombuffer(t, np.uint8) for t in (self.thumbnail(number), thumbnail))
        return bool(np.std(now.astype(int) - then) < _SAME_THUMBNAIL)

    def check(self, number: int) -> None:
        if not 0 <= number < self.count:
            raise InputError(f"{self.source.name} has no frame {number}.")

    def wait(self, seconds: float) -> bool:
        """Whether all frames that can be read are ready within that time."""
        self._reader.join(seconds)
        return self.is_complete

    def close(self) -> None:
        self._is_closed = True
        self._reader.join()
        self._scratch.cleanup()

    def _file(self, number: int) -> Path:
        self.check(number)
        return Path(self._scratch.name, f"{number}.jpg")

    def _decode(self, frames: Iterator[Array]) -> None:
        try:
            for frame in frames:
                if self._is_closed:
                    return
                file = Path(self._scratch.name, f"{self.count}.jpg")
                file.write_bytes(_jpeg(as_shown(frame)))
                self.count += 1
        except (InputError, OSError) as error:
            self.problem = (
                f"Only the first {self.count:,} frames can be used. {describe_failure(error)}"
            )
        finally:
            self.is_complete = True


def as_shown(frame: Array) -> Array:
    return shrink(frame, SHOWN_PIXELS)


def _is_still(source: Path) -> bool:
    if source.is_dir() or source.suffix.lower() not in SUFFIXES:
        return False
    if source.suffix.lower() != ".gif":
        return True
    with suppress(OSError), Image.open(source, formats=["GIF"]) as image:
        return not getattr(image, "is_animated", False)
    return True  # reading it as an image says what is wrong


def _jpeg(pixels: Array) -> bytes:
    # Tracking reads these files, and goes by color, so color keeps its full resolution.
    Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG", quality=92, subsampling=0)
    return file.getvalue()
