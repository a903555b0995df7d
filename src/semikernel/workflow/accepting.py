"""The audit that a table's labels hold, ready to vouch for a model's."""

from typing import Any

from sklearn.base import clone

from semikernel.core.excerpts import Excerpt
from semikernel.core.types import Rows
from semikernel.evaluation import Auditor
from semikernel.workflow import arguments
from semikernel.workflow.labels import Labels


def auditor_of(
    estimator: Any, X: Rows, labels: Labels, skipped: Any, excerpt: Excerpt | None
) -> Auditor:
    """`skipped` numbers the rows that cannot be read. `excerpt` places X in its table."""
    return Auditor(
        arguments.with_known_classes(clone(estimator), labels.classes),
        X,
        labels.y,
        audit=labels.audit,
        first_draw=labels.first_draw,
        order=labels.order,
        origins=labels.origins,
        exclude=skipped,
        excerpt=excerpt,
    )
