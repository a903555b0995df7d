"""Finding a pretrained model on disk or on the Hugging Face Hub, without loading it."""

import hashlib
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from semikernel.core.errors import InputError
from semikernel.core.extras import needs_extra
from semikernel.core.progress import step

#: Settings, vocabularies and weights: never code or pickles.
MODEL_FILES = ["*.json", "*.txt", "*.model", "model*.safetensors"]


def locate(model: str, revision: str | None, *, download: bool) -> Path:
    """The folder that holds `model`. The network is asked only if it is not on disk."""
    if Path(model).is_dir():
        return Path(model)
    with needs_extra("embed"):
        from huggingface_hub import snapshot_download

    def snapshot(local: bool) -> Path:
        options: dict[str, Any] = {"revision": revision, "allow_patterns": MODEL_FILES}
        return Path(snapshot_download(model, local_files_only=local, **options))

    with suppress(OSError, ValueError):
        return snapshot(local=True)
    if not download:
        raise FileNotFoundError(
            f"The pretrained model {model} is not on this computer. To download it, pass --embed "
            "(in Python, call the embedder's download method)."
        )
    try:
        with step(f"Downloading {model}"):
            return snapshot(local=False)
    except Exception as error:  # the errors of its HTTP client have no narrower base
        raise OSError(
            f"Cannot download the pretrained model {model} ({type(error).__name__}). Check its "
            "name and your connection to the Hugging Face Hub, or name a folder that holds it."
        ) from error


def fingerprint(folder: Path) -> str:
    """A digest of the model's files, the same wherever they lie."""
    files = sorted(file for pattern in MODEL_FILES for file in folder.glob(pattern))
    if not any(file.suffix == ".safetensors" for file in files):
        raise InputError(
            f"{folder} has no model.safetensors. Name a Transformers model with weights in that "
            "format; pickled weights can run code and are not loaded."
        )
    return hashlib.sha256(b"".join(map(file_digest, files))).hexdigest()[:32]


def file_digest(path: Path) -> bytes:
    """A digest of the file's content, which is read again only if the file has changed."""
    status = path.stat()
    return _digest(path.absolute(), (status.st_size, status.st_mtime_ns, status.st_ctime_ns))


@cache
def _digest(path: Path, _version: tuple[int, ...]) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
