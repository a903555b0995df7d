from semikernel.report.plots import plot_curves  # noqa: F401  # MOVED
