"""The held-out labels that are scored, with what each is worth and how it was chosen."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from semikernel.core.origins import Origin
from semikernel.core.types import Array
from semikernel.evaluation.folds import MIN_TARGET_ROWS
from semikernel.evaluation.held_out import Guesses, HeldOut

#: What a label counts for beside an independent trial: refits share most of their labels, and
#: none of them is the final model. Tuned for coverage on the benchmarks.
LABEL_WEIGHT, AUDIT_WEIGHT = 0.55, 0.8


@dataclass(frozen=True)
class Evidence:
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


def design_effect(hits: Array, units: Array) -> float:
    """How many rows are worth one independent test, given that a unit's rows err together."""
    residuals = hits - hits.mean()
    if not residuals.any():
        return len(hits) / len(np.unique(units))
    return max(float(np.sum(np.bincount(units, residuals) ** 2) / np.sum(residuals**2)), 1.0)
