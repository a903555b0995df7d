"""What is predicted for a row. So far that is one class; `Target` says what another kind needs."""

from semikernel.targets.base import Target
from semikernel.targets.classes import ClassTarget

__all__ = ["ClassTarget", "Target"]
