"""Which rows to label next."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.utils import check_consistent_length, check_scalar

from semikernel.auto.candidates import Candidate
from semikernel.auto.inputs import encode
from semikernel.auto.labeling import label_rows
from semikernel.auto.survey import Survey
from semikernel.core.labels import UNLABELED, LabelEncoder
from semikernel.core.linalg import solve_regularized
from semikernel.core.rows import draw_seed, n_rows
from semikernel.core.types import Array, Rows, Seed

#: Rows among which a batch is chosen.
POOL_ROWS = 1500
#: Beyond this many picks, the others follow by their last gain.
MAX_GREEDY_PICKS = 300
#: The noise variance of a label, for a kernel whose diagonal is 2.
NOISE = 0.1


@np.errstate(under="ignore")
def suggest(
    X: Rows,
    y: Any = None,
    n: int = 20,
    *,
    find_class: Any = None,
    audit: bool = False,
    exclude: Any = None,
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
    y = np.full(n_rows(X), np.nan) if y is None else y
    labels = LabelEncoder(unlabeled).fit(y)
    codes, classes = labels.encode(y), labels.classes_.tolist()
    check_consistent_length(X, codes)
    if find_class is not None and (audit or find_class not in classes):
        reason = "an audit draws at random" if audit else "no row has that label yet"
        raise ValueError(f"Cannot look for the class {find_class!r}: {reason}.")
    is_open = codes == UNLABELED
    if exclude is not None and len(exclude):
        is_open[np.asarray(exclude)] = False
    seed = draw_seed(random_state)
    at_random = np.random.default_rng(seed).permutation(np.flatnonzero(is_open))
    if audit or len(at_random) < 2:
        return at_random[:n]

    X, encoder = encode(X, columns)
    survey = Survey(X, codes, encoder and encoder.groups_, seed)
    wanted = None if find_class is None else classes.index(find_class)
    picks = _choose(survey, X, codes, len(classes), is_open[survey.order], n, wanted)
    picks = survey.order[picks]
    return np.concatenate([picks, at_random[~np.isin(at_random, picks)]])[:n]


def _choose(
    survey: Survey,
    X: Rows,
    codes: Array,
    n_classes: int,
    is_open: Array,
    n: int,
    wanted: int | None,
) -> Array:
    """Picks, as positions in the survey's order."""
    anchors, kernels = np.arange(survey.n_anchors), survey.graphs
    size = survey.sample.shape[0]
    appeal = interest = np.ones(size)
    if n_classes > 1:
        labeling = label_rows(survey, X, codes, np.full(n_classes, np.nan))
        kernels, size = [labeling.kernel], len(labeling.nodes)
        if 0:
            kernels = [labeling.kernel] * len(survey.graphs) + survey.graphs
            size = survey.sample.shape[0]
        probabilities = softmax(labeling.logits[labeling.nodes[:size]], axis=1)
        doubt = 1 - probabilities.max(axis=1)
        doubt /= doubt.mean() + 1e-12
        interest = appeal = probabilities[:, wanted] if wanted is not None else (0.3 + doubt)
        if wanted is None:
            appeal = interest**0.5
    elif wanted is not None:
        interest = appeal = _gram(kernels, np.arange(size), anchors).max(axis=1).clip(1e-9)
    assert kernels[0].spectral is not None
    nodes = kernels[0].spectral.graph_.nodes_[:size]
    # One row stands for its copies, and none for the copies of a labeled row.
    is_new = is_open[:size] & ~np.isin(nodes, nodes[codes[survey.order[:size]] != UNLABELED])
    candidates = np.flatnonzero(is_new)
    _, first, copies = np.unique(nodes[candidates], return_index=True, return_counts=True)
    order = np.argsort(first)
    candidates, copies = candidates[first[order]], copies[order]
    # Where the rows are too many, those of more interest are likelier to enter the pool.
    mass = copies * interest[candidates]
    if wanted is None:
        chance = (
            np.minimum(POOL_ROWS * mass / mass.sum(), 1)
            if len(mass) > POOL_ROWS
            else np.ones(len(mass))
        )
        pool = np.flatnonzero(np.random.default_rng(survey.seed).random(len(mass)) < chance)
        mass = mass[pool] / chance[pool]
    else:
        pool = np.argsort(-interest[candidates], kind="stable")[: min(3 * n, POOL_ROWS)]
        mass = mass[pool]
    pool = candidates[pool]
    if not len(pool):
        return pool
    covariance = _gram(kernels, pool, pool)
    if len(anchors):
        cross = _gram(kernels, anchors, pool)
        covariance -= cross.T @ solve_regularized(_gram(kernels, anchors, anchors), cross, NOISE)
    return pool[_reduce_variance(covariance, mass, appeal[pool], n)]


def _gram(kernels: Sequence[Candidate], first: Array, second: Array) -> Array:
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
