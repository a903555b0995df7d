"""Checking where results go, before the work starts."""

import os
from collections.abc import Iterable
from pathlib import Path

from semikernel.core.errors import InputError

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def table_output(output: Path | None, file: Path, ending: str, overwrite: bool) -> Path:
    """The table to write: `output`, or else a new file beside `file`, such as data_labeled.csv."""
    from semikernel.io.tables.writing import output_suffix

    if output is not None:
        output_suffix(output)
        return output
    if str(file) == "-":
        return file
    plain = file.with_name(file.name.removesuffix(".gz")) if file.suffix == ".gz" else file
    suffix = ".xlsx" if plain.suffix.lower() in _WORKBOOKS else plain.suffix.lower()
    suffix = suffix if suffix in (".tsv", ".parquet", ".xlsx") else ".csv"
    output = plain.parent / f"{plain.stem}_{ending}{suffix}"
    if output.exists() and not overwrite:
        raise InputError(f"{output} exists already. Name the output with -o, or pass --overwrite.")
    return output


def check_outputs(
    outputs: Iterable[Path | None], inputs: Iterable[Path | None], overwrite: bool = False
) -> None:
    """Refuse outputs that cannot be written, coincide, or would replace an input unasked."""
    paths = [path for path in outputs if path is not None and str(path) != "-"]
    sources = [path for path in inputs if path is not None and path.exists()]
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError("Two outputs have the same name. Give each its own.")
    for path in paths:
        if not path.parent.is_dir():
            raise InputError(f"Cannot write {path}: create the folder {path.parent} first.")
        if path.exists() and not path.is_file():
            raise InputError(f"Cannot write {path}: it is not a regular file. Give a file name.")
        if not all(os.access(p, os.W_OK) for p in (path.parent, path) if p.exists()):
            raise InputError(f"Cannot write {path}: permission denied. Choose another place.")
        if path.exists() and any(path.samefile(source) for source in sources):
            if path.suffix.lower() in _WORKBOOKS:
                raise InputError(
                    f"Replacing {path} would lose its formulas, formats and other sheets. "
                    "Write to another name."
                )
            if not overwrite:
                raise InputError(f"{path} is an input. Write to another name, or pass --overwrite.")
