from semikernel.encoding.columns import TextColumn  # noqa: F401  # MOVED
