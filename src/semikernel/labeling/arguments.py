"""What callers pass to the loop, checked and brought into one form."""

import numbers
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.base import clone
from sklearn.semi_supervised import LabelPropagation, LabelSpreading, SelfTrainingClassifier

from semikernel.core.errors import InputError
from semikernel.core.labels import UNLABELED, LabelEncoder, Origin
from semikernel.core.types import Array
from semikernel.encoding.frames import listing
from semikernel.io.tables import LabelReader
from semikernel.labeling.labels import Labels
from semikernel.labeling.options import ClassOptions

_NEED_CODES = (LabelPropagation, LabelSpreading, SelfTrainingClassifier)


def first_labels(y: Any, unlabeled: Any) -> tuple[Labels, Any]:
    """The labels of `y`, and the value that marks its unlabeled rows."""
    encoder = LabelEncoder(unlabeled).fit(y)
    if unlabeled == "auto" and encoder.classes_.tolist() == [-1, 1] and encoder.is_labeled(y).all():
        encoder = LabelEncoder(-1).fit(y)  # nobody starts to label if every row has a label
    codes = encoder.encode(y)
    classes = labels(encoder.classes_, len(encoder.classes_), None)
    rows = np.flatnonzero(codes != UNLABELED)
    by_row = {row: classes[code] for row, code in zip(rows.tolist(), codes[rows], strict=True)}
    return Labels(len(codes), by_row, rows), encoder.marker_


def positions(rows: Any, n: int) -> Array:
    """One row number, several, or a mask, as an array of numbers."""
    rows = np.atleast_1d(list(rows) if isinstance(rows, set) else rows)
    if rows.dtype == bool and rows.shape == (n,):
        return np.flatnonzero(rows)
    if rows.size and (rows.ndim > 1 or rows.dtype.kind not in "iu"):
        raise InputError("Name rows by their position, as whole numbers, or by a mask.")
    if len(outside := rows[(rows < 0) | (rows >= n)]):
        raise InputError(f"There is no row {outside[0]}: they are numbered from 0 to {n - 1:,}.")
    return rows.astype(int)


def one_a_row(values: Any, n: int) -> list[Any]:
    if not pd.api.types.is_list_like(values):
        return [values] * n
    values = values.to_pylist() if isinstance(values, pa.Array | pa.ChunkedArray) else list(values)
    if len(values) != n:
        raise InputError(f"Got {n:,} rows but {len(values):,} values. Give one, or one a row.")
    return values


def labels(values: Any, n: int, marker: Any) -> list[Any]:
    """Labels as text, whole numbers or truth values, with `None` for no label."""

    def plain(label: Any) -> Any:
        label = label.item() if isinstance(label, np.generic) else label
        if pd.api.types.is_scalar(label) and (pd.isna(label) or label in ("", marker)):
            return None
        if isinstance(label, float) and label.is_integer():
            return int(label)
        if not isinstance(label, str | int):
            raise InputError(f"A label is a text or a whole number, not {label!r}.")
        return label

    return [plain(label) for label in one_a_row(values, n)]


def origin(name: Any) -> str:
    if name not in list(Origin):
        raise InputError(f"`origin=` is one of {listing(Origin)}, not {name!r}.")
    return str(name)


def origin_of(n: int, find_class: Any, audit: bool) -> Origin:
    """The origin of the rows that a call of `suggest` asks for."""
    if not isinstance(n, numbers.Integral) or n < 1:
        raise InputError(f"`n=` takes a whole number from 1, not {n!r}.")
    if audit and find_class is not None:
        raise InputError(
            "`audit=True` draws at random, so it cannot take `find_class=`. Choose one."
        )
    return Origin.AUDIT if audit else Origin.SUGGESTED if find_class is None else Origin.SEARCHED


def find_class(name: Any, classes: Collection[Any]) -> Any:
    """The class that someone means by `name`, allowing for case and a number's spelling."""
    key = LabelReader("").key
    alike = [label for label in classes if str(label) == str(name)]
    alike = alike or [label for label in classes if key(str(label)) == key(str(name))]
    if len(alike) != 1:
        raise InputError(f"No row is labeled {name!r}. Check the name, or label one first.")
    return alike[0]


def sought_class(name: Any, classes: Collection[Any]) -> Any:
    """The class to find, which needs no name if it is the only one."""
    if name is not None:
        return find_class(name, classes)
    if not classes:
        raise InputError("No row has a label. Label at least one row of the class to find.")
    if len(classes) > 1:
        raise InputError(f"Name the class to find (`find_class=`): one of {listing(classes)}.")
    return next(iter(classes))


def for_loop(estimator: Any, classes: ClassOptions) -> Any:
    """A clone of `estimator` with what is known of the classes. Only `None` means unlabeled."""
    if not hasattr(estimator, "predict_proba"):
        raise InputError(f"{type(estimator).__name__} gives no probabilities, which a loop needs.")
    parameters = estimator.get_params()
    if any(isinstance(part, _NEED_CODES) for part in [estimator, *parameters.values()]):
        raise InputError(
            "scikit-learn's semi-supervised classifiers need numbered classes, which a loop does "
            "not have. Use semikernel.SelfTraining, or leave out `estimator=`."
        )
    given = {name: value for name, value in vars(classes).items() if value is not None}
    for name in given.keys() - parameters.keys():
        raise InputError(f'This method does not take `{name}=`. Use `method="auto"`.')
    if "unlabeled" in parameters:
        given["unlabeled"] = None
    return clone(estimator).set_params(**given)


def with_known_classes(estimator: Any, classes: Collection[Any]) -> Any:
    """`estimator`, with the classes that its weights and shares name spelled as in `classes`."""
    for parameter in ("class_weight", "class_shares"):
        if hasattr(given := estimator.get_params().get(parameter), "items"):
            named = {find_class(name, classes): value for name, value in given.items()}
            estimator.set_params(**{parameter: named})
    return estimator


def require_two_classes(labels: Labels, target: str | None) -> None:
    if len(labels.classes) < 2:
        found = [f"only the label {name!r}" for name in labels.classes] or ["no labels"]
        raise InputError(
            f"{f'Column {target!r}' if target else 'y'} has {found[0]}. Label at least one row in "
            "each of two classes; suggest tells which."
        )
