"""Steps for the default classifier."""

from collections.abc import Callable
from typing import Any

from semikernel.io.schema import Fields

STEPS: dict[str, Callable[[Fields, Fields], Any]] = {}
