from semikernel.cli.results import add_drift  # noqa: F401  # MOVED
