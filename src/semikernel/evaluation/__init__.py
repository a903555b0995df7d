"""How far to trust a model, judged by labels that it was not shown."""

from semikernel.encoding.drift import Drift
from semikernel.evaluation.acceptance import Acceptance
from semikernel.evaluation.accuracy import AccuracyEstimate, estimate_accuracy
from semikernel.evaluation.assessment import Assessment, assess
from semikernel.evaluation.auditor import Auditor
from semikernel.evaluation.audits import AuditDraw
from semikernel.evaluation.baselines import BaselineComparison
from semikernel.evaluation.curves import compare
from semikernel.evaluation.forecast import AuditForecast
from semikernel.evaluation.groups import Group, describe_clusters
from semikernel.evaluation.inference import Interval
from semikernel.evaluation.reasons import Explanation, Reasons
from semikernel.evaluation.suspects import suspect_labels

__all__ = [
    "Acceptance",
    "AccuracyEstimate",
    "Assessment",
    "AuditDraw",
    "AuditForecast",
    "Auditor",
    "BaselineComparison",
    "Drift",
    "Explanation",
    "Group",
    "Interval",
    "Reasons",
    "assess",
    "compare",
    "describe_clusters",
    "estimate_accuracy",
    "suspect_labels",
]
