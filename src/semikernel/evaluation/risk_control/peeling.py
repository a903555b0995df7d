"""A ranking of a model's answers that learns from an audit, and leaves that audit a fair test.

The least sure rows are peeled off, the audit's labels among them train a new model, and that model
ranks the rows that remain by how far it agrees with the first one's answers. Then more are peeled.

The answers never change, so the set of wrong rows is fixed. Which of them is peeled next depends
only on rows that are peeled already, and so the audited ones turn up among them just as in a
ranking that was fixed beforehand. `error_bound` needs no more than that.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from semikernel.core.rows import take
from semikernel.core.subsample import Subsample, uniform_hash
from semikernel.core.types import Array, Rows
from semikernel.targets import ClassTarget, Target

#: The shares of the rows that remain after each peeling. Each takes a fit; more gained nothing.
REMAINING = (0.85, 0.7, 0.55, 0.4)
#: Ties are broken by a hash of their own, since a file's order may follow its classes.
_TIES_SEED, _TIES_WEIGHT = 2**40, 1e-9


class StageModel(NamedTuple):
    """The model of one stage of peeling, and the numbers of its classes among all `n_classes`."""

    model: Any
    known: Array
    n_classes: int

    def widened(self, probabilities: Array) -> Array:
        wide = np.zeros((len(probabilities), self.n_classes))
        wide[:, self.known] = probabilities
        return wide

    def predict(self, rows: Rows) -> Array:
        return self.widened(self.model.predict_proba(rows))


@dataclass(frozen=True)
class PeeledRanking:
    """Gives each row an answer and a key. The lower the key, the surer the answer.

    The first model answers. Each later one takes the rows whose keys are up to its cutoff.
    """

    target: Target
    models: tuple[StageModel, ...]
    cutoffs: tuple[float, ...]

    @classmethod
    def fit(
        cls,
        target: Target,
        refit: Callable[[Array, Array], tuple[StageModel, Array]],
        positions: Array,
        is_answered: Array,
        is_typical: Array,
    ) -> tuple[Self, Array, Array]:
        """The ranking, and the keys and probabilities of the rows at `positions` of a table.

        Parameters
        ----------
        refit
            Takes masks of the audit rows that it may learn from, and of the rows to predict.
        is_answered
            Which rows have a label from the audit.
        is_typical
            Which rows set the cutoffs. They must not have been picked for being audit rows.
        """
        is_kept = np.ones(len(positions), bool)
        model, answers = refit(~is_kept, is_kept)
        predicted = target.decode(answers)
        keys, models, cutoffs = _keys(target, answers, predicted, positions, 0), [model], []
        for remaining in REMAINING if is_typical.any() else ():
            cutoffs.append(float(np.quantile(keys[is_typical], remaining)))
            is_kept = keys <= cutoffs[-1]
            model, second = refit(is_answered & ~is_kept, is_kept)
            stage = len(models)
            keys[is_kept] = _keys(target, second, predicted[is_kept], positions[is_kept], stage)
            models.append(model)
        return cls(target, tuple(models), tuple(cutoffs)), keys, answers

    def rank(self, rows: Rows, positions: Array) -> tuple[Array, Array]:
        """The keys and probabilities of other rows of that table."""
        answers = self.models[0].predict(rows)
        predicted = self.target.decode(answers)
        keys = _keys(self.target, answers, predicted, positions, 0)
        for stage, cutoff in enumerate(self.cutoffs, 1):
            if len(kept := np.flatnonzero(keys <= cutoff)):
                second = self.models[stage].predict(take(rows, kept))
                keys[kept] = _keys(self.target, second, predicted[kept], positions[kept], stage)
        return keys, answers


def _keys(
    target: Target, distributions: Array, predicted: Array, positions: Array, stage: int
) -> Array:
    """Each answer's uncertainty, lowered so that a later stage comes before all earlier ones."""
    uncertainty = 1 - target.confidence(distributions, predicted)
    return uncertainty + _TIES_WEIGHT * uniform_hash(positions, _TIES_SEED) - 2 * stage


@dataclass(frozen=True)
class RowsBeyondMemory:
    """The rows of a large table that X lacks and `is_open` marks, ranked chunk by chunk.

    Those with keys below `cutoff` are accepted.
    """

    ranking: PeeledRanking
    is_open: Array
    cutoff: float = np.inf

    def accepted(self, start: int, rows: Rows) -> tuple[Array, Array]:
        """Which rows of a chunk are accepted, and their probabilities."""
        keys, probabilities = self._rank(start, rows)
        accepted = np.flatnonzero(keys < self.cutoff)
        return accepted, probabilities[accepted]

    def counts(self, target: ClassTarget, subsample: Subsample, cutoffs: Array) -> Array:
        """`counts_below` for all of these rows, in one pass."""
        return np.asarray(sum(subsample.source.map_chunks(partial(self._counts, target, cutoffs))))

    def wrapped(self, wrap: Callable[[Any], Any]) -> Self:
        """The same for chunks in another form, which `wrap` of a model can read."""
        models = tuple(stage._replace(model=wrap(stage.model)) for stage in self.ranking.models)
        return replace(self, ranking=replace(self.ranking, models=models))

    def _counts(self, target: ClassTarget, cutoffs: Array, start: int, rows: Rows) -> Array:
        return counts_below(target, cutoffs, *self._rank(start, rows))

    def _rank(self, start: int, rows: Rows) -> tuple[Array, Array]:
        positions = np.arange(start, start + len(rows))
        keys, probabilities = self.ranking.rank(rows, positions)
        return np.where(self.is_open[positions], keys, np.inf), probabilities


def counts_below(target: ClassTarget, cutoffs: Array, keys: Array, probabilities: Array) -> Array:
    """For each of the ascending cutoffs, the rows of each class whose keys are below it."""
    counts = np.zeros((len(cutoffs) + 1, target.n_outputs), int)
    np.add.at(counts, (cutoffs.searchsorted(keys, "right"), target.decode(probabilities)), 1)
    return counts[:-1].cumsum(axis=0)
