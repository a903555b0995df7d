"""Writing a file whole or not at all."""

import errno
import itertools
import os
import shutil
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from semikernel.core.errors import InputError

NO_SPACE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path, with the same suffixes, that replaces `path` if all goes well."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(
            f"Cannot write {path}: create the folder {Path(path).parent} first."
        )
    if target.exists() and not target.is_file():
        raise InputError(f"Cannot write {path}: it is not a regular file. Give a file name.")
    temporary = target.with_name(f".{uuid.uuid4().hex[:8]}-{target.name}")
    try:
        temporary.touch()
        if target.exists():
            shutil.copymode(target, temporary)  # a private file stays private
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        _replace(temporary, target, path)
    except OSError as error:
        _name_the_output(error, temporary, path)
        raise
    finally:
        temporary.unlink(missing_ok=True)


def _replace(temporary: Path, target: Path, name: str | os.PathLike[str]) -> None:
    """A file that Excel has open cannot be replaced, which must not cost the finished result."""
    try:
        temporary.replace(target)
    except OSError as error:
        if not target.exists():
            raise
        stem, dot, endings = target.name.partition(".")
        others = (target.with_name(f"{stem} ({n}){dot}{endings}") for n in itertools.count(2))
        temporary.rename(other := next(other for other in others if not other.exists()))
        raise OSError(
            f"Cannot replace {name}, which may be open in another program ({error.strerror}). "
            f"The result is kept as {other.name}, beside it."
        ) from error


def _name_the_output(error: OSError, temporary: Path, name: str | os.PathLike[str]) -> None:
    """An error of writing names no file, or the temporary one, which the user never sees."""
    if error.errno in NO_SPACE or str(temporary) in str(error.filename):
        error.filename, error.strerror = os.fspath(name), os.strerror(error.errno or errno.EIO)


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Yield a temporary folder that replaces `path`, and all that is in it, if all goes well."""
    target = path.resolve()
    with TemporaryDirectory(prefix=f".{target.name}-", dir=target.parent) as scratch:
        new, old = Path(scratch, "new"), Path(scratch, "old")
        new.mkdir()
        try:
            yield new
            if target.exists():
                shutil.copymode(target, new)
                target.rename(old)
            new.rename(target)
        except OSError as error:
            _name_the_output(error, new, path)
            raise
        finally:
            if old.exists() and new.exists():  # stopped between the two steps
                old.rename(target)


def unused_paths(paths: Sequence[Path]) -> list[Path]:
    """`paths`, or if any of them exists, all with the same number added: a_2.csv and b_2.skm."""
    numbered = ([path.with_stem(f"{path.stem}_{n}") for path in paths] for n in itertools.count(2))
    chosen = list(paths)
    while any(path.exists() or path.is_symlink() for path in chosen):
        chosen = next(numbered)
    return chosen
