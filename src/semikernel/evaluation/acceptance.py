from semikernel.evaluation.risk_control.acceptance import percent  # noqa: F401  # MOVED
