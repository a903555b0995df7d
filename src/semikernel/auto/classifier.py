"""The default classifier."""

from collections.abc import Mapping, Sequence
from copy import copy
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from semikernel.auto.distillation import DistilledPredictor, distillation_pays, node_hashes
from semikernel.auto.fitting import ClassifierFit, fit_labels
from semikernel.auto.index import EncodedRows, RowIndex, index_of
from semikernel.auto.labeled_set import LabeledClasses
from semikernel.auto.members import Member, given_member, standard_members
from semikernel.auto.out_of_core import by_partition, fit_out_of_core, is_out_of_core
from semikernel.auto.propagation import LearnedGraph
from semikernel.core.errors import InputError
from semikernel.core.estimators import Classifier
from semikernel.core.outliers import InRangeScore
from semikernel.core.progress import track
from semikernel.core.rows import check_rows
from semikernel.core.threads import serial_blas, thread_map
from semikernel.core.types import Array, Matrix, Rows, Seed
from semikernel.kernels import Kernel
from semikernel.targets import ClassTarget

MAX_CLASSES = 1000
#: Rows outside the graph are labeled so many at a time.
COPIED_ROWS = 2**17


class SemiKernelClassifier(Classifier, tag="auto.SemiKernelClassifier"):
    """Label many rows from a few labels, with no scaling or tuning.

    Kernels on graphs of the rows, kernels that weigh the columns, trees and linear models are
    stacked by how well each predicts held-out labels. A metric is learned from that stack, and the
    labels spread over a graph in it, as far as graphs have earned trust.

    X may be an array, a sparse matrix, or a data frame of numbers, categories, dates and texts.
    It may also be a mapped array, or a Dask array or frame, of any size. Then the labeled rows and
    a sample are fitted, and the results for the fitted rows are lazy.

    The column kernels are left out for thousands of features or hundreds of classes. Neighbors are
    approximate beyond 12,000 distinct rows. Wide data that is mostly zero is read as counts.

    Parameters
    ----------
    columns
        For a data frame: types by column name, as in `semikernel.encoding.TableEncoder`.
    kernels
        More kernels for the stack. They get an array as it is, and a frame's features as z-scores.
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
    class_shares_ : ndarray of shape (Q,)
        Each class's estimated share of all rows. `class_share_draws_` has posterior draws.
    novelty_ : ndarray of shape (n,)
        From 0 for a row like a labeled one, to 1 for a row unlike any.
    kernel_weights_ : dict
        The weight of each kernel and other member of the stack, heaviest first.
    is_sampled_ : bool
        Whether the graph holds only a sample, as it does beyond 100,000 rows.
    encoder_ : TableEncoder or None
    target_ : ClassTarget
        What turns its labels into codes, and its probabilities into answers.

    Examples
    --------
    >>> from semikernel.datasets import hide_labels, make_two_moons
    >>> X, y = make_two_moons(300, noise=0.05)
    >>> model = SemiKernelClassifier().fit(X, hide_labels(y, per_class=2))
    >>> model.score(X, y)
    1.0
    """

    _stored = (
        *("encoder_", "predictor_", "calibrator_", "familiarity_", "profile_"),
        *("class_offsets_", "kernel_weights_", "is_sampled_"),
    )

    def __init__(
        self,
        *,
        columns: Mapping[str, str] | None = None,
        kernels: Sequence[Kernel] | None = None,
        class_weight: Mapping[Any, float] | Literal["balanced"] | None = None,
        class_shares: Mapping[Any, float] | None = None,
        unlabeled: Any = "auto",
        random_state: Seed = 0,
    ) -> None:
        self.columns = columns
        self.kernels = kernels
        self.class_weight = class_weight
        self.class_shares = class_shares
        self.unlabeled = unlabeled
        self.random_state = random_state

    @property
    def target_(self) -> ClassTarget:
        return ClassTarget(self.classes_)

    @property
    def class_shares_(self) -> Array:
        return self.calibrator_.priors

    if not TYPE_CHECKING:  # which would take any name for an attribute

        def __getattr__(self, name: str) -> Any:
            """A fit beyond memory leaves the results for its rows until they are read."""
            if name in (rest := vars(self).get("_rest", {})):
                return rest[name].result()
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    @np.errstate(under="ignore")
    @serial_blas()
    def fit(self, X: Rows, y: Any, *, origins: Any = None, previous: Self | None = None) -> Self:
        """Learn from all rows of X and the labels in `y`.

        Parameters
        ----------
        X
            The rows, or their `RowIndex`.
        origins
            For each row, how it came to be labeled: "given", "suggested", "audit" or "searched".
        previous
            An earlier fit on the same `RowIndex`. Its graph is used again if the labels that
            have changed since would not alter it much.
        """
        for name in ("_rest", "label_distributions_", "transduction_", "novelty_"):
            self.__dict__.pop(name, None)
        if is_out_of_core(X):
            return fit_out_of_core(self, X, y, origins)
        index, codes, members = self._prepare(X, y, origins)
        fit = self._fit(index, codes, members, origins, getattr(previous, "_graph", None))
        self._graph = fit.graph if index is X else None  # it is large, and only serves this index
        self.predictor_, self.calibrator_ = fit.predictor(), fit.calibrator
        self.familiarity_ = _weighted(index.familiarity, fit.stack.importances)
        self.profile_ = index.profile
        self.class_offsets_, self.class_share_draws_ = self._class_offsets(fit), fit.priors.draws
        self.kernel_weights_, self.is_sampled_ = fit.stack.weights_by_name, index.is_sampled
        for given in members[len(index.cached(standard_members)) :]:
            self.kernel_weights_.setdefault(given.name, 0.0)
        if distillation_pays(index.rows, len(index.nodes), len(self.classes_)):
            self.predictor_.shortcut_ = self._shortcut(index, fit)

        logits, novelty = np.empty((len(index), len(self.classes_))), np.empty(len(index))
        logits[index.nodes], novelty[index.nodes] = fit.logits, fit.novelty
        others = np.sort(index.order[len(index.nodes) :])
        for start in range(0, len(others), COPIED_ROWS):
            rows = others[start : start + COPIED_ROWS]
            logits[rows], novelty[rows] = self.predictor_(index.rows[rows])
        logs = fit.calibrator(logits, novelty, index.rows.known)
        self.label_distributions_ = self.target_.distributions(logs + self.class_offsets_)
        self.transduction_ = self._transduce(self.label_distributions_, codes)
        self.novelty_ = 1 - fit.calibrator.support(index.rows.known) * (1 - novelty)
        return self

    @by_partition
    @np.errstate(under="ignore")
    def predict_proba(self, X: Rows) -> Array:
        """Calibrated class probabilities, of shape (len(X), Q)."""
        rows = self._encode(X)
        logits = self.calibrator_(*self.predictor_(rows), rows.known) + self.class_offsets_
        return self.target_.distributions(logits * self._familiarity(rows.matrix)[:, None])

    @by_partition
    def predict(self, X: Rows) -> Array:
        """The most likely class of each row."""
        probabilities = self.predict_proba(X)
        return self.classes_[self.target_.decode(probabilities)]

    @by_partition
    @np.errstate(under="ignore")
    def novelty(self, X: Rows) -> Array:
        """From 0 for a row like a labeled one, to 1 for a row unlike any."""
        rows = self._encode(X)
        familiarity = self._familiarity(rows.matrix) * self.calibrator_.support(rows.known)
        return 1 - familiarity * (1 - self.predictor_(rows)[1])

    @by_partition
    def project(self, X: Rows) -> Array:
        """The rows in the learned metric, in up to 50 columns of falling variance."""
        rows = self._encode(X)
        return self.predictor_.view(rows.matrix)

    @np.errstate(under="ignore")
    @serial_blas()
    def cross_fit(
        self, X: Rows, y: Any, folds: Array, *, origins: Any = None, like: Self | None = None
    ) -> Array:
        """Probabilities for the labeled rows, each from a fit without the labels of its fold.

        `folds` has a number for each labeled row. Rows in fold -1 are never held out, and get
        NaN. The fits share the work that needs no labels, and this estimator stays as it is.
        With `like`, a fit on all labels, they follow its class shares as firmly as it does.
        """
        model = clone(self)
        index, codes, members = model._prepare(X, y, origins)
        target, folds = model.target_, np.asarray(folds)
        labeled = np.flatnonzero(target.is_labeled(codes))
        check_consistent_length(labeled, folds)
        probabilities = np.full((len(labeled), target.n_outputs), np.nan)

        def refit(fold: int) -> None:
            hidden = labeled[folds == fold]
            known = target.only(codes, ~np.isin(np.arange(len(codes)), hidden))
            fit = model._fit(index, known, members, origins, like=like)
            logs = fit.calibrator(*fit.at(index, hidden), index.rows.known[hidden])
            probabilities[folds == fold] = target.distributions(logs + model._class_offsets(fit))

        numbers = np.unique(folds[folds >= 0]).tolist()
        list(track(thread_map(refit, numbers), "Refitting without some labels", len(numbers)))
        return probabilities

    def _prepare(self, X: Rows, y: Any, origins: Any) -> tuple[RowIndex, Array, list[Member]]:
        """Check the labels and the parameters, and then do the work that needs no labels."""
        rows = X.X if isinstance(X, RowIndex) else X
        validate_data(self, rows, skip_check_array=True)
        codes = self._fit_labels(rows, y)
        check_consistent_length(codes, origins)
        if len(self.classes_) > MAX_CLASSES:
            raise InputError(f"y has {len(self.classes_):,} classes; the limit is {MAX_CLASSES:,}.")
        if not isinstance(self.class_weight, str) or self.class_weight != "balanced":
            self._by_class("class_weight", default=1)
        shares = self._by_class("class_shares", default=np.nan)
        if np.isnan(shares).any() and np.nansum(shares) >= 1:
            raise InputError("The `class_shares=` add up to 1 or more, but leave out a class.")
        index = index_of(X, codes, self.columns, origins, self.random_state)
        self.encoder_ = index.encoder
        kernels = self.kernels or []
        kernels = kernels if isinstance(kernels, Sequence) else [kernels]
        given = [given_member(index, kernel) for kernel in kernels]
        return index, codes, [*index.cached(standard_members), *given]

    def _fit(
        self,
        index: RowIndex,
        codes: Array,
        members: list[Member],
        origins: Any,
        graph: LearnedGraph | None = None,
        like: Self | None = None,
    ) -> ClassifierFit:
        labels = LabeledClasses(index, self.target_, codes, origins)
        shares = self._by_class("class_shares", default=np.nan)
        draws = like.class_share_draws_ if like else None
        return fit_labels(index, labels, members, shares, graph, draws)

    def _transduce(self, scores: Array, codes: Array) -> Array:
        return self.classes_[self.target_.completed(codes, scores)]

    def _shortcut(self, index: RowIndex, fit: ClassifierFit) -> DistilledPredictor:
        values = np.column_stack([fit.logits, fit.novelty])
        return DistilledPredictor().fit(
            index.cached(node_hashes), fit.graph.nodes, values, fit.calibrator, self.class_offsets_
        )

    def _class_offsets(self, fit: ClassifierFit) -> Array:
        if isinstance(self.class_weight, str):
            return -np.log(fit.priors.mean * len(self.classes_))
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
        return self.target_.by_class(given, default)

    def _encode(self, X: Rows) -> EncodedRows:
        check_is_fitted(self, "predictor_")
        if self.encoder_:
            return EncodedRows(X, *self.encoder_.read(X), self.encoder_)
        return EncodedRows.of(check_rows(self, X, reset=False))

    def _familiarity(self, matrix: Matrix) -> Array:
        return self.familiarity_(matrix) if self.familiarity_ else np.ones(matrix.shape[0])


def _weighted(familiarity: InRangeScore | None, importances: Array) -> InRangeScore | None:
    """Lying outside the fitted rows counts for more in a column that decides the class."""
    if familiarity:
        familiarity = copy(familiarity)
        familiarity.units_ = familiarity.units_ / np.sqrt(1 + importances / importances.mean())
    return familiarity
