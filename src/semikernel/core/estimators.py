"""What estimators that take partly labeled targets have in common."""

import inspect
import warnings
from typing import Any, ClassVar

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import (
    check_consistent_length,
    check_is_fitted,
    indexable,
    validate_data,
)

from semikernel.core.alignment import aligns_labels
from semikernel.core.errors import InputError
from semikernel.core.labels import UNLABELED, LabelEncoder
from semikernel.core.storable import Storable
from semikernel.core.types import Array, Rows


def any_rows(X: Rows) -> Rows:
    """X in a form that `take` can slice. Its content is left for a kernel or a part to check."""
    if X is None or np.isscalar(X):
        raise InputError(f"Expected rows, such as a 2D array; got {X!r}.")
    return list(X) if isinstance(X, tuple) else indexable(X)[0]


def record_columns(estimator: Any, X: Rows) -> Rows:
    """`any_rows` at the start of a fit: also set `n_features_in_` and `feature_names_in_`."""
    return validate_data(estimator, any_rows(X), skip_check_array=True)


class PartlyLabeled(Storable):
    """An estimator with the parameter `unlabeled`, which it resolves once, at the first fit.

    Each public method of a subclass that takes X and y receives them `aligned`.
    """

    _stored: ClassVar[tuple[str, ...]] = ("label_encoder_",)

    unlabeled: Any

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        for name, method in list(vars(cls).items()):
            if inspect.isfunction(method) and not name.startswith("_"):
                setattr(cls, name, aligns_labels(method))

    @property
    def classes_(self) -> Array:
        return self.label_encoder_.classes_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _fit_labels(self, X: Rows, y: Any, *, semi_supervised: bool = True) -> Array:
        """Fit `label_encoder_` and return the codes of `y`, which must hold two classes."""
        encoder = LabelEncoder(self.unlabeled).fit(y)
        codes = encoder.encode(y)
        check_consistent_length(X, codes)
        classes = encoder.classes_.tolist()
        if len(classes) < 2:
            found = f"only one class, {classes[0]!r}" if classes else "no labeled row"
            raise InputError(f"y has {found}. Label at least one row in each of two classes.")
        is_ambiguous = self.unlabeled == "auto" and classes == [-1, 1] and UNLABELED not in codes
        if semi_supervised and is_ambiguous:
            warnings.warn(
                "Found no unlabeled row: y holds only -1 and 1, which are taken as two classes. "
                "Mark unlabeled rows with None or NaN.",
                stacklevel=4,
            )
        if self.unlabeled == "auto" and encoder.marker_ == -1 and _may_be_a_class(codes, classes):
            warnings.warn(
                f"The {np.sum(codes == UNLABELED):,} rows where y is -1 are taken as unlabeled, "
                "so -1 is never predicted. Pass `unlabeled=None` if it is a class, or "
                "`unlabeled=-1` if it is not.",
                stacklevel=4,
            )
        self.label_encoder_ = encoder
        return codes


def _may_be_a_class(codes: Array, classes: list[Any]) -> bool:
    """Whether the rows marked -1 are about as many as those of a class, among numbered classes."""
    n_marked, *sizes = np.bincount(codes - UNLABELED).tolist()
    if n_marked < 2 or isinstance(classes[0], str | bool):
        return False
    return bool(classes[0] < -1 or n_marked < min(sum(sizes), 2 * max(sizes)))


class Classifier(ClassifierMixin, PartlyLabeled):
    """A classifier of partly labeled rows. A subclass provides `fit` and `_class_scores`."""

    def _class_scores(self, X: Rows) -> Array:
        """One column a class; the largest wins."""
        raise NotImplementedError

    def predict(self, X: Rows) -> Array:
        """The most likely class of each row."""
        check_is_fitted(self)
        return self.classes_[self._class_scores(X).argmax(axis=1)]

    def score(self, X: Rows, y: Any, sample_weight: Any = None) -> float:
        """Accuracy on the rows that `y` labels."""
        predicted = np.asarray(self.predict(X))
        codes = self.label_encoder_.encode(y)
        check_consistent_length(predicted, codes, sample_weight)
        labeled = codes != UNLABELED
        if not labeled.any():
            raise InputError("y has no labeled row to score.")
        hits = self.label_encoder_.encode(predicted.tolist()) == codes
        weights = None if sample_weight is None else np.asarray(sample_weight)[labeled]
        return float(np.average(hits[labeled], weights=weights))

    def _transduce(self, scores: Array, codes: Array) -> Array:
        """The class of each training row: its label if it has one, else the best by `scores`."""
        return self.classes_[np.where(codes == UNLABELED, scores.argmax(axis=1), codes)]
