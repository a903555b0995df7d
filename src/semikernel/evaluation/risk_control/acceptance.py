"""What an audit vouches for, and how that is put to a user."""

from dataclasses import dataclass, field
from decimal import ROUND_CEILING, Context
from typing import Any

import numpy as np

from semikernel.core.types import Array
from semikernel.evaluation.risk_control.peeling import RowsBeyondMemory

#: If one class has this share of the accepted rows, the bound says next to nothing of the others.
NEARLY_ALL = 0.95


@dataclass(frozen=True)
class Acceptance:
    """Labels of which, at confidence `level`, at most a share `max_error` are wrong.

    Attributes
    ----------
    rows, labels : ndarray
        The accepted rows, surest first, and their classes.
    probabilities : ndarray
        The tested model's probabilities of all classes, for `rows`.
    counts : dict
        The number of accepted rows of each class.
    share : float
        Their share of the unlabeled rows.
    lowest_error : float or None
        The lowest `max_error` at which this audit accepts any row. Asking for it is safe.
    share_at_lowest : float
        The share that is then accepted.
    n_audited : int
        The audit rows that show it.
    n_more : int
        How many more audit rows the next analysis takes; 0 if there is nothing to gain from one.
    n_waiting : int
        How many of those have been drawn already.
    n_unused : int
        Labels that came after the analysis, so that the tested model has not seen them.
    n_lost : int
        Audit rows that can no longer be found, and count as errors.
    n_uncovered : int
        Unlabeled rows that the audit was not drawn from. None of them is accepted.
    outside : RowsBeyondMemory or None
        The accepted rows of a large table that X does not hold.
    """

    max_error: float
    level: float
    rows: Array = field(repr=False)
    labels: Array = field(repr=False)
    probabilities: Array = field(repr=False)
    counts: dict[Any, int]
    share: float = 0.0
    lowest_error: float | None = None
    share_at_lowest: float = 0.0
    n_audited: int = 0
    n_more: int = 0
    n_waiting: int = 0
    n_unused: int = 0
    n_lost: int = 0
    n_uncovered: int = 0
    outside: RowsBeyondMemory | None = field(default=None, repr=False)

    @property
    def n_accepted(self) -> int:
        return sum(self.counts.values())

    def __str__(self) -> str:
        return " ".join(self.sentences())

    def sentences(self) -> list[str]:
        """The result, and then whatever else a reader must know of it."""
        found = [self._headline()]
        if self.lowest_error not in (None, self.max_error):
            found.append(
                f"The lowest error that this audit can vouch for is {percent(self.lowest_error)}, "
                f"on {self.share_at_lowest:.0%} of the unlabeled rows."
            )
        largest = max(self.counts, key=self.counts.__getitem__, default=None)
        if self.n_accepted and self.counts[largest] >= NEARLY_ALL * self.n_accepted:
            how_many = "All" if self.counts[largest] == self.n_accepted else "Nearly all"
            found.append(
                f"{how_many} accepted rows are labeled {largest!r}. The bound is for them as a "
                "whole, so their errors may be many of the rows of a small class."
            )
        if self.n_lost:
            found.append(f"Missing audit rows count as errors: {self.n_lost:,} of them.")
        if self.n_uncovered:
            found.append(
                f"The audit was not drawn from {self.n_uncovered:,} of the rows, so none of those "
                "is accepted until a new audit covers them."
            )
        return found

    def _headline(self) -> str:
        bound = percent(self.max_error)
        if self.n_accepted:
            return (
                f"Accepted {self.n_accepted:,} unlabeled rows ({self.share:.0%}). At "
                f"{percent(self.level)} confidence at most {bound} of them are wrong, by "
                f"{self.n_audited:,} audit rows."
            )
        cause = (
            f"{self.n_audited:,} audit rows cannot" if self.n_audited else "too few audit rows to"
        )
        return f"No row is accepted: {cause} bound the error at {bound}."

    def advice(self) -> str | None:
        """What would let more rows be accepted."""
        if not self.n_more:
            return None
        more = f"{self.n_more:,} more audit rows"
        if self.n_waiting:
            more += f" ({self.n_waiting:,} are drawn and wait for a label)"
        if not self.n_audited or self.n_uncovered:
            return f"It takes {more}."
        if self.n_unused:
            return f"{self.n_unused:,} labels came after the audit. They count after {more}."
        return f"To accept more, label more suggested rows, and then {more}."

    def to_dict(self) -> dict[str, Any]:
        """Plain values, ready for JSON. `rows` is their number."""
        scalars = {name: value for name, value in vars(self).items() if np.isscalar(value)}
        counts = {str(label): n for label, n in self.counts.items()}
        rest = {"lowest_error": self.lowest_error, "counts": counts}
        return {"rows": self.n_accepted} | scalars | rest


def percent(share: Any) -> str:
    return f"{100 * share:g}%"


def rounded_up(error: float) -> float:
    """To two digits, so that a user can type it and the bound still holds."""
    return float(Context(prec=2, rounding=ROUND_CEILING).create_decimal(str(error)))
