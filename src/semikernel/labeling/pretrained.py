"""Features from outside a table's cells: pretrained models, image files, and own vectors."""

import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from semikernel.cells import is_text, tidy
from semikernel.core.errors import InputError
from semikernel.core.rows import sample_rows
from semikernel.core.types import Array
from semikernel.embedding import Embedder, ImageEmbedder, TextEmbedder
from semikernel.encoding.columns.vectors import contents
from semikernel.encoding.frames import find_column
from semikernel.encoding.type_inference import infer_kind
from semikernel.io.tables import ReadOptions, Table, read_chunks
from semikernel.io.tables.formats.image_folder import is_image_name, read_folder
from semikernel.labeling.devices import note_unused
from semikernel.labeling.options import TableOptions
from semikernel.labeling.outputs import is_image_folder

#: The column of a folder's table that holds the images.
PATH = "path"
#: The column that holds the user's own vectors. Saved models know it by this name.
FEATURES = "--features"


class OwnVectors:
    """The matrix of `features=`, whose rows belong to those of the table, in order."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self.matrix = np.lib.format.open_memmap(path, mode="r")
        except ValueError as error:
            raise InputError(
                f"{path} is not a .npy file of numbers ({error}). Write one with numpy.save."
            ) from error
        if self.matrix.ndim != 2 or self.matrix.dtype.kind not in "biuf" or not self.matrix.size:
            raise InputError(
                f"{path} holds {self.matrix.dtype} in the shape {self.matrix.shape}. It should be "
                "a matrix of numbers, with a row for each row of the table."
            )

    def attach(self, X: pd.DataFrame, start: int = 0) -> pd.DataFrame:
        """X, which begins at row `start` of the table, with its vectors as one more column."""
        rows = np.ascontiguousarray(self.matrix[start : start + len(X)], np.float32)
        if len(rows) < len(X):
            self.require_rows(start + len(X))
        cells = pa.FixedSizeListArray.from_arrays(rows.ravel(), rows.shape[1])
        return X.assign(**{FEATURES: pd.arrays.ArrowExtensionArray(cells)})

    def require_rows(self, n: int) -> None:
        if n != len(self.matrix):
            raise InputError(
                f"{self.path} has {len(self.matrix):,} rows, but the table has {n:,}. Give one "
                "vector a row. Empty rows do not count, so a table of labels needs an id column."
            )


def read_rows(
    file: Path, options: ReadOptions, target: str, embed: bool, images: str = PATH
) -> Iterator[Table]:
    """The chunks of a table file, or of a folder of images."""
    if not is_image_folder(file):
        return read_chunks(file, options)
    if not embed:
        raise InputError(f"{file} is a folder. Give a table, or pass `embed=True` for its images.")
    return iter([read_folder(file, images, target)])


def with_embedders(
    kinds: dict[str, Any], tables: Sequence[tuple[pd.DataFrame, Path]], options: TableOptions
) -> dict[str, Any]:
    """The column types `kinds`, with an embedder for each column of texts or image paths.

    `tables` has the frames that share these types, each with its file.
    """
    columns = [(name, X[name], file) for X, file in tables for name in X]
    kinds = {name: "image" for name, cells, _ in columns if _names_images(cells)} | kinds
    images = {
        name: image_root(cells, file) for name, cells, file in columns if kinds.get(name) == "image"
    }
    if not options.embed:
        note_unused(options.device)
        for name in images:
            warnings.warn(
                f"Column {name!r} names images. To use them, pass `embed=True`.", stacklevel=2
            )
        return kinds | dict.fromkeys(images, "ignore")
    texts = [
        name
        for name, cells, _ in columns
        if (kinds.get(name) or infer_kind(name, pa.array(cells))) == "text"
    ]
    if options.tune and not texts:
        raise InputError(
            '`tune=True` found no column of texts. Name one with `columns={"NAME": "text"}`.'
        )
    if not images and not texts:
        raise InputError(
            "`embed=True` found no column of texts or image paths. Name one with "
            '`columns={"NAME": "text"}` or `columns={"NAME": "image"}`.'
        )
    for name in texts:
        kinds[name] = TextEmbedder(
            **_model(options.text_model),
            tune=options.tune,
            prompt=options.text_prompt,
            device=options.device,
        )
    for name, root in images.items():
        kinds[name] = ImageEmbedder(**_model(options.image_model), root=root, device=options.device)
    return kinds


def image_columns(columns: Mapping[str, Any]) -> dict[str, ImageEmbedder]:
    return {name: kind for name, kind in columns.items() if isinstance(kind, ImageEmbedder)}


def unreadable_rows(X: pd.DataFrame, file: Path, embedders: Mapping[str, Embedder]) -> Array:
    """Point fitted `embedders` to the images of `file`, and mark the rows of unreadable ones."""
    is_unreadable = np.zeros(len(X), bool)
    for name, embedder in image_columns(embedders).items():
        cells = X[find_column(name, X.columns)]
        paths = contents(pa.array(cells))
        embedder.set_params(root=image_root(cells, file))
        is_unreadable |= pd.notna(paths) & ~embedder.transform(paths).any(axis=1)
    return is_unreadable


def _names_images(cells: pd.Series) -> bool:
    if not is_text(head := pa.array(cells.array[:200])):
        return False
    names = tidy(head).drop_null()[:9].to_pylist()
    return sum(is_image_name(name) and "://" not in name for name in names) > len(names) / 2


def image_root(cells: pd.Series, file: Path) -> str:
    """Relative paths start at the table, unless more of them are found from the working folder."""
    paths = sample_rows(cells.dropna().astype(str).str.strip(), 50)
    starts = ["."] if is_image_folder(file) else [str(file.parent), "."]
    return max(starts, key=lambda start: sum(os.path.exists(Path(start, p)) for p in paths))  # noqa: PTH110


def _model(name: str | None) -> dict[str, Any]:
    """A folder is recorded by its full path, so that `predict` finds it from anywhere."""
    if name is None:
        return {}
    return {"model": str(Path(name).resolve()) if Path(name).is_dir() else name}
