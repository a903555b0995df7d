"""Model files: arrays in safetensors, described by versioned JSON. No pickle, no code."""

import hashlib
import json
import os
from functools import partial
from pathlib import Path
from typing import Any

import safetensors
import safetensors.numpy

from semikernel.core.errors import InputError
from semikernel.core.storable import Storable
from semikernel.core.types import Array
from semikernel.io.atomic import atomic_path
from semikernel.io.migration import migrate
from semikernel.io.model_tree import build, flatten, rebuild

FORMAT_VERSION = 3


def save(model: Storable, path: str | os.PathLike[str]) -> None:
    """Write a model, kernel or feature map to `path`, whole or not at all.

    Raises
    ------
    TypeError
        If the model holds someone else's estimator or a function.
    """
    tree, arrays = flatten(model)
    description = json.dumps(tree)
    metadata = {
        "semikernel_format": str(FORMAT_VERSION),
        "model": description,
        "sha256": _checksum(description, arrays),
    }
    with atomic_path(path) as temporary:
        temporary.write_bytes(safetensors.numpy.save(arrays, metadata))


def load(path: str | os.PathLike[str]) -> Any:
    """Read what `save` wrote.

    Raises
    ------
    ValueError
        If the file is damaged, is no model file, or comes from a newer semikernel.
    """
    version, tree, arrays = _read(path)
    try:
        make = build if version == FORMAT_VERSION else partial(migrate, version)
        return rebuild(tree, arrays, make)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        # The checksum matched, so the file is as its writer meant it.
        raise InputError(
            f"{path} holds something that this semikernel does not know ({error}). "
            "Upgrade to the version that saved it."
        ) from error


def _read(path: str | os.PathLike[str]) -> tuple[int, Any, dict[str, Array]]:
    if not Path(path).is_file():
        raise FileNotFoundError(f"There is no model file {path}. Check the path.")
    try:
        with safetensors.safe_open(path, framework="numpy") as file:
            metadata = file.metadata() or {}
            version = int(metadata["semikernel_format"])
            if 1 <= version <= FORMAT_VERSION:
                arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
                if metadata["sha256"] != _checksum(metadata["model"], arrays):
                    raise InputError("The checksum does not match.")
                return version, json.loads(metadata["model"]), arrays
    except (safetensors.SafetensorError, LookupError, TypeError, ValueError) as error:
        raise InputError(
            f"{path} is damaged or is not a semikernel model file. "
            "Restore it from a copy, or fit and save the model again."
        ) from error
    raise InputError(
        f"{path} has model format {version}, but this semikernel reads formats up to "
        f"{FORMAT_VERSION}. Upgrade to a newer semikernel."
    )


def _checksum(description: str, arrays: dict[str, Array]) -> str:
    digest = hashlib.sha256(description.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype.name} {array.shape}".encode())
        digest.update(array.reshape(-1).data)
    return digest.hexdigest()
