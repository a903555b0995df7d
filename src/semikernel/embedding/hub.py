"""Finding a pretrained model on disk or on the Hugging Face Hub, without loading it."""

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

from semikernel.core.errors import InputError, needs_extra
from semikernel.core.progress import step
from semikernel.embedding.settings import (
    MODULE_LIST,
    WEIGHT_FILES,
    has_weights,
    module_folders,
    transformer_folder,
)

#: Settings, vocabularies and weights: never code or pickles.
MODEL_FILES = ["*.json", "*.txt", "*.model", WEIGHT_FILES]
#: On the Hub a star also matches folders, so only the weights in subfolders need naming.
HUB_FILES = [*MODEL_FILES, f"[0-9]*_*/{WEIGHT_FILES}"]
#: With one of these, a copy says how the model is to be used. `from_pretrained` fetches neither.
USAGE_FILES = [MODULE_LIST, "preprocessor_config.json"]


def locate(model: str, revision: str | None = None) -> Path:
    """The folder that holds `model`, without asking the network."""
    if Path(model).is_dir():
        return Path(model)
    try:
        return _snapshot(model, revision, ["config.json"], is_local=True)
    except (OSError, ValueError):
        raise FileNotFoundError(
            f"The pretrained model {model} is not on this computer. To download it, pass "
            "`embed=True`, or call the embedder's download method."
        ) from None


def download(model: str, revision: str | None = None) -> Path:
    """The folder that holds all of `model`. The network is asked only if a part may be missing."""
    if Path(model).is_dir():
        return Path(model)
    with needs_extra("embed"):
        from huggingface_hub import get_cached_repo_tree
        from huggingface_hub.errors import CachedRepoTreeNotFoundError

    with suppress(OSError, ValueError, CachedRepoTreeNotFoundError):
        # Without the repository's list of files, any folder in the cache would pass for whole.
        get_cached_repo_tree(model, revision=revision)
        return _snapshot(model, revision, HUB_FILES, is_local=True)
    copy = None
    with suppress(FileNotFoundError):
        copy = locate(model, revision)
    try:
        with step(f"Downloading {model}"):
            commit = copy.name if copy else revision  # complete the version that is there
            folder = _snapshot(model, commit, HUB_FILES, is_local=False)
            get_cached_repo_tree(model, revision=folder.name)  # fails if the Hub did not answer
            return folder
    except Exception as error:  # the errors of its HTTP client have no narrower base
        if copy and any((copy / name).exists() for name in USAGE_FILES):
            return copy
        remark = f" The copy in {copy} may lack some of its settings." if copy else ""
        raise OSError(
            f"Cannot download the pretrained model {model} ({type(error).__name__}).{remark} Check "
            "its name and your connection to the Hugging Face Hub, or name a folder that holds it."
        ) from error


def _snapshot(model: str, revision: str | None, patterns: list[str], is_local: bool) -> Path:
    with needs_extra("embed"):
        from huggingface_hub import snapshot_download

    return Path(
        snapshot_download(
            model, revision=revision, allow_patterns=patterns, local_files_only=is_local
        )
    )


def model_files(folder: Path, with_modules: bool = True) -> list[str]:
    """The names, within `folder`, of the files that decide the model's vectors."""
    places = {folder, *(module_folders(folder) if with_modules else ())}
    files = {file for place in places for pattern in MODEL_FILES for file in place.glob(pattern)}
    if not has_weights(transformer := transformer_folder(folder)):
        raise InputError(
            f"{transformer} has no model.safetensors. Name a Transformers model with weights in "
            "that format; pickled weights can run code and are not loaded."
        )
    return [file.relative_to(folder).as_posix() for file in sorted(files)]


def fingerprint(folder: Path, names: Iterable[str]) -> str:
    """A digest of those of the named files that exist, the same wherever they lie."""
    files = (folder / name for name in names)
    return hashlib.sha256(b"".join(file_digest(f) for f in files if f.exists())).hexdigest()[:32]


def file_digest(path: Path) -> bytes:
    """A digest of the file's content, which is read again only if the file has changed."""
    status = path.stat()
    return _digest(path.absolute(), (status.st_size, status.st_mtime_ns, status.st_ctime_ns))


@cache
def _digest(path: Path, _version: tuple[int, ...]) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
