"""Supervised baselines on the model's own features, and whether the model beats them."""

import warnings
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

from semikernel.core.progress import step
from semikernel.core.rows import sample_rows
from semikernel.core.threads import thread_map
from semikernel.core.types import Array, Seed
from semikernel.evaluation.held_out import class_costs
from semikernel.evaluation.inference import Answers, Estimate, Inference, Interval, Weighting
from semikernel.evaluation.task import Task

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
    task, class_weight = inference.held_out.task, inference.held_out.class_weight
    if task.is_tested.sum() > MAX_LABELS or task.features is None:
        return None
    baselines = supervised_baselines(class_weight, random_state)
    with (
        step("Comparing with supervised baselines"),
        warnings.catch_warnings(action="ignore"),  # about convergence and small classes
    ):
        answers = list(thread_map(lambda model: answers_of(model, task), list(baselines.values())))
    return best_of(inference, dict(zip(baselines, answers, strict=True)), level)


def best_of(
    inference: Inference, answers: dict[str, tuple[Answers, Answers]], level: float
) -> BaselineComparison:
    held_out, class_weight = inference.held_out, inference.held_out.class_weight

    def gain_over(tested: Answers, unlabeled: Answers) -> Interval:
        def gain(weighting: Weighting) -> Estimate:
            theirs = weighting.score(class_weight, weighting.found_by(tested, unlabeled))
            return weighting.score(class_weight, weighting.found) + -theirs

        return Interval(*inference.intervals(gain, level)[:, 0].clip(-1, 1).tolist())

    shares = inference.shares(level)[0]
    largest = np.argmax(
        shares * class_costs(class_weight, held_out.task.classes, shares.clip(1e-9))
    )
    always = (
        Answers(np.arange(n), np.full(n, largest))
        for n in (len(held_out.tested), len(held_out.unlabeled))
    )
    gains = {name: gain_over(*answered) for name, answered in answers.items()}
    gains[LARGEST_CLASS] = gain_over(*always)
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


def answers_of(baseline: Any, task: Task) -> tuple[Answers, Answers]:
    """What a baseline says of held-out rows, and with all labels of some unlabeled ones."""
    features, labels = task.features, task.classes[task.codes]
    assert features is not None

    def predict(shown: Array, asked: Array) -> Array:
        if not len(asked):
            return asked
        model = clone(baseline).fit(features[shown], labels[shown])
        return np.searchsorted(task.classes, model.predict(features[asked]))

    tested, others = np.flatnonzero(task.is_tested), np.flatnonzero(~task.is_labeled)
    n_folds = int(np.ceil(task.n_folds * min(ENOUGH_TESTED / len(tested), 1)))
    folds = [np.flatnonzero(task.folds[tested] == fold) for fold in range(n_folds)]
    predicted = [
        predict(task.is_labeled & (task.folds != fold), tested[positions])
        for fold, positions in enumerate(folds)
    ]
    asked = sample_rows(np.arange(len(others)), N_ASKED)
    return (
        Answers(np.concatenate(folds), np.concatenate(predicted)),
        Answers(asked, predict(task.is_labeled, others[asked])),
    )
