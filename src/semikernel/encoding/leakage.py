"""Columns that give the label away only on labeled rows, such as a labeler's comment.

A leak is not told by how well it predicts, since an honest column may do so perfectly. It is told
by its *marks*: values that labeled rows have and unlabeled rows lack. An honest column has marks
too when every row of a class is labeled. Either mistake would lose that class, so where marks may
be all that tells it, the user has to say which it is.
"""

import warnings
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow.compute as pc
from sklearn.utils.extmath import randomized_svd

from semikernel.cells import Cells, distinct, is_opaque, is_text, tidy
from semikernel.core.errors import InputError
from semikernel.core.labels import UNLABELED, Origin
from semikernel.core.linalg import solve_regularized
from semikernel.core.rows import sample_rows, take
from semikernel.core.types import Array
from semikernel.encoding.frames import columns_like, is_table, listing, named_columns
from semikernel.encoding.kinds import ColumnKind, SetAside, added_columns
from semikernel.encoding.table import ScaledTableEncoder
from semikernel.encoding.type_inference import infer_kind

#: Labeled rows, and unlabeled ones, that are looked at first. Only a suspect is read in full.
SAMPLE_ROWS = 2000
#: The chance, over all columns, that labels placed at random make one look like a leak.
MAX_CHANCE = 0.001
#: "Nearly all" of the rows.
MOST = 0.9
#: Standard errors by which the other columns must contradict a column that has stray marks.
MIN_Z = 3
#: Marks give a class away if this share of its labeled rows have them.
MIN_COVERAGE = 0.1
#: A group is used up if rows like it are this scarce among the unlabeled, against the labeled.
MAX_ALIKE = 0.2
#: Unlabeled rows with more values than this hold a measurement or a name, and no status.
MAX_STATUSES = 8
#: The other columns are reduced to so many features.
MAX_FEATURES = 200


def without_leaks(
    X: Any, codes: Array, columns: Mapping[str, Any] | None = None, origins: Any = None
) -> dict[str, Any]:
    """The column types `columns`, with the leaks that they do not name set aside."""
    names = find_leaks(X, codes, origins, trusted=columns or ())
    if names:
        warnings.warn(
            f"Set aside {listing(names)}: labeled rows have values there that unlabeled rows lack, "
            "which gives the label away. To keep such a column, give it a type with `columns=`.",
            stacklevel=2,
        )
    return dict.fromkeys(names, SetAside.LEAK) | dict(columns or {})


def find_leaks(
    X: Any, codes: Array, origins: Any = None, trusted: Collection[Any] = ()
) -> list[str]:
    """The names of the columns of a data frame that were filled in along with the labels.

    `codes` has each row's class number, or -1. `origins` says how the labeled rows were chosen.
    A column that may as well be honest raises an `InputError`, unless it is `trusted`.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"size": range(100), "note": ["fine", "broken"] * 3 + [None] * 94})
    >>> find_leaks(table, np.array([0, 1] * 3 + [-1] * 94))
    ['note']
    """
    is_labeled = codes != UNLABELED
    if not is_table(X) or is_labeled.all() or not is_labeled.any():
        return []
    rows = _sample_of(codes)
    columns = named_columns(take(X, rows))
    skipped = {name for given in trusted for name in columns_like(str(given), columns)}
    skipped |= added_columns(columns)  # they are never features
    suspects = [
        name
        for name, cells in columns.items()
        if name not in skipped and any(_marks(cells, is_labeled[rows]))
    ]
    if not suspects:
        return []
    # Asking for rows can use up an honest value, so there such rows count as unlabeled.
    asked = [origin for origin in Origin if origin != Origin.GIVEN]
    given = codes if origins is None else np.where(np.isin(origins, asked), UNLABELED, codes)
    others = _OtherColumns(X, given, ignored=suspects)
    whole, level = named_columns(X), MAX_CHANCE / len(columns)
    leaks, doubted = [], {}
    for name in suspects:
        cells = whole[name]
        found = (m for m in _marks(cells, given != UNLABELED) if _may_leak(m, given, others, level))
        if _covers_all_classes(cells, codes, level) or _covers_all_classes(cells, given, level):
            leaks.append(name)
        elif marks := next(found, None):
            if _single_out_a_class(marks, given) and not _are_comments(marks, given, cells):
                doubted[name] = cells
            else:
                leaks.append(name)
    if len(leaks) + len(doubted) == len(columns):  # then the labeled rows are just other rows
        return []
    if doubted:
        raise InputError(_doubt_about(doubted))
    return leaks


def _doubt_about(columns: Mapping[str, Cells]) -> str:
    kinds = {name: infer_kind(name, cells) for name, cells in columns.items()}
    kept = {
        name: ColumnKind.CATEGORY if isinstance(kind, SetAside) else kind
        for name, kind in kinds.items()
    }
    return (
        f"{listing(list(kinds))} may give the label away: values there mark a class, and unlabeled "
        f"rows lack them. If they are known before a row is labeled, keep them with "
        f"`columns={kept}`; if they were filled in with the labels, leave them out with "
        f"`columns={dict.fromkeys(kinds, ColumnKind.IGNORE)}`."
    )


def _sample_of(codes: Array) -> Array:
    parts = codes != UNLABELED, codes == UNLABELED
    return np.concatenate([sample_rows(np.flatnonzero(part), SAMPLE_ROWS) for part in parts])


@dataclass(frozen=True)
class _Marks:
    """The rows whose value is one that unlabeled rows (nearly) lack.

    `has_default` tells if those have one value instead, and `is_blank` if that is a gap. `n_loose`
    more unlabeled rows have a value of their own, and so would be marked if they were labeled.
    """

    rows: Array
    levels: Array
    has_default: bool
    is_blank: bool = False
    n_loose: int = 0


def _marks(cells: Cells, is_labeled: Array) -> Iterator[_Marks]:
    """The ways in which a column's values set labeled rows apart, if there are any."""
    if is_opaque(cells):
        return
    values, levels = distinct(cells)
    if is_text(values):  # every spelling of a gap is one level
        values, merged = distinct(tidy(values))
        levels = merged[levels]
    counts = np.bincount(levels[~is_labeled], minlength=len(values))
    default, n_unlabeled = int(counts.argmax()), counts.sum()
    n_strays, n_loose = n_unlabeled - counts[default], int(np.sum(counts == 1))
    if n_strays <= (1 - MOST) * n_unlabeled and np.sum(levels[is_labeled] != default) > n_strays:
        is_blank = pc.is_null(values[default], nan_is_null=True).as_py()
        yield _Marks(levels != default, levels, has_default=True, is_blank=is_blank)
    if 1 < np.count_nonzero(counts) <= MAX_STATUSES and n_loose <= (1 - MOST) * n_unlabeled:
        is_marked = counts[levels] == 0
        if is_marked.sum() > 2 * n_loose + 2:
            yield _Marks(is_marked, levels, has_default=False, n_loose=n_loose)


def _covers_all_classes(cells: Cells, codes: Array, level: float) -> bool:
    """Whether a column has marks that go with being labeled, whatever the class."""
    for marks in _marks(cells, is_labeled := codes != UNLABELED):
        if _are_in_all_classes(marks, codes) and _are_beyond_chance(marks, codes, level):
            n_marked, n_strays = marks.rows[is_labeled].sum(), marks.rows[~is_labeled].sum()
            is_plain = marks.has_default and (marks.is_blank or not n_strays)
            if (is_plain and n_strays <= n_marked / 4) or _tells_class(marks, codes):
                return True
    return False


def _may_leak(marks: _Marks, codes: Array, others: "_OtherColumns", level: float) -> bool:
    """Whether marks on only some of the labeled rows suggest a leak, and nothing clears them."""
    if _are_in_all_classes(marks, codes) or not _are_beyond_chance(marks, codes, level):
        return False
    is_common = marks.rows[codes != UNLABELED].mean() > 0.5
    if not (marks.is_blank or is_common or _point_to_classes(marks, codes)):
        return False
    if marks.has_default and not marks.rows[codes == UNLABELED].any():
        return not others.are_used_up(marks.rows, len(codes))
    return others.contradict(marks.rows)


def _are_beyond_chance(marks: _Marks, codes: Array, level: float) -> bool:
    is_labeled = codes != UNLABELED
    n, n_labeled = len(codes), is_labeled.sum()
    n_marked, n_strays = marks.rows[is_labeled].sum(), marks.rows[~is_labeled].sum()
    from scipy.stats import hypergeom

    chance = hypergeom.sf(n_marked - 1, n, n_marked + n_strays + marks.n_loose, n_labeled)
    return chance <= level or (marks.is_blank and not n_strays and n_labeled <= n / 2)


def _shares(marks: _Marks, codes: Array) -> tuple[Array, Array]:
    """For each class, the share of its labeled rows that are marked, and the number of those."""
    is_labeled = codes != UNLABELED
    _, classes, sizes = np.unique(codes[is_labeled], return_inverse=True, return_counts=True)
    return np.bincount(classes, marks.rows[is_labeled]) / sizes, sizes


def _are_in_all_classes(marks: _Marks, codes: Array) -> bool:
    shares, _ = _shares(marks, codes)
    return len(shares) > 1 and shares.min() >= MOST


def _single_out_a_class(marks: _Marks, codes: Array) -> bool:
    shares, _ = _shares(marks, codes)
    is_copy = np.count_nonzero(shares) > 1 and _tells_class(marks, codes)
    return _point_to_classes(marks, codes) or (shares.max() >= MOST and not is_copy)


def _are_comments(marks: _Marks, codes: Array, cells: Cells) -> bool:
    """Whether an otherwise blank column has free text, or words on a minority of each class."""
    kind = infer_kind("comment", cells.filter(marks.rows)) if marks.is_blank else None
    if kind == ColumnKind.CATEGORY:
        return _shares(marks, codes)[0].max() < 0.5
    return kind == ColumnKind.TEXT


def _point_to_classes(marks: _Marks, codes: Array) -> bool:
    """Whether marks go with some classes, rather than with odd rows of any."""
    shares, sizes = _shares(marks, codes)
    if len(shares) == 1:
        return True
    n_spared = sizes[shares <= shares.max() / 3].sum()
    return shares.max() >= MIN_COVERAGE and n_spared * shares.max() >= 3


def _tells_class(marks: _Marks, codes: Array) -> bool:
    """Whether the marks all but spell the class, as a copy of the label does."""
    rows = marks.rows & (codes != UNLABELED)
    levels = marks.levels[rows]
    if len(np.unique(levels)) > len(levels) / 2:
        return False
    from sklearn.metrics import adjusted_mutual_info_score

    return adjusted_mutual_info_score(codes[rows], levels, average_method="min") > 0.8


class _OtherColumns:
    """What the columns that are above suspicion say of a sample, the `rows` of the table."""

    def __init__(self, X: Any, codes: Array, ignored: list[str]) -> None:
        self.X, self.rows, self.ignored = X, _sample_of(codes), ignored
        self.codes = codes[self.rows]
        self.is_labeled, self.n_labeled = self.codes != UNLABELED, np.sum(codes != UNLABELED)

    @cached_property
    def matrix(self) -> Array | None:
        encoder = ScaledTableEncoder(dict.fromkeys(self.ignored, ColumnKind.IGNORE))
        try:
            with warnings.catch_warnings(action="ignore"):  # the real fit will tell
                return encoder.fit_transform(take(self.X, self.rows))
        except InputError:
            return None

    def are_used_up(self, is_marked: Array, n: int) -> bool:
        """Whether the marked rows form a group that has next to no unlabeled row."""
        marked = is_marked[self.rows]
        if marked.sum() < 3 or self.matrix is None:
            return False
        scores = self._of_all(marked)
        # Half of the marked rows score this high, and so would half of the others of their kind.
        is_alike = scores[~self.is_labeled] >= np.median(scores[marked])
        n_labeled = self.n_labeled
        expected = is_marked.sum() * min(1, (n - n_labeled) / n_labeled) / 2
        return is_alike.mean() * (n - n_labeled) < MAX_ALIKE * expected

    def contradict(self, is_marked: Array) -> bool:
        """Whether many of the unmarked, unlabeled rows look like the marked ones.

        A linear score of the marks is learned on labeled rows. If the column is honest, unlabeled
        rows without a mark score no higher than such rows of some class do.
        """
        marked = is_marked[self.rows]
        n_marked = marked[self.is_labeled].sum()
        if min(n_marked, self.is_labeled.sum() - n_marked) < 5 or self.matrix is None:
            return False
        scores = self._of_labeled(marked)
        rest = scores[~self.is_labeled & ~marked]
        # A class that is mostly marked cannot be what the unmarked rows are.
        groups = [
            scores[~marked & (self.codes == code)]
            for code in np.unique(self.codes[self.is_labeled])
            if marked[self.codes == code].mean() < MOST
        ]
        return bool(groups) and all(
            rest.mean() - own.mean()
            > MIN_Z * max(own.std(), rest.std()) * (1 / len(own) + 1 / len(rest)) ** 0.5
            for own in groups
        )

    @cached_property
    def _of_all(self) -> Callable[[Array], Array]:
        return _held_out_ridge(self.matrix, np.ones(len(self.rows), bool))

    @cached_property
    def _of_labeled(self) -> Callable[[Array], Array]:
        return _held_out_ridge(self.matrix, self.is_labeled)


def _held_out_ridge(X: Any, is_fitted: Array) -> Callable[[Array], Array]:
    """Maps targets to each row's prediction by a ridge regression on the other fitted rows."""
    X = X - X[is_fitted].mean(axis=0)
    if X.shape[1] > MAX_FEATURES:
        X = X @ randomized_svd(X, MAX_FEATURES, n_iter=1, random_state=0)[2].T
    known = X[is_fitted]
    solution = solve_regularized(known.T @ known, known.T, X.shape[1])
    leverages = np.einsum("ij,ji->i", known, solution)

    def predict(y: Array) -> Array:
        y = y[is_fitted] - y[is_fitted].mean()
        scores = X @ (solution @ y)
        scores[is_fitted] = (scores[is_fitted] - leverages * y) / (1 - leverages)
        return scores

    return predict
