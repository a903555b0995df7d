"""Tables for the estimators that take numbers on one scale."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils.metaestimators import available_if

from semikernel.core.alignment import aligns_labels
from semikernel.core.rows import sample_rows
from semikernel.core.storable import Storable
from semikernel.core.types import Array
from semikernel.encoding.table import TableEncoder

#: Numbers are cut off this many standard deviations from their mean.
_CLIP = 6.0


class ScaledTableEncoder(TableEncoder):
    """A `TableEncoder` whose matrix suits a distance.

    Numbers become z-scores. A text weighs as much as all numbers and categories together.
    """

    _stored = ("center_", "scale_", "limit_")

    def fit(self, X: Any, y: Any = None) -> Self:
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Array:
        matrix = super().fit_transform(X)
        sample = sample_rows(matrix, 20_000).astype(np.float64)
        self.center_, spread = sample.mean(axis=0), sample.std(axis=0)
        self.scale_, self.limit_ = np.ones_like(spread), np.full_like(spread, np.inf)
        n_plain = sum(kind not in ("text", "vector") for kind in self.kinds_.values())
        for group in self.groups_:
            span = slice(group.start, group.stop)
            if group.kind == "numbers":
                varies = np.ptp(sample[:, span], axis=0) > 0
                self.scale_[span], self.limit_[span] = np.where(varies, spread[span], 1), _CLIP
            elif group.kind != "categories":
                self.scale_[span] = max(n_plain, 1) ** -0.5
        return self._scale(matrix)

    def transform(self, X: Any) -> Array:
        return self._scale(super().transform(X))

    def _scale(self, matrix: Array) -> Array:
        matrix -= self.center_
        matrix /= self.scale_
        return np.clip(matrix, -self.limit_, self.limit_, out=matrix)


class TableModel(Storable):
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

    _stored = ("encoder_", "estimator_", "position_")  # the last is for a stream's checkpoint

    def __init__(self, estimator: Any, columns: Mapping[str, Any] | None = None) -> None:
        self.estimator = estimator
        self.columns = columns

    @classmethod
    def from_fitted(cls, encoder: TableEncoder, estimator: Any) -> Self:
        """Join an encoder and an estimator that was fitted on its output."""
        model = cls(clone(estimator), encoder.columns)
        model.encoder_, model.estimator_ = encoder, estimator
        return model

    def __getattr__(self, name: str) -> Any:
        if name.endswith("_") and not name.startswith("_") and "estimator_" in vars(self):
            return getattr(self.estimator_, name)
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    @aligns_labels
    def fit(self, X: Any, y: Any = None, **parameters: Any) -> Self:
        encoder = ScaledTableEncoder(self.columns)
        self.estimator_ = clone(self.estimator).fit(encoder.fit_transform(X), y, **parameters)
        self.encoder_ = encoder
        return self

    @aligns_labels
    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Learn from one more batch. The first batch settles the encoding."""
        if not hasattr(self, "encoder_"):
            self.encoder_ = ScaledTableEncoder(self.columns).fit(X)
            self.estimator_ = clone(self.estimator)
        self.estimator_.partial_fit(self.encoder_.transform(X), y)
        return self

    def predict(self, X: Any) -> Array:
        return self.estimator_.predict(self.encoder_.transform(X))

    @available_if(lambda self: hasattr(self.estimator, "predict_proba"))
    def predict_proba(self, X: Any) -> Array:
        return self.estimator_.predict_proba(self.encoder_.transform(X))

    @aligns_labels
    def score(self, X: Any, y: Any) -> float:
        return self.estimator_.score(self.encoder_.transform(X), y)
