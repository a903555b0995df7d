"""The command `adapt`, and the two tables that it reads."""

from semikernel.workflow.adapting.command import Adapted, adapt

__all__ = ["Adapted", "adapt"]
