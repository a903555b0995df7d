from semikernel.cli.results import add_clusters  # noqa: F401  # MOVED
