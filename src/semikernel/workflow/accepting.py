"""The audit that a table's labels hold, ready to vouch for a model's."""

from typing import Any

import numpy as np
from sklearn.base import clone

from semikernel.core.types import Rows
from semikernel.evaluation import Auditor
from semikernel.workflow import arguments
from semikernel.workflow.dataset import Dataset
from semikernel.workflow.labels import Labels


def auditor_of(estimator: Any, X: Rows, labels: Labels, data: Dataset | None) -> Auditor:
    return Auditor(
        arguments.with_known_classes(clone(estimator), labels.classes),
        X,
        labels.y,
        audit=labels.audit,
        first_draw=labels.first_draw,
        order=labels.order,
        origins=labels.origins,
        exclude=() if data is None else np.flatnonzero(data.is_unreadable),
    )
