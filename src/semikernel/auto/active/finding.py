"""Finding the rows of a rare class."""

from collections.abc import Mapping
from copy import copy
from functools import partial, reduce
from typing import Any

import numpy as np
from sklearn.utils import check_consistent_length

from semikernel.auto.active.expectations import Finding
from semikernel.auto.active.ranking import Ranking, class_scorer
from semikernel.auto.index import index_of
from semikernel.core.alignment import aligns_labels
from semikernel.core.errors import InputError
from semikernel.core.labels import Origin
from semikernel.core.rows import draw_seed
from semikernel.core.sources import within
from semikernel.core.subsample import Subsample
from semikernel.core.threads import serial_blas
from semikernel.core.types import Rows, Seed
from semikernel.encoding.frames import listing
from semikernel.targets import ClassTarget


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
    target, codes = ClassTarget.parse(y, unlabeled)
    classes = target.classes.tolist()
    check_consistent_length(X, codes, origins)
    if label not in classes:
        known = f"The labels are {listing(classes)}." if classes else "Label one of its rows first."
        raise InputError(f"Cannot look for the class {label!r}: no row has that label. {known}")
    is_open = ~target.is_labeled(codes)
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
    index = index_of(X, codes, columns, origins, random_state)
    score, folds = class_scorer(index, is_member, target.is_labeled(codes), seed)
    held_out = np.flatnonzero(folds >= 0)
    labeled = score(index.matrix[np.append(held_out, 0)])[:-1]  # a lone member is in no fold
    rank = partial(Ranking.of, labeled=labeled, folds=folds[held_out])
    if subsample:
        encoder = index.encoder and copy(index.encoder).set_params(check_columns=False)
        closed = subsample.positions[~is_open]

        def rank_chunk(start: int, rows: Rows) -> Ranking:
            kept = np.delete(np.arange(len(rows)), within(closed, start, len(rows))[1])
            return rank(start + kept, score(encoder.transform(rows) if encoder else rows)[kept])

        ranking = reduce(Ranking.merged, subsample.source.map_chunks(rank_chunk))
    else:
        ranking = rank(np.flatnonzero(is_open), score(index.matrix)[is_open])
    origins = np.full(len(codes), Origin.GIVEN) if origins is None else np.asarray(origins)
    return Finding(label, ranking, held_out, is_member, origins, share and share * n_rows, seed)
