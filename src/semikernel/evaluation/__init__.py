"""How far to trust a model, judged by labels that it was not shown."""

from semikernel.encoding.drift import Drift
from semikernel.evaluation.assessment import Assessment, assess, estimate_accuracy, suspect_labels
from semikernel.evaluation.baselines import BaselineComparison
from semikernel.evaluation.clusters import Group, describe_clusters
from semikernel.evaluation.estimates import AccuracyEstimate
from semikernel.evaluation.explanations import Explanation, Reasons
from semikernel.evaluation.learning_curves import compare
from semikernel.evaluation.prediction_powered import Interval
from semikernel.evaluation.risk_control.acceptance import Acceptance
from semikernel.evaluation.risk_control.auditor import Auditor
from semikernel.evaluation.risk_control.audits import AuditDraw
from semikernel.evaluation.risk_control.forecast import AuditForecast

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
