"""Errors that name their remedy: bad input, and an extra that is not installed."""

import math
from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """The user's data or settings are at fault. The message gives the cause and the remedy.

    A message names a setting as Python spells it, in backticks: `unlabeled=`, or
    `method="mssksc"`. The command line shows the flag in its place.
    """


def check_positive(name: str, value: float | None) -> None:
    """Refuse a setting that is not a positive, finite number. None, for "choose it", passes."""
    if value is not None and not 0 < value < math.inf:
        raise InputError(f"{name} must be positive; got {value}.")


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import in the enclosed block into the command that mends it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"This needs {error.name}, which comes with the extra '{extra}'. "
            f'In a clone of semikernel, run: pip install ".[{extra}]"',
            name=error.name,
        ) from error
