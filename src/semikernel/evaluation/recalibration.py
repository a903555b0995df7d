"""What a model's probabilities are worth: the true class of a row, given what the model says.

    P(c | row) ∝ p(c)^slope · exp(offset[c]), times exp(bonus[c] + lean · logit p(c)) if predicted

The posterior of these numbers comes from the held-out labels, and holds for unlabeled rows however
much easier or harder they are, as far as the probabilities show it. Fitted on audit rows, it gets
their number of rows and of hits in each class right, so its sums over the unlabeled rows are
prediction-powered estimates (Angelopoulos et al. 2023): the model's, corrected by the audit.
"""

from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp
from scipy.special import logit, ndtri, softmax

from semikernel.auto.shares import estimate_shares
from semikernel.core.rows import sample_rows
from semikernel.core.types import Array
from semikernel.evaluation.evidence import Evidence
from semikernel.evaluation.folds import MIN_TARGET_ROWS
from semikernel.evaluation.held_out import Guesses, HeldOut
from semikernel.evaluation.softmax_posterior import fit_softmax

# The constants down to `FLOOR` were tuned for coverage, on the benchmarks' development sets.
#: The prior's mean and spread of the slope. Most models are a little too sure.
SLOPE, SLOPE_SPREAD = 0.9, 0.25
#: The prior's spreads of each class's offset and bonus, of a bonus for all, and of the lean.
OFFSET_SPREAD, BONUS_SPREAD, SHARED_SPREAD, LEAN_SPREAD = 1.0, 0.9, 1.5, 0.2
#: Where unlabeled rows differ from the tested ones, confidence shows only some of it. This is the
#: mean and spread of the rest, in log odds, for each unit by which the confidences differ.
UNSEEN_SHIFT, UNSEEN_SPREAD = 0.25, 0.22
#: The same for the gap between the refits and the model with all labels.
REFIT_SHIFT, REFIT_SPREAD = 0.05, 0.1
#: Each class has such gaps of its own, in its offset and bonus, of these times the spread.
OFFSET_GAP, BONUS_GAP = 1.2, 2.2
#: No model is believed beyond this chance of being wrong.
FLOOR = 2e-4

#: Draws share one of a few slopes, which turns their sums over rows into matrix products.
N_SLOPES, N_DRAWS = 16, 640
#: Tested rows times classes, beyond which a sample of the rows is enough.
MAX_CELLS = 2_000_000


@dataclass(frozen=True)
class Recalibration:
    """Draws from the posterior; `slopes` and `leans` are the same for all classes."""

    slopes: Array
    leans: Array
    offsets: Array
    bonuses: Array
    #: More offsets for the unlabeled rows: the log of each class's true share over the assumed one.
    share_shifts: Array
    #: Where the probabilities' mass goes that is not believed.
    background: Array
    #: The tested rows' mean log odds, at which the lean adds nothing.
    pivot: float
    #: The spread, in log odds, of what the held-out labels cannot show.
    gap: float = 0.0

    def expected_counts(self, guesses: Guesses, weights: Array) -> tuple[Array, Array]:
        """By draw and class: the weight of its rows that get it, and of those that get another."""
        rows, predicted = np.arange(len(guesses)), guesses.predicted
        logs, sureness = self._logs(guesses), _sureness(guesses) - self.pivot
        by_class = sp.csr_array((weights, (predicted, rows)), shape=logs.shape[::-1])
        found, missed = np.empty((2, *self.offsets.shape))
        for slope in np.unique(self.slopes):
            draws = self.slopes == slope
            odds = softmax(slope * logs, axis=1)
            factors = np.exp(self.offsets[draws] + self.share_shifts[draws]).T
            own = odds[rows, predicted, None] * (factors * np.exp(self.bonuses[draws]).T)[predicted]
            own *= np.exp(np.outer(sureness, self.leans[draws]))
            odds[rows, predicted] = 0
            total = own + odds @ factors
            found[draws] = (by_class @ (own / total)).T
            missed[draws] = (factors * (odds.T @ (weights[:, None] / total))).T
        return found, missed

    def probabilities(self, guesses: Guesses, shifts: Array | float = 0.0) -> Array:
        """The true classes' probabilities under the mean of the draws, with `shifts` as offsets."""
        logits = self.slopes.mean() * self._logs(guesses) + self.offsets.mean(axis=0) + shifts
        lean = self.leans.mean() * (_sureness(guesses) - self.pivot)
        bonus = self.bonuses.mean(axis=0)[guesses.predicted] + lean
        logits[np.arange(len(guesses)), guesses.predicted] += bonus
        return softmax(logits, axis=1)

    def _logs(self, guesses: Guesses) -> Array:
        return _log_ratios(guesses, self.background)


def recalibrate(
    held_out: HeldOut, evidence: Evidence, random: np.random.Generator
) -> Recalibration:
    draws = _posterior(held_out, evidence, random)
    if evidence.may_be_picked:
        shares = held_out.share_draws
        shares = _share_draws(draws, held_out, evidence) if shares is None else shares
        shares = shares[random.integers(len(shares), size=N_DRAWS)]
        draws = replace(draws, share_shifts=np.log(shares.clip(1e-9) / held_out.shares))
    draws = _with_gaps(draws, held_out, evidence, random)
    are_known = evidence.may_be_picked and not np.ptp(draws.share_shifts, axis=0).any()
    return _with_steady_shares(draws, held_out) if are_known else draws


def _with_steady_shares(draws: Recalibration, held_out: HeldOut) -> Recalibration:
    """Shares that the user has given are in no doubt, so all draws are brought close to them."""
    for _ in range(3):
        members = np.add(*draws.expected_counts(held_out.target, held_out.target_weights)) + 1
        assumed = held_out.target_weights @ held_out.target.probabilities + 1
        draws = replace(draws, share_shifts=draws.share_shifts + np.log(assumed / members))
    return draws


def _with_gaps(
    draws: Recalibration, held_out: HeldOut, evidence: Evidence, random: np.random.Generator
) -> Recalibration:
    """Add the doubt that no number of held-out labels removes."""
    unseen = 0.0
    if len(held_out.target) >= MIN_TARGET_ROWS:
        target = np.average(_confidence(held_out.target), weights=held_out.target_weights)
        unseen = logit(target) - logit(_confidence(evidence.guesses).mean())
    spread = np.hypot(UNSEEN_SPREAD * unseen, REFIT_SPREAD)
    shared = random.normal(UNSEEN_SHIFT * unseen + REFIT_SHIFT, spread, (N_DRAWS, 1))
    own = 0.0 if held_out.from_audit else spread  # an audit is like the other rows in every class
    offsets, bonuses = (
        random.normal(0, factor * own, draws.offsets.shape) for factor in (OFFSET_GAP, BONUS_GAP)
    )
    return replace(
        draws, offsets=draws.offsets + offsets, bonuses=draws.bonuses + shared + bonuses, gap=spread
    )


def _posterior(held_out: HeldOut, evidence: Evidence, random: np.random.Generator) -> Recalibration:
    shares, n_classes = held_out.shares, len(held_out.shares)
    used = sample_rows(np.arange(len(evidence.codes)), MAX_CELLS // n_classes)
    guesses, weights = evidence.guesses[used], evidence.weights[used]
    logs, pivot = _log_ratios(guesses, shares), float(_sureness(guesses).mean())
    # The model's doubt about the shares is a prior, where the labels can settle it.
    doubt = np.zeros(n_classes)
    if held_out.share_draws is not None and not evidence.may_be_picked:
        doubt = np.log(held_out.share_draws.clip(1e-9)).var(axis=0)
    own = [np.sqrt(OFFSET_SPREAD**2 + doubt), np.full(n_classes, BONUS_SPREAD)]
    spreads = np.concatenate([*own, [SHARED_SPREAD, LEAN_SPREAD, SLOPE_SPREAD]])
    logits = SLOPE * logs + np.log(shares) + evidence.selection[used]
    posterior = fit_softmax(
        logits, _design(guesses, logs, pivot), evidence.codes[used], weights, spreads
    )

    normals = random.standard_normal((N_DRAWS // 2, len(spreads)))
    normals = np.vstack([normals, -normals])
    normals[:, -1] = np.repeat(_normal_quantiles(N_SLOPES), N_DRAWS // N_SLOPES)
    ends = np.cumsum([n_classes, n_classes, 1, 1])
    offsets, bonuses, shared, leans, slopes = np.split(posterior.draws(normals), ends, axis=1)
    slopes, offsets = SLOPE + slopes[:, 0].round(6), offsets + np.log(shares)
    draws = Recalibration(
        slopes, leans[:, 0], offsets, bonuses + shared, 0 * offsets, shares, pivot
    )
    return _centered(draws, guesses)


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


def _design(guesses: Guesses, logs: Array, pivot: float) -> sp.csr_array:
    """A row for each row and class. Columns: offsets, bonuses, the shared bonus, lean and slope."""
    n, n_classes = logs.shape
    offsets = sp.kron(np.ones((n, 1)), sp.eye_array(n_classes), format="csr")
    is_predicted = (np.arange(n_classes) == guesses.predicted[:, None]).reshape(-1, 1)
    lean = is_predicted * np.repeat(_sureness(guesses) - pivot, n_classes)[:, None]
    columns = [offsets, offsets.multiply(is_predicted), is_predicted, lean, logs.reshape(-1, 1)]
    return sp.hstack([sp.csr_array(column, dtype=float) for column in columns], format="csr")


def _centered(draws: Recalibration, guesses: Guesses) -> Recalibration:
    """Noise in many classes' numbers lowers the hit rate of all draws. Put the median back."""
    guesses = guesses[sample_rows(np.arange(len(guesses)), 500)]
    rows, weights = np.arange(len(guesses)), np.full(len(guesses), 1 / len(guesses))
    chances = draws.probabilities(guesses)[rows, guesses.predicted].clip(1e-9, 1 - 1e-9)
    drawn = np.median(draws.expected_counts(guesses, weights)[0].sum(axis=1))
    shift = (chances.mean() - drawn) / np.mean(chances * (1 - chances))
    return replace(draws, bonuses=draws.bonuses + np.clip(shift, -1, 1))


def _confidence(guesses: Guesses) -> Array:
    return guesses.probabilities[np.arange(len(guesses)), guesses.predicted].clip(FLOOR, 1 - FLOOR)


def _sureness(guesses: Guesses) -> Array:
    return logit(_confidence(guesses))


def _normal_quantiles(n: int) -> Array:
    quantiles = ndtri((np.arange(n) + 0.5) / n)
    return quantiles / quantiles.std()
