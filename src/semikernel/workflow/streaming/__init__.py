"""The command `stream`, and its checkpoints."""
