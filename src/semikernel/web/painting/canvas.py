"""An image or a video that is being painted on."""

import os
import threading
from collections.abc import Callable
from pathlib import Path

import numpy as np

from semikernel.core.errors import InputError
from semikernel.core.options import File
from semikernel.core.types import Array
from semikernel.io.marks import MAX_PAINTS
from semikernel.vision.masks import PALETTE
from semikernel.web.painting import exports
from semikernel.web.painting.frame_cache import FrameCache
from semikernel.web.painting.messages import (
    CanvasInfo,
    CanvasState,
    CanvasTask,
    Stroke,
    UndoStrokeRequest,
)
from semikernel.web.painting.store import MaskLayer, StrokeStore
from semikernel.web.painting.timeline import Timeline
from semikernel.web.routing import action, describe_failure

#: A stroke may leave the picture, but only by this many times its longer side.
_MAX_EXTENT = 10


class _Stopped(Exception):
    """Ends the work in the background."""


class Canvas:
    """Takes strokes from any thread, and gives the masks that follow. Both are kept on disk.

    A mask is stored before it is shown, so the page, an export and a later start all have the same.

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
        self.frames = FrameCache(self.source)
        try:
            if output:  # a mistake in it should not wait until the work is done
                exports.destinations(self.source, self.frames.is_video, self.output)
            store = store or self.source.with_name(f"{self.source.name}.strokes.sqlite")
            self.store = StrokeStore(Path(store).absolute(), self.frames.full_shape)
        except InputError:
            self.frames.close()
            raise
        #: Counts the changes of strokes. Each makes a new timeline, and ends the work on the old.
        self.version = 0
        self._timeline = Timeline(
            self.frames, self.store.strokes(), self.store.layers(), random_state
        )
        # A mask takes a while to draw, and meanwhile strokes must still be saved.
        self._lock, self._drawing = threading.RLock(), threading.Lock()
        self._worker: threading.Thread | None = None
        self._task: CanvasTask = ""
        self._should_stop = False
        self._problem, self._exported = "", list[Path]()
        #: The painted frames that show something else by now. Known once all frames are read.
        self._replaced: set[int] | None = None
        self._compare_frames()

    @action
    def about(self) -> CanvasInfo:
        height, width = self.frames.full_shape
        return CanvasInfo(
            name=self.source.name,
            store=str(self.store.path.resolve()),
            is_video=self.frames.is_video,
            width=width,
            height=height,
            colors=[f"#{color.tobytes().hex()}" for color in PALETTE[: MAX_PAINTS + 1]],
        )

    @action
    def strokes(self) -> list[Stroke]:
        return list(self._timeline.strokes)

    @action
    def paint(self, request: Stroke) -> Stroke:
        """Add a stroke, and return it with its id once it is on disk."""
        self.frames.check(request.frame)
        if not 0 <= request.segment <= MAX_PAINTS:
            raise InputError(f"Segments are numbered from 1 to {MAX_PAINTS}.")
        extent = max(np.abs(request.points).max(), request.radius)
        if extent >= _MAX_EXTENT * max(self.frames.full_shape):
            raise InputError("A stroke needs a radius and points on the picture.")
        with self._lock:
            self._refuse_another_video()
            stroke = self.store.add_stroke(request, self.frames.thumbnail(request.frame))
            self._renew([*self.strokes(), stroke], self._timeline.layers)
        return stroke

    @action
    def undo(self, request: UndoStrokeRequest) -> None:
        """Take back a stroke, with all that was tracked since."""
        with self._lock:
            for stroke in self.strokes():
                if stroke.id == request.id:
                    self.store.undo(stroke)
                    self._renew(self.store.strokes(), self.store.layers())

    def mask(self, frame: int) -> Array | None:
        """The label of each pixel as shown, or None if the frame has no segments yet."""
        self.frames.check(frame)
        with self._drawing:
            while True:
                timeline = self._timeline
                layer = timeline.apply_strokes(frame)
                if layer is None or self._keep(timeline, layer):
                    return timeline.mask(frame) if timeline.has_mask(frame) else None

    @action
    def track(self) -> None:
        """Start to carry all strokes to the other frames. A new stroke stops that."""
        self._start("tracking", self._track)

    @action
    def export(self) -> None:
        """Start to write the masks as they are shown. If a frame has none, tracking comes first."""
        self._start("exporting", self._export)

    def wait(self) -> None:
        """Return once the tracking or the export has ended."""
        if self._worker:
            self._worker.join()

    @action
    def stop(self) -> None:
        self._should_stop = True
        self.wait()

    def close(self) -> None:
        self.stop()
        self.frames.close()

    @action
    def state(self) -> CanvasState:
        with self._lock:
            self._compare_frames()
            timeline, count = self._timeline, self.frames.count
            stale = timeline.stale() if self.frames.is_video else set()
            return CanvasState(
                version=self.version,
                key_frame=timeline.key_frame,
                marked_frames=sorted(frame for frame in timeline.latest if frame < count),
                segments=max((stroke.segment for stroke in self.strokes()), default=0),
                timeline="".join(
                    "-" if not timeline.has_mask(n) else "s" if n in stale else "t"
                    for n in range(count)
                ),
                layers=len(timeline.layers),
                is_read=self._replaced is not None,
                task=self._task,
                problem=self._problem or self._another_video(),
                notice=self._missing_frames(),
                exported=[str(path.resolve()) for path in self._exported],
            )

    def _renew(self, strokes: list[Stroke], layers: list[MaskLayer]) -> None:
        self._timeline = Timeline(self.frames, strokes, layers, self.random_state)
        self.version, self._problem, self._exported = self.version + 1, "", []

    def _keep(self, timeline: Timeline, layer: MaskLayer) -> bool:
        """Add a layer, unless the strokes have changed while it was being made."""
        with self._lock:
            if timeline is not self._timeline:
                return False
            self.store.add_layer(layer)
            timeline.add(layer)
            return True

    def _compare_frames(self) -> None:
        """Find out once whether the file is still the one that was painted on."""
        if self._replaced is not None or (self.frames.is_video and not self.frames.is_complete):
            return
        self._replaced = {
            frame
            for frame, thumbnail in self.store.thumbnails().items()
            if frame in self._timeline.latest
            and frame < self.frames.count
            and not self.frames.resembles(frame, thumbnail)
        }
        if self._replaced and not self.frames.is_video:  # retouched: the strokes still hold
            self.store.forget_masks()
            self._replaced = set()
            self._renew(self.strokes(), [])
        elif (self._timeline.key_frame or 0) >= self.frames.count:
            self._renew(self.strokes(), self._timeline.layers)

    def _another_video(self) -> str:
        if not (replaced := self._timeline.latest.keys() & (self._replaced or set())):
            return ""
        return (
            f"Frame {min(replaced)} is not the one that was painted on. Was the video cut or "
            f"replaced? Put the earlier one back, or move {self.store.path.name} away and restart."
        )

    def _refuse_another_video(self) -> None:
        self._compare_frames()
        if problem := self._another_video():
            raise InputError(problem)

    def _missing_frames(self) -> str:
        last = max(self._timeline.latest, default=0)
        if not self.frames.is_complete or last < self.frames.count:
            return self.frames.problem
        return (
            f"{self.frames.problem} The video now ends with frame {self.frames.count - 1}. "
            "The strokes on later frames are kept, but not used."
        ).strip()

    def _start(self, task: CanvasTask, steps: Callable[[Timeline], None]) -> None:
        def work() -> None:
            try:
                while not self.frames.wait(seconds=0.1):
                    self._stop_if_asked()
                with self._lock:
                    self._check_strokes()
                steps(self._timeline)
            except _Stopped:
                pass
            except Exception as error:
                self._problem = describe_failure(error)
            finally:
                self._task = ""

        with self._lock:
            if self._task == task:  # a double click, or another tab
                return
            if self._task:
                raise InputError(f"Wait until the {self._task} has ended, or stop it.")
            self._check_strokes()
            self._task, self._should_stop = task, False
            self._problem, self._exported = "", []
            self._worker = threading.Thread(target=work, daemon=True)
            self._worker.start()

    def _check_strokes(self) -> None:
        self._refuse_another_video()
        if self._timeline.key_frame is None:
            raise InputError("Paint two segments first, such as an object and its background.")

    def _stop_if_asked(self) -> None:
        if self._should_stop:
            raise _Stopped

    def _track(self, timeline: Timeline) -> None:
        while timeline is self._timeline and (sources := timeline.unfinished()):
            for frame in sources:  # their strokes decide how far each is followed
                self.mask(frame)
            if timeline is not self._timeline:
                return
            for layer in timeline.follow(sources[0]):
                if not self._keep(timeline, layer):
                    return
                self._stop_if_asked()

    def _export(self, timeline: Timeline) -> None:
        def go_on() -> None:
            self._stop_if_asked()
            if timeline is not self._timeline:
                raise InputError("A stroke came in between, so nothing was written. Export again.")

        numbers = range(self.frames.count)
        if not all(map(timeline.has_mask, numbers)):
            self._track(timeline)
        for frame in timeline.latest.keys() & numbers:
            self.mask(frame)
        go_on()
        files = exports.destinations(self.source, self.frames.is_video, self.output)
        masks = map(timeline.mask, numbers)
        self._exported = exports.export(self.frames, masks, timeline.background(), files, go_on)
