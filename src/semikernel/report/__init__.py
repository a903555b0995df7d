"""One self-contained HTML page about a fitted model, and plots."""

from semikernel.report.page import write_report

__all__ = ["write_report"]
