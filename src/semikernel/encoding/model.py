"""Tables for the estimators that take numbers on one scale."""

from collections.abc import Mapping
from typing import Any, Self

from sklearn.base import clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if

from semikernel.core.alignment import aligns_labels
from semikernel.core.errors import InputError
from semikernel.core.storable import Storable
from semikernel.core.types import Array
from semikernel.encoding.drift import RowProfile
from semikernel.encoding.table import ScaledTableEncoder, TableEncoder


class TableModel(Storable, tag="encoding.TableModel"):
    """Any classifier or clusterer, on the scaled features of a data frame.

    Parameters
    ----------
    estimator
    columns
        Column types, as for `TableEncoder`.

    Attributes
    ----------
    encoder_ : ScaledTableEncoder
    estimator_
        The fitted estimator. Its fitted attributes, such as `classes_`, are this model's too.
    """

    _stored = ("encoder_", "estimator_", "profile_", "position_")  # the last is for a checkpoint

    profile_: RowProfile | None

    def __init__(self, estimator: Any, columns: Mapping[str, Any] | None = None) -> None:
        self.estimator = estimator
        self.columns = columns

    @classmethod
    def from_fitted(
        cls, encoder: TableEncoder, estimator: Any, profile: RowProfile | None = None
    ) -> Self:
        """Join an encoder and an estimator that was fitted on its output."""
        model = cls(clone(estimator), encoder.columns)
        model.encoder_, model.estimator_, model.profile_ = encoder, estimator, profile
        return model

    def __sklearn_tags__(self) -> Tags:
        """Scorers and splitters treat this model as they would its estimator."""
        tags, own = super().__sklearn_tags__(), get_tags(self.estimator)
        tags.estimator_type, tags.classifier_tags = own.estimator_type, own.classifier_tags
        tags.target_tags = own.target_tags
        return tags

    def __getattr__(self, name: str) -> Any:
        if name.endswith("_") and not name.startswith("_") and "estimator_" in vars(self):
            return getattr(self.estimator_, name)
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def _refuse_tuning(self) -> None:
        if any(getattr(kind, "tune", False) for kind in dict(self.columns or {}).values()):
            raise InputError("Only SemiKernelClassifier tunes a column. Leave out `tune=True`.")

    @aligns_labels
    def fit(self, X: Any, y: Any = None, **parameters: Any) -> Self:
        self._refuse_tuning()
        encoder = ScaledTableEncoder(self.columns)
        matrix = encoder.fit_transform(X)
        self.estimator_ = clone(self.estimator).fit(matrix, y, **parameters)
        self.encoder_, self.profile_ = encoder, RowProfile().fit(matrix, encoder, X)
        return self

    @aligns_labels
    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Learn from one more batch. The first batch settles the encoding."""
        if not hasattr(self, "encoder_"):
            self._refuse_tuning()
            self.encoder_ = ScaledTableEncoder(self.columns).partial_fit(X)
            self.estimator_ = clone(self.estimator)
        self.estimator_.partial_fit(self.encoder_.partial_fit_transform(X), y)
        return self

    def predict(self, X: Any) -> Array:
        return self.estimator_.predict(self.encoder_.transform(X))

    @available_if(lambda self: hasattr(self.estimator, "predict_proba"))
    def predict_proba(self, X: Any) -> Array:
        return self.estimator_.predict_proba(self.encoder_.transform(X))

    @available_if(lambda self: hasattr(self.estimator, "decision_function"))
    def decision_function(self, X: Any) -> Array:
        return self.estimator_.decision_function(self.encoder_.transform(X))

    @aligns_labels
    def score(self, X: Any, y: Any) -> float:
        return self.estimator_.score(self.encoder_.transform(X), y)
