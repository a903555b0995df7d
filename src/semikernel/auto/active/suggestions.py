"""Which rows to label next."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.utils import check_consistent_length, check_scalar

from semikernel.auto.active.ranking import class_scorer
from semikernel.auto.classifier import SemiKernelClassifier
from semikernel.auto.index import RowIndex, index_of
from semikernel.auto.index.candidates import GraphCandidate
from semikernel.auto.labeled_set import LabeledSet
from semikernel.core.alignment import aligns_labels
from semikernel.core.errors import InputError
from semikernel.core.labels import UNLABELED
from semikernel.core.linalg import solve_regularized
from semikernel.core.rows import draw_seed, n_rows, take
from semikernel.core.threads import serial_blas
from semikernel.core.types import Array, Rows, Seed
from semikernel.targets import ClassTarget, Target

#: Rows among which a batch is chosen.
POOL_ROWS = 1000
#: Beyond this many picks, the others follow by their last gain.
MAX_GREEDY_PICKS = 300
#: The noise variance of a label, for a kernel whose diagonal is 2.
NOISE = 0.1
#: Weight of a confident row; a row of average uncertainty gets 1 more.
BASE_INTEREST = 0.1


@aligns_labels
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
    model: SemiKernelClassifier | None = None,
    columns: Mapping[str, str] | None = None,
    unlabeled: Any = "auto",
    random_state: Seed = 0,
) -> Array:
    """The numbers of up to `n` unlabeled rows that are most worth labeling, best first.

    Each pick is the row that most reduces the posterior variance of all others, given the labels
    and the earlier picks. Once two classes have labels, rows near a border count for more.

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
    model
        Where X is a `RowIndex`: a model fitted on it and on `y`, which saves a fit.

    Examples
    --------
    >>> from semikernel.datasets import make_two_moons
    >>> X, y = make_two_moons(300, noise=0.05)
    >>> sorted(y[suggest(X, n=2)].tolist())
    [0, 1]
    """
    check_scalar(n, "n", (int, np.integer), min_val=1)
    y = np.full(n_rows(X), np.nan) if y is None else y
    target, codes = ClassTarget.parse(y, unlabeled)
    if unlabeled == "auto" and target.classes.tolist() == [-1, 1] and UNLABELED not in codes:
        target, codes = ClassTarget.parse(y, -1)  # nobody asks what to label if all is labeled
    classes = target.classes.tolist()
    check_consistent_length(X, codes)
    if find_class is not None and (audit or find_class not in classes):
        reason = "an audit draws at random" if audit else "no row has that label yet"
        raise InputError(f"Cannot look for the class {find_class!r}: {reason}.")
    is_open = ~target.is_labeled(codes)
    if exclude is not None and len(exclude):
        is_open[list(exclude)] = False
    seed = draw_seed(random_state)
    at_random = np.random.default_rng(seed).permutation(np.flatnonzero(is_open))
    if audit or len(at_random) < 2:
        return at_random[:n]

    index = index_of(X, codes, columns, None, random_state)
    if find_class is not None:
        is_member, rows = codes == classes.index(find_class), np.flatnonzero(is_open)
        score, _ = class_scorer(index, is_member, target.is_labeled(codes), index.seed)
        picks = rows[np.argsort(-score(index.matrix).mean(axis=1)[rows], kind="stable")]
    else:
        picks = _most_informative(index, target, codes, is_open[index.nodes], n, model)
    return np.concatenate([picks, at_random[~np.isin(at_random, picks)]])[:n]


def _most_informative(
    index: RowIndex,
    target: Target,
    codes: Array,
    is_open: Array,
    n: int,
    model: SemiKernelClassifier | None,
) -> Array:
    """The picks, among the nodes that `is_open` marks."""
    labels = LabeledSet(index, target, codes)
    if len(np.unique(labels.strata)) < 2:
        kernels, interest = index.graphs, np.ones(index.sample.shape[0])
    else:
        if model is None or model._graph is None:
            model = SemiKernelClassifier(unlabeled=UNLABELED).fit(index, codes)
        assert model._graph
        uncertainty = target.uncertainty(model.label_distributions_[index.nodes]) ** 2
        interest = BASE_INTEREST + uncertainty / (uncertainty.mean() + 1e-12)
        kernels = [model._graph.kernel]
    size = len(interest)
    rows, copies = _unseen(kernels[0], is_open[:size], labels.is_labeled_node[:size])
    if not len(rows):
        return rows
    mass = copies * interest[rows]
    if len(rows) > POOL_ROWS:  # an importance sample, which stands for all rows
        chance = np.minimum(POOL_ROWS * mass / mass.sum(), 1)
        pool = np.flatnonzero(np.random.default_rng(index.seed).random(len(rows)) < chance)
        rows, mass = rows[pool], (mass / chance)[pool]
    covariance = _posterior_covariance(kernels, rows, labels)
    return index.nodes[rows[_reduce_variance(covariance, mass, interest[rows], n)]]


def _unseen(kernel: GraphCandidate, is_open: Array, is_labeled: Array) -> tuple[Array, Array]:
    """One of each set of equal open rows, unless a labeled row equals them, and their number."""
    nodes = kernel.spectral.graph_.nodes_
    rows = np.flatnonzero(is_open & ~np.isin(nodes, nodes[is_labeled]))
    _, first, copies = np.unique(nodes[rows], return_index=True, return_counts=True)
    return rows[first], copies


def _posterior_covariance(
    candidates: Sequence[GraphCandidate], rows: Array, labels: LabeledSet
) -> Array:
    """Among `rows`, for a Gaussian process on the candidates' mean kernel that knows the labels."""
    inducing = labels.rows.matrix[: labels.n_inducing]

    def gram(candidate: GraphCandidate) -> Array:
        both: Rows = take(candidate.rows, rows)
        if labels.n_inducing:
            both = _stacked(candidate.embed(candidate.view(inducing)), both)
        return candidate.kernel.block(both, both, np.float32)

    prior, n = np.mean([gram(candidate) for candidate in candidates], axis=0), labels.n_inducing
    if not n:
        return prior
    solved = solve_regularized(prior[:n, :n], prior[:n, n:], NOISE).astype(np.float32)
    return prior[n:, n:] - prior[n:, :n] @ solved


def _stacked(first: Rows, second: Rows) -> Rows:
    """Embedded rows, which may be nested tuples, one after the other."""
    if isinstance(first, tuple):
        return tuple(map(_stacked, first, second))
    return np.concatenate([first, second])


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
