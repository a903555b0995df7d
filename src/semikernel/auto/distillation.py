"""Distillation: a cheap student of a fitted model answers the rows that are clearly of one class.

Its teacher, the full model, has to search the graph for each row, and keeps only the close calls.
"""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from scipy.special import softmax

from semikernel.auto.calibration.calibrator import LogitCalibrator
from semikernel.auto.index import EncodedRows, RowIndex
from semikernel.auto.index.views import View
from semikernel.core.blocks import map_blocks
from semikernel.core.linalg import squared_norms
from semikernel.core.rows import dense
from semikernel.core.storable import Storable
from semikernel.core.types import Array, Matrix
from semikernel.features.nystrom import NystromRidge
from semikernel.kernels import RBF

#: Fewer nodes cannot teach a student, and with more classes or columns it saves little time.
MIN_NODES, MAX_CLASSES, MAX_COLUMNS = 2000, 100, 1000
TRAINING_ROWS, MAX_LANDMARKS, ROWS_PER_LANDMARK = 8000, 500, 8
#: So many rows of each class are landmarks, however rare it is.
LANDMARKS_PER_CLASS = 3
#: Views have a total variance of 1. The wide kernel suits many columns, the narrow one few.
GAMMAS, RIDGE, JITTER = (1.5, 6.0), 0.01, 0.001
#: What the student may cost, by the teacher's own probabilities: in accuracy, in the mean recall of
#: the classes, and as the mean Kullback–Leibler divergence.
MAX_LOSS, MAX_BALANCED_LOSS, MAX_DIVERGENCE = 0.002, 0.004, 0.015
#: The teacher keeps at least this share of the rows, and with over that share no time is saved.
MIN_CLOSE_CALLS, MAX_CLOSE_CALLS = 0.02, 0.7
#: From the threshold of clarity to this multiple of it, the teacher fades out. So no answer jumps.
FADE = 1.1


class DistilledModel(Storable, tag="auto.Student"):
    """Gaussian kernel ridge regression, on landmarks, of a teacher's logits and novelty.

    It also learns how closely it follows the teacher, which falls to 0 away from the fitted rows.
    A row's clarity is that, times the lead of its best class, with `offsets` added to the logits.

    Attributes
    ----------
    threshold_ : float
        The least clarity at which it may answer.
    share_left_ : float
        The share of the fitted rows that it leaves to the teacher.
    """

    _stored = ("exponents_", "coefficients_", "mean_", "threshold_")

    def __init__(self, gamma: float, offsets: Array) -> None:
        self.gamma = gamma
        self.offsets = offsets

    def fit(self, rows: Array, values: Array, probabilities: Callable[[Array], Array]) -> Self:
        """`rows` are in random order, and `probabilities` makes those of some `values`."""
        taught = probabilities(values)
        order = _every_class_first(taught.argmax(axis=1))[:TRAINING_ROWS]
        self._regress(rows[order], values[order])
        answers = map_blocks(self._answers, rows, width=MAX_LANDMARKS)
        clarity = self._clarity(answers)
        order = np.argsort(-clarity, kind="stable")
        n_safe = _n_safe(taught[order], probabilities(answers[order, :-1]))
        self.share_left_ = max(1 - n_safe / len(rows), MIN_CLOSE_CALLS)
        self.threshold_ = float(max(np.quantile(clarity, self.share_left_), 1e-6))
        return self

    def __call__(self, rows: Array) -> tuple[Array, Array]:
        """Its values for the rows, and the weight from 0 to 1 that the teacher's should have."""
        answers = self._answers(rows)
        weights = (FADE - self._clarity(answers) / self.threshold_) / (FADE - 1)
        return answers[:, :-1], weights.clip(0, 1)

    def _regress(self, rows: Array, values: Array) -> None:
        landmarks = rows[: min(MAX_LANDMARKS, len(rows) // ROWS_PER_LANDMARK)]
        self.exponents_ = self.gamma * np.vstack(
            [2 * landmarks.T, -squared_norms(landmarks), -np.ones(len(landmarks))], dtype="f"
        )
        kernel, basis = RBF(self.gamma), self._similarities(rows).astype(np.float64)
        regression = NystromRidge(kernel, kernel.embed(landmarks), RIDGE, JITTER).with_rows(basis)
        mean = values.mean(axis=0)
        of_values = regression.solve(basis.T @ (values - mean))
        misses = np.linalg.norm(basis @ of_values + mean - values, axis=1)
        closeness = 1 / (1 + misses / (misses.mean() + 1e-9))
        of_closeness = regression.solve(basis.T @ closeness)
        self.mean_ = np.append(mean, 0)
        # In the order that a model file has, since the order decides how float32 products round.
        self.coefficients_ = np.column_stack([of_values, of_closeness]).astype(np.float32, "C")

    def _similarities(self, rows: Array) -> Array:
        # One product of augmented rows gives −γ‖x − z‖². The floor avoids slow subnormal numbers.
        augmented = np.ones((len(rows), len(self.exponents_)), np.float32)
        augmented[:, :-2] = rows.clip(-1e6, 1e6)
        augmented[:, -1] = squared_norms(augmented[:, :-2])
        exponents = augmented @ self.exponents_
        return np.exp(exponents.clip(-40, 0, out=exponents), out=exponents)

    def _answers(self, rows: Array) -> Array:
        """The values, and the closeness to the teacher in a last column."""
        return self._similarities(rows) @ self.coefficients_ + self.mean_

    def _clarity(self, answers: Array) -> Array:
        second, best = np.sort(answers[:, :-2] + self.offsets, axis=1)[:, -2:].T
        return (best - second) * answers[:, -1].clip(0) ** 2


def best_student(
    rows: Array, values: Array, offsets: Array, probabilities: Callable[[Array], Array]
) -> DistilledModel | None:
    """The student that leaves the fewest rows to its teacher, or None if none would save time."""
    students = (DistilledModel(gamma, offsets).fit(rows, values, probabilities) for gamma in GAMMAS)
    best = min(students, key=lambda student: student.share_left_)
    return best if best.share_left_ <= MAX_CLOSE_CALLS else None


def _every_class_first(classes: Array) -> Array:
    is_later = np.ones(len(classes), bool)
    for code in np.unique(classes):
        is_later[np.flatnonzero(classes == code)[:LANDMARKS_PER_CLASS]] = False
    return np.argsort(is_later, kind="stable")


def _n_safe(teacher: Array, student: Array) -> int:
    """How many of the first rows the student can answer within the limits."""
    rows, taught = np.arange(len(teacher)), teacher.argmax(axis=1)
    losses = teacher[rows, taught] - teacher[rows, student.argmax(axis=1)]
    sizes = np.bincount(taught)
    divergences = np.sum(teacher * np.log((teacher + 1e-9) / (student + 1e-9)), axis=1)
    is_safe = losses.cumsum() <= MAX_LOSS * len(rows)
    is_safe &= (losses / sizes[taught]).cumsum() <= MAX_BALANCED_LOSS * np.count_nonzero(sizes)
    is_safe &= divergences.cumsum() <= MAX_DIVERGENCE * len(rows)
    return int(is_safe.sum())


class DistilledPredictor(Storable, tag="auto.Shortcut"):
    """Looks up the nodes' own values, and asks a student about other rows.

    The student is trained when it is first needed or saved, so a round of labeling does not wait.
    """

    _stored = ("keys_", "values_", "student_")

    def fit(
        self, keys: Array, nodes: Array, values: Array, calibrator: LogitCalibrator, offsets: Array
    ) -> Self:
        """`keys` are the `node_hashes`, and `offsets` are added to calibrated logits."""
        self.keys_, first = np.unique(keys, return_index=True)
        self.values_ = values[first].astype(np.float32)

        def probabilities(values: Array) -> Array:
            return softmax(calibrator(values[:, :-1], values[:, -1].clip(0, 1)) + offsets, axis=1)

        self._train = partial(best_student, nodes, values, offsets, probabilities)
        return self

    @cached_property
    def student_(self) -> DistilledModel | None:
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
            keys = row_hashes(block)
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


def distillation_pays(rows: EncodedRows, n_nodes: int, n_classes: int) -> bool:
    """Texts and vectors take longer to encode than to label, and need their own members."""
    groups = rows.encoder.groups_ if rows.encoder else []
    is_plain = all(group.kind in ("numbers", "categories") for group in groups)
    is_narrow = rows.matrix.shape[1] <= MAX_COLUMNS and n_classes <= MAX_CLASSES
    return is_plain and is_narrow and n_nodes >= MIN_NODES


def node_hashes(index: RowIndex) -> Array:
    return index.on_nodes(lambda rows: row_hashes(rows.matrix))


def row_hashes(X: Matrix) -> Array:
    """64 bits that tell a row from any other, whatever its type or layout."""
    factors = np.random.PCG64(0).random_raw(X.shape[1]) | np.uint64(1)

    def hashes(rows: Matrix) -> Array:
        bits = np.add(dense(rows), 0, dtype=np.float64).view(np.uint64)  # -0.0 becomes 0.0
        bits ^= bits >> np.uint64(32)
        return np.einsum("ij,j->i", bits, factors)

    return map_blocks(hashes, X, width=16 * X.shape[1])
