"""What `embed=True` reads: folders of images, and columns of texts or image paths."""

import os
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from semikernel.core.errors import InputError
from semikernel.core.rows import sample_rows
from semikernel.core.types import Array
from semikernel.embedding import Embedder, ImageEmbedder, TextEmbedder
from semikernel.encoding.cells import is_text, tidy
from semikernel.encoding.frames import find_column
from semikernel.encoding.inference import infer_kind
from semikernel.encoding.vectors import contents
from semikernel.io.tables import ReadOptions, Table, read_chunks
from semikernel.io.tables.folder import is_image_name, read_folder
from semikernel.labeling.devices import note_unused
from semikernel.labeling.outputs import is_image_folder

#: The column of a folder's table that holds the images.
PATH = "path"


@dataclass(frozen=True)
class Pretrained:
    """The settings of pretrained models, as `Dataset` explains them."""

    embed: bool = False
    text_model: str | None = None
    image_model: str | None = None
    text_prompt: str | None = None
    tune: bool = False
    device: str | None = None

    def __post_init__(self) -> None:
        if self.embed:
            return
        for name in ("text_model", "image_model", "text_prompt", "tune"):
            if getattr(self, name):
                raise InputError(f"`{name}=` needs `embed=True`. Pass that too.")
        note_unused(self.device)

    @classmethod
    def taken_from(cls, settings: dict[str, Any], embed: bool) -> Self:
        """Remove these settings from among others."""
        return cls(
            embed, **{f.name: settings.pop(f.name) for f in fields(cls) if f.name in settings}
        )

    def for_texts(self) -> TextEmbedder:
        model = _model(self.text_model)
        return TextEmbedder(**model, tune=self.tune, prompt=self.text_prompt, device=self.device)

    def for_images(self, root: str) -> ImageEmbedder:
        return ImageEmbedder(**_model(self.image_model), root=root, device=self.device)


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
    kinds: dict[str, Any], X: pd.DataFrame, file: Path, pretrained: Pretrained
) -> dict[str, Any]:
    """The column types `kinds`, with an embedder for each column of texts or image paths."""
    kinds = {name: "image" for name in X if _names_images(X[name])} | kinds
    images = [name for name, kind in kinds.items() if kind == "image"]
    if not pretrained.embed:
        for name in images:
            warnings.warn(
                f"Column {name!r} names images. To use them, pass `embed=True`.", stacklevel=2
            )
        return kinds | dict.fromkeys(images, "ignore")
    texts = [n for n in X if (kinds.get(n) or infer_kind(n, pa.array(X[n]))) == "text"]
    if pretrained.tune and not texts:
        raise InputError(
            '`tune=True` found no column of texts. Name one with `columns={"NAME": "text"}`.'
        )
    if not images and not texts:
        raise InputError(
            "`embed=True` found no column of texts or image paths. Name one with "
            '`columns={"NAME": "text"}` or `columns={"NAME": "image"}`.'
        )
    return (
        kinds
        | {name: pretrained.for_texts() for name in texts}
        | {name: pretrained.for_images(_root(X[name], file)) for name in images}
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


def _names_images(cells: pd.Series) -> bool:
    if not is_text(head := pa.array(cells.array[:200])):
        return False
    names = tidy(head).drop_null()[:9].to_pylist()
    return sum(is_image_name(name) and "://" not in name for name in names) > len(names) / 2


def _root(cells: pd.Series, file: Path) -> str:
    """Relative paths start at the table, unless more of them are found from the working folder."""
    paths = sample_rows(cells.dropna().astype(str).str.strip(), 50)
    starts = ["."] if is_image_folder(file) else [str(file.parent), "."]
    return max(starts, key=lambda start: sum(os.path.exists(Path(start, p)) for p in paths))  # noqa: PTH110


def _model(name: str | None) -> dict[str, Any]:
    """A folder is recorded by its full path, so that `predict` finds it from anywhere."""
    if name is None:
        return {}
    return {"model": str(Path(name).resolve()) if Path(name).is_dir() else name}
