"""Opening a file in the page: a table or a folder of images to label, or a picture to paint on."""

import mimetypes
from pathlib import Path

from semikernel.core.errors import InputError
from semikernel.core.options import File
from semikernel.io.tables.formats.image_folder import is_image_name
from semikernel.labeling.log.database import default_store
from semikernel.labeling.options import ClassOptions, DatasetOptions
from semikernel.workflow.loop import LabelingLoop

#: Videos that FFmpeg reads, and that Python's own list of types lacks.
_MORE_VIDEOS = {".flv", ".m2ts", ".m4v", ".mkv", ".mts", ".mxf", ".ogv", ".ts", ".wmv", ".y4m"}


def is_for_painting(file: Path) -> bool:
    """Whether the name is that of an image or a video."""
    is_video = (mimetypes.guess_type(file.name)[0] or "").startswith("video/")
    is_picture = is_video or is_image_name(file.name) or file.suffix.lower() in _MORE_VIDEOS
    return is_picture and not file.is_dir()


def open_loop(
    file: File,
    target: str | None,
    store: File | None,
    annotator_name: str | None,
    random_state: int,
    classes: ClassOptions,
    options: DatasetOptions,
) -> LabelingLoop:
    """A loop on the file, with a store. The target need not be one of its columns yet."""
    if str(file) == "-" and store is None:
        raise InputError("Standard input has no place beside it for labels. Pass `store=`.")
    loop = LabelingLoop.from_file(
        file,
        target,
        store=store,
        random_state=random_state,
        annotator_name=annotator_name,
        classes=classes,
        options=options,
    )
    assert loop.data is not None
    if store is None:
        loop.keep_in(default_store(file, loop.target))
    if not loop.classes:
        loop.data.note_missing_target()
    return loop
