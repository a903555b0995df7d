"""One self-contained HTML page about a fitted model, and plots."""

from semikernel.report.pages import write_cluster_report, write_report

__all__ = ["write_cluster_report", "write_report"]
