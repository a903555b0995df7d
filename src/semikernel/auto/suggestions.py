"""Which rows to label next."""

from typing import Any

import numpy as np

from semikernel.core.labels import LabelEncoder
from semikernel.core.rows import n_rows, sample_rows
from semikernel.core.types import Array, Rows, Seed


def suggest(
    X: Rows,
    y: Any = None,
    n: int = 20,
    *,
    find_class: Any = None,
    audit: bool = False,
    exclude: Any = None,
    columns: dict[str, str] | None = None,
    unlabeled: Any = "auto",
    random_state: Seed = 0,
) -> Array:
    """Rows to label next. Only the random batch of `audit` exists so far."""
    is_open = np.ones(n_rows(X), bool)
    if y is not None:
        is_open = ~LabelEncoder(unlabeled).fit(y).is_labeled(y)
    if exclude is not None:
        is_open[exclude] = False
    return sample_rows(np.flatnonzero(is_open), n, random_state)
