"""A cheap copy of a fitted model, which answers the rows that are clearly of one class."""

from collections.abc import Callable
from typing import Self

import numpy as np

from semikernel.core.blocks import map_blocks
from semikernel.core.distances import squared_norms
from semikernel.core.linalg import inverse_definite
from semikernel.core.storable import Storable
from semikernel.core.types import Array

TRAINING_ROWS, MAX_LANDMARKS, ROWS_PER_LANDMARK = 8000, 500, 8
#: So many rows of each class are landmarks, however rare it is.
LANDMARKS_PER_CLASS = 3
#: Views have a total variance of 1. The wide kernel suits many columns, the narrow one few.
GAMMAS, RIDGE = (1.5, 6.0), 0.01
#: What the student may cost, by the teacher's own probabilities: in accuracy, in the mean recall of
#: the classes, and as the mean Kullback–Leibler divergence.
MAX_LOSS, MAX_BALANCED_LOSS, MAX_DIVERGENCE = 0.002, 0.004, 0.015
#: The teacher keeps at least this share of the rows, and with over that share no time is saved.
MIN_CLOSE_CALLS, MAX_CLOSE_CALLS = 0.02, 0.7
#: From the threshold of clarity to this multiple of it, the teacher fades out. So no answer jumps.
FADE = 1.1


class Student(Storable, tag="auto.Student"):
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
        gram = self._similarities(rows).astype(np.float64)
        inverse = inverse_definite(gram.T @ gram + RIDGE * gram[: len(landmarks)], RIDGE / 10)
        self.mean_ = np.append(values.mean(axis=0), 0)
        coefficients = inverse @ (gram.T @ (values - self.mean_[:-1]))
        misses = np.linalg.norm(gram @ coefficients + self.mean_[:-1] - values, axis=1)
        closeness = 1 / (1 + misses / (misses.mean() + 1e-9))
        self.coefficients_ = np.column_stack([coefficients, inverse @ (gram.T @ closeness)])
        self.coefficients_ = self.coefficients_.astype(np.float32)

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
) -> Student | None:
    """The student that leaves the fewest rows to its teacher, or None if none would save time."""
    students = (Student(gamma, offsets).fit(rows, values, probabilities) for gamma in GAMMAS)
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
