"""One set of out-of-fold predictions, as plain arrays. Every figure is computed from it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from semikernel.core.labels import UNLABELED, Origin
from semikernel.core.types import Array
from semikernel.evaluation.folds import FoldedSample
from semikernel.targets import ClassTarget, Target

#: Fewer tested labels than this give no figure.
MIN_TESTED = 10
#: With fewer unlabeled rows than this, figures are for new rows like the labeled ones.
MIN_POPULATION = 50
#: The unlabeled rows that stand for all: about this many, and of each predicted stratum at least
#: this many, if it has them.
N_REPRESENTATIVES, MIN_STRATUM_ROWS = 3_000, 10


@dataclass(frozen=True)
class Predictions:
    """For each of some rows, the code that a model gives and its distribution."""

    predicted: Array
    distributions: Array

    def __len__(self) -> int:
        return len(self.predicted)


@dataclass(frozen=True)
class OutOfFold:
    """What a model says of each tested row of `sample` when refitted without that row's fold.

    A refit starts from nothing, so a label has no say in the choices that lead to its own answer.
    All probabilities are free of class weights.
    """

    sample: FoldedSample[ClassTarget]
    tested: Predictions
    #: What the model with all labels says of the sample's unlabeled rows.
    unlabeled: Predictions
    #: The same for rows that stand for all unlabeled ones, and how many rows each stands for.
    population: Predictions
    population_weights: Array
    class_weight: Any
    #: The class shares that the probabilities assume; and those that the user gave, or NaN.
    shares: Array
    known_shares: Array

    @classmethod
    def of(
        cls,
        sample: FoldedSample[ClassTarget],
        tested: Array,
        final: Array,
        final_rows: Array,
        *,
        class_weight: Any = None,
        shares: Array | None = None,
        known_shares: Any = None,
    ) -> Self:
        """From probabilities as a model gives them.

        Parameters
        ----------
        tested
            The out-of-fold probabilities of the sample's tested rows.
        final, final_rows
            The probabilities of a model with all labels, and the ascending numbers of their rows.
            These include the sample's unlabeled rows.
        class_weight, known_shares
            By class, as the model was given them.
        shares
            The class shares that the model assumes, if not those of the labels.
        """
        target = sample.target
        shares = _label_shares(sample) if shares is None else shares
        costs = target.costs(class_weight, shares)

        def decoded(weighted: Array) -> Predictions:
            plain = weighted / costs
            return Predictions(target.decode(weighted), plain / plain.sum(axis=1, keepdims=True))

        chosen, weights = _representatives(sample, final, final_rows)
        return cls(
            sample,
            decoded(tested),
            decoded(final[final_rows.searchsorted(sample.rows[~sample.is_labeled])]),
            decoded(final[chosen]),
            weights,
            class_weight,
            shares,
            target.by_class(known_shares, np.nan),
        )

    @classmethod
    def without_model(cls, sample: FoldedSample[ClassTarget]) -> Self:
        """The tested rows alone, always predicted wrongly, to hold other models against."""
        n_classes = sample.target.n_outputs
        tested, nothing = (
            Predictions(np.full(size, UNLABELED), np.zeros((size, n_classes)))
            for size in (sample.is_tested.sum(), 0)
        )
        shares, unknown = _label_shares(sample), np.full(n_classes, np.nan)
        return cls(sample, tested, nothing, nothing, np.zeros(0), None, shares, unknown)

    @property
    def target(self) -> ClassTarget:
        return self.sample.target

    @property
    def label_counts(self) -> Array:
        return self.target.sizes(self.sample.codes)

    @property
    def is_wrong(self) -> Array:
        return self.target.loss(self.tested.predicted, self.codes)

    @property
    def rows(self) -> Array:
        return self.sample.rows[self.sample.is_tested]

    @property
    def codes(self) -> Array:
        return self.sample.codes[self.sample.is_tested]

    @property
    def origins(self) -> Array:
        return self.sample.origins[self.sample.is_tested]

    @property
    def units(self) -> Array:
        return self.sample.units[self.sample.is_tested]

    @property
    def is_class_tested(self) -> Array:
        return self.target.sizes(self.codes) > 0

    @property
    def n_unlabeled(self) -> float:
        return float(self.population_weights.sum())

    @property
    def has_population(self) -> bool:
        """Whether figures are about the unlabeled rows, and not new rows like the labeled ones."""
        return len(self.population) >= MIN_POPULATION

    def among(self, n_rows: int) -> Self:
        """The same for a table of `n_rows` rows, of whose unlabeled ones X has a uniform sample."""
        if n_rows == self.sample.n_rows:
            return self
        growth = 1 + (n_rows - self.sample.n_rows) / self.population_weights.sum()
        return replace(self, population_weights=growth * self.population_weights)

    @cached_property
    def from_audit(self) -> bool:
        return self.has_population and bool(np.sum(self.origins == Origin.AUDIT) >= MIN_TESTED)

    @cached_property
    def is_scored(self) -> Array:
        return self.counts_origin(self.origins)

    def counts_origin(self, origins: Array) -> Array:
        """Audit rows need no assumption on how they were chosen, so they count alone."""
        if not self.has_population:
            return np.ones(len(origins), bool)
        return origins == Origin.AUDIT if self.from_audit else origins != Origin.SEARCHED


def _label_shares(sample: FoldedSample[ClassTarget]) -> Array:
    return sample.target.sizes(sample.codes) / sample.is_labeled.sum()


def _representatives(
    sample: FoldedSample[Target], final: Array, final_rows: Array
) -> tuple[Array, Array]:
    """Places in `final` of some unlabeled rows, and the number of rows that each stands for."""
    labeled_rows = sample.rows[sample.is_labeled]
    unlabeled = np.flatnonzero(~np.isin(final_rows, labeled_rows))
    strata = sample.target.strata(sample.target.decode(final)[unlabeled])
    sizes = np.bincount(strata)
    proportional = np.ceil(sizes * N_REPRESENTATIVES / max(len(strata), 1))
    quotas = proportional.clip(min=MIN_STRATUM_ROWS).clip(max=sizes)
    order = np.random.default_rng(0).permutation(len(strata))
    places = pd.Series(order).groupby(strata[order]).cumcount().to_numpy()
    chosen = order[places < quotas[strata[order]]]
    weights = sizes[strata[chosen]] / quotas[strata[chosen]]
    return unlabeled[chosen], weights * (sample.n_rows - len(labeled_rows)) / max(len(unlabeled), 1)
