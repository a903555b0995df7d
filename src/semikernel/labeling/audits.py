"""The audit that a table's labels hold, ready to vouch for a model's."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from semikernel.core.types import Array
from semikernel.evaluation import AuditDraw, Auditor
from semikernel.labeling.entries import Draw
from semikernel.labeling.labels import Labels
from semikernel.labeling.rounds import PoolFeatures, auditable


def auditor_of(estimator: Any, features: PoolFeatures, labels: Labels) -> Auditor:
    """For the `labels` of all rows. Its results number the rows by their place in memory."""
    draws, doubts = audit_draws(labels)
    for doubt in doubts:
        warnings.warn(doubt, stacklevel=2)
    pool = features.pool
    held, unreadable = labels.at(pool.subsample.positions), np.flatnonzero(pool.is_unreadable)
    answered = held.without(np.append(held.awaiting_audit, unreadable))
    # The tested model may give a row the very class that someone has ruled out for it.
    doubted = np.array([row for row in held.rejected if row not in held.by_row], int)
    return Auditor(
        *auditable(estimator, features, labels),
        answered.y,
        draws=draws,
        first_draw=labels.first_draw if len(draws) == len(labels.draws) else 0,
        order=answered.order,
        origins=held.origins,
        exclude=np.union1d(unreadable, np.setdiff1d(doubted, held.audit)),
        subsample=pool.subsample,
    )


def audit_draws(labels: Labels) -> tuple[list[AuditDraw], list[str]]:
    """The draws that can vouch for some rows, and why any of them vouches for fewer."""
    draws, doubts = [], []
    for draw in labels.draws:
        rows, among = np.array(draw.rows, int), _among(draw, labels)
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
        among[rows] = True
        n_deleted = max((draw.n_among or 0) - int(among.sum()) - n_lost, 0)
        draws.append(AuditDraw(rows, among, n_lost, n_deleted))
    return draws, [*dict.fromkeys(doubts)]


def _among(draw: Draw, labels: Labels) -> Array:
    """The mask of the rows that a draw could reach."""
    among = draw.among.copy()
    if not draw.is_exact and draw.rows:
        n_before = pd.Index(labels.known).get_indexer(draw.rows).min()
        among[labels.known[:n_before]] = False
    return among
