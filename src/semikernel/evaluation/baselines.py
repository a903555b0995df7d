"""Supervised baselines on the model's own features, and whether the model beats them."""

import warnings
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

from semikernel.core.progress import step
from semikernel.core.rows import sample_rows
from semikernel.core.threads import thread_map
from semikernel.core.types import Array, Seed
from semikernel.evaluation.cross_validation import Refitter, refitter_for
from semikernel.evaluation.folds import FoldedSample
from semikernel.evaluation.prediction_powered import (
    BaselinePredictions,
    Estimate,
    Inference,
    Interval,
    Weighting,
)
from semikernel.targets import Target

#: Beyond this many labels the baselines would cost more than the fit.
MAX_LABELS = 5_000
#: Further folds are skipped once this many labels have been tested.
ENOUGH_TESTED = 1_000
#: Unlabeled rows on which another model is compared with ours.
N_ASKED = 1_000
LARGEST_CLASS = "always the largest class"


@dataclass(frozen=True)
class BaselineComparison:
    """The model against the best baseline, on the unlabeled rows.

    `verdict` is "helped" or "hurt" if the interval of the `gain` lies on one side of 0. With
    class weights, `metric` says so, and the weights apply to both sides.
    """

    name: str
    metric: str
    model_score: float
    baseline_score: float
    verdict: Literal["helped", "hurt", "unclear"]
    gain: Interval

    def __str__(self) -> str:
        best = f"best baseline ({self.name})"
        if self.verdict == "unclear":
            low, high = map(_points, self.gain[1:])
            return (
                f"No clear gain or loss against the {best}: {self.metric} is between "
                f"{low} points lower and {high} points higher."
            )
        low, high = map(_points, sorted(self.gain[1:], key=abs))
        lead = f"about {_points(self.gain.value)} points"
        if low != high:
            lead += f" ({low} to {high})"
        if self.verdict == "helped":
            return f"The unlabeled rows helped: {self.metric} is {lead} above that of the {best}."
        return f"The {best} does better, by {lead} of {self.metric}."


def _points(gain: float) -> str:
    """The size of a gain or loss in percentage points. A small one must not read as none."""
    points = 100 * abs(gain)
    return f"{points:.0f}" if points >= 2 else f"{points:.1f}"


def supervised_baselines(class_weight: Any, random_state: Seed) -> dict[str, Any]:
    """Linear models from stiff to loose, a kernel machine and a forest."""
    shared = {"class_weight": class_weight, "random_state": random_state}
    return {
        "logistic regression, C=1": LogisticRegression(C=1, **shared),
        "logistic regression, C=100": LogisticRegression(C=100, **shared),
        "RBF support vector machine": SVC(C=10, **shared),
        "extra trees": ExtraTreesClassifier(**shared),
    }


def against_baselines(
    inference: Inference, level: float, random_state: Seed
) -> BaselineComparison | None:
    """The best baseline is picked on the very labels that score it, which favors the baselines."""
    sample, class_weight = inference.out_of_fold.sample, inference.out_of_fold.class_weight
    if sample.is_tested.sum() > MAX_LABELS or sample.features is None:
        return None
    baselines = supervised_baselines(class_weight, random_state)
    refitters = [refitter_for(baseline, sample.features) for baseline in baselines.values()]
    with (
        step("Comparing with supervised baselines"),
        warnings.catch_warnings(action="ignore"),  # about convergence and small classes
    ):
        found = list(thread_map(lambda refitter: _predictions(refitter, sample), refitters))
    return _against_best(inference, dict(zip(baselines, found, strict=True)), level)


def _against_best(
    inference: Inference, baselines: dict[str, BaselinePredictions], level: float
) -> BaselineComparison:
    out_of_fold, class_weight = inference.out_of_fold, inference.out_of_fold.class_weight

    def gain_over(baseline: BaselinePredictions) -> Interval:
        def gain(weighting: Weighting) -> Estimate:
            theirs = weighting.score(class_weight, weighting.found_by(baseline))
            return weighting.score(class_weight, weighting.found) - theirs

        return Interval(*inference.intervals(gain, level)[:, 0].clip(-1, 1).tolist())

    shares = inference.shares(level)[0]
    costs = out_of_fold.target.costs(class_weight, shares.clip(1e-9))
    largest = np.argmax(shares * costs)
    tested, unlabeled = np.arange(len(out_of_fold.tested)), np.arange(len(out_of_fold.unlabeled))
    constant = BaselinePredictions(
        tested, np.full_like(tested, largest), unlabeled, np.full_like(unlabeled, largest)
    )
    gains = {name: gain_over(baseline) for name, baseline in baselines.items()}
    gains[LARGEST_CLASS] = gain_over(constant)
    name, gain = min(gains.items(), key=lambda item: item[1].value)
    score = inference.interval(lambda weighting: weighting.score(class_weight), level).value
    return BaselineComparison(
        name,
        "accuracy" if class_weight is None else "class-weighted accuracy",
        score,
        float(np.clip(score - gain.value, 0, 1)),
        "helped" if gain.low > 0 else "hurt" if gain.high < 0 else "unclear",
        gain,
    )


def _predictions(baseline: Refitter, sample: FoldedSample[Target]) -> BaselinePredictions:
    """What a baseline says of held-out rows, and with all labels of some unlabeled ones."""
    folds, none = sample.folds[sample.is_tested], np.arange(0)
    n_folds = int(np.ceil(sample.n_folds * min(ENOUGH_TESTED / len(folds), 1)))
    fits = [(sample.training(fold), np.flatnonzero(folds == fold), none) for fold in range(n_folds)]
    if len(asked := asked_rows(sample)):
        fits.append((sample.is_labeled, none, asked))
    return predict_in_fits(baseline, sample, fits)


def asked_rows(sample: FoldedSample[Target]) -> Array:
    """Positions among the unlabeled rows, on which another model is compared with ours."""
    return sample_rows(np.arange(np.sum(~sample.is_labeled)), N_ASKED)


def predict_in_fits(
    method: Refitter, sample: FoldedSample[Target], fits: list[tuple[Array, Array, Array]]
) -> BaselinePredictions:
    """Each fit has a mask of the labels that it is shown, and the positions of what it answers:
    first among the tested rows, and then among the unlabeled ones."""
    tested, others = np.flatnonzero(sample.is_tested), np.flatnonzero(~sample.is_labeled)
    found = []
    for shown, hidden, asked in fits:
        rows = np.concatenate([tested[hidden], others[asked]])
        predicted = sample.target.decode(method.fit_predict(sample, shown, rows))
        found.append((hidden, predicted[: len(hidden)], asked, predicted[len(hidden) :]))
    return BaselinePredictions(*map(np.concatenate, zip(*found, strict=True)))
