"""An image or a video that is being painted on."""

import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from semikernel import vision
from semikernel.core.errors import InputError
from semikernel.core.types import Array
from semikernel.vision.segmentation import revise
from semikernel.workflow.outputs import File
from semikernel.workflow.painting import exports
from semikernel.workflow.painting.frames import Frames
from semikernel.workflow.painting.masks import PackedMask, follow
from semikernel.workflow.painting.strokes import Stroke, StrokeFile, draw_marks
from semikernel.workflow.records import describe_failure


class _Stopped(Exception):
    """Ends the work in the background."""


class Canvas:
    """Takes strokes from any thread, keeps them on disk, and gives the masks that follow.

    The key frame is the first that was given two segments. It is segmented from its strokes, and
    the others are tracked from it; strokes on those are corrections. An image is its own key frame.

    Parameters
    ----------
    store
        The file of strokes. By default it lies beside `source`, as photo.jpg.strokes.sqlite.
    output
        The mask or folder to export to. By default, a new one beside `source`.
    """

    def __init__(
        self,
        source: File,
        *,
        store: File | None = None,
        output: File | None = None,
        random_state: int = 0,
    ) -> None:
        self.source = Path(os.path.abspath(source))  # noqa: PTH100 (a link keeps its own place)
        self.output, self.random_state = Path(output) if output else None, random_state
        self.frames = Frames(self.source)
        try:
            if output:  # a mistake in it should not wait until the work is done
                exports.destinations(self.source, self.frames.is_video, self.output)
            store = store or self.source.with_name(f"{self.source.name}.strokes.sqlite")
            self.file = StrokeFile(Path(store).absolute(), self.frames.full_shape)
        except InputError:
            self.frames.close()
            raise
        self.strokes = self.file.read()
        #: Counts the changes of strokes. Work that began before a change is thrown away.
        self.version = 0
        self.key_frame = self._find_key_frame()
        self._masks: dict[int, PackedMask] = {}
        self._lock = threading.RLock()
        self._worker: threading.Thread | None = None
        self._task, self._should_stop = "", False
        self._problem, self._exported = "", list[Path]()

    def paint(self, stroke: Stroke) -> Stroke:
        """Add a stroke, which is on disk when this returns."""
        self.frames.check(stroke.frame)
        stroke.check(self.frames.full_shape)
        with self._lock:
            stroke = self.file.add(stroke)
            self._change([*self.strokes, stroke], stroke.frame)
        return stroke

    def undo(self, stroke_id: int) -> None:
        with self._lock:
            for stroke in self.strokes:
                if stroke.id == stroke_id:
                    self.file.undo(stroke)
                    self._change([s for s in self.strokes if s is not stroke], stroke.frame)

    def marks(self, frame: int) -> Array:
        strokes = (stroke for stroke in self.strokes if stroke.frame == frame)
        return draw_marks(
            strokes, self.frames.shape, self.frames.shape[1] / self.frames.full_shape[1]
        )

    def mask(self, frame: int) -> Array | None:
        """The label of each pixel as shown, or None if the frame has no segments yet."""
        self.frames.check(frame)
        with self._lock:
            version, is_key, known = self.version, frame == self.key_frame, self._masks.get(frame)
        if known and not known.is_stale:
            return known.unpack()
        marks = self.marks(frame)
        if is_key and _count_segments(marks) > 1:
            mask = vision.segment(self.frames.pixels(frame), marks, random_state=self.random_state)
            self._keep(frame, mask, version)
            return mask
        if known and marks.any():
            return revise(self.frames.pixels(frame), known.unpack(), marks, self.random_state)
        return known.unpack() if known else None

    def track(self) -> None:
        """Start to give every frame a mask that is up to date. A new stroke stops that."""
        self._start("tracking", self._track)

    def export(self) -> None:
        """Start to write what `semikernel segment` or `semikernel track` writes."""
        self._start("exporting", self._export)

    def wait(self) -> None:
        """Return once the tracking or the export has ended."""
        if self._worker:
            self._worker.join()

    def stop(self) -> None:
        self._should_stop = True
        self.wait()

    def close(self) -> None:
        self.stop()
        self.frames.close()

    def state(self) -> dict[str, Any]:
        with self._lock:
            masks = [self._masks.get(number) for number in range(self.frames.count)]
            return {
                "version": self.version,
                "keyFrame": self.key_frame,
                "markedFrames": sorted({stroke.frame for stroke in self.strokes}),
                "segments": max((stroke.segment for stroke in self.strokes), default=0),
                # A letter a frame: no mask, stale, or tracked.
                "timeline": "".join("-" if not m else "s" if m.is_stale else "t" for m in masks),
                "isRead": self.frames.is_complete,
                "task": self._task,
                "problem": self._problem or self.frames.problem,
                "exported": [str(path.resolve()) for path in self._exported],
            }

    def _change(self, strokes: list[Stroke], frame: int) -> None:
        self.strokes, self.version, self._exported = strokes, self.version + 1, []
        old_key, self.key_frame = self.key_frame, self._find_key_frame()
        if old_key is None or old_key != self.key_frame:
            self._masks.clear()
            return
        for number, mask in self._masks.items():
            if min(old_key, number) <= frame <= max(old_key, number):
                mask.is_stale = True

    def _find_key_frame(self) -> int | None:
        marked = dict.fromkeys(stroke.frame for stroke in self.strokes)
        return next((frame for frame in marked if _count_segments(self.marks(frame)) > 1), None)

    def _keep(self, frame: int, mask: Array, version: int) -> bool:
        packed = PackedMask.pack(mask)
        with self._lock:
            if version == self.version:
                self._masks[frame] = packed
            return version == self.version

    def _start(self, task: str, steps: Callable[[], None]) -> None:
        def work() -> None:
            try:
                steps()
            except _Stopped:
                pass
            except Exception as error:
                self._problem = describe_failure(error)
            finally:
                self._task = ""

        with self._lock:
            if self.key_frame is None:
                raise InputError("Paint two segments first, such as an object and its background.")
            if self._task:
                raise InputError(f"Wait until the {self._task} has ended, or stop it.")
            self._task, self._should_stop = task, False
            self._problem, self._exported = "", []
            self._worker = threading.Thread(target=work, daemon=True)
            self._worker.start()

    def _stop_if_asked(self) -> None:
        if self._should_stop:
            raise _Stopped

    def _track(self) -> None:
        while not self.frames.wait(seconds=0.1):
            self._stop_if_asked()
        with self._lock:
            version, key = self.version, self.key_frame
            marks = {frame: self.marks(frame) for frame in {s.frame for s in self.strokes}}
        if key is None or self.mask(key) is None:
            return
        marks = {frame: marked for frame, marked in marks.items() if marked.any()}
        for leg in range(key, self.frames.count), range(key, -1, -1):
            with self._lock:
                if version != self.version:
                    return
                masks = {frame: mask for frame, mask in self._masks.items() if not mask.is_stale}
            for frame, mask in follow(self.frames, leg, masks, marks, self.random_state):
                if not self._keep(frame, mask, version):
                    return
                self._stop_if_asked()

    def _export(self) -> None:
        self._track()
        with self._lock:
            key, masks = self.key_frame, [self._masks.get(n) for n in range(self.frames.count)]
            ready = [mask for mask in masks if mask and not mask.is_stale]
        if key is None or len(ready) < len(masks):
            raise InputError("A stroke came in between, so nothing was written. Export again.")
        files = exports.destinations(self.source, self.frames.is_video, self.output)
        self._exported = exports.export(self.frames, ready, key, files, self._stop_if_asked)


def _count_segments(marks: Array) -> int:
    return len(np.unique(marks[marks > 0]))
