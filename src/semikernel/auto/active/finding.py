"""Finding the rows of a rare class."""

from collections.abc import Mapping
from copy import copy
from functools import partial, reduce
from typing import Any

import numpy as np
from sklearn.utils import check_consistent_length

from semikernel.auto.active.expectations import Finding
from semikernel.auto.active.ranking import Ranking, class_scorer
from semikernel.auto.index import RowIndex
from semikernel.core.alignment import aligns_labels
from semikernel.core.errors import InputError
from semikernel.core.labels import UNLABELED, LabelEncoder, Origin
from semikernel.core.rows import draw_seed
from semikernel.core.sources import within
from semikernel.core.subsample import Subsample
from semikernel.core.threads import serial_blas
from semikernel.core.types import Rows, Seed
from semikernel.encoding.frames import listing
from semikernel.encoding.leakage import without_leaks


@aligns_labels
@np.errstate(under="ignore")
@serial_blas()
def find(
    X: Rows,
    y: Any,
    label: Any,
    *,
    share: float | None = None,
    origins: Any = None,
    exclude: Any = (),
    subsample: Subsample | None = None,
    columns: Mapping[str, str] | None = None,
    unlabeled: Any = "auto",
    random_state: Seed = 0,
) -> Finding:
    """Rank the unlabeled rows by their odds of the class `label`. One known member is enough.

    Parameters
    ----------
    X, y, origins, columns, unlabeled
        As for `SemiKernelClassifier`.
    share
        The class's share of all rows, if it is known.
    exclude
        Numbers of unlabeled rows to leave out.
    subsample
        Where X stands in a larger table. All of its rows are then ranked, and named by position.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(1000, 5))
    >>> X[:30] += 4
    >>> found = find(X, ["odd"] * 5 + [None] * 995, "odd")
    >>> int(found.rows[:25].max())
    29
    """
    labels = LabelEncoder(unlabeled).fit(y)
    codes, classes = labels.encode(y), labels.classes_.tolist()
    check_consistent_length(X, codes, origins)
    if label not in classes:
        known = f"The labels are {listing(classes)}." if classes else "Label one of its rows first."
        raise InputError(f"Cannot look for the class {label!r}: no row has that label. {known}")
    is_open = codes == UNLABELED
    is_open[list(exclude)] = False
    if not is_open.any():
        raise InputError("Every row has a label: nothing is left to find.")
    is_member = codes == classes.index(label)
    n_rows = subsample.n_rows if subsample else len(codes)
    if share is not None and not (least := is_member.sum() / n_rows) <= share < 1:
        raise InputError(
            f"`share=` must be below 1, and at least {least:.3g}, the share of the rows "
            f"that are already labeled {label!r}; got {share}."
        )
    seed = draw_seed(random_state)
    if not isinstance(X, RowIndex):
        X = RowIndex(X, without_leaks(X, codes, columns, origins) or None, random_state)
    members, others = np.flatnonzero(is_member), np.flatnonzero(~is_member & (codes != UNLABELED))
    score, folds = class_scorer(X, members, others, seed)
    held_out = np.flatnonzero(folds >= 0)
    labeled = score(X.matrix[np.append(held_out, 0)])[:-1]  # a lone member is in no fold
    rank = partial(Ranking.of, labeled=labeled, folds=folds[held_out])
    if subsample:
        encoder = X.encoder and copy(X.encoder).set_params(check_columns=False)
        closed = subsample.positions[~is_open]

        def rank_piece(start: int, rows: Rows) -> Ranking:
            kept = np.delete(np.arange(len(rows)), within(closed, start, len(rows))[1])
            return rank(start + kept, score(encoder.transform(rows) if encoder else rows)[kept])

        ranking = reduce(Ranking.merged, subsample.source.map_chunks(rank_piece))
    else:
        ranking = rank(np.flatnonzero(is_open), score(X.matrix)[is_open])
    origins = np.full(len(codes), Origin.GIVEN) if origins is None else np.asarray(origins)
    return Finding(label, ranking, held_out, is_member, origins, share and share * n_rows, seed)
