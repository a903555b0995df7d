from semikernel.cli.results import summarize_labeled  # noqa: F401  # MOVED
