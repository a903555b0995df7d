"""Scores on the labeled rows only."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_consistent_length, indexable

from semikernel.core.errors import InputError
from semikernel.core.labels import IndicatorEncoder, LabelEncoder, is_indicator
from semikernel.core.rows import take
from semikernel.core.types import Rows

Scorer = Callable[[Any, Rows, Any], float]


def labeled_scorer(scoring: str | Scorer = "accuracy") -> Scorer:
    """Make a scikit-learn scorer skip unlabeled rows, with any splitter and any classifier.

    Rows count as unlabeled just as they did when the classifier was fitted.

    Parameters
    ----------
    scoring
        The name of a scorer, such as "balanced_accuracy", or a scorer.
    """
    return partial(_score_labeled, get_scorer(scoring))


def _score_labeled(scorer: Scorer, estimator: Any, X: Rows, y: Any) -> float:
    encoder_type = IndicatorEncoder if is_indicator(y) else LabelEncoder
    encoder = encoder_type(_marker(estimator)).fit(y)
    is_labeled = encoder.is_labeled(y)
    check_consistent_length(X, is_labeled)
    if not is_labeled.any():
        raise InputError("y has no labeled row to score. Split with LabeledKFold.")
    rows = np.flatnonzero(is_labeled)
    return scorer(estimator, take(indexable(X)[0], rows), encoder.classes_[encoder.encode(y)[rows]])


def _marker(estimator: Any) -> Any:
    if isinstance(estimator, Pipeline):
        return _marker(estimator[-1])
    if hasattr(estimator, "best_estimator_"):
        return _marker(estimator.best_estimator_)
    if hasattr(estimator, "label_encoder_"):
        return estimator.label_encoder_.marker_
    return None if -1 in np.ravel(getattr(estimator, "classes_", ())).tolist() else -1
