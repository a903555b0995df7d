"""The command `stream`, and its checkpoints."""

from semikernel.workflow.streaming.command import Streamed, stream

__all__ = ["Streamed", "stream"]
