"""Partly labeled rows, cut into folds, on which any classifier can be fitted with fewer labels."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.semi_supervised import LabelPropagation, LabelSpreading, SelfTrainingClassifier
from sklearn.utils.validation import check_consistent_length

from semikernel.core.errors import InputError
from semikernel.core.estimators import PartlyLabeled
from semikernel.core.labels import UNLABELED, LabelEncoder, one_hot
from semikernel.core.rows import n_rows, sample_rows, take
from semikernel.core.types import Array, Rows, Seed
from semikernel.encoding import TableEncoder, is_table
from semikernel.model_selection import LabeledKFold

#: Refits see at most this many unlabeled rows, so that their cost does not grow with the file.
MAX_UNLABELED = 5_000
#: The fold of a row that is never held out: it has no label, or its class has no other.
KEPT = -1

_SKLEARN_SEMI_SUPERVISED = (LabelPropagation, LabelSpreading, SelfTrainingClassifier)


@dataclass(frozen=True)
class Task:
    """The labeled rows and a sample of the others. `rows` are their numbers in the original X."""

    X: Rows
    rows: Array
    codes: Array
    classes: Array
    folds: Array

    @classmethod
    def of(cls, X: Rows, y: Any, unlabeled: Any, random_state: Seed) -> Self:
        encoder = LabelEncoder(unlabeled).fit(y)
        codes = encoder.encode(y)
        check_consistent_length(X, codes)
        if len(encoder.classes_) < 2:
            raise InputError("There is nothing to evaluate. Label rows in two classes or more.")
        others = sample_rows(np.flatnonzero(codes == UNLABELED), MAX_UNLABELED, random_state)
        rows = np.union1d(np.flatnonzero(codes != UNLABELED), others)
        folds = _folds(codes[rows], random_state)
        return cls(take(X, rows), rows, codes[rows], encoder.classes_, folds)

    @property
    def is_labeled(self) -> Array:
        return self.codes != UNLABELED

    @property
    def is_tested(self) -> Array:
        return self.folds != KEPT

    @property
    def n_folds(self) -> int:
        return int(self.folds.max()) + 1

    def labels(self, shown: Array) -> Array:
        """The labels where `shown` is true, and `None` elsewhere."""
        return np.array([*self.classes.tolist(), None], object)[np.where(shown, self.codes, -1)]

    def probabilities(self, estimator: Any, shown: Array, X_asked: Rows) -> Array:
        """Class probabilities of a clone of `estimator` that is shown only some of the labels."""
        model = clone(estimator)
        if _contains(model, PartlyLabeled):
            model.fit(self.X, self.labels(shown))
        elif _contains(model, _SKLEARN_SEMI_SUPERVISED):
            model.fit(self.X, np.where(shown, self.codes, UNLABELED))
            return np.nan_to_num(model.predict_proba(X_asked), nan=1 / len(self.classes))
        else:
            model.fit(take(self.X, np.flatnonzero(shown)), self.classes[self.codes[shown]])
        return class_probabilities(model, X_asked)


def class_probabilities(model: Any, X: Rows) -> Array:
    """A model that has no probabilities is certain of its prediction."""
    if hasattr(model, "predict_proba"):
        return model.predict_proba(X)
    return one_hot(np.searchsorted(model.classes_, model.predict(X)), len(model.classes_))


def with_settled_columns(estimator: Any, X: Rows) -> Any:
    """A clone that reads a sample of a frame as `estimator` reads all of it.

    A column that counts the rows, say, is no feature, but a sample does not show that it does.
    """
    fresh, encoder = clone(estimator), getattr(estimator, "encoder_", None)
    if not is_table(X) or "columns" not in fresh.get_params() or n_rows(X) <= MAX_UNLABELED:
        return fresh
    encoder = encoder or TableEncoder(fresh.columns).fit(X)
    found = encoder.kinds_ | dict.fromkeys(encoder.set_aside_, "ignore")
    return fresh.set_params(columns=found | dict(fresh.columns or {}))


def setting(estimator: Any, name: str, default: Any) -> Any:
    """The parameter `name` of the estimator, or of one inside it."""
    parameters = estimator.get_params(deep=True)
    nested = (value for key, value in parameters.items() if key.endswith(f"__{name}"))
    return parameters.get(name, next(nested, default))


def _folds(codes: Array, random_state: Seed) -> Array:
    counts = np.bincount(codes[codes != UNLABELED])
    n_tested = int(counts[counts > 1].sum())
    # The more labels there are, the more a refit costs and the less it misses those held out.
    n_folds = min(n_tested, 5) if n_tested <= 1_000 else 3 if n_tested <= 5_000 else 2
    folds = np.full(len(codes), KEPT)
    if n_folds:
        splitter = LabeledKFold(n_folds, unlabeled=UNLABELED, random_state=random_state)
        for fold, (_, hidden) in enumerate(splitter.split(codes, codes)):
            folds[hidden] = fold
    return folds


def _contains(estimator: Any, kinds: type | tuple[type, ...]) -> bool:
    parts = [estimator, *estimator.get_params(deep=True).values()]
    return any(isinstance(part, kinds) for part in parts)
