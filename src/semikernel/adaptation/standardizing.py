"""Columns in any units: the default kernel of a view, and source rows in the target's units."""

from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import clone

from semikernel.core.linalg import squared_norms, total_variance
from semikernel.core.rows import check_rows, n_rows, sample_rows
from semikernel.core.scaling import Scale, summarize
from semikernel.core.types import Matrix, Rows
from semikernel.graph.neighbors import NeighborIndex
from semikernel.kernels import RBF

#: From this many columns on, rows may be compared by direction alone.
MANY_COLUMNS = 50
#: The kernel is at least exp(−NEIGHBOR_DECAY) at a typical row's tenth neighbor. It was tuned on
#: the benchmark's pairs of domains.
NEIGHBOR_DECAY = 0.3


class StandardRBF(RBF, tag="adaptation.StandardRBF"):
    """An RBF kernel on standardized columns, with a bandwidth from the spacing of the rows.

    In many dimensions, where a row's neighbors are hardly nearer than other rows, its length says
    little and its direction much: such rows are scaled to length 1. Wide, mostly zero rows are
    scaled to length 1 and not standardized.
    """

    _stored = ("scale_", "longest_")  # type: ignore[assignment]

    scale_: Scale | None

    def fit(self, X: Rows, y: Any = None) -> Self:
        X = check_rows(self, sample_rows(X, 5000), reset=True, dtype=np.float64)
        self.scale_ = None if is_mostly_zero(X) else z_scores(X)
        self.center_ = self.longest_ = None
        rows = self._scaled(sample_rows(X, 500))
        is_wide = X.shape[1] >= MANY_COLUMNS
        if self.scale_ is None or (is_wide and _spacing(rows) > total_variance(rows) / 2):
            self.longest_ = 2 * squared_norms(rows).max() ** 0.5
            rows = self._scaled(sample_rows(X, 500))
        squared_width = max(_spacing(rows) / NEIGHBOR_DECAY, total_variance(rows) / 2)
        self.gamma_ = self.gamma or 1 / (squared_width or 1)
        return self

    def embed(self, X: Rows) -> Rows:
        rows = self._scaled(check_rows(self, X, reset=False, dtype=np.float64))
        return rows, squared_norms(rows)

    def _scaled(self, X: Matrix) -> Matrix:
        rows = sp.csr_array(X) if self.scale_ is None else self.scale_(X)
        if not self.longest_:
            return rows
        lengths = np.sqrt(squared_norms(rows)).clip(max=self.longest_)  # far rows stay far
        return sp.diags_array(1 / np.where(lengths > 0, lengths, 1)) @ rows


def is_mostly_zero(X: Matrix) -> bool:
    """Whether X is too wide and empty to center, like word counts, however it is stored."""
    return X.shape[1] > 1000 and (X != 0).sum() < 0.1 * np.prod(X.shape)


def z_scores(X: Matrix) -> Scale:
    """Standard scores without a limit, so that far rows stay far."""
    return summarize(X).z_scores(limit=np.inf)


def _spacing(rows: Matrix) -> float:
    """The median squared distance to the tenth neighbor."""
    distances = NeighborIndex().fit(rows).query(sample_rows(rows, 100), min(11, n_rows(rows)))[0]
    return float(np.median(distances[:, -1]))


def undo_shift(rows: Matrix, X_source: Matrix, X: Matrix) -> tuple[Matrix, bool]:
    """Source `rows` with the target's column means and deviations, and whether they were moved.

    Another mix of the same classes changes those moments too, and matching them would then harm.
    So the rows move only if that leaves the target's rows nearer to the source's.
    """
    sources, targets = sample_rows(X_source, 1000), sample_rows(X, 500)
    if is_mostly_zero(sources):
        return rows, False
    source_scale, scale = z_scores(X_source), z_scores(X)
    index = NeighborIndex().fit(source_scale(sources))

    def gap(scale: Scale) -> float:
        return (index.query(scale(targets), 1)[0] ** 0.5).mean()

    # The target's own winsorizer applies either way, or its outliers would decide.
    if gap(clone(source_scale).set_params(fences=scale.fences)) <= gap(scale):
        return rows, False
    return source_scale(rows) * scale.knee + scale.origin, True
