"""The default classifier."""

from collections.abc import Mapping
from typing import Any, Literal, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import clone
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from semikernel.auto.bounds import Bounds
from semikernel.auto.inputs import RowIndex, encode
from semikernel.auto.labeling import Labeling, label_rows
from semikernel.auto.survey import Survey
from semikernel.core.errors import InputError
from semikernel.core.estimators import Classifier
from semikernel.core.labels import UNLABELED
from semikernel.core.progress import track
from semikernel.core.rows import check_rows, draw_seed
from semikernel.core.threads import serial_blas, thread_map
from semikernel.core.types import Array, Matrix, Rows, Seed

MAX_CLASSES = 1000


class SemiKernelClassifier(Classifier):
    """Label many rows from a few labels, with no scaling or tuning.

    Kernels on several views of the rows, and randomized trees, vote by how well each explains
    the labels. A metric is learned from that vote, and the labels spread over a graph in it.

    X may be an array, a sparse matrix, or a data frame of numbers, categories, dates and texts.

    Parameters
    ----------
    columns
        For a data frame: types by column name, as in `semikernel.encoding.TableEncoder`.
    class_weight
        Weights by class, which multiply the probabilities; or "balanced", with which a rare
        class counts as much as a common one.
    class_shares
        Known shares of the rows, by class. Those left out are estimated.
    unlabeled
        The value in `y` that marks an unlabeled row, besides None, NaN and "".

    Attributes
    ----------
    transduction_ : ndarray of shape (n,)
        The class of each fitted row; a given label is kept.
    label_distributions_ : ndarray of shape (n, Q)
        Calibrated class probabilities of the fitted rows.
    novelty_ : ndarray of shape (n,)
        From 0 for a row like a labeled one, to 1 for a row unlike any.
    kernel_weights_ : dict
        The weight of each kernel in the vote, heaviest first.
    is_sampled_ : bool
        Whether the graph holds only a sample, as it does beyond 100,000 rows.
    encoder_ : TableEncoder or None

    Examples
    --------
    >>> from semikernel.datasets import hide_labels, make_two_moons
    >>> X, y = make_two_moons(300, noise=0.05)
    >>> model = SemiKernelClassifier().fit(X, hide_labels(y, per_class=2))
    >>> model.score(X, y)
    1.0
    """

    _stored = (
        *("encoder_", "view_", "field_", "bounds_"),
        *("class_offsets_", "kernel_weights_", "is_sampled_"),
    )

    def __init__(
        self,
        *,
        columns: Mapping[str, str] | None = None,
        class_weight: Mapping[Any, float] | Literal["balanced"] | None = None,
        class_shares: Mapping[Any, float] | None = None,
        unlabeled: Any = "auto",
        random_state: Seed = 0,
    ) -> None:
        self.columns = columns
        self.class_weight = class_weight
        self.class_shares = class_shares
        self.unlabeled = unlabeled
        self.random_state = random_state

    @np.errstate(under="ignore")
    @serial_blas()
    def fit(self, X: Rows, y: Any, *, origins: Any = None, previous: Self | None = None) -> Self:
        """Learn from all rows of X and the labels in `y`."""
        X, codes, survey = self._survey(X, y)
        labeling = self._label(survey, X, codes)
        self.view_, self.field_ = labeling.view, labeling.field
        self.bounds_ = survey.standardized and Bounds(survey.standardized.columns).fit(X)
        self.class_offsets_ = self._class_offsets(labeling.logits)
        self.is_sampled_ = len(labeling.nodes) < len(codes)
        heaviest = sorted(labeling.weights.items(), key=lambda item: -item[1])
        self.kernel_weights_ = {name: weight for name, weight in heaviest if weight > 1e-3}
        self.label_distributions_ = softmax(labeling.logits + self.class_offsets_, axis=1)
        self.transduction_ = self._transduce(self.label_distributions_, codes)
        self.novelty_ = labeling.novelty
        return self

    @np.errstate(under="ignore")
    def predict_proba(self, X: Rows) -> Array:
        """Calibrated class probabilities, of shape (len(X), Q)."""
        values, familiarity = self._read(X)
        return softmax((values[:, :-1] + self.class_offsets_) * familiarity[:, None], axis=1)

    _class_scores = predict_proba

    @np.errstate(under="ignore")
    def novelty(self, X: Rows) -> Array:
        """From 0 for a row like a labeled one, to 1 for a row unlike any."""
        values, familiarity = self._read(X)
        return 1 - familiarity * (1 - values[:, -1].clip(0, 1))

    def project(self, X: Rows) -> Array:
        """The rows in the learned metric, in up to 50 columns of falling variance."""
        X = self._numbers(X)
        return self.view_(X)

    @np.errstate(under="ignore")
    @serial_blas()
    def cross_fit(self, X: Rows, y: Any, folds: Array, *, origins: Any = None) -> Array:
        """Probabilities for the labeled rows, each from a fit without the labels of its fold.

        `folds` has a number for each labeled row. Rows in fold -1 are never held out, and get
        NaN. The fits share the work that needs no labels, and this estimator stays as it is.
        """
        model = clone(self)
        X, codes, survey = model._survey(X, y)
        labeled, folds = np.flatnonzero(codes != UNLABELED), np.asarray(folds)
        check_consistent_length(labeled, folds)
        probabilities = np.full((len(labeled), len(model.classes_)), np.nan)

        def refit(fold: int) -> None:
            hidden, known = labeled[folds == fold], codes.copy()
            known[hidden] = UNLABELED
            logits = model._label(survey, X, known).logits
            probabilities[folds == fold] = softmax(logits[hidden] + model._class_offsets(logits), 1)

        numbers = np.unique(folds[folds >= 0]).tolist()
        list(track(thread_map(refit, numbers), "Refitting without some labels", len(numbers)))
        return probabilities

    def _survey(self, X: Rows, y: Any) -> tuple[Matrix, Array, Survey]:
        numbers, self.encoder_ = encode(X, self.columns)
        X = X.X if isinstance(X, RowIndex) else X
        validate_data(self, X if self.encoder_ else numbers, skip_check_array=True)
        codes = self._fit_labels(numbers, y)
        if len(self.classes_) > MAX_CLASSES:
            raise InputError(f"y has {len(self.classes_):,} classes; the limit is {MAX_CLASSES:,}.")
        if not isinstance(self.class_weight, str) or self.class_weight != "balanced":
            self._by_class("class_weight", default=1)  # a mistake should not wait for the fit
        groups = self.encoder_ and self.encoder_.groups_
        return numbers, codes, Survey(numbers, codes, groups, draw_seed(self.random_state))

    def _label(self, survey: Survey, X: Matrix, codes: Array) -> Labeling:
        shares = self._by_class("class_shares", default=np.nan)
        if np.isnan(shares).any() and np.nansum(shares) >= 1:
            raise InputError("class_shares add up to 1 or more, but leave out a class.")
        return label_rows(survey, X, codes, shares)

    def _class_offsets(self, logits: Array) -> Array:
        if isinstance(self.class_weight, str):
            return -np.log(softmax(logits, axis=1).mean(axis=0) * len(self.classes_))
        return np.log(self._by_class("class_weight", default=1))

    def _by_class(self, parameter: str, default: float) -> Array:
        given, classes = getattr(self, parameter), self.classes_.tolist()
        given = {} if given is None else given
        if not hasattr(given, "items"):  # a mapping, or a pandas Series
            raise InputError(f"{parameter} must map classes to numbers; got {given!r}.")
        for label, value in given.items():
            if label not in classes:
                raise InputError(f"{parameter} names {label!r}, but no row has that label.")
            if not 0 < value < np.inf:
                raise InputError(f"{parameter} needs a positive number for {label!r}; got {value}.")
        return np.array([given.get(label, default) for label in classes], dtype=float)

    def _numbers(self, X: Rows) -> Matrix:
        check_is_fitted(self, "view_")
        return self.encoder_.transform(X) if self.encoder_ else check_rows(self, X, reset=False)

    def _read(self, X: Rows) -> tuple[Array, Array]:
        X = self._numbers(X)
        familiarity = self.bounds_.familiarity(X) if self.bounds_ else np.ones(X.shape[0])
        return self.field_(self.view_(X)), familiarity
