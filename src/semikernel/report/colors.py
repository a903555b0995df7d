from semikernel.report.plots import COLORS  # noqa: F401  # MOVED
