"""What a model's probabilities are worth: the true class of a row, given what the model says.

    P(c | row) ∝ p(c)^slope · exp(offset[c] + bonus[c] · [c is the predicted class])

The posterior of these numbers comes from the held-out labels, and holds for unlabeled rows however
much easier or harder they are, as far as the probabilities show it. Fitted on audit rows, it gets
their number of rows and of hits in each class right, so its sums over the unlabeled rows are
prediction-powered estimates (Angelopoulos et al. 2023): the model's, corrected by the audit.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy.sparse as sp
from scipy.special import logit, ndtri, softmax

from semikernel.auto.shares import estimate_shares
from semikernel.core.origins import Origin
from semikernel.core.rows import sample_rows
from semikernel.core.types import Array
from semikernel.evaluation.folds import MIN_TARGET_ROWS
from semikernel.evaluation.held_out import Guesses, HeldOut
from semikernel.evaluation.softmax_posterior import fit_softmax

# The constants down to `FLOOR` were tuned for coverage on the benchmarks' development sets.
#: What a label counts for beside an independent trial: refits share most of their labels, and
#: none of them is the final model.
LABEL_WEIGHT, AUDIT_WEIGHT = 0.6, 0.8
#: Spreads of the normal priors: of the slope around 1, of the bonus that all classes share, and
#: of each class's own bonus and offset.
SLOPE_SPREAD, SHARED_SPREAD, BONUS_SPREAD, OFFSET_SPREAD = 0.35, 1.5, 0.7, 0.7
#: Where unlabeled rows differ from the tested ones, confidence shows only some of it. This is the
#: mean and spread of the rest, in log odds, for each unit by which the confidences differ.
UNSEEN_SHIFT, UNSEEN_SPREAD = 0.1, 0.25
#: The same for the gap between the refits and the model with all labels.
REFIT_SHIFT, REFIT_SPREAD = 0.05, 0.1
#: No model is believed beyond this chance of being wrong.
FLOOR = 2e-3

#: Draws share one of a few slopes, which turns their sums over rows into matrix products.
N_SLOPES, N_DRAWS = 16, 640
#: Tested rows times classes, beyond which a sample of the rows is enough.
MAX_CELLS = 2_000_000


@dataclass(frozen=True)
class Recalibration:
    """Draws from the posterior; all but the slopes have the shape (draws, classes)."""

    slopes: Array
    offsets: Array
    bonuses: Array
    #: More offsets for the unlabeled rows: the log of each class's true share over the assumed one.
    share_shifts: Array
    #: Where the probabilities' mass goes that is not believed.
    background: Array

    def expected_counts(self, guesses: Guesses, weights: Array) -> tuple[Array, Array]:
        """By draw and class: the weight of its rows that get it, and of those that get another."""
        rows, predicted = np.arange(len(guesses)), guesses.predicted
        logs = self._logs(guesses)
        by_class = sp.csr_array((weights, (predicted, rows)), shape=logs.shape[::-1])
        found, missed = np.empty((2, *self.offsets.shape))
        for slope in np.unique(self.slopes):
            draws = self.slopes == slope
            odds = softmax(slope * logs, axis=1)
            factors = np.exp(self.offsets[draws] + self.share_shifts[draws]).T
            own = odds[rows, predicted, None] * (factors * np.exp(self.bonuses[draws]).T)[predicted]
            odds[rows, predicted] = 0
            total = own + odds @ factors
            found[draws] = (by_class @ (own / total)).T
            missed[draws] = (factors * (odds.T @ (weights[:, None] / total))).T
        return found, missed

    def probabilities(self, guesses: Guesses, shifts: Array | float = 0.0) -> Array:
        """The true classes' probabilities under the mean of the draws, with `shifts` as offsets."""
        logits = self.slopes.mean() * self._logs(guesses) + self.offsets.mean(axis=0) + shifts
        logits[np.arange(len(guesses)), guesses.predicted] += self.bonuses.mean(axis=0)[
            guesses.predicted
        ]
        return softmax(logits, axis=1)

    def _logs(self, guesses: Guesses) -> Array:
        return _log_ratios(guesses, self.background)


@dataclass(frozen=True)
class Evidence:
    """The held-out labels that are scored."""

    guesses: Guesses
    codes: Array
    weights: Array
    #: By row and class: the log of how much likelier such a row was to be labeled.
    selection: Array
    #: Whether some may have been picked for their class, so that they cannot tell its share.
    may_be_picked: bool

    @classmethod
    def of(cls, held_out: HeldOut) -> Self:
        scored, n_classes = held_out.is_scored, len(held_out.task.classes)
        guesses, codes = held_out.tested[scored], held_out.codes[scored]
        units = held_out.task.units[held_out.task.is_tested][scored]
        weight = AUDIT_WEIGHT if held_out.from_audit else LABEL_WEIGHT
        weights = np.full(len(codes), weight / design_effect(guesses.predicted == codes, units))
        is_picked = np.isin(held_out.origins[scored], [Origin.GIVEN, Origin.SEARCHED])
        is_picked &= len(held_out.target) >= MIN_TARGET_ROWS
        counts = np.bincount(codes[is_picked], minlength=n_classes) + 0.5
        selection = np.outer(is_picked, np.log(counts / counts.sum() / held_out.shares))
        return cls(guesses, codes, weights, selection, bool(is_picked.any()))


def recalibrate(
    held_out: HeldOut, evidence: Evidence, random: np.random.Generator
) -> Recalibration:
    draws = _posterior(held_out, evidence, random)
    if evidence.may_be_picked:
        shares = held_out.share_draws
        shares = _share_draws(draws, held_out, evidence) if shares is None else shares
        shares = shares[random.integers(len(shares), size=N_DRAWS)]
        draws = replace(draws, share_shifts=np.log(shares.clip(1e-9) / held_out.shares))
    unseen = 0.0
    if len(held_out.target) >= MIN_TARGET_ROWS:
        target = np.average(_sureness(held_out.target), weights=held_out.target_weights)
        unseen = target - _sureness(evidence.guesses).mean()
    spread = np.hypot(UNSEEN_SPREAD * unseen, REFIT_SPREAD)
    shifts = random.normal(UNSEEN_SHIFT * unseen + REFIT_SHIFT, spread, (N_DRAWS, 1))
    return replace(draws, bonuses=draws.bonuses + shifts)


def _posterior(held_out: HeldOut, evidence: Evidence, random: np.random.Generator) -> Recalibration:
    shares, n_classes = held_out.shares, len(held_out.shares)
    used = sample_rows(np.arange(len(evidence.codes)), MAX_CELLS // n_classes)
    guesses, weights = evidence.guesses[used], evidence.weights[used]
    logs = _log_ratios(guesses, shares)
    # The model's doubt about the shares is a prior, where the labels can settle it.
    doubt = np.zeros(n_classes)
    if held_out.share_draws is not None and not evidence.may_be_picked:
        doubt = np.log(held_out.share_draws.clip(1e-9)).var(axis=0)
    own = [np.sqrt(OFFSET_SPREAD**2 + doubt), np.full(n_classes, BONUS_SPREAD)]
    spreads = np.concatenate([*own, [SHARED_SPREAD, SLOPE_SPREAD]])
    logits = logs + np.log(shares) + evidence.selection[used]
    posterior = fit_softmax(logits, _design(guesses, logs), evidence.codes[used], weights, spreads)

    normals = random.standard_normal((N_DRAWS // 2, len(spreads)))
    normals = np.vstack([normals, -normals])
    normals[:, -1] = np.repeat(_normal_quantiles(N_SLOPES), N_DRAWS // N_SLOPES)
    ends = [n_classes, 2 * n_classes, 2 * n_classes + 1]
    offsets, bonuses, shared, slopes = np.split(posterior.draws(normals), ends, axis=1)
    slopes, offsets = 1 + slopes[:, 0].round(6), offsets + np.log(shares)
    return _centered(Recalibration(slopes, offsets, bonuses + shared, 0 * offsets, shares), guesses)


def _share_draws(draws: Recalibration, held_out: HeldOut, evidence: Evidence) -> Array:
    """The default classifier's estimate of the shares, for a model that has none of its own."""
    some = held_out.unlabeled[np.random.default_rng(0).permutation(len(held_out.unlabeled))]
    logits, tested = (
        np.log(draws.probabilities(guesses).clip(1e-12) / held_out.shares)
        for guesses in (some, evidence.guesses)
    )
    return estimate_shares(logits, tested, evidence.codes, held_out.origins, 0).draws


def _log_ratios(guesses: Guesses, background: Array) -> Array:
    """The slope acts on what a row says beyond the shares, so that it leaves those alone."""
    return np.log((1 - FLOOR) * guesses.probabilities / background + FLOOR)


def _design(guesses: Guesses, logs: Array) -> sp.csr_array:
    """A row for each row and class. Columns: offsets, bonuses, the shared bonus, the slope."""
    n, n_classes = logs.shape
    offsets = sp.kron(np.ones((n, 1)), sp.eye_array(n_classes), format="csr")
    is_predicted = (np.arange(n_classes) == guesses.predicted[:, None]).reshape(-1, 1)
    columns = [offsets, offsets.multiply(is_predicted), is_predicted, logs.reshape(-1, 1)]
    return sp.hstack([sp.csr_array(column, dtype=float) for column in columns], format="csr")


def _centered(draws: Recalibration, guesses: Guesses) -> Recalibration:
    """Noise in many classes' numbers lowers the hit rate of all draws. Put the median back."""
    guesses = guesses[sample_rows(np.arange(len(guesses)), 500)]
    rows, weights = np.arange(len(guesses)), np.full(len(guesses), 1 / len(guesses))
    chances = draws.probabilities(guesses)[rows, guesses.predicted].clip(1e-9, 1 - 1e-9)
    drawn = np.median(draws.expected_counts(guesses, weights)[0].sum(axis=1))
    shift = (chances.mean() - drawn) / np.mean(chances * (1 - chances))
    return replace(draws, bonuses=draws.bonuses + np.clip(shift, -1, 1))


def _sureness(guesses: Guesses) -> Array:
    """The log odds of the predicted class."""
    chances = guesses.probabilities[np.arange(len(guesses)), guesses.predicted]
    return logit(chances.clip(FLOOR, 1 - FLOOR))


def design_effect(hits: Array, units: Array) -> float:
    """How many rows are worth one independent test, given that a unit's rows err together."""
    residuals = hits - hits.mean()
    if not residuals.any():
        return len(hits) / len(np.unique(units))
    return max(float(np.sum(np.bincount(units, residuals) ** 2) / np.sum(residuals**2)), 1.0)


def _normal_quantiles(n: int) -> Array:
    quantiles = ndtri((np.arange(n) + 0.5) / n)
    return quantiles / quantiles.std()
