"""Cross-validation and scoring when most rows have no label."""

from semikernel.model_selection.folds import LabeledKFold
from semikernel.model_selection.scoring import labeled_scorer

__all__ = ["LabeledKFold", "labeled_scorer"]
