"""Given labels that the other labels contradict.

A labeler names the true class, but with some chance errs and names another. Held-out
probabilities have learned that noise too, so the true class's are sharper:

    P(true class c | row) ∝ exp(offset[c] + slope · held-out logit(row, c))

The offsets, the slope and the noise rate are fitted to the labels. Bayes' rule then gives each
label's chance to be wrong, which allows for how rare its class is and how well the model does.
"""

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import expit, logit, softmax

from semikernel.core.labels import one_hot
from semikernel.core.types import Array
from semikernel.evaluation.out_of_fold import OutOfFold

#: Looking at a right label again costs less than keeping a wrong one. From this chance on, about
#: half of the listed labels are wrong in benchmarks/suspects.py.
MIN_CHANCE = 0.15
#: Until refits agree with so many labels of a class, they cannot tell its rows from label errors.
MIN_CONFIRMED = 3
#: The prior's center for the noise rate, and its spread in log odds. It is vague, and high,
#: since labels can rule a high rate out but seldom show one.
RATE, RATE_SPREAD = 0.15, 2
#: Even well-known test sets have about so many (Northcutt et al. 2021). Without a floor, the fit
#: explains a few blatant errors away as the model's overconfidence.
MIN_RATE = 0.03


def label_issues(out_of_fold: OutOfFold, every_label: bool = False) -> pd.DataFrame:
    """The frame that `suspect_labels` describes."""
    target, codes = out_of_fold.target, out_of_fold.codes
    probabilities = out_of_fold.tested.distributions
    likely = target.decode(probabilities)  # without class weights
    chances = error_probabilities(probabilities, codes) if len(codes) else np.zeros(0)
    is_contradicted = target.loss(likely, codes)
    n_confirmed = np.bincount(codes, ~is_contradicted)[codes]
    is_suspect = is_contradicted & (chances > MIN_CHANCE) & (n_confirmed >= MIN_CONFIRMED)
    order = np.argsort(-chances, kind="stable")
    order = order if every_label else order[is_suspect[order]]
    columns = {
        "row": out_of_fold.rows[order],
        "label": target.classes[codes[order]],
        "likely": target.classes[likely[order]],
        "confidence": target.confidence(probabilities[order]),
    }
    return pd.DataFrame(columns)


def error_probabilities(probabilities: Array, codes: Array) -> Array:
    """For each label, the chance that it is wrong, given its row's held-out `probabilities`."""
    n_classes = probabilities.shape[1]
    is_given = one_hot(codes, n_classes) > 0
    base = np.log(probabilities.mean(axis=0) + 1e-6)
    logits = np.log(probabilities + 1e-6) - base
    spreads = np.append(np.ones(n_classes + 1), RATE_SPREAD)

    def true_classes(parameters: Array) -> tuple[Array, Array, float]:
        """Their chances before the label is seen, and jointly with it; and the noise rate."""
        *offsets, log_slope, log_odds = parameters
        before = softmax(base + offsets + np.exp(log_slope) * logits, axis=1)
        rate = expit(logit(RATE) + log_odds)
        return before, before * np.where(is_given, 1 - rate, rate / (n_classes - 1)), rate

    def loss(parameters: Array) -> tuple[float, Array]:
        before, joint, rate = true_classes(parameters)
        after = joint / (likelihoods := joint.sum(axis=1, keepdims=True))
        of_slope = np.exp(parameters[-2]) * np.vdot(after - before, logits)
        gradient = np.append(
            (after - before).sum(0), [of_slope, np.sum(1 - after[is_given] - rate)]
        )
        pull = parameters / spreads**2
        return pull @ parameters / 2 - np.log(likelihoods).sum(), pull - gradient

    with np.errstate(under="ignore"):
        bounds = [(-5, 5)] * (n_classes + 1) + [(logit(MIN_RATE) - logit(RATE), 5)]
        fit = minimize(loss, np.zeros(n_classes + 2), jac=True, bounds=bounds, tol=1e-6)
        joint = true_classes(fit.x)[1]
        return 1 - joint[is_given] / joint.sum(axis=1)
