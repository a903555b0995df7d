"""Given labels that the other labels contradict."""

from typing import Any

import numpy as np
import pandas as pd

from semikernel.core.alignment import aligns_labels
from semikernel.core.types import Rows, Seed
from semikernel.evaluation.held_out import HeldOut, hold_out

#: Of two classes, a label is suspect if the other is this many times as likely. The odds grow with
#: the root of the number of other classes, since a slip has that many more places to land.
MIN_ODDS = 15
#: With fewer labels in its class, an unusual row cannot be told from a wrong label.
MIN_CLASS_LABELS = 4


@aligns_labels
def suspect_labels(
    estimator: Any,
    X: Rows,
    y: Any,
    *,
    origins: Any = None,
    groups: Any = None,
    random_state: Seed = 0,
) -> pd.DataFrame:
    """The labels that a refit of `estimator`, which never saw them, firmly contradicts.

    Returns
    -------
    DataFrame
        Most doubtful first: the `row` number, its given `label`, the `likely` class, and the
        refit's `confidence` in that class.
    """
    return suspects_of(hold_out(estimator, X, y, origins, groups, random_state))


def suspects_of(held_out: HeldOut) -> pd.DataFrame:
    codes, classes = held_out.codes, held_out.task.classes
    probabilities, rows = held_out.tested.probabilities, np.arange(len(codes))
    likely, best = probabilities.argmax(axis=1), probabilities.max(axis=1)
    ratio = probabilities[rows, codes] / best
    # The odds are against most rows of a class that is rare or hard to tell. Only what goes beyond
    # that speaks against a label.
    usual = pd.Series(ratio).groupby(codes).transform("median").to_numpy()
    expected = np.minimum(usual, held_out.shares[codes] / held_out.shares[likely])
    min_odds = MIN_ODDS * np.sqrt(len(classes) - 1)
    is_suspect = (ratio * min_odds < expected) & (np.bincount(codes)[codes] >= MIN_CLASS_LABELS)
    order = np.lexsort((-best, ratio))
    order = order[is_suspect[order]]
    columns = {
        "row": held_out.rows[order],
        "label": classes[codes[order]],
        "likely": classes[likely[order]],
        "confidence": best[order],
    }
    return pd.DataFrame(columns)
