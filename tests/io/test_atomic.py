import errno
import re
import stat
from pathlib import Path

import pytest

from semikernel.io.atomic import atomic_folder, atomic_path


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}


def write(path, error=None):
    with atomic_path(path) as temporary:
        temporary.write_text("new")
        if error:
            raise error


def write_folder(path, error=None):
    with atomic_folder(path) as temporary:
        (temporary / "new.txt").write_text("new")
        if error:
            raise error


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "old.txt").write_text("old")
    return tmp_path / "out"


def test_a_file_appears_only_when_it_is_whole(tmp_path):
    with atomic_path(tmp_path / "out.csv.gz") as temporary:
        temporary.write_text("new")
        assert temporary.name.endswith(".csv.gz")
        assert not (tmp_path / "out.csv.gz").exists()
    assert contents(tmp_path) == {"out.csv.gz": "new"}


@pytest.mark.parametrize("error", [OSError, KeyboardInterrupt])
@pytest.mark.parametrize("name", ["old.txt", "absent.txt"])
def test_a_failed_write_changes_nothing(folder, name, error):
    with pytest.raises(error):
        write(folder / name, error)
    assert contents(folder) == {"old.txt": "old"}


def test_a_private_file_stays_private_and_a_link_stays_a_link(folder):
    (folder / "old.txt").chmod(0o600)
    (folder / "link").symlink_to("old.txt")
    write(folder / "link")
    assert (folder / "link").is_symlink()
    assert (folder / "old.txt").read_text() == "new"
    assert stat.S_IMODE((folder / "old.txt").stat().st_mode) == 0o600


def test_a_locked_file_does_not_cost_the_result(folder, monkeypatch):
    def locked(*_):
        raise PermissionError(errno.EACCES, "Access is denied")  # as on Windows

    monkeypatch.setattr(Path, "replace", locked)
    for name in ("old (2).txt", "old (3).txt"):
        with pytest.raises(OSError, match=f"kept as {re.escape(name)}"):
            write(folder / "old.txt")
    assert contents(folder) == {"old.txt": "old", "old (2).txt": "new", "old (3).txt": "new"}


def test_impossible_targets_are_explained(folder):
    with pytest.raises(FileNotFoundError, match="create the folder"):
        write(folder / "absent" / "out.txt")
    with pytest.raises(ValueError, match="not a regular file"):
        write(folder)


def test_a_folder_is_replaced_whole(folder):
    write_folder(folder)
    assert contents(folder.parent) == {"out/new.txt": "new"}
    assert list(folder.parent.iterdir()) == [folder]


def test_an_interrupted_folder_changes_nothing(folder):
    with pytest.raises(KeyboardInterrupt):
        write_folder(folder, KeyboardInterrupt)
    assert contents(folder.parent) == {"out/old.txt": "old"}
    assert list(folder.parent.iterdir()) == [folder]


def test_an_interruption_during_the_swap_keeps_the_old_folder(folder, monkeypatch):
    rename = Path.rename

    def interrupted(path, target):
        if (path / "new.txt").exists():
            raise KeyboardInterrupt
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", interrupted)
    with pytest.raises(KeyboardInterrupt):
        write_folder(folder)
    assert contents(folder.parent) == {"out/old.txt": "old"}
