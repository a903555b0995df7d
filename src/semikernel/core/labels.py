"""Partly labeled targets: which rows are unlabeled, and which class the others have."""

from enum import StrEnum
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import column_or_1d

from semikernel.core.errors import InputError
from semikernel.core.rows import dense
from semikernel.core.storable import Storable
from semikernel.core.types import Array

#: The code of an unlabeled row.
UNLABELED = -1


class Origin(StrEnum):
    #: It came with the data, and may have been picked in any way.
    GIVEN = "given"
    #: The model asked for it, so it is harder than most rows.
    SUGGESTED = "suggested"
    #: It was drawn uniformly, and labeled without sight of the model's guess.
    AUDIT = "audit"
    #: It was looked for: by class, by words or values, or on the map.
    SEARCHED = "searched"


class LabelEncoder(Storable, tag="core.LabelEncoder"):
    """Turn labels into codes 0 to Q−1, and unlabeled rows into `UNLABELED`.

    `None`, NaN, `pd.NA` and the empty string always mean unlabeled.

    Parameters
    ----------
    unlabeled
        One more value that means unlabeled, or `None` for no other. With "auto" it is -1, unless
        the first `y` has one of the gaps above or holds only -1 and 1.

    Attributes
    ----------
    classes_ : ndarray of shape (Q,)
        The classes, sorted; those that `extend` adds come after them.
    marker_
        The value that `unlabeled` resolved to. It never changes after `fit`.
    name_ : str or None
        The name of `y`, if it was a named column. `semikernel predict` names its output by it.
    """

    _stored = ("classes_", "marker_", "name_")

    def __init__(self, unlabeled: Any = "auto") -> None:
        self.unlabeled = unlabeled

    def fit(self, y: Any) -> Self:
        self.marker_ = None if pd.isna(self.unlabeled) else self.unlabeled
        values, positions = _distinct_labels(y, self.marker_)
        self.name_ = name if isinstance(name := getattr(y, "name", None), str) else None
        if self.marker_ == "auto":
            has_gaps = "" in values or (positions < 0).any()
            self.marker_ = None if has_gaps or set(values) in ({-1, 1}, {"-1", "1"}) else -1
            if "-1" in values:
                values = _distinct_labels(y, self.marker_)[0]
        self.classes_ = np.array(_sorted([v for v in values if self._is_class(v)]))
        return self

    def extend(self, y: Any) -> Self:
        """Append the classes of `y` that are new, keeping the codes of the others."""
        known = self.classes_.tolist()
        values = _distinct_labels(y, self.marker_)[0]
        new = [v for v in values if self._is_class(v) and v not in known]
        if new:
            self.classes_ = np.array(known + [v for v in _sorted(known + new) if v in new])
        return self

    def encode(self, y: Any) -> Array:
        """Codes for `y`. A class that `fit` did not see gets Q, which no prediction equals."""
        values, positions = _distinct_labels(y, self.marker_)
        known = {label: code for code, label in enumerate(self.classes_.tolist())}
        codes = [known.get(v, len(known)) if self._is_class(v) else UNLABELED for v in values]
        return np.array([*codes, UNLABELED], dtype=np.int32)[positions]

    def is_labeled(self, y: Any) -> Array:
        return self.encode(y) != UNLABELED

    def _is_class(self, value: Any) -> bool:
        return bool(value != "" and value != self.marker_)


class IndicatorEncoder(LabelEncoder, tag="core.IndicatorEncoder"):
    """The same for multi-label targets: a matrix with a column a label, of 0 and 1 or of ±1.

    `classes_` holds the values for "no" and "yes". An unlabeled row is unlabeled in every column.
    """

    def fit(self, y: Any) -> Self:
        super().fit(_entries(y).ravel())
        found = self.classes_.tolist()
        no = -1 if -1 in found else 0
        if not set(found) <= {no, 1}:
            raise InputError(
                "A y with several columns must hold 0 and 1, one column a label; got "
                f"{found[:5]}. Convert it with sklearn.preprocessing.MultiLabelBinarizer."
            )
        self.classes_ = np.array([no, 1], dtype=self.classes_.dtype)
        return self

    def encode(self, y: Any) -> Array:
        entries = _entries(y)
        codes = super().encode(entries.ravel()).reshape(entries.shape)
        gaps = codes == UNLABELED
        if (mixed := np.flatnonzero(gaps.any(axis=1) & ~gaps.all(axis=1))).size:
            raise InputError(
                f"Row {mixed[0]} of y is unlabeled in some columns only. Give all of a row's "
                "labels, or none."
            )
        return codes

    def is_labeled(self, y: Any) -> Array:
        return super().is_labeled(y)[:, 0]


def is_indicator(y: Any) -> bool:
    """Whether `y` has several columns, as multi-label targets do."""
    shape = y.shape if hasattr(y, "shape") else np.asarray(y, dtype=object).shape
    return len(shape) == 2 and shape[1] > 1


def one_hot(codes: Array, n_classes: int) -> Array:
    """1 at each row's class and 0 elsewhere; an unlabeled row is all 0."""
    return (codes[:, None] == np.arange(n_classes)).astype(np.float64)


def break_ties(probabilities: Array, scores: Array) -> Array:
    """Where rounding has made probabilities equal, let the class of the largest score lead."""
    hair = 1e-12
    return (probabilities + hair * one_hot(scores.argmax(axis=1), scores.shape[1])) / (1 + hair)


def sign_codes(codes: Array, n_classes: int) -> Array:
    """+1 at each row's class and −1 elsewhere; an unlabeled row is all 0."""
    return 2 * one_hot(codes, n_classes) - (codes != UNLABELED)[:, None]


def _distinct_labels(y: Any, marker: Any) -> tuple[list[Any], Array]:
    """The distinct values of `y`, and each row's position among them, or -1 for a gap."""
    if y is None:
        raise InputError("This estimator requires y to be passed, but the target y is None.")
    if hasattr(y, "to_list") and not isinstance(y.dtype, np.dtype):
        y = y.to_list()  # as an array, whole numbers with gaps would turn into floats
    # NumPy would turn the -1 in ["a", -1] into text.
    y = np.asarray(y, dtype=object if isinstance(y, list | tuple) else None)
    if y.ndim != 1:
        y = column_or_1d(y, warn=True)
    positions, distinct = pd.factorize(y)
    values = [v.item() if isinstance(v, np.generic) else v for v in distinct]
    if y.dtype.kind == "U" and marker == -1:  # there it already has
        values = [-1 if v == "-1" else v for v in values]
    return values, positions


def _entries(y: Any) -> Array:
    if not is_indicator(y):
        raise InputError("The model was fitted on multi-label targets: y needs a column a label.")
    return dense(y)


def _sorted(labels: list[Any]) -> list[Any]:
    if any(isinstance(label, str) for label in labels):
        odd = [label for label in labels if not isinstance(label, str)]
        if odd:
            raise InputError(
                f"y mixes text labels with {odd[0]!r}. Use labels of one type, and mark "
                f"unlabeled rows in one way, or pass unlabeled={odd[0]!r}."
            )
    for label in labels:
        if isinstance(label, complex):
            raise InputError("Complex data not supported: classes must be text or whole numbers.")
        if isinstance(label, float) and not label.is_integer():
            raise InputError(
                f"Unknown label type: continuous. y holds {label}, but classes must be text or "
                "whole numbers, not fractions or infinity."
            )
    return sorted(labels)
