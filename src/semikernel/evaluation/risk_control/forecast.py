"""What an audit will probably yield, from simulated audits of the model as it is now.

A row is taken to be wrong with the chance floor + (1 − floor) · expit(logit(uncertainty) + offset).
The offset and the floor, which stands for confident errors, are drawn from their posterior given
held-out labels. The guarantee rests on none of this.
"""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from scipy.special import expit, logit, softmax

from semikernel.core.types import Array
from semikernel.evaluation.prediction_powered import Interval
from semikernel.evaluation.risk_control.acceptance import percent, rounded_up
from semikernel.evaluation.risk_control.audits import InterimAnalysis
from semikernel.evaluation.risk_control.error_bound import error_bounds
from semikernel.targets import Target

#: The priors' means and deviations: of the offset, and of the floor's logit.
OFFSET, FLOOR = (0.0, 1.0), (-5.5, 1.0)
#: Peeling moves errors toward the bottom, as if their chances were raised to a power in this range
#: and kept their sum. This and the floor were set on ten sets of the few-label suite.
SHARPENING = (1.0, 3.0)
N_PRIOR_DRAWS, N_SIMULATIONS = 4000, 1000
NO_MODEL_YET = (
    "An audit tests a model, so label some rows of at least two classes first. Otherwise its "
    "labels go into training, and you need another audit."
)


@dataclass(frozen=True)
class AuditForecast:
    """How many rows an audit takes, and the share of the unlabeled rows that it will accept.

    Attributes
    ----------
    n_more : int
        The audit rows that are still to be labeled.
    share, low, high : float
        The median share, and a range that holds it 8 times in 10.
    chance_of_none : float
        The chance that no row is accepted.
    lowest_error : float or None
        The median of the lowest error that it will vouch for.
    warning : str or None
        Why the audit should wait, and what to do first.
    """

    max_error: float
    level: float
    n_more: int
    share: float = 0.0
    low: float = 0.0
    high: float = 0.0
    chance_of_none: float = 1.0
    lowest_error: float | None = None
    warning: str | None = None

    def __str__(self) -> str:
        share = Interval(self.share, self.low, self.high).in_percent(unit=" of the unlabeled rows")
        return self.warning or (
            f"With {self.n_more:,} more audit rows, expect about {share} to be accepted at an "
            f"error of at most {percent(self.max_error)}."
        )

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def simulate(
    target: Target,
    tested: Array,
    codes: Array,
    unlabeled: Array,
    analysis: InterimAnalysis,
    n_rows: int,
    max_error: float,
) -> dict[str, Any]:
    """The fields of a forecast, for an audit that is drawn from `n_rows` like the `unlabeled` ones.

    `tested` are the out-of-fold distributions of rows whose labels are `codes`.
    """
    random = np.random.default_rng(0)
    is_wrong = target.loss(target.decode(tested), codes) > 0
    offsets, floors = _posterior(1 - target.confidence(tested), is_wrong, random)
    uncertainties = np.sort(1 - target.confidence(unlabeled))
    bounds = error_bounds(n_rows, analysis.size, analysis.risk)
    shares, lowest = np.empty((2, N_SIMULATIONS))
    for trial, (offset, floor) in enumerate(zip(offsets, floors, strict=True)):
        depths = np.sort(random.random(analysis.size))
        chances = _chances(uncertainties[(depths * len(uncertainties)).astype(int)], offset)
        sharper = chances ** random.uniform(*SHARPENING)
        chances = floor + (1 - floor) * sharper * chances.sum() / sharper.sum()
        depths = np.append(depths[random.random(analysis.size) < chances], 1)
        found = np.arange(len(depths))
        errors = (bounds[found] - found) / (depths * (n_rows - analysis.size))
        shares[trial], lowest[trial] = depths[errors <= max_error].max(initial=0), errors.min()
    low, median, high = np.quantile(shares, [0.1, 0.5, 0.9]).tolist()
    lowest_error = rounded_up(min(float(np.median(lowest)), 1))
    warning = (
        f"This audit will probably accept no row at {percent(max_error)}, and vouch for no error "
        f"below about {percent(lowest_error)}. Label more suggested rows first, or draw a larger "
        "audit."
    )
    return {
        "share": median,
        "low": low,
        "high": high,
        "chance_of_none": float(np.mean(shares == 0)),
        "lowest_error": lowest_error,
        "warning": warning if median == 0 else None,
    }


def _posterior(uncertainties: Array, is_wrong: Array, random: np.random.Generator) -> Array:
    """Offsets and floors, by resampling draws from their priors."""
    draws = np.column_stack([random.normal(*prior, N_PRIOR_DRAWS) for prior in (OFFSET, FLOOR)])
    draws[:, 1] = expit(draws[:, 1])
    chances = (floor + (1 - floor) * _chances(uncertainties, offset) for offset, floor in draws)
    fits = [np.log(np.where(is_wrong, chance, 1 - chance)).sum() for chance in chances]
    return random.choice(draws, N_SIMULATIONS, p=softmax(fits)).T


def _chances(uncertainties: Array, offset: float) -> Array:
    return expit(logit(uncertainties.clip(1e-6, 0.999)) + offset)
