"""Learning from "not this class", which the estimators take only in the form of labels."""

from collections.abc import Callable
from typing import Any

import numpy as np

from semikernel.auto import SemiKernelClassifier
from semikernel.core.labels import Origin
from semikernel.core.types import Array
from semikernel.labeling.labels import Labels


def overruled_rows(model: SemiKernelClassifier, labels: Labels) -> Array:
    """The unlabeled rows that the model puts in a class that someone has ruled out."""
    rows = _rejected_rows(labels)
    best = model.label_distributions_[rows].argmax(axis=1)
    return rows[~_is_allowed(rows, model.classes_, labels)[np.arange(len(rows)), best]]


def corrected(
    model: SemiKernelClassifier, labels: Labels, fit: Callable[[Array, Array], SemiKernelClassifier]
) -> SemiKernelClassifier:
    """`fit` once more, with each overruled row in its likeliest other class: a step of hard EM.

    That class is a guess, so such a row keeps the odds that it had among the classes left to it.
    """
    rows = overruled_rows(model, labels)
    rows = rows[_is_allowed(rows, model.classes_, labels).any(axis=1)]
    if not len(rows):
        return model
    odds = allowed_probabilities(model, labels)[rows]
    guessed = model.classes_[odds.argmax(axis=1)].tolist()
    model = fit(*_with_labels(labels, rows, guessed))
    model.label_distributions_[rows] = odds
    return model


def allowed_probabilities(model: SemiKernelClassifier, labels: Labels) -> Array:
    """The model's probabilities for its rows, given what they are not."""
    probabilities, rows = model.label_distributions_.copy(), _rejected_rows(labels)
    tiny = np.finfo(probabilities.dtype).tiny
    left = (probabilities[rows] + tiny) * _is_allowed(rows, model.classes_, labels)
    probabilities[rows] = left / left.sum(axis=1, keepdims=True).clip(tiny)
    return probabilities


def against(label: Any, labels: Labels) -> tuple[Array, Array]:
    """Labels and origins for ranking one class against all others, whichever those are."""
    rows = np.intersect1d(labels.rejected_from(label), _rejected_rows(labels))
    nameless = f"not {label}" if isinstance(label, str) else type(label)(not label)
    other = next((known for known in labels.classes if known != label), nameless)
    return _with_labels(labels, rows, other)


def _rejected_rows(labels: Labels) -> Array:
    rows = np.array([*labels.rejected], int)
    return rows[~labels.is_labeled[rows]]


def _is_allowed(rows: Array, classes: Array, labels: Labels) -> Array:
    return ~np.column_stack([np.isin(rows, labels.rejected_from(label)) for label in classes])


def _with_labels(labels: Labels, rows: Array, values: Any) -> tuple[Array, Array]:
    y, origins = labels.y.copy(), labels.origins.copy()
    y[rows], origins[rows] = values, Origin.SEARCHED.value
    return y, origins
