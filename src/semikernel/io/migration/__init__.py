"""Format 1 of the model file, as today's classes.

A step takes the parameters and fitted attributes of a class that has changed, with its parts
already migrated, and returns what stands in its place. The result answers as the original did.
"""

from typing import Any

from semikernel.io.migration import auto, encoding, spectral
from semikernel.io.schema import Fields, build

STEPS = auto.STEPS | encoding.STEPS | spectral.STEPS


def from_format_1(name: str, parameters: Fields, fitted: Fields) -> Any:
    return STEPS[name](parameters, fitted) if name in STEPS else build(name, parameters, fitted)
