"""Regularized semi-paired kernel CCA."""

from typing import Any, Self, TypeAlias

import numpy as np
import scipy.sparse as sp
from sklearn.utils.metaestimators import available_if

from semikernel.adaptation.base import Domain, DomainAdapter, Side, class_pairs
from semikernel.adaptation.feature_space import (
    FeatureSpace,
    Moments,
    PenaltyTrial,
    SimilarityCalibrator,
    pair_moments,
)
from semikernel.adaptation.standardizing import StandardRBF, undo_shift
from semikernel.core.errors import InputError
from semikernel.core.labels import UNLABELED
from semikernel.core.linalg import solve_regularized
from semikernel.core.rows import n_rows, sample_rows
from semikernel.core.types import Array, Matrix, Rows, Seed
from semikernel.features.approximation import Approximation
from semikernel.features.base import fit_kernel
from semikernel.kernels.base import Kernel
from semikernel.kernels.custom import fresh_kernel
from semikernel.learners.feature_maps import fit_basis
from semikernel.learners.wrappers import fit_labeled, seeded_copy

#: One value for both domains, or (source, target).
PerDomain: TypeAlias = float | tuple[float, float]
#: What a source row may weigh as a target row.
BORROWED_WEIGHTS = (0.0, 0.15, 1.0)
#: The correlation that borrowing is credited with if it brings classes that the target lacks.
MISSING_CLASS_BONUS = 0.1
#: Assumed, for a target with one label a class: how often the source predicts it if the columns
#: are shared, and the odds that equally many columns are.
SHARED_ACCURACY, SHARED_ODDS = 0.7, 2


class RSPKCCA(DomainAdapter, tag="adaptation.RSPKCCA"):
    """Class scores in two domains that fit the labels, agree on pairs and follow the clusters.

    The scores eᵢ = Φᵢwᵢ of the source and the target minimize

        Σᵢ [ ½·ridge·‖wᵢ‖² + ½·eᵢᵀVᵢeᵢ − Cᵢᵀeᵢ ] − μ·e₁ᵀAe₂,
        Vᵢ = pair_weight·Pᵢ + graph_weight·Lᵢ + label_weight·Jᵢ.

    A has a 1 at each pair, Pᵢ counts the pairs of each row, Lᵢ is a graph Laplacian, Jᵢ marks the
    labeled rows and Cᵢ holds their centered class codes. Without known pairs, labeled rows of one
    class are paired. With shared columns, labeled source rows also count as target rows.

    Parameters
    ----------
    kernel, source_kernel
        The kernel of the target and of the source; by default an RBF on standardized columns.
    classifier
        The final classifier, which learns from both domains' rows in the shared space, such as
        the paper's `MSSKSC()`. By default the class with the largest score wins.
    shared_columns
        Whether a column means the same in both domains. None assumes so for equally many
        columns, unless the target's labels or pairs speak against it.
    ridge, graph_weight
        One value, or (source, target). None chooses by leave-one-out.
    pair_weight
        The paper's γ: one value, or (source, target).
    mu
        At most √(γ₁γ₂), which is the default.
    label_weight
        0 leaves out the squared error on labeled rows, as the paper does.
    fit_intercept
        Whether labels and pairs are matched up to a constant. The paper's are not.
    approximation
        "exact", "nystrom", "reduced" or "fourier". "auto" is exact up to 2·`rank` rows.
    rank
        Number of landmarks or Fourier features in each domain.
    unlabeled
        The value that marks an unlabeled row in both domains, besides None, NaN and "".

    Attributes
    ----------
    transduction_ : ndarray of shape (n,)
        The class of each target row: its label, or else the prediction.
    label_distributions_ : ndarray of shape (n, Q)
        Their probabilities, if the final classifier gives any.
    ridge_, graph_weight_, approximation_ : tuple
        What was given or chosen, as (source, target).
    borrowed_weight_ : float
        What a labeled source row weighs as a target row; 0 if the columns are not shared.
    is_shifted_ : bool
        Whether those rows were first moved to the target's column means and deviations.

    Examples
    --------
    >>> celsius, fahrenheit = [[0], [5], [30], [35]], [[32], [41], [86], [95]]
    >>> labels, pairs = ["cold", "cold", "hot", "hot"], [(0, 0), (3, 3)]
    >>> model = RSPKCCA().fit(fahrenheit, X_source=celsius, y_source=labels, pairs=pairs)
    >>> model.predict([[45], [90]]).tolist()
    ['cold', 'hot']
    """

    _stored = (
        *("projections_", "calibrator_", "classifier_", "ridge_", "graph_weight_"),
        *("approximation_", "borrowed_weight_", "is_shifted_"),
    )

    def __init__(
        self,
        kernel: Kernel | None = None,
        *,
        source_kernel: Kernel | None = None,
        classifier: Any = None,
        shared_columns: bool | None = None,
        ridge: PerDomain | None = None,
        graph_weight: PerDomain | None = None,
        pair_weight: PerDomain = 0.3,
        mu: float | None = None,
        label_weight: float = 1.0,
        fit_intercept: bool = True,
        approximation: Approximation = "auto",
        rank: int = 500,
        unlabeled: Any = "auto",
        random_state: Seed = 0,
    ) -> None:
        self.kernel = kernel
        self.source_kernel = source_kernel
        self.classifier = classifier
        self.shared_columns = shared_columns
        self.ridge = ridge
        self.graph_weight = graph_weight
        self.pair_weight = pair_weight
        self.mu = mu
        self.label_weight = label_weight
        self.fit_intercept = fit_intercept
        self.approximation = approximation
        self.rank = rank
        self.unlabeled = unlabeled
        self.random_state = random_state

    @np.errstate(under="ignore")
    def fit(
        self, X: Rows, y: Any = None, *, X_source: Rows, y_source: Any, pairs: Any = None
    ) -> Self:
        """Learn from the target X and the source. Each of `pairs` is (source row, target row)."""
        self._check_weights()
        source, target, pairs = self._fit_domains(X, y, X_source, y_source, pairs)
        labeled, own = _labeled(source), _labeled(target)
        borrowed = self._borrow(source, target, is_linked=bool(len(pairs) or len(own.codes)))
        spaces = self._fit_spaces(source, target, borrowed)

        source_labels = spaces[0].moments(labeled)
        source_trial = spaces[0].tune(source_labels, labeled)
        known = own
        if len(pairs):
            scores = spaces[0].regression(source_labels, source_trial)(source.X[pairs[:, 0]])
            known = _labeled(_relay(source, target, pairs, scores))
        known_labels, lent = spaces[1].moments(known), spaces[1].moments(borrowed)
        trial = self._tune(spaces[1], known, known_labels, lent, source_trial)

        labels = source_labels, spaces[1].moments(own).plus(lent, self.borrowed_weight_)
        weights = self._solve(spaces, labels, self._pair_scatter(spaces, source, target, pairs))
        references = source_labels, known_labels.plus(lent, self.borrowed_weight_)
        self.projections_ = tuple(map(FeatureSpace.projection, spaces, weights, references))

        near = _stack(known, borrowed) if self.borrowed_weight_ else known
        self.calibrator_ = SimilarityCalibrator(self.random_state).fit(
            spaces[1].features.kernel_, *near, trial.scores, trial.targets
        )
        self._fit_classifier(source, target)
        return self

    @available_if(lambda self: self.classifier is None or hasattr(self.classifier, "predict_proba"))
    def predict_proba(self, X: Rows) -> Array:
        """The probability of each class, for target rows."""
        X = self._check_domain(X)
        return self._probabilities(X, self._project(X, "target"))

    def _project(self, X: Matrix, domain: Side) -> Array:
        return self.projections_[domain == "target"](X)

    def _class_scores(self, X: Rows) -> Array:
        return self._votes(self.transform(X))

    def _votes(self, scores: Array) -> Array:
        if self.classifier_ is None:
            return scores
        return self.classifier_.predict(scores)[:, None] == np.arange(len(self.classes_))

    @np.errstate(under="ignore")
    def _probabilities(self, X: Matrix, scores: Array) -> Array:
        if self.classifier_ is None:
            return self.calibrator_(X, scores)
        return self.classifier_.predict_proba(scores)

    def _check_weights(self) -> None:
        for name in ("ridge", "graph_weight", "pair_weight", "mu", "label_weight"):
            value = getattr(self, name)
            values = np.asarray(1 if value is None else value, dtype=float)
            is_valid = (values > 0 if name == "ridge" else values >= 0) & np.isfinite(values)
            if not is_valid.all() or values.shape not in ((), (2,)):
                least = "positive" if name == "ridge" else "at least 0"
                raise InputError(f"{name} must be {least}, one value a domain; got {value!r}.")
        if (self.mu or 0) > self._largest_mu * (1 + 1e-9):
            raise InputError(
                f"mu is {self.mu}, but above {self._largest_mu:g} there may be no minimum. "
                "Lower mu, or raise pair_weight."
            )

    @property
    def _largest_mu(self) -> float:
        return float(np.broadcast_to(self.pair_weight, 2).prod() ** 0.5)

    def _borrow(self, source: Domain, target: Domain, *, is_linked: bool) -> Domain:
        """The labeled source rows, as target rows; none unless the columns may be shared."""
        is_as_wide = source.X.shape[1] == target.X.shape[1]
        if self.shared_columns and not is_as_wide:
            raise InputError("`shared_columns=True` needs equally many columns in both domains.")
        if is_as_wide and self.shared_columns is not False:
            rows, codes = _labeled(source)
            rows, self.is_shifted_ = undo_shift(rows, source.X, target.X)
            return Domain(rows, codes)
        if not is_linked:
            raise InputError("With `shared_columns=False`, give pairs or a few target labels.")
        self.is_shifted_ = False
        return Domain(target.X[:0], target.codes[:0])

    def _fit_spaces(
        self, source: Domain, target: Domain, borrowed: Domain
    ) -> tuple[FeatureSpace, FeatureSpace]:
        if self.approximation != "exact":  # a large source must not take all the landmarks
            size = max(n_rows(target.X), self.rank)
            borrowed = Domain(*sample_rows(borrowed, size, self.random_state))
        first, resolved = self._fit_space(self.source_kernel, source.X, source)
        second, target_resolved = self._fit_space(self.kernel, target.X, _stack(target, borrowed))
        self.approximation_ = resolved, target_resolved
        return first, second

    def _fit_space(
        self, kernel: Kernel | None, X: Matrix, spanned: Domain
    ) -> tuple[FeatureSpace, str]:
        kernel = fit_kernel(fresh_kernel(kernel, StandardRBF()), *spanned)
        features, resolved = fit_basis(
            kernel, spanned.X, self.approximation, self.rank, self.random_state, dual=False
        )
        return FeatureSpace(features, X, len(self.classes_), self.random_state), resolved

    def _tune(
        self,
        space: FeatureSpace,
        known: Domain,
        labels: Moments,
        lent: Moments,
        source_trial: PenaltyTrial,
    ) -> PenaltyTrial:
        """Choose the target's penalties and `borrowed_weight_`, on the rows of `known` class."""
        weights = BORROWED_WEIGHTS[bool(self.shared_columns) :] if lent.weight else (0.0,)
        if lent.weight and np.count_nonzero(np.bincount(known.codes) > 1) < 2:
            trial = source_trial  # too few target labels to tune on
            is_unrelated = 0 in weights and _contradict(known, space, lent, trial)
            self.borrowed_weight_ = 0.0 if is_unrelated else 1.0
        else:
            trials = {weight: space.tune(labels.plus(lent, weight), known) for weight in weights}
            # Left-out target rows cannot show the loss of classes that only the source labels.
            is_needed = np.any(lent.total[space.size :] * (labels.total[space.size :] == 0))
            bonus = MISSING_CLASS_BONUS * is_needed
            self.borrowed_weight_ = max(trials, key=lambda w: trials[w].quality + bonus * (w > 0))
            trial = trials[self.borrowed_weight_]
        self.ridge_ = _per_domain(self.ridge, source_trial.ridge, trial.ridge)
        self.graph_weight_ = _per_domain(
            self.graph_weight, source_trial.graph_weight, trial.graph_weight
        )
        return trial

    def _pair_scatter(
        self,
        spaces: tuple[FeatureSpace, FeatureSpace],
        source: Domain,
        target: Domain,
        pairs: Array,
    ) -> Array:
        """The scatter of both domains' features over the pairs."""
        weight = 1.0
        if not len(pairs):
            pairs = class_pairs(source.codes, target.codes, self.random_state)
            if not len(pairs):
                return np.zeros((spaces[0].size + spaces[1].size,) * 2)
            weight = len(np.unique(pairs[:, 1])) / len(pairs)  # a target row counts once
        moments = pair_moments(spaces[0].features, spaces[1].features, source.X, target.X, pairs)
        center = None if self.fit_intercept else np.r_[spaces[0].mean, spaces[1].mean]
        return weight * moments.scatter(center)

    def _solve(
        self,
        spaces: tuple[FeatureSpace, FeatureSpace],
        labels: tuple[Moments, Moments],
        paired: Array,
    ) -> list[Array]:
        """w₁ and w₂, from the primal form of the block system."""
        split = spaces[0].size
        system = -(self._largest_mu if self.mu is None else self.mu) * paired
        right = np.zeros((len(system), len(self.classes_)))
        for i, span in enumerate((slice(split), slice(split, None))):
            space = spaces[i]
            system[span, span] = np.broadcast_to(self.pair_weight, 2)[i] * paired[span, span]
            penalty = self.ridge_[i] * np.eye(space.size) + self.graph_weight_[i] * space.roughness
            system[span, span] += penalty
            if labels[i].weight:
                m = space.size
                center = None if self.fit_intercept else np.r_[space.mean, labels[i].mean[m:]]
                gram, right[span] = np.hsplit(labels[i].scatter(center)[:m], [m])
                system[span, span] += self.label_weight * gram
        return np.split(solve_regularized(system, right, 0), [split])

    def _fit_classifier(self, source: Domain, target: Domain) -> None:
        scores, self.classifier_ = self._project(target.X, "target"), None
        if self.classifier is not None:
            shared = _stack(
                Domain(self._project(source.X, "source"), source.codes),
                _labeled(Domain(scores, target.codes)),
            )
            classifier = seeded_copy(self.classifier, self.random_state)
            self.classifier_ = fit_labeled(classifier, *shared, np.arange(len(self.classes_)))
        self.transduction_ = self._transduce(self._votes(scores), target.codes)
        if hasattr(self, "predict_proba"):
            self.label_distributions_ = self._probabilities(target.X, scores)


def _labeled(domain: Domain) -> Domain:
    rows = np.flatnonzero(domain.codes != UNLABELED)
    return domain if len(rows) == len(domain.codes) else Domain(domain.X[rows], domain.codes[rows])


def _contradict(known: Domain, space: FeatureSpace, lent: Moments, trial: PenaltyTrial) -> bool:
    """Whether target labels of every class agree with the source's rows only as chance would."""
    if len(np.unique(known.codes)) < space.n_classes:
        return False
    is_right = space.regression(lent, trial)(known.X).argmax(axis=1) == known.codes
    shared, unrelated = (
        np.log(np.where(is_right, rate, 1 - rate)).sum()
        for rate in (SHARED_ACCURACY, 1 / space.n_classes)
    )
    return bool(unrelated > shared + np.log(SHARED_ODDS))


def _relay(source: Domain, target: Domain, pairs: Array, source_scores: Array) -> Domain:
    """The target, in which a paired row without a label takes its partner's likely class."""
    given = source.codes[pairs[:, 0]]
    codes = target.codes.copy()
    codes[pairs[:, 1]] = np.where(given == UNLABELED, source_scores.argmax(axis=1), given)
    return Domain(target.X, np.where(target.codes == UNLABELED, codes, target.codes))


def _stack(first: Domain, second: Domain) -> Domain:
    if not len(second.codes):
        return first
    codes = np.r_[first.codes, second.codes]
    if sp.issparse(first.X) or sp.issparse(second.X):
        return Domain(sp.vstack([sp.csr_array(first.X), sp.csr_array(second.X)], "csr"), codes)
    return Domain(np.vstack([first.X, second.X]), codes)


def _per_domain(given: PerDomain | None, *chosen: float) -> tuple[float, ...]:
    return chosen if given is None else tuple(np.broadcast_to(given, 2).astype(float).tolist())
