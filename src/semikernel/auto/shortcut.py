"""Answers that need no search of the graph: those of its own nodes, and of clear rows."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from scipy.special import softmax

from semikernel.auto.rows import EncodedRows
from semikernel.auto.student import MAX_LANDMARKS, Student, best_student
from semikernel.auto.views import View
from semikernel.core.blocks import map_blocks
from semikernel.core.rows import dense
from semikernel.core.storable import Storable
from semikernel.core.types import Array, Matrix

#: Fewer nodes cannot teach a student, and with more classes or columns it saves little time.
MIN_NODES, MAX_CLASSES, MAX_COLUMNS = 2000, 100, 1000

#: Log probabilities from logits and novelty.
Calibration = Callable[[Array, Array], Array]


class Shortcut(Storable, tag="auto.Shortcut"):
    """Looks up the nodes' own values, and asks a student about other rows.

    The student is trained when it is first needed or saved, so a round of labeling does not wait.
    """

    _stored = ("keys_", "values_", "student_")

    def fit(
        self, keys: Array, nodes: Array, values: Array, calibrator: Calibration, offsets: Array
    ) -> Self:
        """`keys` are the nodes' `row_digests`, and `offsets` are added to calibrated logits."""
        self.keys_, first = np.unique(keys, return_index=True)
        self.values_ = values[first].astype(np.float32)
        probabilities = partial(_probabilities, calibrator, offsets)
        self._train = partial(best_student, nodes, values, offsets, probabilities)
        return self

    @cached_property
    def student_(self) -> Student | None:
        with np.errstate(under="ignore"):
            return self._train()

    def __call__(
        self, rows: EncodedRows, view: View, teacher: Callable[[EncodedRows], Array]
    ) -> Array:
        """The logits of the rows, and their novelty in a last column."""
        if (student := self.student_) is None:
            return teacher(rows)

        def answer(block: Matrix) -> Array:
            values, weights = student(view(block))
            keys = row_digests(block)
            nodes = self.keys_.searchsorted(keys).clip(max=len(self.keys_) - 1)
            is_node = self.keys_[nodes] == keys
            values[is_node], weights[is_node] = self.values_[nodes[is_node]], 0
            return np.column_stack([values, weights])

        answers = map_blocks(answer, rows.matrix, width=MAX_LANDMARKS)
        values, weights = answers[:, :-1], answers[:, -1:]
        if len(close := np.flatnonzero(weights)):
            values[close] += weights[close] * (teacher(rows[close]) - values[close])
        return values

    def __getstate__(self) -> dict[str, Any]:
        """Every copy, such as a worker's, gets the same student."""
        return {name: getattr(self, name) for name in self._stored}


def pays(rows: EncodedRows, n_nodes: int, n_classes: int) -> bool:
    """Texts and vectors take longer to encode than to label, and need their own members."""
    groups = rows.encoder.groups_ if rows.encoder else []
    is_plain = all(group.kind in ("numbers", "categories") for group in groups)
    is_narrow = rows.matrix.shape[1] <= MAX_COLUMNS and n_classes <= MAX_CLASSES
    return is_plain and is_narrow and n_nodes >= MIN_NODES


def row_digests(X: Matrix) -> Array:
    """64 bits that tell a row from any other, whatever its type or layout."""
    factors = np.random.PCG64(0).random_raw(X.shape[1]) | np.uint64(1)

    def digests(rows: Matrix) -> Array:
        bits = np.add(dense(rows), 0, dtype=np.float64).view(np.uint64)  # -0.0 becomes 0.0
        bits ^= bits >> np.uint64(32)
        return np.einsum("ij,j->i", bits, factors)

    return map_blocks(digests, X, width=16 * X.shape[1])


def _probabilities(calibrator: Calibration, offsets: Array, values: Array) -> Array:
    return softmax(calibrator(values[:, :-1], values[:, -1].clip(0, 1)) + offsets, axis=1)
