"""Which classes get mistaken for which, among the unlabeled rows."""

import numpy as np
import pandas as pd
import scipy.sparse as sp

from semikernel.core.types import Array
from semikernel.evaluation.held_out import Guesses
from semikernel.evaluation.population import Interval, Population

MAX_PAIRS = 20
#: The model's own idea of where a class's missed rows go counts as this many held-out errors.
PRIOR_ERRORS = 2
COLUMNS = ["class", "mistaken_for", "rows", "rows_low", "rows_high", "seen"]


def confusions_of(population: Population, level: float) -> pd.DataFrame:
    """The pairs that cost the most `rows`, of those that were `seen` among the held-out labels."""
    held_out, evidence, recalibration = (
        population.held_out,
        population.evidence,
        population.recalibration,
    )
    classes, tested = held_out.task.classes, evidence.guesses
    if not len(held_out.target):
        return pd.DataFrame(columns=COLUMNS)
    seen = _errors(np.eye(len(classes))[evidence.codes], tested, np.ones(len(tested)))
    foreseen = _errors(
        recalibration.probabilities(tested, evidence.selection), tested, np.ones(len(tested))
    )
    expected = _errors(
        recalibration.probabilities(held_out.target, recalibration.share_shifts.mean(axis=0)),
        held_out.target,
        held_out.target_weights,
    )
    # Each pair's expected rows get a gamma factor, by how often it was seen against foreseen.
    prior = PRIOR_ERRORS * foreseen / foreseen.sum(axis=1, keepdims=True).clip(1e-12) + 1e-3
    shapes, scales = prior + seen, expected / (prior + foreseen)
    n_unlabeled, n_rows = held_out.target_weights.sum(), population.members[0].sum()
    missed = (population.members - population.found) * n_unlabeled / n_rows
    means = shapes * scales
    means *= (missed.mean(axis=0) / means.sum(axis=1).clip(1e-12))[:, None]
    largest = np.argsort(-(means * (seen > 0)), axis=None)[:MAX_PAIRS]
    records = []
    for true, wrong in zip(*np.unravel_index(largest, seen.shape), strict=True):
        if not seen[true, wrong] or means[true, wrong] < 0.5:
            break
        factors = population.random.gamma(shapes[true], scales[true], missed.shape)
        rows = missed[:, true] * factors[:, wrong] / factors.sum(axis=1).clip(1e-300)
        ends = map(round, Interval.of(rows, level))
        records.append((classes[true], classes[wrong], *ends, int(seen[true, wrong])))
    frame = pd.DataFrame(records, columns=COLUMNS)
    return frame.sort_values("rows", ascending=False, kind="stable", ignore_index=True)


def _errors(chances: Array, guesses: Guesses, weights: Array) -> Array:
    """Expected rows by true and predicted class, where the two differ."""
    entries = weights, (guesses.predicted, np.arange(len(guesses)))
    errors = (sp.csr_array(entries, shape=chances.shape[::-1]) @ chances).T
    np.fill_diagonal(errors, 0)
    return errors
