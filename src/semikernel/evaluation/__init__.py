"""How far to trust a model, judged by labels that it was not shown."""

from semikernel.evaluation.accuracy import AccuracyEstimate, estimate_accuracy
from semikernel.evaluation.assessment import Assessment, assess
from semikernel.evaluation.baselines import BaselineComparison
from semikernel.evaluation.curves import compare
from semikernel.evaluation.suspects import suspect_labels

__all__ = [
    "AccuracyEstimate",
    "Assessment",
    "BaselineComparison",
    "assess",
    "compare",
    "estimate_accuracy",
    "suspect_labels",
]
