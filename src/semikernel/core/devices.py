"""Choosing a torch device, and moving blocks to it, where the same array code runs on them."""

from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

import numpy as np
import scipy.sparse as sp
from array_api_compat import array_namespace, is_torch_array

from semikernel.core.errors import InputError, needs_extra
from semikernel.core.types import Array, Rows


def namespace(array: Any) -> ModuleType:
    """The array API functions for `array`."""
    return array_namespace(array) if is_torch_array(array) else np


def to_device(rows: Rows, device: Any) -> Rows:
    """An array, or a tuple of arrays, as torch tensors on `device`; as they are for None."""
    if device is None:
        return rows
    if isinstance(rows, tuple):
        return tuple(to_device(member, device) for member in rows)
    if sp.issparse(rows):
        raise InputError("Sparse rows cannot go to a device. Leave out `device=`.")
    with needs_extra("neural"):
        import torch
    return torch.tensor(rows, device=device)


def to_host(array: Any) -> Array:
    return array.numpy(force=True) if is_torch_array(array) else array


def check_device(device: Any) -> None:
    """Refuse a device that cannot take blocks, which come in float64."""
    require_device(device)
    try:
        to_device(np.zeros(1), device)
    except TypeError as error:
        raise InputError(f'The device "{device}" has no float64. Leave out `device=`.') from error


def require_device(name: Any) -> None:
    if name is not None and find_device(name) is None:
        raise InputError(f'PyTorch finds no device "{name}" here. Use `device="cpu"`.')


def find_device(name: Any) -> Any:
    """The `torch.device` of that name, or `None` if this machine does not have it."""
    with needs_extra("neural"):
        import torch
    try:
        device = torch.device(name)
    except (RuntimeError, TypeError) as error:
        raise InputError(f'`device=` takes "cpu", "cuda" or the like, not {name!r}.') from error
    if device.type == "cpu":
        return torch.device("cpu")
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    is_same_kind = accelerator is not None and accelerator.type == device.type
    is_there = is_same_kind and (device.index or 0) < torch.accelerator.device_count()
    return device if is_there else None


def best_device(preferred: Any = None) -> Any:
    """The `preferred` device if this machine has it, or else its GPU, or else its processor."""
    with needs_extra("neural"):
        import torch
    found = None if preferred is None else find_device(preferred)
    return found or torch.accelerator.current_accelerator(True) or torch.device("cpu")


@contextmanager
def device_memory() -> Iterator[None]:
    """Say what to do if a device runs out of memory in the enclosed work. Also a decorator."""
    try:
        yield
    except RuntimeError as error:
        # CUDA's allocator raises `torch.OutOfMemoryError`; its driver and Apple's MPS only say so.
        if type(error).__name__ != "OutOfMemoryError" and "out of memory" not in str(error):
            raise
        raise InputError(
            "The GPU ran out of memory. Close other programs that use it, choose a smaller model, "
            'or compute on the processor with `device="cpu"`.'
        ) from error
