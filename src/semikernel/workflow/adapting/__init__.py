"""The command `adapt`, and the two tables that it reads."""
