from semikernel.labeling.audits import audit_draws  # noqa: F401  # MOVED
