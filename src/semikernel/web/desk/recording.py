"""From what a person answered in the page to entries in the log. The caller holds a lock."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from semikernel.core.errors import InputError
from semikernel.core.origins import Origin
from semikernel.core.types import Array
from semikernel.labeling import arguments
from semikernel.labeling.loop import LabelingLoop
from semikernel.web.desk.classes import name_of
from semikernel.web.desk.dealer import origin_of


def label_seen(
    loop: LabelingLoop, rows: Array, label: Any, seen: Sequence[str | None], way: str, sought: Any
) -> tuple[int, int]:
    """Label the rows that still have the label that was `seen`. Gives the change, and a count."""
    labels, origin = loop.labels, origin_of(way)
    # The queue of a retired class shows its audit rows as the audit did: singly, without a guess.
    is_blind = (way == "audit") | (way == "queue") & (labels.origins[rows] == Origin.AUDIT)
    is_answer = np.isin(rows, labels.awaiting_audit) & is_blind
    pairs = zip(labels.y[rows], arguments.one_a_row(seen, len(rows)), strict=True)
    is_seen = np.array([name_of(now) in (then, name_of(label)) for now, then in pairs], bool)
    rows, is_answer = rows[is_seen | is_answer], is_answer[is_seen | is_answer]
    # Only a draw makes an audit row, and a second look leaves the origin as it is.
    is_reviewed = labels.is_labeled[rows] & ~is_answer
    is_queued = np.isin(rows, [*labels.queued]) & ~np.isin(rows, labels.audit)
    origins = np.where(is_answer, "audit", "searched" if way == "audit" else origin.value)
    origins = np.where(is_reviewed | is_queued, labels.origins[rows], origins)
    is_new = ~is_reviewed | (labels.y[rows] != label)
    change = loop.add_labels(rows[is_new], label, origins[is_new], sought=sought)
    if label is not None:
        loop.keep_labels(rows[is_reviewed])
    return change.number, len(rows)


def label_unseen(loop: LabelingLoop, rows: Array, label: Any, n_replaced: int) -> tuple[int, int]:
    """Label rows by a rule. Those with another label are left, unless `n_replaced` counts them.

    No such label is an answer to the audit, which asks for its rows again.
    """
    labels = loop.labels
    is_other = labels.is_labeled[rows] & (labels.y[rows] != label)
    if n_replaced not in (0, is_other.sum()):
        raise InputError("The labels of these rows have changed meanwhile. Look at them again.")
    rows = rows[~labels.is_labeled[rows] | is_other & bool(n_replaced)]
    rows = rows[~np.isin(rows, labels.rejected_from(label))]
    return loop.add_labels(rows, label, Origin.SEARCHED.value).number, len(rows)
