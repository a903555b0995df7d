"""Features that are not in the cells: images, pretrained embeddings and the user's own vectors."""

import os
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from semikernel.cli.options import Embedding
from semikernel.core.rows import sample_rows
from semikernel.core.types import Array
from semikernel.embedding import Embedder, ImageEmbedder, TextEmbedder
from semikernel.encoding.cells import is_text, tidy
from semikernel.encoding.frames import find_column
from semikernel.encoding.inference import infer_kind
from semikernel.encoding.vectors import EmbeddedColumn, contents
from semikernel.io.tables import ReadOptions, Table, read_chunks
from semikernel.io.tables.folder import is_image_name, read_folder

#: The column that holds the vectors of that option.
FEATURES = "--features"
#: The column of a folder's table that holds the images.
PATH = "path"


def read_rows(file: Path, options: ReadOptions, target: str, images: str = PATH) -> Iterator[Table]:
    """The chunks of a table file, or of a folder of images."""
    return (
        iter([read_folder(file, images, target)]) if file.is_dir() else read_chunks(file, options)
    )


def with_embedders(
    kinds: dict[str, Any], X: pd.DataFrame, file: Path, options: Embedding
) -> dict[str, Any]:
    """The column types `kinds`, with an embedder for each column of texts or image paths."""
    kinds = {name: "image" for name in X if _names_images(X[name])} | kinds
    images = [name for name, kind in kinds.items() if kind == "image"]
    if not options.embed:
        for name in images:
            warnings.warn(f"Column {name!r} names images. To use them, pass --embed.", stacklevel=2)
        return kinds | dict.fromkeys(images, "ignore")
    texts = [n for n in X if (kinds.get(n) or infer_kind(n, pa.array(X[n]))) == "text"]
    if not images and not texts:
        raise ValueError(
            "--embed found no column of texts or image paths. Name one with --column NAME=text "
            "or --column NAME=image."
        )
    return (
        kinds
        | {name: TextEmbedder(**_model(options.text_model)) for name in texts}
        | {n: ImageEmbedder(**_model(options.image_model), root=_root(X[n], file)) for n in images}
    )


def image_columns(columns: Mapping[str, Any]) -> dict[str, ImageEmbedder]:
    return {name: kind for name, kind in columns.items() if isinstance(kind, ImageEmbedder)}


def image_paths(X: pd.DataFrame, columns: Mapping[str, Any]) -> list[str] | None:
    """Where each row's image lies, by the first column of images."""
    for name, embedder in image_columns(columns).items():
        return [str(Path(embedder.root, cell.strip())) for cell in X[name].fillna("")]
    return None


def unreadable_rows(X: pd.DataFrame, file: Path, embedders: Mapping[str, Embedder]) -> Array:
    """Point fitted `embedders` to the images of `file`, and mark the rows of unreadable ones."""
    is_unreadable = np.zeros(len(X), bool)
    for name, embedder in image_columns(embedders).items():
        cells = X[find_column(name, X.columns)]
        paths = contents(pa.array(cells))
        embedder.set_params(root=_root(cells, file))
        is_unreadable |= pd.notna(paths) & ~embedder.transform(paths).any(axis=1)
    return is_unreadable


class OwnVectors:
    """The matrix of --features, whose rows belong to those of the table, in order."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self.matrix = np.lib.format.open_memmap(path, mode="r")
        except ValueError as error:
            raise ValueError(
                f"{path} is not a .npy file of numbers ({error}). Write one with numpy.save."
            ) from error
        if self.matrix.ndim != 2 or self.matrix.dtype.kind not in "biuf" or not self.matrix.size:
            raise ValueError(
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
            raise ValueError(
                f"{self.path} has {len(self.matrix):,} rows, but the table has {n:,}. Give one "
                "vector a row. Empty rows do not count, so a table of labels needs an id column."
            )


class NewRows:
    """The rows of `file`, with all that a saved model needs besides their cells."""

    def __init__(self, model: Any, file: Path, features: Path | None, download: bool) -> None:
        columns = getattr(getattr(model, "encoder_", None), "encoders_", [])
        if any(column.name == FEATURES for column in columns) != bool(features):
            advice = "with --features. Pass that" if not features else "without --features. Omit it"
            raise ValueError(f"This model was fitted {advice} here too.")
        self.file = file
        self.vectors = OwnVectors(features) if features else None
        self.embedders = {c.name: c.embedder_ for c in columns if isinstance(c, EmbeddedColumn)}
        if file.is_dir() and not image_columns(self.embedders):
            raise ValueError(f"{file} is a folder, but this model reads no images. Give a table.")
        for embedder in self.embedders.values() if download else ():
            embedder.download()

    def read(
        self, options: ReadOptions, target: str
    ) -> Iterator[tuple[Table, pd.DataFrame, Array]]:
        """Each chunk, its frame, and which of its rows name an image that cannot be read."""
        n, images = 0, next(iter(image_columns(self.embedders)), PATH)
        for chunk in read_rows(self.file, options, target, images):
            frame = self.vectors.attach(chunk.features(), n) if self.vectors else chunk.features()
            yield chunk, frame, unreadable_rows(frame, self.file, self.embedders)
            n += len(chunk)
        if self.vectors:
            self.vectors.require_rows(n)


def _names_images(cells: pd.Series) -> bool:
    if not is_text(head := pa.array(cells.array[:200])):
        return False
    names = tidy(head).drop_null()[:9].to_pylist()
    return sum(is_image_name(name) and "://" not in name for name in names) > len(names) / 2


def _root(cells: pd.Series, file: Path) -> str:
    """Relative paths start at the table, unless more of them are found from the working folder."""
    paths = sample_rows(cells.dropna().astype(str).str.strip(), 50)
    starts = ["."] if file.is_dir() else [str(file.parent), "."]
    return max(starts, key=lambda start: sum(os.path.exists(Path(start, p)) for p in paths))  # noqa: PTH110


def _model(name: str | None) -> dict[str, str]:
    """A folder is recorded by its full path, so that `predict` finds it from anywhere."""
    if name is None:
        return {}
    return {"model": str(Path(name).resolve()) if Path(name).is_dir() else name}
