from semikernel.auto.calibration.priors import ClassPriors as Shares  # noqa: F401  # MOVED
