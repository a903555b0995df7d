from semikernel.report.plots import embed_2d as layout  # noqa: F401  # MOVED
