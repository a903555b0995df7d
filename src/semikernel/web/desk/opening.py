"""From a file's name to what the page opens."""

import mimetypes
import warnings
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from semikernel.core.errors import InputError
from semikernel.core.types import File
from semikernel.io.tables.folder import is_image_name
from semikernel.labeling.loop import LabelingLoop
from semikernel.web.labeling.storage import store_for

#: Videos that FFmpeg reads, and that Python's own list of types lacks.
_MORE_VIDEOS = {".flv", ".m2ts", ".m4v", ".mkv", ".mts", ".mxf", ".ogv", ".ts", ".wmv", ".y4m"}


def is_for_painting(file: Path) -> bool:
    """Whether the name is that of an image or a video."""
    is_video = (mimetypes.guess_type(file.name)[0] or "").startswith("video/")
    is_picture = is_video or is_image_name(file.name) or file.suffix.lower() in _MORE_VIDEOS
    return is_picture and not file.is_dir()


def open_loop(
    file: File, target: str | None, *, store: File | None = None, **settings: Any
) -> LabelingLoop:
    """A loop on the file. The target need not be one of its columns yet."""
    if str(file) == "-" and store is None:
        raise InputError("Standard input has no place beside it for labels. Pass `store=`.")
    loop = LabelingLoop.from_file(file, target, store=store, **settings)
    assert loop.data is not None
    store_for(loop)
    if not loop.classes and not loop.data.table.has(loop.data.target):
        close = get_close_matches(loop.data.target, loop.data.table.cells.column_names, 1, 0.8)
        hint = f"Did you mean {close[0]!r}?" if close else "`target=` names another column."
        note = f"{file} has no column {loop.data.target!r} yet, so no row is labeled."
        warnings.warn(f"{note} {hint}", stacklevel=2)
    return loop
