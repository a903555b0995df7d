"""What `device=` means to a command."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, TypeVar

from semikernel.core.devices import require_device
from semikernel.core.storable import Storable
from semikernel.labeling.options import TableOptions

Options = TypeVar("Options", bound=TableOptions)


def move_to(model: Any, device: str | None) -> bool:
    """Put every part of `model` that can use a device on this one, and tell if there is any."""
    if device is None:
        return False
    from semikernel.spectral.base import SpectralModel

    if device != "cpu":
        require_device(device)
    parts = [part for part in _parts(model) if "device" in vars(part)]
    for part in parts:
        # On the processor, the block engine runs faster in NumPy, and needs no PyTorch.
        is_numpy = device == "cpu" and isinstance(part, SpectralModel)
        part.set_params(device=None if is_numpy else device)
    return bool(parts)


def place(estimator: Any, options: Options) -> Options:
    """Give `estimator` the device in `options`, which keep it only if embedders need it too."""
    is_used = move_to(estimator, options.device)
    return replace(options, device=None) if is_used and not options.embed else options


def note_unused(device: str | None) -> None:
    if device not in (None, "cpu"):
        warnings.warn(
            f'`device="{device}"` is not used: only pretrained models and the methods mssksc and '
            "neural run on one.",
            stacklevel=3,
        )


def _parts(value: Any) -> Iterator[Storable]:
    if isinstance(value, Storable):
        yield value
        value = [getattr(value, name, None) for name in value._stored_attributes()]
    for item in value if isinstance(value, list | tuple) else ():
        yield from _parts(item)
