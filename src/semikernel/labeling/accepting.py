"""The audit that a table's labels hold, ready to vouch for a model's."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from semikernel.core.subsample import Subsample
from semikernel.core.types import Array, Rows
from semikernel.evaluation import AuditDraw, Auditor
from semikernel.labeling import arguments
from semikernel.labeling.labels import Labels
from semikernel.labeling.log.entries import Draw


def auditor_of(
    estimator: Any, X: Rows, labels: Labels, skipped: Any, subsample: Subsample | None
) -> Auditor:
    """`skipped` numbers the rows that cannot be read. `subsample` places X in its table."""
    draws, doubts = audit_draws(labels, subsample)
    for doubt in doubts:
        warnings.warn(doubt, stacklevel=2)
    answered = labels.without(np.union1d(labels.awaiting_audit, skipped).astype(int))
    # The tested model may give a row the very class that someone has ruled out for it.
    doubted = [row for row in labels.rejected if not labels.is_labeled[row]]
    return Auditor(
        arguments.with_known_classes(clone(estimator), labels.classes),
        X,
        answered.y,
        draws=draws,
        first_draw=labels.first_draw if len(draws) == len(labels.draws) else 0,
        order=answered.order,
        origins=labels.origins,
        exclude=np.union1d(skipped, np.setdiff1d(doubted, labels.audit)).astype(int),
        subsample=subsample,
    )


def audit_draws(labels: Labels, subsample: Subsample | None) -> tuple[list[AuditDraw], list[str]]:
    """The draws that can vouch for some rows, and why any of them vouches for fewer."""
    positions = subsample.positions if subsample else np.arange(len(labels.y))
    n_rows = subsample.n_rows if subsample else len(labels.y)
    draws, doubts = [], []
    for draw in labels.draws:
        rows, among = np.array(draw.rows, int), _among(draw, labels, positions, n_rows)
        n_lost = max(draw.size - len(rows), 0)
        doubt = draw.doubt
        if draw.n_among is not None and among.sum() > draw.n_among and not draw.is_exact:
            among[:] = False
            doubt = "some of the labels or batches that came before it are missing from `labels=`"
        if not among.any():
            doubts.append(f"An audit vouches for no row, since {doubt}. Draw a new one if need be.")
            continue
        if doubt:
            doubts.append(
                f"An audit vouches only for the rows above its last one, since {doubt}. Its "
                "guarantee is void if any of its rows were deleted."
            )
        among[positions[rows]] = True
        n_deleted = max((draw.n_among or 0) - int(among.sum()) - n_lost, 0)
        draws.append(AuditDraw(positions[rows], among, n_lost, n_deleted))
    return draws, [*dict.fromkeys(doubts)]


def _among(draw: Draw, labels: Labels, positions: Array, n_rows: int) -> Array:
    """The mask over the whole table of the rows that a draw could reach."""
    among = np.ones(n_rows, bool)  # a draw from a uniform sample is one from all rows
    among[positions if len(draw.among) < n_rows else slice(None)] = draw.among
    if not draw.is_exact and draw.rows:
        n_before = pd.Index(labels.known).get_indexer(draw.rows).min()
        among[positions[labels.known[:n_before]]] = False
    return among
