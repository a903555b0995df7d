"""Tables for the estimators that take numbers on one scale."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if

from semikernel.core.alignment import aligns_labels
from semikernel.core.blocks import block_slices
from semikernel.core.errors import InputError
from semikernel.core.scaling import MAX_Z, Scale, summarize
from semikernel.core.storable import Storable
from semikernel.core.threads import thread_map
from semikernel.core.types import Array
from semikernel.encoding.profile import RowProfile
from semikernel.encoding.table import TableEncoder


class ScaledTableEncoder(TableEncoder, tag="encoding.ScaledTableEncoder"):
    """A `TableEncoder` whose matrix suits a distance.

    Numbers become z-scores. A text weighs as much as all numbers and categories together.
    """

    _stored = ("scale_",)

    def fit(self, X: Any, y: Any = None) -> Self:
        self._fit_scale(self._encode(self._fit(X)), MAX_Z)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Array:
        matrix = self._encode(self._fit(X))
        self._fit_scale(matrix, MAX_Z)
        return self._scaled(matrix)

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        if hasattr(self, "scale_"):
            return super().partial_fit(X)
        self._fit_scale(self._encode(self._fit(X, is_stream=True)), np.inf)  # a stream may drift
        return self

    def _matrix(self, X: Any, parsed: Any = None) -> Array:
        return self._scaled(super()._matrix(X, parsed))

    def _fit_scale(self, matrix: Array, limit: float) -> None:
        self.scale_ = distance_scale(self, matrix, limit)

    def _scaled(self, matrix: Array) -> Array:
        """In place, since the matrix may fill much of the memory."""

        def scale(span: slice) -> None:
            matrix[span] = self.scale_(matrix[span])

        list(thread_map(scale, block_slices(len(matrix), 8 * matrix.shape[1])))
        return matrix


def distance_scale(encoder: TableEncoder, matrix: Array, limit: float = MAX_Z) -> Scale:
    """What `ScaledTableEncoder` does to the `matrix` of a plain `encoder`."""
    scale = summarize(matrix).z_scores()
    scale.limit = limits = np.full(matrix.shape[1], np.inf)
    is_number = np.zeros(matrix.shape[1], bool)
    n_plain = sum(kind not in ("text", "vector") for kind in encoder.kinds_.values())
    for group in encoder.groups_:
        span = slice(group.start, group.stop)
        if group.kind == "numbers":
            is_number[span], limits[span] = True, limit
        elif group.kind == "categories" or encoder.kinds_[group.name] in ("number", "category"):
            scale.knee[span] = 1
        else:
            scale.knee[span] = max(n_plain, 1) ** -0.5
    scale.fences = scale.fences and scale.fences.among(np.flatnonzero(is_number))
    return scale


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
