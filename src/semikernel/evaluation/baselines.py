"""Supervised baselines on the model's own features, and whether the model beats them."""

import warnings
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler, normalize
from sklearn.svm import SVC
from sklearn.utils import check_array
from sklearn.utils.class_weight import compute_sample_weight

from semikernel.core.progress import step
from semikernel.core.threads import thread_map
from semikernel.core.types import Array, Matrix, Rows, Seed
from semikernel.encoding import ScaledTableEncoder, is_table
from semikernel.evaluation.held_out import HeldOut
from semikernel.evaluation.task import setting

#: Beyond this many labels the baselines would cost more than the fit.
MAX_LABELS = 5_000
#: Further folds are skipped once this many labels have been tested.
ENOUGH_TESTED = 1_000
Z_90 = 1.645


@dataclass(frozen=True)
class BaselineComparison:
    """The model against the best supervised baseline, on the same held-out labels.

    `verdict` is "helped" or "hurt" if McNemar's test tells them apart at the 90% level. With
    class weights, `metric` says so, and the weights apply to both sides.
    """

    name: str
    metric: str
    model_score: float
    baseline_score: float
    verdict: Literal["helped", "hurt", "unclear"]

    def __str__(self) -> str:
        opening = {
            "helped": "The unlabeled rows helped",
            "hurt": "The unlabeled rows did not help",
            "unclear": "No clear gain or loss from the unlabeled rows",
        }[self.verdict]
        return (
            f"{opening}: held-out {self.metric} is {self.model_score:.0%}, against "
            f"{self.baseline_score:.0%} for the best supervised baseline ({self.name})."
        )


def supervised_baselines(class_weight: Any, random_state: Seed) -> dict[str, Any]:
    """Linear models from stiff to loose, a kernel machine and a forest."""
    shared = {"class_weight": class_weight, "random_state": random_state}
    return {
        "logistic regression, C=1": LogisticRegression(C=1, **shared),
        "logistic regression, C=100": LogisticRegression(C=100, **shared),
        "RBF support vector machine": SVC(C=10, **shared),
        "extra trees": ExtraTreesClassifier(**shared),
    }


def scaled_features(X: Rows, estimator: Any) -> Matrix:
    """The features that `estimator` starts from, with numbers standardized for the baselines."""
    if is_table(X):
        return ScaledTableEncoder(setting(estimator, "columns", None)).fit_transform(X)
    X = check_array(X, accept_sparse="csr", dtype=np.float64)
    return normalize(X) if sp.issparse(X) else StandardScaler().fit_transform(X)


def against_baselines(held_out: HeldOut, random_state: Seed) -> BaselineComparison | None:
    """The best baseline is picked on the very labels that score it, which favors the baselines."""
    task, estimator = held_out.task, held_out.estimator
    if len(held_out.rows) > MAX_LABELS:
        return None
    try:
        features = scaled_features(task.X, estimator)
    except ValueError:  # only the estimator can read these rows, as with a pipeline for texts
        return None
    class_weight = setting(estimator, "class_weight", None)
    labels = task.classes[task.codes]
    n_folds = int(np.ceil(task.n_folds * min(ENOUGH_TESTED / len(held_out.rows), 1)))
    baselines = supervised_baselines(class_weight, random_state)

    def hits_of(baseline: Any) -> Array:
        hits = np.zeros(len(labels), bool)
        for fold in range(n_folds):
            hidden, shown = task.folds == fold, task.is_labeled & (task.folds != fold)
            model = clone(baseline).fit(features[shown], labels[shown])
            hits[hidden] = model.predict(features[hidden]) == labels[hidden]
        return hits[task.is_tested]

    with (
        step("Comparing with supervised baselines"),
        warnings.catch_warnings(action="ignore"),  # about convergence and small classes
    ):
        hits = np.array(list(thread_map(hits_of, list(baselines.values()))))
    scored = task.folds[task.is_tested] < n_folds
    weights = compute_sample_weight(class_weight, labels[task.is_tested][scored])
    weights /= weights.mean()
    ours, theirs = (
        (held_out.predicted == held_out.codes)[scored] * weights,
        hits[:, scored] * weights,
    )
    best = int(theirs.sum(axis=1).argmax())
    metric = "accuracy" if class_weight is None else "class-weighted accuracy"
    scores = float(ours.mean()), float(theirs[best].mean())
    return BaselineComparison(list(baselines)[best], metric, *scores, _verdict(ours - theirs[best]))


def _verdict(gains: Array) -> Literal["helped", "hurt", "unclear"]:
    """McNemar's test with the continuity correction, for weighted rows."""
    if abs(gains.sum()) - np.abs(gains).max() <= Z_90 * np.linalg.norm(gains):
        return "unclear"
    return "helped" if gains.sum() > 0 else "hurt"
