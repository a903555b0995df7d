"""Steps for column encoders and scalers."""

from collections.abc import Callable
from typing import Any

from semikernel.core.scaling import Scale
from semikernel.io.schema import Fields

STEPS: dict[str, Callable[[Fields, Fields], Any]] = {
    "auto.Scale": lambda parameters, _: Scale(**parameters),
}
