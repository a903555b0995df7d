"""Which classes get mistaken for which, among the unlabeled rows."""

import numpy as np
import pandas as pd

from semikernel.evaluation.inference import Inference

MAX_PAIRS = 20
COLUMNS = ["class", "mistaken_for", "rows", "rows_low", "rows_high", "seen"]


def confusions_of(inference: Inference, level: float) -> pd.DataFrame:
    """The pairs that cost the most `rows`, of those that were `seen` among the held-out labels."""
    held_out, classes = inference.held_out, inference.held_out.task.classes
    pairs = np.column_stack([held_out.codes, held_out.tested.predicted])[held_out.is_scored]
    pairs, seen = np.unique(pairs[pairs[:, 0] != pairs[:, 1]], axis=0, return_counts=True)
    if not len(pairs) or not held_out.n_unlabeled:
        return pd.DataFrame(columns=COLUMNS)
    commonest = np.argsort(-seen, kind="stable")[:MAX_PAIRS]
    true, named = pairs[commonest].T
    shares = inference.intervals(lambda weighting: weighting.confused(true, named), level)
    rows = (shares.clip(0, 1) * held_out.n_unlabeled).round().astype(int)
    columns = classes[true], classes[named], *rows, seen[commonest]
    frame = pd.DataFrame(dict(zip(COLUMNS, columns, strict=True))).query("rows > 0")
    return frame.sort_values("rows", ascending=False, kind="stable", ignore_index=True)
