"""The masks of all frames: what strokes do to them, and how far tracking carries that."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile

import numpy as np
from PIL import Image, ImageDraw

from semikernel import vision
from semikernel.core.types import Array
from semikernel.vision.masks import find_background
from semikernel.vision.object_tracker import ObjectTracker
from semikernel.vision.segmentation import revise
from semikernel.vision.tracking import find_objects
from semikernel.web.painting.frame_cache import FrameCache
from semikernel.web.painting.messages import Stroke
from semikernel.web.painting.store import LayerKind, MaskLayer, flatten, labels_in

#: Stands for all labels, in the frames that have no mask yet.
_WHOLE_MASK = 0


class Timeline:
    """The masks that follow from fixed strokes. Methods return new layers, for `add` to take.

    The key frame is the first that was given two segments. It is segmented from all its strokes
    until tracking begins. From then on a stroke only corrects the mask that its frame shows.
    """

    def __init__(
        self,
        frames: FrameCache,
        strokes: Sequence[Stroke],
        layers: Sequence[MaskLayer],
        random_state: int,
    ) -> None:
        self.frames, self.strokes, self.random_state = frames, strokes, random_state
        #: The id of each painted frame's latest stroke.
        self.latest = {stroke.frame: stroke.id for stroke in strokes}
        self._frame_of = {stroke.id: stroke.frame for stroke in strokes}
        self.layers: list[MaskLayer] = []
        self._stacks: dict[int, list[MaskLayer]] = defaultdict(list)
        #: How many layers there were when tracking began.
        self._n_untracked: int | None = None
        #: The last frame of the video, for each stroke from which tracking is done.
        self._finished: dict[int, int] = {}
        self._background = 0
        for layer in layers:
            self.add(layer)
        self.key_frame = self._find_key_frame()

    def add(self, layer: MaskLayer) -> None:
        if layer.kind != LayerKind.PAINTED and self._n_untracked is None:
            self._n_untracked = len(self.layers)
        self.layers.append(layer)
        if layer.kind == LayerKind.FINISHED:
            self._finished[layer.stroke] = layer.frame
        else:
            self._stacks[layer.frame].append(layer)

    def has_mask(self, frame: int) -> bool:
        return frame == self.key_frame or any(self._of_kind(frame, LayerKind.TRACKED))

    def mask(self, frame: int) -> Array:
        return flatten(self._stacks[frame], self.frames.shape)

    def marks(self, frame: int, until: float = np.inf) -> Array:
        """The labels that are painted on the frame, by the strokes up to the one with that id."""
        strokes = (s for s in self.strokes if s.frame == frame and s.id <= until)
        return draw_marks(
            strokes, self.frames.shape, self.frames.shape[1] / self.frames.full_shape[1]
        )

    def background(self) -> int:
        """The segment that had most of the key frame's border when tracking began."""
        if not self._background or self._n_untracked is None:
            first = (n for n in self.layers[: self._n_untracked] if n.frame == self.key_frame)
            self._background = find_background(flatten(first, self.frames.shape))
        return self._background

    def apply_strokes(self, frame: int) -> MaskLayer | None:
        """The layer for those strokes on the frame that its mask does not show yet."""
        applied = max((n.stroke for n in self._of_kind(frame, LayerKind.PAINTED)), default=0)
        if self.latest.get(frame, 0) <= applied or not self.has_mask(frame):
            return None
        pixels, marks, before = self.frames.pixels(frame), self.marks(frame), self.mask(frame)
        mask = before
        is_erased = self.marks(frame, until=applied)[marks == 0].any()
        if is_erased or self._n_untracked is None:  # start again, from what no stroke here made
            mask = flatten(self._of_kind(frame, LayerKind.TRACKED), self.frames.shape)
            if frame == self.key_frame:
                mask = np.where(mask > 0, mask, self._segment(pixels, marks))
        after = revise(pixels, mask, marks)
        return MaskLayer.between(before, after, LayerKind.PAINTED, frame, self.latest[frame])

    def unfinished(self) -> list[int]:
        """The painted frames that have yet to be tracked from, in the order of painting."""
        return [
            frame
            for frame in sorted(self.latest, key=lambda n: (n != self.key_frame, self.latest[n]))
            if frame < self.frames.count
            and self.has_mask(frame)
            and self._finished.get(self.latest[frame], -1) < self.frames.count - 1
        ]

    def stale(self) -> set[int]:
        """The frames that tracking would go over."""
        stale = set(self.unfinished())
        for source in self.unfinished() if self._n_untracked is not None else []:
            for step in 1, -1:
                longest = max(self._spans(source, step).values(), key=len, default=range(0))
                stale.update(n for n in longest if not self._is_tracked(n, source))
        return stale

    def follow(self, source: int) -> Iterator[MaskLayer]:
        """Carry what was painted on a frame to the others. Add each layer before the next."""
        for step in 1, -1:
            yield from self._follow(source, self._spans(source, step))
        yield MaskLayer(LayerKind.FINISHED, self.frames.count - 1, self.latest[source])

    def _spans(self, source: int, step: int) -> dict[int, range]:
        """For each object that was painted on `source`, the frames to follow it through.

        Away from where the object was first painted, they go up to its next painted frame. Back
        toward there the masks came from that side, so only those that have lost it are redone.
        """
        onward = range(source + step, self.frames.count if step > 0 else -1, step)
        if not (objects := self._painted_objects(source)):
            return {}
        spans: dict[int, range] = {}
        for label in objects - {self.background()}:
            stops = [n for n in self.latest if n in onward and label in self._painted_objects(n)]
            span = onward[: min(map(onward.index, stops), default=None)]
            if (self._first_painted(label)[1] - source) * step > 0:
                is_lost = (self._was_lost(label, n, source) for n in span)
                span = span[: sum(takewhile(bool, is_lost))]
            spans[label] = span
        if source == self.key_frame:
            gaps = [place for place, n in enumerate(onward) if not self.has_mask(n)]
            spans[_WHOLE_MASK] = onward[: max(gaps, default=-1) + 1]
        return spans

    def _follow(self, source: int, spans: dict[int, range]) -> Iterator[MaskLayer]:
        span = max(spans.values(), key=len, default=range(0))
        n_done = sum(takewhile(bool, (self._is_tracked(n, source) for n in span)))
        if n_done == len(span):
            return
        # After a stop, go on from the last frame with all objects in sight, or one would be lost.
        followed = spans.keys() & self._labels(source)
        in_sight = [at for at in range(n_done) if followed <= self._labels(span[at])]
        start = max(in_sight, default=-1) + 1
        trackers = self._trackers(span[start - 1] if start else source, followed)
        background = self.background()
        for place, frame in enumerate(span[start:], start):
            labels = [label for label in spans if place < len(spans[label])]
            trackers = {label: trackers[label] for label in labels if label in trackers}
            found = find_objects(trackers, self.frames.pixels(frame), background)
            if place >= n_done:
                before = self.mask(frame)
                after = self._merge(frame, before, found, labels, background)
                yield MaskLayer.between(
                    before, after, LayerKind.TRACKED, frame, self.latest[source]
                )

    def _trackers(self, frame: int, labels: set[int]) -> dict[int, ObjectTracker]:
        """Each has a random stream of its own, so that an object does not depend on the others."""
        pixels, mask = self.frames.pixels(frame), self.mask(frame)
        return {
            label: ObjectTracker(
                pixels, mask == label, True, np.random.RandomState(self.random_state)
            )
            for label in sorted(labels)
        }

    def _merge(
        self, frame: int, mask: Array, found: Array, labels: list[int], background: int
    ) -> Array:
        """The frame's mask with those objects as they were found, and all else as it is.

        What a person saw while painting on the frame is settled. An object that was painted later
        than another lies on top of it, since it may be a part of it.
        """
        if not self.has_mask(frame):
            return found
        painted = list(self._of_kind(frame, LayerKind.PAINTED))
        settled = painted[-1].labels if painted else frozenset()
        labels = [label for label in labels if label != _WHOLE_MASK and label not in settled]
        merged = flatten(self._stacks[frame], self.frames.shape, without=labels)
        merged[merged == 0] = background
        for label in labels:
            rank = self._first_painted(label)
            above = [n for n in labels_in(mask) - {background} if self._first_painted(n) > rank]
            merged[(found == label) & ~np.isin(merged, above)] = label
        return np.where(self.marks(frame) > 0, mask, merged) if painted else merged

    def _segment(self, pixels: Array, marks: Array) -> Array:
        if len(labels_in(marks)) < 2:  # the eraser has left no object
            return np.full_like(marks, self.background())
        return vision.segment(pixels, marks, random_state=self.random_state)

    def _find_key_frame(self) -> int | None:
        if self._n_untracked is not None:
            return self._frame_of[self.layers[self._n_untracked].stroke]
        present = (n for n in self.latest if n < self.frames.count or not self.frames.is_complete)
        return next((n for n in present if len(labels_in(self.marks(n))) > 1), None)

    def _painted_objects(self, frame: int) -> set[int]:
        """The labels that strokes on the frame have changed, or have confirmed."""
        layers = list(self._of_kind(frame, LayerKind.PAINTED)) if self.has_mask(frame) else []
        confirmed = {s.segment for s in self.strokes if s.frame == frame} & self._labels(frame)
        return confirmed.union(*(layer.changed for layer in layers)) if layers else set()

    def _first_painted(self, label: int) -> tuple[int, int]:
        """The id and the frame of the stroke that brought the label into a mask."""
        strokes = [stroke for stroke in self.strokes if stroke.segment == label]
        first = next((stroke for stroke in strokes if stroke.frame == self.key_frame), strokes[0])
        return first.id, first.frame

    def _was_lost(self, label: int, frame: int, source: int) -> bool:
        """Whether the frame lacks the object, but for what was tracked from `source`."""
        others = [n for n in self._stacks[frame] if self._frame_of[n.stroke] != source]
        return not others or label not in others[-1].labels

    def _labels(self, frame: int) -> frozenset[int]:
        return self._stacks[frame][-1].labels if self._stacks[frame] else frozenset()

    def _is_tracked(self, frame: int, source: int) -> bool:
        """Whether the latest stroke on `source` has been carried to the frame."""
        layers = self._of_kind(frame, LayerKind.TRACKED)
        return any(layer.stroke == self.latest[source] for layer in layers)

    def _of_kind(self, frame: int, kind: LayerKind) -> Iterator[MaskLayer]:
        return (layer for layer in self._stacks[frame] if layer.kind == kind)


def draw_marks(strokes: Iterable[Stroke], shape: tuple[int, ...], scale: float) -> Array:
    """The label of each pixel that is painted, on a picture `scale` times the size of the file."""
    layer = Image.new("L", (shape[1], shape[0]))
    pen = ImageDraw.Draw(layer)
    for stroke in strokes:
        # Pillow counts from the middle of the first pixel, and the page from its corner.
        points = [(x * scale - 0.5, y * scale - 0.5) for x, y in stroke.points]
        radius = max(stroke.radius * scale, 0.5)
        pen.line(points, stroke.segment, round(2 * radius))
        for point in points:
            pen.circle(point, radius, stroke.segment)
    return np.asarray(layer)
