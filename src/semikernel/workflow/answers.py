"""The columns that `label` adds to each chunk of a table."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from semikernel.core.excerpts import spread, within
from semikernel.core.types import Array
from semikernel.evaluation import Acceptance
from semikernel.io.tables import Table
from semikernel.io.tables.output import Added
from semikernel.workflow.predictions import PredictionColumns


@dataclass(frozen=True)
class Answers:
    """Gives a chunk's columns and their counts, in this process or on a worker.

    The rows in memory stand at `positions`, and have the labels `y`. If they are all rows, `fitted`
    has their probabilities and novelty; if not, `model` is asked.
    """

    columns: PredictionColumns
    positions: Array
    y: Array
    is_unreadable: Array
    accepted: Acceptance | None
    fitted: tuple[Array, Array | None] | None = None
    model: Any = None

    def __call__(self, start: int, chunk: Table) -> tuple[Added, PredictionColumns]:
        n, columns = len(chunk), self.columns.blank()
        frame = None if self.fitted else chunk.features()
        if self.fitted:
            probabilities, novelty = (a if a is None else a[start : start + n] for a in self.fitted)
        else:
            probabilities = self.model.predict_proba(frame)
            novelty = self.model.novelty(frame) if columns.novelty else None
        probabilities, is_accepted = np.array(probabilities, float), np.zeros(n, bool)
        # The guarantee is for the answers of the model that the audit tested.
        for rows, tested in self._accepted(start, n, frame):
            probabilities[rows], is_accepted[rows] = tested, True
        given = spread(self.y, self.positions, start, n, None)
        skipped = spread(self.is_unreadable, self.positions, start, n, False)
        return columns.of(probabilities, given, novelty, skipped, is_accepted), columns

    def _accepted(self, start: int, n: int, frame: Any) -> list[tuple[Array, Array]]:
        if not (accepted := self.accepted):
            return []
        order = np.argsort(accepted.rows)
        span, rows = within(self.positions[accepted.rows[order]], start, n)
        held = rows, accepted.probabilities[order[span]]
        return [held, accepted.outside.accepted(start, frame)] if accepted.outside else [held]
