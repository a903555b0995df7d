"""The interface of classifiers that carry labels from a source domain to a target domain."""

from typing import Any, ClassVar, Literal, NamedTuple, TypeAlias

import numpy as np
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from semikernel.core.errors import InputError
from semikernel.core.estimators import Classifier
from semikernel.core.labels import UNLABELED, LabelEncoder
from semikernel.core.rows import check_rows, n_rows
from semikernel.core.storable import Storable
from semikernel.core.types import Array, Matrix, Rows, Seed

Side: TypeAlias = Literal["source", "target"]


class Domain(NamedTuple):
    """The checked rows of one domain, and their class codes."""

    X: Matrix
    codes: Array


class OtherColumns(Storable, tag="adaptation.OtherColumns"):
    """Remembers the columns of an estimator's second input, as the estimator does for X."""

    def fit(self, X: Rows) -> Matrix:
        return check_rows(self, X, reset=True)


class DomainAdapter(Classifier):
    """A classifier for the target domain X that also learns from a labeled source domain.

    A subclass has `fit(X, y=None, *, X_source, y_source, pairs=None)`, which starts with
    `_fit_domains`, and provides `_project` and `_class_scores`.
    """

    _stored: ClassVar[tuple[str, ...]] = ("source_columns_",)

    def transform(self, X: Rows, domain: Side = "target") -> Array:
        """The place of each row of `domain` in the space that both domains share."""
        return self._project(self._check_domain(X, domain), domain)

    def _project(self, X: Matrix, domain: Side) -> Array:
        raise NotImplementedError

    def _check_domain(self, X: Rows, domain: Side = "target") -> Matrix:
        check_is_fitted(self)
        if domain not in ("source", "target"):
            raise InputError(f"domain must be 'source' or 'target'; got {domain!r}.")
        return check_rows(self if domain == "target" else self.source_columns_, X, reset=False)

    def _fit_domains(
        self, X: Rows, y: Any, X_source: Rows, y_source: Any, pairs: Any
    ) -> tuple[Domain, Domain, Array]:
        """Check the arguments of `fit`; return the source, the target and the distinct pairs."""
        self.source_columns_ = OtherColumns()
        X, X_source = check_rows(self, X, reset=True), self.source_columns_.fit(X_source)
        _check_column_order(self, self.source_columns_)
        n_source, n_target = n_rows(X_source), n_rows(X)
        given = [_one_a_row(y_source, n_source, "y_source")]
        if y is not None:
            given.append(_one_a_row(y, n_target, "y"))
        labels = _joined(given)
        codes = np.full(n_source + n_target, UNLABELED)
        codes[: len(labels)] = self._fit_labels(labels, labels)
        if self.unlabeled == "auto" and -1 in self.classes_.tolist():
            _check_one_mark(given)
        source, target = Domain(X_source, codes[:n_source]), Domain(X, codes[n_source:])
        pairs = check_pairs(pairs, n_source, n_target)
        if (source.codes == UNLABELED).all():
            raise InputError("y_source has no labeled row. Make the labeled domain the source.")
        is_linked = len(pairs) or len(_common_classes(source.codes, target.codes))
        if not is_linked and X.shape[1] != X_source.shape[1]:
            raise InputError(
                f"Nothing links the domains: the source has {X_source.shape[1]} columns and the "
                f"target {X.shape[1]}. Give pairs, or label a few target rows of each class."
            )
        return source, target, pairs

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = False
        return tags


def check_pairs(pairs: Any, n_source: int, n_target: int) -> Array:
    """The distinct (source row, target row) of `pairs`, as an array of shape (p, 2)."""
    pairs = np.asarray([] if pairs is None else pairs)
    if not pairs.size:
        return np.empty((0, 2), np.intp)
    if pairs.ndim != 2 or pairs.shape[1] != 2 or pairs.dtype.kind not in "iu":
        raise InputError(
            "pairs must be whole numbers of shape (p, 2), each row a (source row, target row); "
            f"got {pairs.dtype} of shape {pairs.shape}."
        )
    is_outside = ((pairs < 0) | (pairs >= (n_source, n_target))).any(axis=1)
    if is_outside.any():
        raise InputError(
            f"The pair {pairs[is_outside][0].tolist()} is out of range: the source has "
            f"{n_source} rows and the target {n_target}. Give (source row, target row), from 0."
        )
    return np.unique(pairs.astype(np.intp), axis=0)


def class_pairs(source_codes: Array, target_codes: Array, random_state: Seed = 0) -> Array:
    """Random pairs of rows with one class, in which each such labeled row takes part."""
    random = check_random_state(random_state)
    pairs = [np.empty((0, 2), np.intp)]
    for code in _common_classes(source_codes, target_codes):
        sides = [
            random.permutation(np.flatnonzero(c == code)) for c in (source_codes, target_codes)
        ]
        count = max(map(len, sides))
        pairs.append(np.column_stack([np.resize(rows, count) for rows in sides]))
    return np.vstack(pairs)


def _check_column_order(*inputs: Storable) -> None:
    """Equally many columns are matched by position, which names must not contradict."""
    target, source = (list(getattr(each, "feature_names_in_", ())) for each in inputs)
    if target != source and sorted(target) == sorted(source):
        raise InputError(
            "X and X_source have the same columns in different orders. Pass X_source[X.columns]."
        )


def _check_one_mark(given: list[Any]) -> None:
    """Given that -1 is a class of both domains together, it must be one in each."""
    for y in given:
        if LabelEncoder().fit(y).marker_ == -1 and -1 in list(y):
            raise InputError(
                "-1 looks like the mark of unlabeled rows in one domain, but not in the other. "
                "Pass `unlabeled=-1` if it is a mark, or `unlabeled=None` if it is a class."
            )


def _common_classes(source_codes: Array, target_codes: Array) -> Array:
    return np.intersect1d(source_codes[source_codes != UNLABELED], target_codes)


def _one_a_row(labels: Any, n: int, name: str) -> Any:
    if labels is None or n_rows(labels) != n:
        found = "is None" if labels is None else f"has {n_rows(labels)} entries"
        raise InputError(f"{name} {found}, but needs one for each of {n} rows; None is unlabeled.")
    return labels


def _joined(parts: list[Any]) -> Any:
    """One `y` for both domains, so that the mark of unlabeled rows is resolved once."""
    if all(isinstance(y, np.ndarray) and y.dtype.kind == parts[0].dtype.kind for y in parts):
        return np.concatenate(parts)
    return [label for y in parts for label in y]
