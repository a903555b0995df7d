"""Incremental MSS-KSC, and the kernel ridge regression that it grows a label at a time."""

from contextlib import nullcontext
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags, check_scalar, gen_batches
from sklearn.utils.validation import validate_data

from semikernel.core.blocks import map_blocks
from semikernel.core.calibration import probabilities
from semikernel.core.errors import InputError, check_positive
from semikernel.core.estimators import Classifier
from semikernel.core.labels import UNLABELED, LabelEncoder, one_hot
from semikernel.core.linalg import inverse_cholesky
from semikernel.core.rows import sample_rows
from semikernel.core.scaling import ColumnSummary
from semikernel.core.storable import Storable
from semikernel.core.threads import serial_blas
from semikernel.core.types import Array, Rows, Seed
from semikernel.features.base import fit_kernel
from semikernel.kernels import Kernel
from semikernel.kernels.custom import fresh_kernel
from semikernel.spectral.discriminant import DiscriminantKernel
from semikernel.spectral.mssksc import MSSKSC
from semikernel.spectral.representatives import DriftMonitor, RowBuffer

#: Unlabeled rows that a review looks at, and labels that may come between two reviews.
RECENT_ROWS, REVIEW_LABELS = 100, 100
#: With a smaller share of labeled rows, labels alone do not keep up with drift.
SCARCE_SHARE = 0.02
#: The share of labeled rows is a moving average over about this many rows, and the accuracy and
#: the temperature are over about this many labels.
SHARE_WINDOW, ACCURACY_WINDOW = 500, 20
#: The accuracy from which the model may learn from its own labels, and what those weigh.
TRUSTED_ACCURACY, PSEUDO_LABEL_WEIGHT = 0.9, 0.3
#: Standard deviations by which the similarity to the representatives falls in a jump, and the
#: rows that it takes to tell.
JUMP_THRESHOLD, MIN_DRIFT_ROWS = 1.5, 10
#: Unlabeled rows over which the first labels are spread. One becomes a representative if its
#: probability has come this share of the way from even odds to 1.
SPREAD_ROWS, CLEAR_LEAD = 1000, 0.2
#: The temperature at the start, and its range, for scores on the scale of 0/1 codes.
FIRST_TEMPERATURE, MIN_TEMPERATURE, MAX_TEMPERATURE = 1 / 5, 1 / 30, 1


class IncrementalMSSKSC(Classifier, tag="spectral.IncrementalMSSKSC"):
    """A classifier for a stream of partly labeled rows, in bounded memory.

    `MSSKSC` spreads the first labels over the rows that come with them. From then on the model
    keeps a set of representatives, the newest of each class, and solves the dual system on those.
    While labels are scarce and the model is accurate, representatives that it labels itself follow
    drifting classes. Dense groups of rows that no class reaches become new clusters.

    Parameters
    ----------
    kernel
        A non-negative kernel. It is fitted once, to the first rows, unless it learns from labels,
        as `Weighted` does: then it is refitted to the representatives. So is the default, which
        standardizes the columns and learns which directions separate the classes.
    gamma1
        Weight of the unlabeled rows that come with the first labels; None chooses it.
    gamma2
        Weight of a label.
    n_representatives
        How many rows are kept. Fewer forget sooner; more learn finer classes, more slowly.
    follow_drift
        Whether the model may learn from its own labels when the rows move gradually.
    unlabeled
        The value of `y` that marks an unlabeled row, besides None, NaN and "".

    Attributes
    ----------
    classes_ : ndarray of shape (Q,)
        In the order of the batches in which they first appeared.
    n_rows_seen_ : int
    accuracy_ : float
        On about the last 20 labels, each predicted before it was learned. It starts again from 0
        if the rows jump while labels are scarce.
    memory_ : RowBuffer
        The representatives.

    Examples
    --------
    >>> model = IncrementalMSSKSC().partial_fit([[0], [1], [8], [9]], ["a", None, None, "b"])
    >>> model.partial_fit([[20], [21]], ["c", None]).predict([[2], [7], [19]]).tolist()
    ['a', 'b', 'c']
    """

    _stored = (
        *("memory_", "recent_", "monitor_", "ridge_", "given_kernel_", "n_rows_seen_"),
        *("accuracy_", "label_share_", "temperature_", "new_rows_", "new_labels_"),
    )

    def __init__(
        self,
        kernel: Kernel | None = None,
        *,
        gamma1: float | None = None,
        gamma2: float = 10.0,
        n_representatives: int = 300,
        follow_drift: bool = True,
        unlabeled: Any = "auto",
        random_state: Seed = 0,
    ) -> None:
        self.kernel = kernel
        self.gamma1 = gamma1
        self.gamma2 = gamma2
        self.n_representatives = n_representatives
        self.follow_drift = follow_drift
        self.unlabeled = unlabeled
        self.random_state = random_state

    def fit(self, X: Rows, y: Any) -> Self:
        """Forget everything, and start from this batch, which must label two classes."""
        for name in vars(self).keys() & self._stored_attributes():
            delattr(self, name)
        X = self._start(X)
        self._learn(X, self._fit_labels(X, y))
        return self

    def partial_fit(self, X: Rows, y: Any = None, classes: Any = None) -> Self:
        """Learn from the next rows, with any number of labels. `classes` is ignored."""
        X = self._checked(X) if hasattr(self, "memory_") else self._start(X)
        self._learn(X, np.full(len(X), UNLABELED) if y is None else self._encode(X, y))
        return self

    def predict(self, X: Rows) -> Array:
        """The class with the largest score."""
        best = self._class_scores(X).argmax(axis=1)
        return self.classes_[best]

    def predict_proba(self, X: Rows) -> Array:
        """A softmax that is calibrated on the labels as they come. It is flat far from all."""
        return _probabilities(self._class_scores(X), self.temperature_)

    def new_cluster(self, X: Rows) -> Array:
        """0 for a row within reach of a class, else the number of its new cluster, or -1 for none.

        Numbers start at 1 and are never reused. A cluster ends when one of its rows is labeled.
        """
        self._require_labels()
        return self.monitor_.cluster_numbers(self._checked(X), self.memory_)

    def _class_scores(self, X: Rows) -> Array:
        self._require_labels()
        return self.ridge_(self._checked(X))

    def _require_labels(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError("The model has seen no label yet. Call partial_fit with one.")

    def _start(self, X: Rows) -> Array:
        check_scalar(
            self.n_representatives, "n_representatives", Integral, min_val=2, max_val=10**4
        )
        if self.gamma2 is None:
            raise InputError("A stream does not choose gamma2. Give a positive number.")
        check_positive("gamma2", self.gamma2)
        X = validate_data(self, X, dtype=np.float64)
        self.given_kernel_ = self.kernel and fresh_kernel(self.kernel, self.kernel).fit(X)
        if self.given_kernel_ and not self.given_kernel_.is_nonnegative:
            raise InputError(f"{self.kernel!r} can be negative. Use a kernel such as RBF().")
        self.memory_, self.monitor_ = (
            RowBuffer().clear(X.shape[1]),
            DriftMonitor().clear(X.shape[1]),
        )
        self.recent_ = X[:0].copy()
        self.n_rows_seen_ = self.new_rows_ = self.new_labels_ = 0
        self.accuracy_, self.label_share_, self.temperature_ = 0.0, SCARCE_SHARE, FIRST_TEMPERATURE
        return X

    def _checked(self, X: Rows) -> Array:
        """scikit-learn's checks take longer than a small batch, so plain arrays skip them."""
        if type(X) is np.ndarray and X.dtype.kind in "fiu" and X.size:
            has_the_columns = X.shape[1:] == (self.n_features_in_,)
            if has_the_columns and np.isfinite(X).all():
                return X.astype(np.float64, copy=False)
        return validate_data(self, X, reset=False, dtype=np.float64)

    def _encode(self, X: Array, y: Any) -> Array:
        if not hasattr(self, "label_encoder_"):
            self.label_encoder_ = LabelEncoder(self.unlabeled).fit(y)
            if len(self.classes_) > 1:
                self._fit_labels(X, y)  # for its warning about -1 and 1
        codes = self.label_encoder_.encode(y)
        if len(codes) != len(X):
            raise InputError(f"y has {len(codes)} entries, but X has {len(X)} rows.")
        if codes.max() == len(self.classes_):
            return self.label_encoder_.extend(y).encode(y)
        return codes

    @np.errstate(under="ignore")
    @serial_blas()
    def _learn(self, X: Array, codes: Array) -> None:
        is_labeled = codes != UNLABELED
        is_first = is_labeled.any() and (not self.memory_.size or self.ridge_.alpha_.shape[1] < 2)
        if is_first and len(self.classes_) > 1:
            self._begin(X, codes)
        elif len(X) > RECENT_ROWS and is_labeled.mean() < SCARCE_SHARE:
            for span in gen_batches(len(X), RECENT_ROWS):  # drift is followed in small steps
                self._advance(X[span], codes[span])
        else:
            self._advance(X, codes)
        self.n_rows_seen_ += len(X)

    def _begin(self, X: Array, codes: Array) -> None:
        """Take the batch that brings the second class, and spread its labels with MSS-KSC."""
        memory, is_labeled = self.memory_, codes != UNLABELED
        memory.add(X[is_labeled], codes[is_labeled], is_given=True)
        unlabeled = sample_rows(np.r_[self.recent_, X[~is_labeled]], SPREAD_ROWS, self.random_state)
        self.recent_ = sample_rows(unlabeled, RECENT_ROWS, self.random_state)
        memory.trim(self.n_representatives)
        columns = self.monitor_.measure(memory, unlabeled)
        if len(unlabeled) and memory.size < self.n_representatives:
            rows = np.r_[memory.rows_, unlabeled]
            rows = rows if self.kernel else columns.z_scores()(rows)
            first = MSSKSC(self.kernel, gamma1=self.gamma1, random_state=self.random_state)
            first.fit(rows, np.r_[memory.groups_, np.full(len(unlabeled), np.nan)])
            odds = first.predict_proba(rows[memory.size :])
            is_clear = odds.max(axis=1) > CLEAR_LEAD + (1 - CLEAR_LEAD) / len(first.classes_)
            clear = unlabeled[is_clear], first.classes_[odds[is_clear].argmax(axis=1)]
            rows, groups = sample_rows(
                clear, self.n_representatives - memory.size, self.random_state
            )
            memory.add(rows, groups.astype(int))
            memory.renew(np.flatnonzero(memory.is_given_))
        self._solve(self.monitor_.measure(memory, self.recent_))
        self._review(must_solve=False)
        # Until labels test the model, the agreement of neighbors stands in for its accuracy.
        neighbors = np.argsort(-self.ridge_.similarities())[:, : min(5, memory.size - 1)]
        self.accuracy_ = float(np.mean(memory.groups_[neighbors] == memory.groups_[:, None]))

    def _advance(self, X: Array, codes: Array) -> None:
        is_labeled = codes != UNLABELED
        rows, codes = X[is_labeled], codes[is_labeled]
        self.recent_ = np.concatenate([self.recent_, X[~is_labeled][-RECENT_ROWS:]])[-RECENT_ROWS:]
        step = min(len(X) / SHARE_WINDOW, 1)
        self.label_share_ += step * (len(rows) / len(X) - self.label_share_)
        self.new_rows_ += len(X)
        self.new_labels_ += len(rows)
        must_solve = False
        if len(rows):
            is_known = self.memory_.size and self.ridge_.alpha_.shape[1] == len(self.classes_)
            must_solve = not is_known or self.new_labels_ >= min(REVIEW_LABELS, self.memory_.size)
            self.memory_.add(rows, codes, is_given=True)
            targets = one_hot(codes, len(self.classes_))
            if not must_solve:
                self._score_predictions(self.ridge_.grow(rows, targets, 1 / self.gamma2), targets)
            elif is_known:
                latest = slice(-REVIEW_LABELS, None)
                self._score_predictions(self.ridge_(rows[latest]), targets[latest])
        is_due = self.label_share_ < SCARCE_SHARE and self.new_rows_ >= RECENT_ROWS
        if must_solve or (is_due and self.memory_.size):
            self._review(must_solve=must_solve or self.new_labels_ > 0)

    def _score_predictions(self, scores: Array, targets: Array) -> None:
        """Learn how accurate and how confident to be, from scores given before the labels."""
        n, step = len(scores), 1 - (1 - 1 / ACCURACY_WINDOW) ** len(scores)
        hits = targets[np.arange(n), scores.argmax(axis=1)].sum()
        self.accuracy_ += step * float(hits / n - self.accuracy_)
        # No labels are kept to fit the temperature on, so it follows their likelihood's gradient.
        gradient = np.vdot(_probabilities(scores, self.temperature_) - targets, scores) / n
        temperature = self.temperature_ * np.exp(step * gradient)
        self.temperature_ = float(min(max(temperature, MIN_TEMPERATURE), MAX_TEMPERATURE))

    def _review(self, *, must_solve: bool) -> None:
        """Look at the recent rows, and solve anew if the representatives have changed."""
        memory, monitor, recent = self.memory_, self.monitor_, self.recent_
        memory.trim(self.n_representatives)
        # Measuring is most of a review's cost, and tells nothing new while the model stands still.
        is_stale = must_solve or monitor.is_stale(recent)
        columns = monitor.measure(memory, recent) if is_stale else None
        n_known = self.ridge_.alpha_.shape[1] if self.__sklearn_is_fitted__() else 0
        if not memory.is_given_.all() and n_known < len(self.classes_):
            monitor.drop_pseudo_labels(memory, first_new=n_known)
        is_outdated = monitor.merge_labeled_clusters(memory) or n_known < len(self.classes_)
        distances, nearest = monitor.nearest(recent, memory.rows_)
        is_reached = distances <= monitor.reach_
        monitor.cluster_outliers(recent[~is_reached])
        is_trusted = self.accuracy_ >= TRUSTED_ACCURACY and not is_outdated
        if self.follow_drift and is_trusted and self.label_share_ < SCARCE_SHARE:
            must_solve |= self._follow(recent[is_reached], nearest[is_reached])
        if must_solve or is_outdated:
            self._solve(columns or monitor.measure(memory, recent))
        self.new_rows_ = 0

    def _follow(self, rows: Array, nearest: Array) -> bool:
        """If these rows have drifted, make them representatives of their predicted classes."""
        memory, ridge = self.memory_, self.ridge_
        if len(rows) >= MIN_DRIFT_ROWS:
            recent, usual = (ridge.similarities(part).max(axis=1) for part in (rows, None))
            if usual.mean() - recent.mean() > JUMP_THRESHOLD * usual.std():
                self.accuracy_ = 0.0  # the labels so far say nothing about rows like these
            elif self.monitor_.sees_drift(recent, usual):
                memory.add(rows, ridge(rows).argmax(axis=1))
                return True
        memory.renew(nearest[memory.is_given_[nearest]])  # so that they outlive the model's own
        return False

    def _solve(self, columns: ColumnSummary) -> None:
        memory = self.memory_
        memory.trim(self.n_representatives)
        targets = one_hot(memory.groups_, len(self.classes_))
        kernel = self.given_kernel_
        if kernel is None:
            kernel = DiscriminantKernel().fit_classes(memory.rows_, targets, columns)
        elif kernel.learns_from_labels:
            fit_kernel(kernel, memory.rows_, memory.groups_)
        weights = self.gamma2 * np.where(memory.is_given_, 1, PSEUDO_LABEL_WEIGHT)
        self.ridge_ = IncrementalRidge().fit(
            kernel, memory.rows_, targets, 1 / weights, room=REVIEW_LABELS
        )
        self.new_labels_ = 0

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "ridge_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = False
        return tags


def _probabilities(scores: Array, temperature: float) -> Array:
    """A row's scores sum to 1 among the representatives, and to 0 far from them."""
    return probabilities(scores, temperature, in_range=scores.sum(axis=1).clip(1e-3, 1))


class IncrementalRidge(Storable, tag="spectral.IncrementalRidge"):
    """e(x) = Σ αⱼ·k(x, zⱼ), where (Ω + diag(ridges))·α = targets.

    Attributes
    ----------
    factor_ : ndarray
        The lower triangular F for which FᵀF is the inverse of that matrix, with room to grow.
    """

    _stored = ("kernel_", "anchors_", "factor_", "alpha_")

    def fit(self, kernel: Kernel, X: Array, targets: Array, ridges: Array, room: int) -> Self:
        self.kernel_, self.anchors_ = kernel, kernel.embed(X)
        factor = _inverse_factor(kernel.block(self.anchors_, self.anchors_), ridges)
        self.alpha_ = factor.T @ (factor @ targets)
        self.factor_ = np.zeros((len(X) + room,) * 2)
        self.factor_[: len(X), : len(X)] = factor
        return self

    def grow(self, X: Array, targets: Array, ridge: float) -> Array:
        """Border the system with more rows, and return the scores that they had before."""
        new, old = self.kernel_.embed(X), len(self.alpha_)
        self.anchors_ = _joined(self.anchors_, new)
        values = self.kernel_.block(new, self.anchors_)
        factor, border = self.factor_[:old, :old], self.factor_[old : old + len(X), : old + len(X)]
        scores, explained = values[:, :old] @ self.alpha_, values[:, :old] @ factor.T
        corner = _inverse_factor(values[:, old:] - explained @ explained.T, ridge)
        border[:, :old], border[:, old:] = -corner @ explained @ factor, corner
        alpha = border.T @ (corner @ (targets - scores))
        alpha[:old] += self.alpha_
        self.alpha_ = alpha
        return scores

    def similarities(self, X: Array | None = None) -> Array:
        """The kernel between X and the fitted rows; by default among those, with 0 for itself."""
        if X is not None:
            return self.kernel_.block(self.kernel_.embed(X), self.anchors_)
        values = self.kernel_.block(self.anchors_, self.anchors_)
        np.fill_diagonal(values, 0)
        return values

    def __call__(self, X: Array) -> Array:
        alpha = self.alpha_
        with serial_blas() if len(X) <= 2000 else nullcontext():  # threads only slow a small batch
            return map_blocks(lambda rows: self.similarities(rows) @ alpha, X, width=len(alpha))


def _inverse_factor(gram: Array, ridges: Array | float) -> Array:
    try:
        return inverse_cholesky(gram, ridges)
    except np.linalg.LinAlgError:
        raise InputError("The kernel matrix is singular to rounding. Lower `gamma2=`.") from None


def _joined(first: Any, second: Any) -> Any:
    if isinstance(first, tuple):
        return tuple(map(_joined, first, second))
    return np.concatenate([first, second])
