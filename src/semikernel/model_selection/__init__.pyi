from .folds import LabeledKFold
from .scoring import labeled_scorer

__all__ = ["LabeledKFold", "labeled_scorer"]
