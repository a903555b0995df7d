"""Moving blocks between NumPy and a torch device, where the same array code runs on them."""

from types import ModuleType
from typing import Any

import numpy as np
import scipy.sparse as sp
from array_api_compat import array_namespace, is_torch_array

from semikernel.core.errors import InputError
from semikernel.core.extras import needs_extra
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
        raise InputError("Sparse rows cannot go to a device. Leave device=None.")
    with needs_extra("neural"):
        import torch
    return torch.tensor(rows, device=device)


def to_host(array: Any) -> Array:
    return array.numpy(force=True) if is_torch_array(array) else array


def check_device(device: Any) -> None:
    try:
        to_device(np.zeros(1), device)
    except (AssertionError, RuntimeError, TypeError) as error:  # torch raises each of these
        raise InputError(
            f"Cannot compute on device={device!r}: {error}. Set device=None to use NumPy."
        ) from error
