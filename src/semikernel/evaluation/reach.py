"""Whether the labeled rows can speak for the others at all."""

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.stats import mannwhitneyu

from semikernel.core.rows import sample_rows
from semikernel.core.types import Array, Matrix
from semikernel.evaluation.folds import MIN_TARGET_ROWS, N_PROBES
from semikernel.evaluation.task import Task
from semikernel.graph.neighbors import NeighborIndex

#: A row is out of reach if it is farther from the labels than this share of held-out rows are.
REACH = 0.95
#: The share of rows out of reach that is too much: anywhere, and for labels from one stretch.
MAX_BEYOND, MAX_BEYOND_STRETCH = 0.5, 0.25
#: Labels are from one stretch if 90% of them lie within this share of the rows.
STRETCH = 0.4
#: The chance that labels drawn at random are refused by one of the tests.
FALSE_ALARM = 1e-3


def why_out_of_reach(task: Task) -> str | None:
    """A sentence, if many unlabeled rows are unlike anything that the model was tested on."""
    others = sample_rows(np.flatnonzero(~task.is_labeled), N_PROBES)
    if task.features is None or len(others) < MIN_TARGET_ROWS:
        return None
    first, last = np.quantile(task.rows[task.is_labeled], [0.05, 0.95])
    is_stretch = last - first < STRETCH * task.n_rows
    beyond = _share_far_away(task, task.features, others)
    if is_stretch and not sp.issparse(task.features):
        beyond = max(beyond, _share_out_of_range(task, task.features, others))
    if beyond <= (MAX_BEYOND_STRETCH if is_stretch else MAX_BEYOND):
        return None
    where = "The labels come from one stretch of the rows, and " if is_stretch else "About "
    return f"{where}{beyond:.0%} of the unlabeled rows are unlike any labeled one."


def _share_far_away(task: Task, features: Matrix, others: Array) -> float:
    """Held-out and unlabeled rows are measured against the same labeled ones, fold by fold."""
    tested = sample_rows(np.flatnonzero(task.is_tested), N_PROBES)
    asked = np.concatenate([tested, others])
    folds = np.concatenate([task.folds[tested], np.arange(len(others)) % task.n_folds])
    distances, nearest_class = np.zeros(len(asked)), np.zeros(len(asked), int)
    for fold in np.unique(folds):
        shown = sample_rows(np.flatnonzero(task.is_labeled & (task.folds != fold)), 4 * N_PROBES)
        squared, found = (
            NeighborIndex().fit(features[shown]).query(features[asked[folds == fold]], 1)
        )
        distances[folds == fold] = squared[:, 0]
        nearest_class[folds == fold] = task.codes[shown[found[:, 0]]]
    near, far = np.split(distances, [len(tested)])
    if not mannwhitneyu(far, near, alternative="greater").pvalue < FALSE_ALARM:
        return 0.0
    # A scattered class may have few of the labels and most of the rows.
    by_class = pd.Series(near).groupby(task.codes[tested]).quantile(REACH)
    reach = np.fmax(np.quantile(near, REACH), by_class.reindex(nearest_class[len(tested) :]))
    return float(np.mean(far > reach.to_numpy()))


def _share_out_of_range(task: Task, features: Array, others: Array) -> float:
    """The largest share of rows beyond the labeled ones in one column, as in a sorted one."""
    labeled, asked = features[task.is_labeled], features[others]
    shares = np.concatenate(
        [(asked < labeled.min(axis=0)).mean(axis=0), (asked > labeled.max(axis=0)).mean(axis=0)]
    )
    n_units = len(np.unique(task.units[task.is_labeled]))
    chance = len(shares) * (1 - shares.max()) ** n_units
    return float(shares.max()) if chance < FALSE_ALARM else 0.0
