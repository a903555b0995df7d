"""Self-training and committees, which wrap any classifiers; and how those are fitted and asked."""

from collections.abc import Sequence
from copy import copy
from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn import config_context
from sklearn.base import MetaEstimatorMixin, clone
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, check_scalar, get_tags
from sklearn.utils.validation import check_is_fitted

from semikernel.core.errors import InputError
from semikernel.core.estimators import Classifier, PartlyLabeled, any_rows, record_columns
from semikernel.core.labels import UNLABELED
from semikernel.core.progress import track
from semikernel.core.rows import draw_seed, take
from semikernel.core.types import Array, Rows, Seed

#: Turns scores with margins at ±1 into probabilities of 0.02 and 0.98.
TEMPERATURE = 0.5


class PseudoLabeling(MetaEstimatorMixin, Classifier):
    """Fit some classifiers, label the rows that they are surest of, and repeat."""

    _stored = ("estimators_", "weights_")

    n_rounds: int
    share: float
    random_state: Seed

    def _members(self) -> tuple[list[Any], Array]:
        """The unfitted classifiers, and their weights, which sum to 1."""
        raise NotImplementedError

    @np.errstate(under="ignore")
    def fit(self, X: Rows, y: Any) -> Self:
        """Learn from the partly labeled `y`. The rows of X reach the classifiers as they are."""
        check_scalar(self.n_rounds, "n_rounds", (int, np.integer), min_val=0)
        if not 0 <= self.share <= 1:
            raise InputError(f"share must be between 0 and 1; got {self.share}.")
        members, self.weights_ = self._members()
        members = [seeded_copy(member, self.random_state) for member in members]
        X = record_columns(self, X)
        given = self._fit_labels(X, y)
        codes, self.labeled_iter_ = given.copy(), np.where(given == UNLABELED, -1, 0)
        self.estimators_ = [fit_labeled(member, X, codes, self.classes_) for member in members]
        self.n_iter_ = 0
        for goal in track(self._schedule(given), "Labeling rows", self.n_rounds):
            pool = np.flatnonzero(codes == UNLABELED)
            if (count := goal - (len(codes) - len(pool))) <= 0:
                continue
            rows, guesses = self._surest(take(X, pool), count)
            self.n_iter_ += 1
            codes[pool[rows]], self.labeled_iter_[pool[rows]] = guesses, self.n_iter_
            with config_context(skip_parameter_validation=True):  # the first fit checked them
                self.estimators_ = [
                    fit_labeled(m, X, codes, self.classes_) for m in self.estimators_
                ]
        self.transduction_ = self.classes_[given]
        if (unlabeled := np.flatnonzero(given == UNLABELED)).size:
            self.transduction_[unlabeled] = self.predict(take(X, unlabeled))
        self.pseudo_labels_ = np.array([*self.classes_.tolist(), None], dtype=object)[codes]
        return self

    def predict_proba(self, X: Rows) -> Array:
        """The weighted mean of the classifiers' probabilities.

        For one without `predict_proba`, they are a softmax of its scores, and not calibrated.
        """
        check_is_fitted(self)
        return np.tensordot(self.weights_, self._opinions(any_rows(X)), 1)

    def _class_scores(self, X: Rows) -> Array:
        return self.predict_proba(X)

    def _opinions(self, X: Rows) -> Array:
        return np.array([class_probabilities(member, X) for member in self.estimators_])

    def _schedule(self, codes: Array) -> Array:
        """Labels to have after each round; their number grows by the same factor every time."""
        given = np.count_nonzero(codes != UNLABELED)
        final = given + self.share * (len(codes) - given)
        return np.geomspace(given, final, self.n_rounds + 1)[1:].round().astype(int)

    def _surest(self, X: Rows, count: int) -> tuple[Array, Array]:
        """About `count` rows and their codes: the same share of each predicted class."""
        opinions = self._opinions(X)
        probabilities = np.tensordot(self.weights_, opinions, 1)
        winners = probabilities.argmax(axis=1)
        agreement = self.weights_ @ (opinions.argmax(axis=2) == winners)
        order = np.lexsort((-probabilities.max(axis=1), -agreement.round(9)))
        quotas = np.ceil(np.bincount(winners) * count / len(winners)).astype(int)
        rows = np.hstack([order[winners[order] == code][:n] for code, n in enumerate(quotas)])
        return rows, winners[rows]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        inputs = [get_tags(member).input_tags for member in self._members()[0]]
        tags.input_tags.sparse = all(each.sparse for each in inputs)
        tags.input_tags.allow_nan = all(each.allow_nan for each in inputs)
        return tags


class SelfTraining(PseudoLabeling, tag="learners.SelfTraining"):
    """Fit a classifier, label its most confident unlabeled rows, and repeat.

    Each round takes the same share of every predicted class, so that the easiest class does not
    swallow the rest.

    Parameters
    ----------
    estimator
        Any classifier or pipeline.
    n_rounds
        Rounds of labeling. Each multiplies the number of labels by the same factor.
    share
        The share of the unlabeled rows to have labeled after the last round.
    unlabeled
        The value that marks unlabeled rows, besides `None` and NaN.
    random_state
        Seeds the classifier, unless that has a seed of its own.

    Attributes
    ----------
    estimator_
    labeled_iter_ : ndarray of shape (n,)
        The round in which each row was labeled: 0 for a given label, and -1 for never.
    pseudo_labels_ : ndarray of shape (n,)
        The label that each row had in the last fit, or `None`.
    transduction_ : ndarray of shape (n,)
        The given labels, and the final prediction for all other rows.
    """

    def __init__(
        self,
        estimator: Any,
        *,
        n_rounds: int = 6,
        share: float = 0.9,
        unlabeled: Any = "auto",
        random_state: Seed = 0,
    ) -> None:
        self.estimator = estimator
        self.n_rounds = n_rounds
        self.share = share
        self.unlabeled = unlabeled
        self.random_state = random_state

    @property
    def estimator_(self) -> Any:
        return self.estimators_[0]

    def _members(self) -> tuple[list[Any], Array]:
        return [self.estimator], np.ones(1)


class Committee(PseudoLabeling, tag="learners.Committee"):
    """Fit several classifiers, label the rows on which they agree most, and repeat.

    It predicts by a weighted vote of their probabilities. The other parameters and attributes
    are those of `SelfTraining`.

    Parameters
    ----------
    estimators
        Classifiers, or (name, classifier) pairs, whose parameters are then `name__parameter`.
    weights
        One for each classifier; equal by default.

    Attributes
    ----------
    estimators_ : list
    """

    def __init__(
        self,
        estimators: Sequence[Any],
        *,
        weights: Sequence[float] | None = None,
        n_rounds: int = 6,
        share: float = 0.9,
        unlabeled: Any = "auto",
        random_state: Seed = 0,
    ) -> None:
        self.estimators = estimators
        self.weights = weights
        self.n_rounds = n_rounds
        self.share = share
        self.unlabeled = unlabeled
        self.random_state = random_state

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        parameters = super().get_params(deep)
        for name, member in self._named().items() if deep else ():
            parameters[name] = member
            parameters |= {f"{name}__{key}": value for key, value in member.get_params().items()}
        return parameters

    def set_params(self, **parameters: Any) -> Self:
        self.estimators = parameters.pop("estimators", self.estimators)
        if swaps := {name: parameters.pop(name) for name in self._named().keys() & parameters}:
            self.estimators = [
                (item[0], swaps.get(*item)) if isinstance(item, tuple) else item
                for item in self.estimators
            ]
        return super().set_params(**parameters)

    def _named(self) -> dict[str, Any]:
        items = self.estimators if isinstance(self.estimators, Sequence) else ()
        return dict(item for item in items if isinstance(item, tuple))

    def _members(self) -> tuple[list[Any], Array]:
        members = [item[1] if isinstance(item, tuple) else item for item in self.estimators]
        weights = np.ones(len(members)) if self.weights is None else np.asarray(self.weights, float)
        if weights.shape != (len(members),) or not (weights >= 0).all() or not weights.any():
            raise InputError(
                "A committee needs at least one estimator, and for each a weight of at least 0, "
                f"not all 0; got {len(members)} estimators and weights={self.weights}."
            )
        return members, weights / weights.sum()


def seeded_copy(estimator: Any, random_state: Seed) -> Any:
    """An unfitted copy in which every `random_state` that was left at None is seeded."""
    estimator = clone(estimator)
    unset = (name for name, value in estimator.get_params().items() if value is None)
    names = [name for name in unset if name.rpartition("__")[2] == "random_state"]
    return estimator.set_params(**{name: draw_seed(random_state) for name in names})


def fit_labeled(estimator: Any, X: Rows, codes: Array, classes: Array) -> Any:
    """A fitted copy. semikernel's own classifiers get the unlabeled rows too; others don't.

    A logistic regression that is fitted already starts from its weights, which only saves steps.
    """
    if isinstance(estimator, LogisticRegression) and hasattr(estimator, "coef_"):
        warm = copy(estimator).set_params(warm_start=True)
        return _fit_plain(warm, X, codes, classes).set_params(warm_start=estimator.warm_start)
    estimator = last_step = clone(estimator)
    while isinstance(last_step, Pipeline):
        last_step = last_step[-1]
    if isinstance(last_step, PartlyLabeled):
        last_step.set_params(unlabeled=None)  # the wrapper has resolved the marker
        return estimator.fit(X, np.array([*classes.tolist(), None], dtype=object)[codes])
    return _fit_plain(estimator, X, codes, classes)


def _fit_plain(estimator: Any, X: Rows, codes: Array, classes: Array) -> Any:
    labeled = np.flatnonzero(codes != UNLABELED)
    rows = X if len(labeled) == len(codes) else take(X, labeled)
    return estimator.fit(rows, classes[codes[labeled]])


def class_probabilities(estimator: Any, X: Rows) -> Array:
    """`predict_proba`, or else a softmax of `decision_function`, or else 1 at the prediction."""
    if hasattr(estimator, "predict_proba"):
        return estimator.predict_proba(X)
    if not hasattr(estimator, "decision_function"):
        return (estimator.predict(X)[:, None] == estimator.classes_).astype(np.float64)
    scores = estimator.decision_function(X)
    if scores.ndim == 1:
        scores = np.column_stack([-scores, scores])
    with np.errstate(under="ignore"):
        return softmax(scores / TEMPERATURE, axis=1)
