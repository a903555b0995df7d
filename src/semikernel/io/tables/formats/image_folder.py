"""A folder of images as a table: a subfolder's name is the label of the images in it."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from semikernel.core.errors import InputError
from semikernel.core.images import SUFFIXES
from semikernel.io.tables.table import Table, TableFile

#: Photos that Pillow cannot read. They are listed, so that they are named and not passed over.
_OTHER_PHOTOS = {".heic", ".heif", ".dng", ".cr2", ".cr3", ".nef", ".arw"}


def read_folder(folder: Path, path_column: str, label_column: str) -> Table:
    """A row for each image, in the order of their paths. Hidden files and folders are skipped."""
    paths = sorted(_images(folder, frozenset()))
    if not paths:
        raise InputError(f"{folder} holds no images. Give a folder of JPEG or PNG files.")
    parents = (path.relative_to(folder).parts[:-1] for path in paths)
    cells = {
        path_column: [_text(path.as_posix()) for path in paths],
        label_column: pa.array([_text(parts[0]) if parts else None for parts in parents], "string"),
    }
    source = TableFile(str(folder), "folder", list(cells))
    return Table(source, pa.table(cells), np.arange(len(paths)) + 2)  # as in the written table


def is_image_name(name: str) -> bool:
    return Path(name).suffix.lower() in SUFFIXES | _OTHER_PHOTOS


def _images(folder: Path, ancestors: frozenset[Path]) -> list[Path]:
    """Links are followed, unless they lead back up."""
    if (real := folder.resolve()) in ancestors:
        return []
    found = []
    for path in folder.iterdir():
        if path.name.startswith(".") or path.name == "__MACOSX":
            continue
        if path.is_dir():
            found += _images(path, ancestors | {real})
        elif is_image_name(path.name):
            found.append(path)
    return found


def _text(name: str) -> str:
    """Bytes that are not UTF-8 cannot stand in a table; such a file is then named as unreadable."""
    return name.encode(errors="replace").decode()
