"""Given labels that the other labels contradict."""

from typing import Any

import numpy as np
import pandas as pd

from semikernel.core.types import Rows, Seed
from semikernel.evaluation.held_out import HeldOut, hold_out

#: A label is suspect if another class is at least this many times as likely.
MIN_ODDS = 15
#: With fewer labels in its class, an unusual row cannot be told from a wrong label.
MIN_CLASS_LABELS = 4


def suspect_labels(estimator: Any, X: Rows, y: Any, *, random_state: Seed = 0) -> pd.DataFrame:
    """The labels that a refit of `estimator`, which never saw them, firmly contradicts.

    Returns
    -------
    DataFrame
        Most doubtful first: the `row` number, its given `label`, the `likely` class, and the
        refit's `confidence` in that class.
    """
    return suspects_of(hold_out(estimator, X, y, random_state))


def suspects_of(held_out: HeldOut) -> pd.DataFrame:
    codes, classes = held_out.codes, held_out.task.classes
    best = held_out.probabilities.max(axis=1)
    ratio = held_out.probabilities[np.arange(len(codes)), codes] / best
    is_suspect = (ratio <= 1 / MIN_ODDS) & (np.bincount(codes)[codes] >= MIN_CLASS_LABELS)
    order = np.lexsort((-best, ratio))
    order = order[is_suspect[order]]
    columns = {
        "row": held_out.rows[order],
        "label": classes[codes[order]],
        "likely": classes[held_out.predicted[order]],
        "confidence": best[order],
    }
    return pd.DataFrame(columns)
