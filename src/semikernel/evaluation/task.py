"""Partly labeled rows, cut into folds, on which any classifier can be fitted with fewer labels."""

from dataclasses import dataclass
from typing import Any, Self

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
from semikernel.core.labels import UNLABELED, LabelEncoder, one_hot
from semikernel.core.origins import Origin
from semikernel.core.rows import n_rows, sample_rows, take
from semikernel.core.scaling import summarize
from semikernel.core.types import Array, Matrix, Rows, Seed
from semikernel.encoding import ScaledTableEncoder, TableEncoder, is_table
from semikernel.encoding.leaks import without_leaks
from semikernel.encoding.model import distance_scale
from semikernel.evaluation.folds import KEPT, deal_folds, tied_units

#: Refits see at most this many unlabeled rows, so that their cost does not grow with the file.
MAX_UNLABELED = 5_000
#: A `RowIndex` with up to this many is used whole, which is cheaper than indexing a sample.
MAX_INDEXED_UNLABELED = 7_500

_SKLEARN_SEMI_SUPERVISED = (LabelPropagation, LabelSpreading, SelfTrainingClassifier)


@dataclass(frozen=True)
class Task:
    """The labeled rows and a sample of the others. Each array has an entry for each of them."""

    X: Rows
    #: X for the default classifier, if that is to be fitted.
    index: RowIndex | None
    #: X as numbers that suit a distance, or None if only the estimator can read it.
    features: Matrix | None
    #: Their numbers in the original X, which has `n_rows` rows.
    rows: Array
    n_rows: int
    codes: Array
    classes: Array
    origins: Array
    folds: Array
    #: Labeled rows that are no independent tests of a model have the same number here.
    units: Array

    @classmethod
    def of(
        cls,
        estimator: Any,
        X: Rows,
        y: Any,
        origins: Any,
        groups: Any,
        random_state: Seed,
        is_indexed: bool = True,
    ) -> Self:
        """X may be a `RowIndex`. Labels and columns are read as `estimator` reads them."""
        index, X = (X, X.X) if isinstance(X, RowIndex) else (None, X)
        encoder = LabelEncoder(setting(estimator, "unlabeled", "auto")).fit(y)
        codes = encoder.encode(y)
        check_consistent_length(X, codes, origins, groups)
        if len(encoder.classes_) < 2:
            raise InputError("There is nothing to evaluate. Label rows in two classes or more.")
        n, others = len(codes), np.flatnonzero(codes == UNLABELED)
        if index is None or len(others) > MAX_INDEXED_UNLABELED:
            others = sample_rows(others, MAX_UNLABELED, random_state)
        rows = np.union1d(np.flatnonzero(codes != UNLABELED), others)
        columns = settled_columns(estimator, X, index)
        is_default = isinstance(estimator, SemiKernelClassifier)
        if is_default and index is None and is_table(X) and not hasattr(estimator, "encoder_"):
            found = without_leaks(X, codes, estimator.columns, origins)
            columns = dict(columns or {}) | found
        X, codes = take(X, rows), codes[rows]
        if len(rows) < n or index is None:
            index = (
                RowIndex(X, columns, estimator.random_state) if is_default and is_indexed else None
            )
        features = _scaled_features(X, columns, index)
        groups = None if groups is None else np.asarray(groups, dtype=object)[rows]
        is_labeled = codes != UNLABELED
        folds, units = np.full((2, len(rows)), KEPT)
        units[is_labeled] = tied_units(features, codes, groups, random_state)
        folds[is_labeled] = deal_folds(codes[is_labeled], units[is_labeled], random_state)
        origins = _origins(origins, rows, is_labeled)
        return cls(X, index, features, rows, n, codes, encoder.classes_, origins, folds, units)

    @property
    def is_labeled(self) -> Array:
        return self.codes != UNLABELED

    @property
    def is_tested(self) -> Array:
        return self.folds != KEPT

    @property
    def n_folds(self) -> int:
        return int(self.folds.max()) + 1

    @property
    def label_counts(self) -> Array:
        return np.bincount(self.codes[self.is_labeled], minlength=len(self.classes))

    def fit(self, estimator: Any, shown: Array) -> Any:
        """A clone of `estimator` that has seen the labels where `shown` is true."""
        rows = self.index if self.index and isinstance(estimator, SemiKernelClassifier) else self.X
        return fit_on_some(estimator, rows, self.codes, self.classes, shown, self.origins)

    def probabilities(self, estimator: Any, shown: Array, asked: Array) -> Array:
        """Class probabilities of the rows `asked`, from a fit on the labels `shown`."""
        return fitted_probabilities(self.fit(estimator, shown), self.X, asked)


def with_audit(origins: Any, audit: Any, y: Any) -> Any:
    """`origins`, with the rows that `audit` lists or masks marked as such."""
    if audit is None or not len(audit):
        return origins
    marked = np.array([Origin.GIVEN.value] * len(y) if origins is None else origins, dtype=object)
    marked[np.asarray(audit)] = Origin.AUDIT.value
    return marked


def some_labels(codes: Array, classes: Array, shown: Array) -> Array:
    """The labels where `shown` is true, and `None` elsewhere."""
    return np.array([*classes.tolist(), None], object)[np.where(shown, codes, -1)]


def fit_on_some(
    estimator: Any, X: Rows, codes: Array, classes: Array, shown: Array, origins: Any
) -> Any:
    """Fit a clone of any classifier, with the labels not `shown` marked in its own way."""
    model = clone(estimator)
    if isinstance(model, SemiKernelClassifier):
        return model.fit(X, some_labels(codes, classes, shown), origins=origins)
    X = X.X if isinstance(X, RowIndex) else X
    if _contains(model, PartlyLabeled):
        return model.fit(X, some_labels(codes, classes, shown))
    if _contains(model, _SKLEARN_SEMI_SUPERVISED):
        return model.fit(X, np.where(shown, codes, UNLABELED))
    return model.fit(take(X, np.flatnonzero(shown)), classes[codes[shown]])


def fitted_probabilities(model: Any, X: Rows, asked: Array) -> Array:
    """Class probabilities of some rows of the X that `model` was fitted on.

    A model that has no probabilities is certain of its prediction.
    """
    if isinstance(model, SemiKernelClassifier):
        return model.label_distributions_[asked]
    n_classes, X = len(model.classes_), take(X.X if isinstance(X, RowIndex) else X, asked)
    if not len(asked):
        return np.empty((0, n_classes))
    if hasattr(model, "predict_proba"):
        return np.nan_to_num(model.predict_proba(X), nan=1 / n_classes)
    return one_hot(np.searchsorted(model.classes_, model.predict(X)), n_classes)


def settled_columns(estimator: Any, X: Rows, index: RowIndex | None = None) -> Any:
    """Column types under which a sample of a frame is read as `estimator` reads all of it.

    A column that counts the rows, say, is no feature, but a sample does not show that it does.
    """
    columns = setting(estimator, "columns", None)
    encoder = index.encoder if index else getattr(estimator, "encoder_", None)
    if not is_table(X) or (encoder is None and n_rows(X) <= MAX_UNLABELED):
        return columns
    encoder = encoder or TableEncoder(columns).fit(X)
    found = encoder.kinds_ | dict.fromkeys(encoder.set_aside_, "ignore")
    return found | dict(encoder.columns or {})


def with_settled_columns(estimator: Any, X: Rows) -> Any:
    """A clone for refits on a sample of X. The default classifier gets a `RowIndex` instead."""
    fresh = clone(estimator)
    if isinstance(fresh, SemiKernelClassifier) or "columns" not in fresh.get_params():
        return fresh
    index, X = (X, X.X) if isinstance(X, RowIndex) else (None, X)
    return fresh.set_params(columns=settled_columns(estimator, X, index))


def setting(estimator: Any, name: str, default: Any) -> Any:
    """The parameter `name` of the estimator, or of one inside it."""
    parameters = estimator.get_params(deep=True)
    nested = (value for key, value in parameters.items() if key.endswith(f"__{name}"))
    return parameters.get(name, next(nested, default))


def _scaled_features(X: Rows, columns: Any, index: RowIndex | None) -> Matrix | None:
    if index and index.encoder:
        return distance_scale(index.encoder, index.matrix)(index.matrix)
    try:
        if is_table(X):
            return ScaledTableEncoder(columns).fit_transform(X)
        X = check_array(X, accept_sparse="csr", dtype=np.float64)
    except ValueError:
        return None
    return normalize(X) if sp.issparse(X) else summarize(X).z_scores()(X)


def _origins(origins: Any, rows: Array, is_labeled: Array) -> Array:
    found = np.full(len(rows), Origin.GIVEN.value, dtype=object)
    if origins is not None:
        found[is_labeled] = np.asarray(origins, dtype=object)[rows[is_labeled]]
    if unknown := set(found) - set(Origin):
        raise InputError(f"`origins=` takes {', '.join(Origin)}; got {unknown.pop()!r}.")
    return found


def _contains(estimator: Any, kinds: type | tuple[type, ...]) -> bool:
    parts = [estimator, *estimator.get_params(deep=True).values()]
    return any(isinstance(part, kinds) for part in parts)
