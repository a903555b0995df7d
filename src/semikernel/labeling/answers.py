"""The columns that `label` adds to each chunk of a table."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from semikernel.core.subsample import spread, within
from semikernel.core.types import Array
from semikernel.evaluation import Acceptance
from semikernel.io.tables import Table
from semikernel.io.tables.output import Added
from semikernel.labeling.log.exports import LabelColumns
from semikernel.labeling.predictions import PredictionColumns


@dataclass(frozen=True)
class Answers:
    """Gives a chunk's columns and their counts, in this process or on a worker.

    The rows in memory stand at `positions`, and have the labels `y`. If they are all rows, `fitted`
    has their probabilities and novelty; if not, `model` is asked. `rejected` has the classes that
    someone has ruled out, by position.
    """

    columns: PredictionColumns
    positions: Array
    y: Array
    is_unreadable: Array
    accepted: Acceptance | None
    rejected: Mapping[int, frozenset[Any]]
    label_columns: LabelColumns | None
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
        self._rule_out(start, probabilities)
        readable = given.copy()
        readable[skipped] = None
        added = columns.of(probabilities, readable, novelty, skipped, is_accepted)
        if (is_kept := skipped & pd.notna(given)).any():  # a label needs no readable image
            predicted, confidence = (f"{columns.target}_{n}" for n in ("predicted", "confidence"))
            added[predicted] = pc.if_else(is_kept, pa.array(given), added[predicted])
            added[confidence] = np.where(is_kept, 1.0, added[confidence])
        if self.label_columns:
            added = self.label_columns.added_to(start, chunk, added)
        return added, columns

    def _rule_out(self, start: int, probabilities: Array) -> None:
        """No row gets a class that someone has said it is not."""
        for position, classes in self.rejected.items():
            is_left = ~np.isin([*map(str, self.columns.classes)], [*map(str, classes)])
            if 0 <= (row := position - start) < len(probabilities) and is_left.any():
                left = (probabilities[row] + np.finfo(float).tiny) * is_left
                probabilities[row] = left / left.sum()

    def _accepted(self, start: int, n: int, frame: Any) -> list[tuple[Array, Array]]:
        if not (accepted := self.accepted):
            return []
        order = np.argsort(accepted.rows)
        span, rows = within(self.positions[accepted.rows[order]], start, n)
        held = rows, accepted.probabilities[order[span]]
        return [held, accepted.outside.accepted(start, frame)] if accepted.outside else [held]
