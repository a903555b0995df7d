"""Which rows to label next."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.utils import check_consistent_length, check_scalar

from semikernel.auto.candidates import GraphCandidate
from semikernel.auto.inputs import RowIndex, encode
from semikernel.auto.labeling import label_rows
from semikernel.auto.survey import Survey
from semikernel.core.errors import InputError
from semikernel.core.labels import UNLABELED, LabelEncoder
from semikernel.core.linalg import solve_regularized
from semikernel.core.rows import draw_seed, n_rows
from semikernel.core.threads import serial_blas
from semikernel.core.types import Array, Matrix, Rows, Seed

#: Rows among which a batch is chosen.
POOL_ROWS = 1500
#: Beyond this many picks, the others follow by their last gain.
MAX_GREEDY_PICKS = 300
#: The noise variance of a label, for a kernel whose diagonal is 2.
NOISE = 0.1
#: What a sure row counts, against 1 more for a row of average doubt.
BASE_INTEREST = 0.3


@np.errstate(under="ignore")
@serial_blas()
def suggest(
    X: Rows,
    y: Any = None,
    n: int = 20,
    *,
    find_class: Any = None,
    audit: bool = False,
    exclude: Any = None,
    model: Any = None,
    columns: Mapping[str, str] | None = None,
    unlabeled: Any = "auto",
    random_state: Seed = 0,
) -> Array:
    """The numbers of up to `n` unlabeled rows that are most worth labeling, best first.

    Each pick is the row that most reduces the posterior variance of all others, given the labels
    and the earlier picks. Once two classes have labels, doubtful rows count for more.

    Parameters
    ----------
    X, y, columns, unlabeled
        As for `SemiKernelClassifier`; `y` may be None, or have any number of labels.
    find_class
        A class that has a label: look for more of its rows.
    audit
        Draw uniformly, so that the rows can give an unbiased estimate of accuracy.
    exclude
        Numbers or a mask of rows to pass over.

    Examples
    --------
    >>> from semikernel.datasets import make_two_moons
    >>> X, y = make_two_moons(300, noise=0.05)
    >>> sorted(y[suggest(X, n=2)].tolist())
    [0, 1]
    """
    check_scalar(n, "n", (int, np.integer), min_val=1)
    y = np.full(len(X) if isinstance(X, RowIndex) else n_rows(X), np.nan) if y is None else y
    labels = LabelEncoder(unlabeled).fit(y)
    if unlabeled == "auto" and labels.classes_.tolist() == [-1, 1] and labels.is_labeled(y).all():
        labels = LabelEncoder(-1).fit(y)  # nobody asks what to label if every row has a label
    codes, classes = labels.encode(y), labels.classes_.tolist()
    check_consistent_length(X, codes)
    if find_class is not None and (audit or find_class not in classes):
        reason = "an audit draws at random" if audit else "no row has that label yet"
        raise InputError(f"Cannot look for the class {find_class!r}: {reason}.")
    is_open = codes == UNLABELED
    if exclude is not None and len(exclude):
        is_open[list(exclude)] = False
    seed = draw_seed(random_state)
    at_random = np.random.default_rng(seed).permutation(np.flatnonzero(is_open))
    if audit or len(at_random) < 2:
        return at_random[:n]

    X, encoder = encode(X, columns)
    survey = Survey(X, codes, encoder and encoder.groups_, seed)
    wanted = None if find_class is None else classes.index(find_class)
    picks = survey.order[_choose(survey, X, codes, is_open[survey.order], n, wanted)]
    return np.concatenate([picks, at_random[~np.isin(at_random, picks)]])[:n]


def _choose(
    survey: Survey, X: Matrix, codes: Array, is_open: Array, n: int, wanted: int | None
) -> Array:
    """The picks, as positions in the survey's order."""
    anchors = np.arange(survey.n_anchors)
    kernels, interest = _interest(survey, X, codes, wanted)
    size = len(interest)
    rows, copies = _unseen(kernels[0], is_open[:size], codes[survey.order[:size]] != UNLABELED)
    if not len(rows):
        return rows
    mass = copies * interest[rows]
    if wanted is not None:
        pool = np.argsort(-interest[rows], kind="stable")[: min(3 * n, POOL_ROWS)]
    elif len(rows) > POOL_ROWS:  # an importance sample, which stands for all rows
        chance = np.minimum(POOL_ROWS * mass / mass.sum(), 1)
        pool = np.flatnonzero(np.random.default_rng(survey.seed).random(len(rows)) < chance)
        mass /= chance
    else:
        pool = np.arange(len(rows))
    rows, mass = rows[pool], mass[pool]
    covariance = _gram(kernels, rows, rows)
    if len(anchors):
        cross = _gram(kernels, anchors, rows)
        covariance -= cross.T @ solve_regularized(_gram(kernels, anchors, anchors), cross, NOISE)
    return rows[_reduce_variance(covariance, mass, np.sqrt(interest[rows]), n)]


def _interest(
    survey: Survey, X: Matrix, codes: Array, wanted: int | None
) -> tuple[Sequence[GraphCandidate], Array]:
    """The kernels to choose by, and how much each of their rows matters."""
    n_classes, size = codes.max() + 1, survey.sample.shape[0]
    if n_classes < 2 and wanted is None:
        return survey.graphs, np.ones(size)
    if n_classes < 2:
        likeness = _gram(survey.graphs, np.arange(size), np.arange(survey.n_anchors))
        return survey.graphs, likeness.max(axis=1).clip(1e-9)
    labeling = label_rows(survey, X, codes, np.full(n_classes, np.nan), nodes_only=True)
    probabilities = softmax(labeling.logits[labeling.nodes], axis=1)
    if wanted is not None:
        return [labeling.kernel], probabilities[:, wanted]
    doubt = 1 - probabilities.max(axis=1)
    return [labeling.kernel], BASE_INTEREST + doubt / (doubt.mean() + 1e-12)


def _unseen(kernel: GraphCandidate, is_open: Array, is_labeled: Array) -> tuple[Array, Array]:
    """One of each set of equal open rows, unless a labeled row equals them, and their number."""
    nodes = kernel.spectral.graph_.nodes_
    rows = np.flatnonzero(is_open & ~np.isin(nodes, nodes[is_labeled]))
    _, first, copies = np.unique(nodes[rows], return_index=True, return_counts=True)
    return rows[first], copies


def _gram(kernels: Sequence[GraphCandidate], first: Array, second: Array) -> Array:
    return np.mean([kernel.gram(first, second) for kernel in kernels], axis=0)


def _reduce_variance(covariance: Array, mass: Array, appeal: Array, n: int) -> Array:
    """Greedily take the rows whose labels remove the most variance, weighted by `mass`."""
    covariance, mass = covariance.astype(np.float32), mass.astype(np.float32)
    picks: list[int] = []
    for _ in range(min(n, len(mass), MAX_GREEDY_PICKS)):
        gains = appeal * (covariance**2 @ mass) / (covariance.diagonal() + NOISE)
        gains[picks] = -np.inf
        picks.append(best := int(gains.argmax()))
        covariance -= np.outer(
            covariance[best], covariance[best] / (covariance[best, best] + NOISE)
        )
    gains[picks] = -np.inf
    return np.concatenate([picks, np.argsort(-gains, kind="stable")])[: min(n, len(mass))]
