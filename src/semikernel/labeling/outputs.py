"""Checking where results go, before the work starts."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path

from semikernel.core.errors import InputError
from semikernel.core.options import File, paths
from semikernel.io.sources import PART_NAME
from semikernel.io.tables import format_by_name, is_table_folder
from semikernel.io.tables.writing import default_suffix, output_suffix
from semikernel.labeling.batches import refuse_filled_batch
from semikernel.labeling.log.database import is_store


def is_image_folder(file: File) -> bool:
    return Path(file).is_dir() and not is_table_folder(file)


def required_target(target: str | None, file: File) -> str:
    """The labels of a folder of images need no column name."""
    if target is None and not is_image_folder(file):
        raise InputError("Missing option `target=`. Name the column that holds the labels.")
    return target or "label"


def table_output(output: File | None, file: File, ending: str, overwrite: bool) -> Path:
    """The table to write: `output`, or else a new file beside `file`, such as data_labeled.csv."""
    if output is not None:
        output_suffix(output)
        return Path(output)
    file = Path(file)
    if str(file) == "-":
        return file
    stem = file.name if file.is_dir() else Path(file.name.removesuffix(".gz")).stem
    output = file.parent / f"{stem}_{ending}{default_suffix(file)}"
    if output.exists() and not overwrite:
        raise InputError(
            f"{output} exists already. Name the output with `output=`, or pass `overwrite=True`."
        )
    return output


def folder_output(output: File | None, file: File, overwrite: bool) -> Path:
    """The folder for Dask workers to write: `output`, or else one such as data_labeled."""
    file = Path(file).resolve()
    folder = Path(output or file.with_name(f"{file.name if file.is_dir() else file.stem}_labeled"))
    if str(folder) == "-" or folder.is_file() or folder.suffix not in ("", ".parquet"):
        raise InputError(f"With `dask=`, the output is a folder of Parquet files, not {folder}.")
    if not folder.resolve().parent.is_dir():
        raise InputError(f"Cannot write {folder}: create the folder {folder.parent} first.")
    if folder.resolve().is_relative_to(file) or file.is_relative_to(folder.resolve()):
        raise InputError(f"{folder} overlaps with the input. Write to another place.")
    names = [path.name for path in folder.iterdir()] if folder.is_dir() else []
    if not all(map(PART_NAME.fullmatch, names)):
        raise InputError(f"{folder} holds other files, which would be lost. Name a new folder.")
    if names and not output and not overwrite:
        raise InputError(
            f"{folder} exists already. Name the output with `output=`, or pass `overwrite=True`."
        )
    return folder


def check_outputs(
    outputs: Iterable[File | None],
    inputs: Iterable[File | None],
    overwrite: bool = False,
    new_batch_of: str | None = None,
) -> None:
    """Refuse outputs that cannot be written, coincide, or would replace an input or labels unasked.

    `new_batch_of` is the target, if the output is a batch. That replaces only a blank one.
    """
    files = [path for path in paths(*outputs) if str(path) != "-"]
    sources = [path for path in paths(*inputs) if path.exists()]
    if len({path.resolve() for path in files}) < len(files):
        raise InputError("Two outputs have the same name. Give each its own.")
    for path in files:
        if not path.parent.is_dir():
            raise InputError(f"Cannot write {path}: create the folder {path.parent} first.")
        if path.exists() and not path.is_file():
            raise InputError(f"Cannot write {path}: it is not a regular file. Give a file name.")
        if not all(os.access(p, os.W_OK) for p in (path.parent, path) if p.exists()):
            raise InputError(f"Cannot write {path}: permission denied. Choose another place.")
        if is_store(path):
            raise InputError(f"{path} is a database, which is never replaced. Use another name.")
        if path.exists() and any(path.samefile(source) for source in sources):
            if (named := format_by_name(path)) and named.other_contents:
                raise InputError(
                    f"Replacing {path} would lose its {named.other_contents}. Write to another "
                    "name."
                )
            if not overwrite:
                raise InputError(
                    f"{path} is an input. Write to another name, or pass `overwrite=True`."
                )
        if not overwrite and (new_batch_of or format_by_name(path)):
            refuse_filled_batch(path, new_batch_of)


def write_all(*writers: Callable[[], object]) -> None:
    """Write several files. One that fails, as when it is locked, does not cost the others."""
    errors = []
    for write in writers:
        try:
            write()
        except OSError as error:
            errors.append(error)
    if errors:
        raise errors[0] if len(errors) == 1 else OSError(" ".join(map(str, errors)))
