"""The default classifier on mapped arrays, and on Dask arrays and frames."""

from collections.abc import Callable, Mapping
from copy import copy
from functools import partial, wraps
from typing import Any, TypeVar, cast

import numpy as np
import pandas as pd

from semikernel.core.deferred import Deferred
from semikernel.core.errors import InputError
from semikernel.core.labels import UNLABELED, LabelEncoder
from semikernel.core.rows import draw_seed, n_rows
from semikernel.core.sources import (
    ArraySource,
    RowSource,
    is_mapped,
    is_partitioned,
    row_source,
    spread,
    width_of,
)
from semikernel.core.storable import Storable
from semikernel.core.subsample import Subsample, draw, drawn_share
from semikernel.core.types import Array, Rows
from semikernel.encoding.frames import columns_like, content_digests, is_table, named_columns
from semikernel.encoding.kinds import SetAside
from semikernel.encoding.type_inference import row_counters

Model = TypeVar("Model", bound=Any)
Method = TypeVar("Method", bound=Callable[..., Any])

#: A lazy prediction answers so many first rows at once, so that bad input is refused right away.
CHECKED_ROWS = 1000


def is_out_of_core(X: Rows) -> bool:
    """Whether X is partitioned, or lies in a file and is too large to be read whole."""
    return is_partitioned(X) or (is_mapped(X) and drawn_share(n_rows(X), width_of(X)) < 1)


def subsample_of(X: Rows, labeled: Array, seed: int) -> Subsample:
    """The `labeled` rows and a uniform sample, which is the same in whatever order rows come."""
    source = row_source(X)
    if not is_out_of_core(X) or (share := drawn_share(source.n_rows, width_of(X))) == 1:
        return Subsample.of(source, np.arange(source.n_rows))

    def keys(start: int, rows: Rows) -> tuple[Array, Array]:
        is_labeled = spread(np.ones(len(labeled), bool), labeled, start, n_rows(rows), False)
        return content_digests(start, rows), is_labeled

    return Subsample.of(source, draw(source.map_chunks(keys), share, seed)).with_rows(labeled)


def without_counters(X: Rows, subsample: Subsample, columns: Mapping[str, Any] | None) -> Any:
    """The types `columns` for the rows X of a subsample, without columns that count all rows."""
    if subsample.is_whole or not is_table(X):
        return columns
    counters = row_counters(named_columns(X), subsample.is_drawn, subsample.n_rows)
    given = dict(columns or {})
    unnamed = [name for name in counters if not columns_like(name, [*map(str, given)])]
    return dict.fromkeys(unnamed, SetAside.IDENTIFIER) | given


def fit_out_of_core(model: Model, X: Rows, y: Any, origins: Any) -> Model:
    """Fit `model` on the labeled rows and a sample, and let it answer for all of X on request."""
    if y is None:
        raise InputError("This estimator requires y to be passed, but the target y is None.")
    labels = _column(y)
    subsample = subsample_of(X, _labeled(labels, model.unlabeled), draw_seed(model.random_state))

    def held(name: str, column: RowSource[Rows]) -> Rows:
        if column.n_rows != subsample.n_rows:
            raise InputError(f"X has {subsample.n_rows:,} rows, but {name} has {column.n_rows:,}.")
        return column.take(subsample.positions)

    y = held("y", labels)
    origins = None if origins is None else held("`origins=`", _column(origins))
    rows, given = subsample.source.take(subsample.positions), model.columns
    try:
        model.columns = without_counters(rows, subsample, given)
        model.fit(rows, y, origins=origins)
    finally:
        model.columns = given
    return extend(model, subsample, model.label_encoder_.encode(y))


def extend(model: Model, subsample: Subsample, codes: Array) -> Model:
    """Turn the results of `model` for the rows of a `subsample` into those for all rows."""
    bare, source = for_chunks(model), subsample.source
    rows = source.rows if isinstance(source, ArraySource) else None
    answers = {
        "transduction_": partial(_transduction, bare, subsample.positions, codes),
        "label_distributions_": partial(_answer, type(model).predict_proba, bare),
        "novelty_": partial(_answer, type(model).novelty, bare),
    }
    model._rest = {
        name: Deferred(partial(source.stack, answer, vars(model).pop(name)[:0]), rows)
        for name, answer in answers.items()
    }
    model.is_sampled_ |= not subsample.is_whole
    return model


def for_chunks(model: Model) -> Model:
    """A copy with only what prediction needs, which takes any chunk of the rows as it comes.

    A chunk of sorted rows may well be unlike the whole, so its columns are not checked.
    """
    if not isinstance(model, Storable):
        return model
    bare = copy(model)
    for name in vars(model).keys() - {*model.get_params(deep=False), *model._stored_attributes()}:
        delattr(bare, name)
    if getattr(bare, "encoder_", None):
        bare.encoder_ = copy(bare.encoder_).set_params(check_columns=False)
    return bare


def by_partition(method: Method) -> Method:
    """Let a method of a model take rows beyond memory, and answer lazily if they are Dask's."""

    @wraps(method)
    def answer(model: Any, X: Rows) -> Any:
        if not is_out_of_core(X):
            return method(model, X)
        source = row_source(X)
        like = method(model, source.take(np.arange(min(source.n_rows, CHECKED_ROWS))))
        return source.stack(partial(_answer, answer, for_chunks(model)), like)

    return cast(Method, answer)


def _answer(method: Callable[..., Array], model: Any, _: int, rows: Rows) -> Array:
    return method(model, rows)


def _transduction(model: Any, positions: Array, codes: Array, start: int, rows: Rows) -> Array:
    probabilities = _answer(type(model).predict_proba, model, start, rows)
    return model._transduce(
        probabilities, spread(codes, positions, start, len(probabilities), UNLABELED)
    )


def _column(values: Any) -> RowSource[Rows]:
    is_sliceable = is_partitioned(values) or isinstance(values, np.ndarray | pd.Series)
    return row_source(values if is_sliceable else np.array(list(values), object))


def _labeled(y: RowSource[Rows], unlabeled: Any) -> Array:
    """The positions of the labeled rows. What marks the others is settled once, on all of y."""
    distinct = y.map_chunks(lambda _, values: pd.Series(np.ravel(values)).unique().tolist())
    encoder = LabelEncoder(unlabeled).fit([value for values in distinct for value in values])
    labeled = y.map_chunks(lambda start, values: start + np.flatnonzero(encoder.is_labeled(values)))
    return np.concatenate([np.arange(0), *labeled])
