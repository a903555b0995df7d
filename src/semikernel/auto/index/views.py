"""Views: narrow copies of the rows, each with its own idea of which rows are alike."""

from collections.abc import Callable, Sequence

import numpy as np
import scipy.sparse as sp

from semikernel.core.blocks import map_blocks
from semikernel.core.linalg import leading_eigenpairs, squared_norms, whitening
from semikernel.core.scaling import ColumnSummary, Scale, sparse_counts, unchanged
from semikernel.core.storable import Storable
from semikernel.core.threads import thread_map
from semikernel.core.types import Array, Matrix
from semikernel.encoding import ColumnGroup

STANDARDIZED, OWN_SCALE = "standardized", "own scale"
COSINE, COUNTS, DENOISED, ALL_COLUMNS = "cosine", "counts", "denoised", "all columns"
WHITENED, AS_VECTORS = "whitened", " as vectors"
#: Views that differ from the standardized one in their neighbors, hardly in their linear fits.
VARIANTS = OWN_SCALE, COSINE, DENOISED
N_COMPONENTS = 100
OVERSAMPLING = 20
#: Rows on which scales and principal axes are fitted.
FITTING_ROWS = 2500
#: Mostly empty data with more columns than this stays sparse.
MAX_DENSE_COLUMNS = 1000
MOSTLY_EMPTY, MOSTLY_FULL = 0.2, 0.9
#: Up to this many columns, no view gives one up.
FEW_COLUMNS = 3
#: A row this many times as far out (squared) as 95% of the rows has no say in the axes.
EXTREME_RATIO = 4
#: If all components are noise, the first two keep these gains, so that a view is left.
MIN_GAINS = 0.1, 0.02
#: Components with less than this share of the mean variance are mostly rounding, and stay weak.
WHITENING_RIDGE = 0.05


class ScaledProjection(Storable, tag="auto.Projection"):
    """Scaled columns, for a cosine cut to unit rows, then projected and centered."""

    def __init__(self, scale: Scale, is_cosine: bool, axes: Array, center: Array) -> None:
        self.scale = scale
        self.is_cosine = is_cosine
        self.axes = axes
        self.center = center

    def __call__(self, X: Matrix) -> Array:
        return scaled(X, self.scale, self.is_cosine) @ self.axes - self.center

    def times(self, matrix: Array) -> "ScaledProjection":
        matrix = matrix.astype(np.float32)
        return ScaledProjection(
            self.scale, self.is_cosine, self.axes @ matrix, self.center @ matrix
        )


class View(Storable, tag="auto.View"):
    """A sum of projections."""

    def __init__(self, parts: list[ScaledProjection]) -> None:
        self.parts = parts

    @property
    def width(self) -> int:
        return len(self.parts[0].center)

    def __call__(self, X: Matrix) -> Array:
        width = 4 * min(X.shape[1], MAX_DENSE_COLUMNS)
        return map_blocks(
            lambda rows: np.sum([part(rows) for part in self.parts], axis=0), X, width=width
        )


def combine(views: Sequence[View], matrix: Array) -> View:
    """The view that equals `views`, side by side, times `matrix`."""
    pieces = np.split(matrix, np.cumsum([view.width for view in views])[:-1])
    pairs = zip(views, pieces, strict=True)
    return View([part.times(piece) for view, piece in pairs for part in view.parts])


def principal_view(X: Matrix, scale: Scale, is_cosine: bool = False) -> View:
    """The leading principal components on `scale`, with a total variance of about 1."""
    rows = scaled(X[:FITTING_ROWS], scale, is_cosine)
    if not sp.issparse(rows):  # a few extreme rows must not set the axes
        norms = squared_norms(rows - rows.mean(axis=0))
        rows = rows[norms <= (EXTREME_RATIO * np.quantile(norms, 0.95) or np.inf)]
    axes = principal_axes(rows, N_COMPONENTS)
    return View([ScaledProjection(scale, is_cosine, axes, np.asarray(rows.mean(axis=0)) @ axes)])


def principal_axes(X: Matrix, count: int) -> Array:
    """Up to `count` axes, scaled together so that the rows' total variance along them is 1."""
    mean = np.asarray(X.mean(axis=0))
    if sp.issparse(X) or X.shape[1] > 3 * count + OVERSAMPLING:
        basis = _leading_subspace(X, mean, count + OVERSAMPLING)
        return basis @ principal_axes(X @ basis, count)
    X = X - mean
    variances, axes = leading_eigenpairs((X.T @ X).astype(np.float64) / len(X), count)
    kept = max((variances > 1e-6 * variances[0]).sum(), 1)
    return (axes[:, :kept] / (np.sqrt(variances.sum().clip(0)) or 1)).astype(np.float32)


def _leading_subspace(X: Matrix, mean: Array, size: int) -> Array:
    """Subspace iteration on the covariance, which centers X without making it dense."""
    basis: Array = np.random.default_rng(0).standard_normal((X.shape[1], size), dtype=np.float32)
    basis = basis[mean.argsort(kind="stable").argsort()]  # whatever the order of the columns
    for _ in range(3):
        basis = X.T @ (X @ basis - mean @ basis)
        wide = basis.astype(np.float64)
        basis = (wide @ whitening(wide.T @ wide, cutoff=1e-11)).astype(np.float32)
    return basis


def standard_views(X: Matrix, groups: Sequence[ColumnGroup]) -> dict[str, View]:
    """The views that need no labels, by name."""
    plain = [group for group in groups if group.kind in ("numbers", "categories")]
    scales = {view_name(g): (unchanged(_columns([g])), True) for g in groups if g not in plain}
    apart = list(scales)
    if plain:
        scales = _plain_scales(X[:FITTING_ROWS], plain) | scales
    fitted = thread_map(lambda scale: principal_view(X, *scale), list(scales.values()))
    views = dict(zip(scales, fitted, strict=True))
    first = next(iter(views))
    if plain and views[first].width > FEW_COLUMNS:
        variances = views[first](X[:FITTING_ROWS]).var(axis=0) + 1e-30
        views[DENOISED] = _denoised(views[first], variances, min(X.shape[0], FITTING_ROWS))
        views[WHITENED] = _whitened(views[first], variances)
    separate = [views[name] for name in dict.fromkeys([first, *apart])]
    if len(separate) > 1:
        rows = np.hstack([view(X[:FITTING_ROWS]) for view in separate])
        views[ALL_COLUMNS] = combine(separate, principal_axes(rows, N_COMPONENTS))
    return views


def view_name(group: ColumnGroup) -> str:
    """An embedded text has two groups, and so two views."""
    return f"column {group.name}" + (AS_VECTORS if group.kind == "vector" else "")


def _plain_scales(X: Matrix, groups: Sequence[ColumnGroup]) -> dict[str, tuple[Scale, bool]]:
    """Each scale for numbers and categories, and whether its view is a cosine."""
    columns = _columns(groups)
    is_indicator = np.isin(columns, _columns([g for g in groups if g.kind == "categories"]))
    is_wide = len(columns) > MAX_DENSE_COLUMNS and not is_indicator.any()
    if is_wide and (X != 0).sum() < MOSTLY_EMPTY * X.shape[0] * X.shape[1]:
        scales = {COUNTS: (sparse_counts(X, columns), True)}
        # Measurements beside the counts would drown among them.
        full = columns[(X[:, columns] != 0).sum(axis=0) > MOSTLY_FULL * X.shape[0]]
        if len(full):
            summary = ColumnSummary(X, full, np.zeros(len(full), bool))
            scales[STANDARDIZED] = summary.standardized(), False
        return scales
    summary = ColumnSummary(X, columns, is_indicator)
    own = summary.own()
    scales = {STANDARDIZED: (summary.standardized(), False)}
    if summary.share_a_unit:
        scales[OWN_SCALE] = own, False
    if summary.filled.mean() < MOSTLY_EMPTY / 2 and not is_indicator.any():
        scales = {COUNTS: (summary.counts(), True)} | scales
    elif len(columns) > FEW_COLUMNS:
        scales[COSINE] = (own, True)
    return scales


def _denoised(view: View, variances: Array, n_rows: int) -> View:
    """Shrink away the components that are no larger than noise in this many columns makes them."""
    width = len(view.parts[0].scale.columns)
    # The Marchenko–Pastur edge, from a middling component. Of many, that is near the edge itself.
    growth = (1 + min(width / n_rows, 1) ** 0.5) ** (2 if width < 2 * N_COMPONENTS else 1)
    gains = np.sqrt(np.maximum(1 - growth * np.median(variances) / variances, 0))
    gains[:2] = np.maximum(gains[:2], MIN_GAINS[: len(gains)])
    return combine([view], np.diag(gains / np.sqrt(gains**2 @ variances))[:, gains > 0])


def _whitened(view: View, variances: Array) -> View:
    """Give the weak components nearly as much say as the strong ones."""
    gains = (variances + WHITENING_RIDGE * variances.mean()) ** -0.5
    return combine([view], np.diag(gains / np.sqrt(gains**2 @ variances)))


def scaled(X: Matrix, scale: Callable[[Matrix], Matrix], is_cosine: bool) -> Matrix:
    rows = scale(X)
    if not is_cosine:
        return rows
    norms = np.sqrt(squared_norms(rows)).clip(1e-20)[:, None]
    return (rows / norms).tocsr() if sp.issparse(rows) else np.divide(rows, norms, out=rows)


def _columns(groups: Sequence[ColumnGroup]) -> Array:
    return np.array([column for g in groups for column in range(g.start, g.stop)], dtype=np.intp)
