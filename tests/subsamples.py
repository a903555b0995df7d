"""Lets small inputs take the path of those beyond memory."""

from semikernel.core import subsample


def hold_at_most(monkeypatch, n_rows):
    for name in ("MAX_WHOLE_ROWS", "SAMPLE_ROWS", "MIN_SAMPLE_ROWS"):
        monkeypatch.setattr(subsample, name, n_rows)
