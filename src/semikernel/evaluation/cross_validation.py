"""Out-of-fold predictions from any classifier.

This is the one place that knows how an estimator is fitted. All figures are computed from the
arrays that it returns.
"""

from copy import copy
from typing import Any, Self, TypeVar

import numpy as np
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.preprocessing import normalize
from sklearn.semi_supervised import LabelPropagation, LabelSpreading, SelfTrainingClassifier
from sklearn.utils import check_array
from sklearn.utils.validation import check_consistent_length

from semikernel.auto import RowIndex, SemiKernelClassifier
from semikernel.core.errors import InputError
from semikernel.core.estimators import PartlyLabeled
from semikernel.core.labels import Origin
from semikernel.core.progress import step
from semikernel.core.rows import n_rows, sample_rows, take
from semikernel.core.scaling import summarize
from semikernel.core.types import Array, Matrix, Rows, Seed
from semikernel.encoding import ScaledTableEncoder, TableEncoder, is_table
from semikernel.encoding.leakage import without_leaks
from semikernel.encoding.table import distance_scale
from semikernel.evaluation.folds import FoldedSample, assign_folds
from semikernel.evaluation.out_of_fold import OutOfFold
from semikernel.targets import ClassTarget, Target

Kind = TypeVar("Kind", bound=Target)

#: Refits see at most this many unlabeled rows, so that their cost does not grow with the file.
MAX_UNLABELED = 5_000
#: A `RowIndex` with up to this many is used whole, which is cheaper than indexing a sample.
MAX_INDEXED_UNLABELED = 7_500

_SKLEARN_SEMI_SUPERVISED = (LabelPropagation, LabelSpreading, SelfTrainingClassifier)


class Refitter:
    """Fits clones of any classifier on the same rows, each time with other labels.

    Get one from `refitter_for`. X may be a `RowIndex`, and the estimator is left unchanged.
    """

    def __init__(self, estimator: Any, X: Rows | RowIndex) -> None:
        self.estimator = estimator
        self.index = X if isinstance(X, RowIndex) else None
        self.X = X.X if isinstance(X, RowIndex) else X
        self.columns = setting(estimator, "columns")

    def restricted(self, rows: Array, codes: Array, origins: Array) -> Self:
        """The same for some rows, with their labels. They are read as all rows would be."""
        part = copy(self)
        part.X, part.columns = take(self.X, rows), self._settled_columns()
        if len(rows) < n_rows(self.X):
            part.index = None
        return part

    def features(self) -> Matrix | None:
        """The rows as numbers that suit a distance, or None if only the estimator can read them."""
        if self.index and self.index.encoder:
            return distance_scale(self.index.encoder, self.index.matrix)(self.index.matrix)
        try:
            if is_table(self.X):
                return ScaledTableEncoder(self.columns).fit_transform(self.X)
            X = check_array(self.X, accept_sparse="csr", dtype=np.float64)
        except ValueError:
            return None
        return normalize(X) if sp.issparse(X) else summarize(X).z_scores()(X)

    def fit(self, target: Target, codes: Array, origins: Array) -> Any:
        """A fitted clone. Each kind of classifier is told in its own way which rows lack labels."""
        model = clone(self.estimator)
        if "columns" in model.get_params():
            model.set_params(columns=clone(self.columns, safe=False))
        if _contains(model, PartlyLabeled):
            return model.fit(self.X, target.labels(codes))
        if _contains(model, _SKLEARN_SEMI_SUPERVISED):
            return model.fit(self.X, codes)
        labeled = np.flatnonzero(target.is_labeled(codes))
        # scikit-learn refuses numbers in an array of objects.
        return model.fit(take(self.X, labeled), np.array(target.labels(codes[labeled]).tolist()))

    def probabilities(self, model: Any, asked: Array) -> Array:
        """Of some rows, from a result of `fit`. A model without any is certain of its classes."""
        target = ClassTarget(model.classes_)
        if not len(asked):
            return np.empty((0, target.n_outputs))
        X = take(self.X, asked)
        if hasattr(model, "predict_proba"):
            return np.nan_to_num(model.predict_proba(X), nan=1 / target.n_outputs)
        return target.certain(target.encode(model.predict(X)))

    def fit_predict(self, sample: FoldedSample[Target], shown: Array, asked: Array) -> Array:
        """Probabilities of the rows `asked`, from a fit on the labels that `shown` marks."""
        codes = sample.target.only(sample.codes, shown)
        return self.probabilities(self.fit(sample.target, codes, sample.origins), asked)

    def out_of_fold(self, sample: FoldedSample[Target], like: Any = None) -> Array:
        """Probabilities of the tested rows, each from a fit without the labels of its fold.

        `like` is the model with all labels, if there is one.
        """
        probabilities = np.zeros((len(sample.codes), sample.target.n_outputs))
        for fold in range(sample.n_folds):
            hidden = np.flatnonzero(sample.folds == fold)
            probabilities[hidden] = self.fit_predict(sample, sample.training(fold), hidden)
        return probabilities[sample.is_tested]

    def is_fitted(self, sample: FoldedSample[ClassTarget]) -> bool:
        """Whether the estimator can serve as the model with all labels."""
        return np.array_equal(getattr(self.estimator, "classes_", []), sample.target.classes)

    def final_probabilities(self, model: Any, sample: FoldedSample[Target]) -> tuple[Array, Array]:
        """Of at least the sample's unlabeled rows, and the numbers of those in the original X."""
        unlabeled = np.flatnonzero(~sample.is_labeled)
        return self.probabilities(model, unlabeled), sample.rows[unlabeled]

    def _settled_columns(self) -> Any:
        """Column types under which a sample of a frame is read as the estimator reads all of it.

        A column that counts the rows, say, is no feature, but a sample does not show that it does.
        """
        encoder = self.index.encoder if self.index else getattr(self.estimator, "encoder_", None)
        if not is_table(self.X) or (encoder is None and n_rows(self.X) <= MAX_UNLABELED):
            return self.columns
        encoder = encoder or TableEncoder(self.columns).fit(self.X)
        found = encoder.kinds_ | dict.fromkeys(encoder.set_aside_, "ignore")
        return found | dict(encoder.columns or {})


class IndexedRefitter(Refitter):
    """For the default classifier, whose fits share one `RowIndex` and answer for all its rows."""

    def restricted(self, rows: Array, codes: Array, origins: Array) -> Self:
        part = super().restricted(rows, codes, origins)
        if self.index is None and is_table(self.X) and not hasattr(self.estimator, "encoder_"):
            checked = without_leaks(part.X, codes, self.estimator.columns, origins)
            part.columns = dict(part.columns or {}) | checked
        if part.index is None:
            part.index = RowIndex(part.X, part.columns, self.estimator.random_state)
        return part

    def fit(self, target: Target, codes: Array, origins: Array) -> Any:
        model = clone(self.estimator)
        return model.fit(self.index or self.X, target.labels(codes), origins=origins)

    def probabilities(self, model: Any, asked: Array) -> Array:
        return model.label_distributions_[asked]

    def out_of_fold(self, sample: FoldedSample[Target], like: Any = None) -> Array:
        y, folds = sample.target.labels(sample.codes), sample.folds[sample.is_labeled]
        # Refits that guessed other class shares than `like` would err in other ways than it does.
        probabilities = self.estimator.cross_fit(
            self.index or self.X, y, folds, origins=sample.origins, like=like
        )
        return probabilities[sample.is_tested[sample.is_labeled]]

    def is_fitted(self, sample: FoldedSample[ClassTarget]) -> bool:
        return super().is_fitted(sample) and _answers_all_rows(self.estimator, sample)

    def final_probabilities(self, model: Any, sample: FoldedSample[Target]) -> tuple[Array, Array]:
        if _answers_all_rows(model, sample):
            return model.label_distributions_, np.arange(sample.n_rows)
        return super().final_probabilities(model, sample)


def refitter_for(estimator: Any, X: Rows | RowIndex) -> Refitter:
    is_default = isinstance(estimator, SemiKernelClassifier)
    return IndexedRefitter(estimator, X) if is_default else Refitter(estimator, X)


def cross_validate(
    estimator: Any, X: Rows | RowIndex, y: Any, origins: Any, groups: Any, random_state: Seed
) -> OutOfFold:
    """The arguments are those of `estimate_accuracy`."""
    target, codes = ClassTarget.parse(y, setting(estimator, "unlabeled", "auto"))
    refitter = refitter_for(estimator, X)
    return predict_out_of_fold(*split(refitter, target, codes, origins, groups, random_state))


def split(
    refitter: Refitter, target: Kind, codes: Array, origins: Any, groups: Any, random_state: Seed
) -> tuple[Refitter, FoldedSample[Kind]]:
    """The labeled rows in folds with a sample of the others, and the refitter for just these."""
    check_consistent_length(refitter.X, codes, origins, groups)
    is_labeled = target.is_labeled(codes)
    if len(np.unique(target.strata(codes[is_labeled]))) < 2:
        raise InputError("There is nothing to evaluate. Label rows in two classes or more.")
    n, unlabeled = len(codes), np.flatnonzero(~is_labeled)
    if refitter.index is None or len(unlabeled) > MAX_INDEXED_UNLABELED:
        unlabeled = sample_rows(unlabeled, MAX_UNLABELED, random_state)
    rows = np.union1d(np.flatnonzero(is_labeled), unlabeled)
    codes = codes[rows]
    origins = _checked_origins(origins, rows, is_labeled[rows])
    groups = None if groups is None else np.asarray(groups, dtype=object)[rows]
    refitter = refitter.restricted(rows, codes, origins)
    features = refitter.features()
    folds, units = assign_folds(features, target, codes, groups, random_state)
    return refitter, FoldedSample(features, rows, n, target, codes, origins, folds, units)


def predict_out_of_fold(refitter: Refitter, sample: FoldedSample[ClassTarget]) -> OutOfFold:
    """Of a result of `split`. The estimator is fitted on all labels too, unless it has been."""
    with step("Testing on held-out labels"):
        model = refitter.estimator
        if not refitter.is_fitted(sample):
            model = refitter.fit(sample.target, sample.codes, sample.origins)
        tested = refitter.out_of_fold(sample, like=model)
    return OutOfFold.of(
        sample,
        tested,
        *refitter.final_probabilities(model, sample),
        class_weight=setting(model, "class_weight"),
        shares=getattr(model, "class_shares_", None),
        known_shares=setting(model, "class_shares"),
    )


def with_audit(origins: Any, audit: Any, y: Any) -> Any:
    """`origins`, with the rows that `audit` lists or masks marked as such."""
    if audit is None or not len(audit):
        return origins
    marked = np.array([Origin.GIVEN.value] * len(y) if origins is None else origins, dtype=object)
    marked[np.asarray(audit)] = Origin.AUDIT.value
    return marked


def setting(estimator: Any, name: str, default: Any = None) -> Any:
    """The parameter `name` of the estimator, or of one inside it."""
    parameters = estimator.get_params(deep=True)
    nested = (value for key, value in parameters.items() if key.endswith(f"__{name}"))
    return parameters.get(name, next(nested, default))


def _checked_origins(origins: Any, rows: Array, is_labeled: Array) -> Array:
    found = np.full(len(rows), Origin.GIVEN.value, dtype=object)
    if origins is not None:
        found[is_labeled] = np.asarray(origins, dtype=object)[rows[is_labeled]]
    if unknown := set(found) - set(Origin):
        raise InputError(f"`origins=` takes {', '.join(Origin)}; got {unknown.pop()!r}.")
    return found


def _answers_all_rows(model: Any, sample: FoldedSample[Target]) -> bool:
    """A default classifier does not, if it was fitted on the sample or loaded from a file."""
    return len(getattr(model, "label_distributions_", [])) == sample.n_rows


def _contains(estimator: Any, kinds: type | tuple[type, ...]) -> bool:
    parts = [estimator, *estimator.get_params(deep=True).values()]
    return any(isinstance(part, kinds) for part in parts)
