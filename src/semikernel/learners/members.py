"""Fitting and consulting the classifiers that wrappers hold."""

from copy import copy
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline

from semikernel.core.estimators import PartlyLabeled
from semikernel.core.labels import UNLABELED
from semikernel.core.rows import draw_seed, take
from semikernel.core.types import Array, Rows, Seed

#: Turns scores with margins at ±1 into probabilities of 0.02 and 0.98.
TEMPERATURE = 0.5


def seeded_copy(estimator: Any, random_state: Seed) -> Any:
    """An unfitted copy in which every `random_state` that was left at None is seeded."""
    estimator = clone(estimator)
    unset = (name for name, value in estimator.get_params().items() if value is None)
    names = [name for name in unset if name.rpartition("__")[2] == "random_state"]
    return estimator.set_params(**{name: draw_seed(random_state) for name in names})


def fit_labeled(estimator: Any, X: Rows, codes: Array, classes: Array) -> Any:
    """A fitted copy. semikernel's own classifiers get the unlabeled rows too; others don't.

    A logistic regression that is fitted already starts from its weights, which only saves steps.
    """
    if isinstance(estimator, LogisticRegression) and hasattr(estimator, "coef_"):
        warm = copy(estimator).set_params(warm_start=True)
        return _fit_plain(warm, X, codes, classes).set_params(warm_start=estimator.warm_start)
    estimator = last_step = clone(estimator)
    while isinstance(last_step, Pipeline):
        last_step = last_step[-1]
    if isinstance(last_step, PartlyLabeled):
        last_step.set_params(unlabeled=None)  # the wrapper has resolved the marker
        return estimator.fit(X, np.array([*classes.tolist(), None], dtype=object)[codes])
    return _fit_plain(estimator, X, codes, classes)


def _fit_plain(estimator: Any, X: Rows, codes: Array, classes: Array) -> Any:
    labeled = np.flatnonzero(codes != UNLABELED)
    rows = X if len(labeled) == len(codes) else take(X, labeled)
    return estimator.fit(rows, classes[codes[labeled]])


def class_probabilities(estimator: Any, X: Rows) -> Array:
    """`predict_proba`, or else a softmax of `decision_function`, or else 1 at the prediction."""
    if hasattr(estimator, "predict_proba"):
        return estimator.predict_proba(X)
    if not hasattr(estimator, "decision_function"):
        return (estimator.predict(X)[:, None] == estimator.classes_).astype(np.float64)
    scores = estimator.decision_function(X)
    if scores.ndim == 1:
        scores = np.column_stack([-scores, scores])
    with np.errstate(under="ignore"):
        return softmax(scores / TEMPERATURE, axis=1)
