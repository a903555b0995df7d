"""The requests and replies of the page for painting. After a change, run `npm run types`."""

from typing import Annotated, Literal

from msgspec import Meta

from semikernel.web.routing import PageReply, PageRequest

#: What goes on in the background. It is empty if nothing does.
CanvasTask = Literal["", "tracking", "exporting"]
Point = Annotated[list[float], Meta(min_length=2, max_length=2)]


class Stroke(PageRequest, frozen=True):
    """A round brush drawn through `points`, which are (x, y) in the pixels of the file."""

    frame: int
    #: The label that it paints. 0 erases.
    segment: int
    radius: Annotated[float, Meta(gt=0)]
    points: Annotated[list[Point], Meta(min_length=1)]
    #: Known once it is on disk.
    id: int = 0


class UndoStrokeRequest(PageRequest, frozen=True):
    id: int


class CanvasInfo(PageReply, frozen=True):
    """What stays the same while the page is open."""

    name: str
    store: str
    is_video: bool
    width: int
    height: int
    #: The color of each segment.
    colors: list[str]


class CanvasState(PageReply, frozen=True):
    #: Counts the changes of strokes.
    version: int
    key_frame: int | None
    marked_frames: list[int]
    #: The highest segment that is painted.
    segments: int
    #: A letter a frame: "-" has no mask, "s" is stale, and "t" is tracked.
    timeline: str
    #: Grows whenever a mask changes, until the next version.
    layers: int
    #: Whether all frames are there.
    is_read: bool
    task: CanvasTask
    problem: str
    #: Why a part of the video is missing.
    notice: str
    exported: list[str]
