"""The default classifier on mapped arrays, and on Dask arrays and frames."""

from collections.abc import Callable, Mapping
from copy import copy
from functools import partial, wraps
from typing import Any, TypeVar, cast

import numpy as np
import pandas as pd

from semikernel.core.errors import InputError
from semikernel.core.labels import UNLABELED, LabelEncoder
from semikernel.core.rows import draw_seed
from semikernel.core.sources import Partitions, is_mapped, is_partitioned
from semikernel.core.subsample import Subsample, draw, drawn_share, spread
from semikernel.core.types import Array, Rows
from semikernel.encoding.codes import row_counters
from semikernel.encoding.digests import content_digests
from semikernel.encoding.frames import columns_like, is_table, named_columns

Model = TypeVar("Model", bound=Any)
Method = TypeVar("Method", bound=Callable[..., Any])

#: A lazy prediction answers so many first rows at once, so that bad input is refused right away.
CHECKED_ROWS = 1000


def is_out_of_core(X: Rows) -> bool:
    """Whether X is partitioned, or lies in a file and is too large to be read whole."""
    return is_partitioned(X) or (is_mapped(X) and X.ndim == 2 and drawn_share(*X.shape) < 1)


def sample_of(source: Partitions, labeled: Array, seed: int) -> Array:
    """The positions of a uniform sample, which holds the same rows in whatever order they come."""
    if (share := drawn_share(source.n_rows, source.width)) == 1:
        return np.arange(source.n_rows)
    spans = zip(source.starts, source.lengths, strict=True)
    is_labeled = (spread(np.ones(len(labeled), bool), labeled, at, n, False) for at, n in spans)
    return draw(zip(source.map_chunks(content_digests), is_labeled, strict=True), share, seed)


def subsample_of(source: Partitions, drawn: Array, needed: Array) -> tuple[Subsample, Rows]:
    """The rows of `source` at the positions `drawn` and `needed`, brought into memory."""
    positions = np.union1d(drawn, needed)
    subsample = Subsample(source, source.n_rows, positions, np.isin(positions, drawn))
    return subsample, source.fetch(positions)


def without_counters(X: Rows, subsample: Subsample, columns: Mapping[str, Any] | None) -> Any:
    """The types `columns` for the rows X of a subsample, without columns that count all rows."""
    if subsample.is_whole or not is_table(X):
        return columns
    counters = row_counters(named_columns(X), subsample.is_drawn, subsample.n_rows)
    given = dict(columns or {})
    return {
        name: "ignore" for name in counters if not columns_like(name, [*map(str, given)])
    } | given


def fit_out_of_core(model: Model, X: Rows, y: Any, origins: Any) -> Model:
    """Fit `model` on the labeled rows and a sample, and let it answer for all of X on request."""
    source, labels = Partitions(X), _column(y)
    for name, column in ("y", labels), ("`origins=`", origins := _column(origins)):
        if column and column.n_rows != source.n_rows:
            raise InputError(f"X has {source.n_rows:,} rows, but {name} has {column.n_rows:,}.")
    if labels is None:
        raise InputError("This estimator requires y to be passed, but the target y is None.")
    labeled = _labeled(labels, model.unlabeled)
    drawn = sample_of(source, labeled, draw_seed(model.random_state))
    subsample, rows = subsample_of(source, drawn, labeled)
    y, given = labels.fetch(subsample.positions), model.columns
    try:
        model.columns = without_counters(rows, subsample, given)
        model.fit(rows, y, origins=origins and origins.fetch(subsample.positions))
    finally:
        model.columns = given
    return extend(model, source, subsample.positions, model.label_encoder_.encode(y))


def extend(model: Model, source: Partitions, positions: Array, codes: Array) -> Model:
    """Turn the results of `model`, for the rows at `positions`, into those for all of `source`."""
    from semikernel.spectral.deferred import Deferred

    bare = for_pieces(model)
    answers = {
        "transduction_": partial(_transduction, bare, positions, codes),
        "label_distributions_": partial(_answer, type(model).predict_proba, bare),
        "novelty_": partial(_answer, type(model).novelty, bare),
    }
    model._rest = {
        name: Deferred(partial(source.stack, answer, vars(model).pop(name)[:0]), source.rows)
        for name, answer in answers.items()
    }
    model.is_sampled_ |= len(positions) < source.n_rows
    return model


def for_pieces(model: Model) -> Model:
    """A copy with only what prediction needs, which takes any piece of the rows as it comes.

    A piece of sorted rows may well be unlike the whole, so its columns are not checked.
    """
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
        source = Partitions(X)
        like = method(model, source.fetch(np.arange(min(source.n_rows, CHECKED_ROWS))))
        return source.stack(partial(_answer, answer, for_pieces(model)), like)

    return cast(Method, answer)


def _answer(method: Callable[..., Array], model: Any, _: int, rows: Rows) -> Array:
    return method(model, np.asarray(rows) if is_mapped(rows) else rows)


def _transduction(model: Any, positions: Array, codes: Array, start: int, rows: Rows) -> Array:
    probabilities = _answer(type(model).predict_proba, model, start, rows)
    return model._transduce(probabilities, spread(codes, positions, start, len(rows), UNLABELED))


def _column(values: Any) -> Partitions | None:
    if values is None:
        return None
    is_sliceable = is_partitioned(values) or isinstance(values, np.ndarray | pd.Series)
    return Partitions(values if is_sliceable else np.array(list(values), object))


def _labeled(y: Partitions, unlabeled: Any) -> Array:
    """The positions of the labeled rows. What marks the others is settled once, on all of y."""
    distinct = y.map_chunks(lambda _, values: pd.Series(np.ravel(values)).unique().tolist())
    encoder = LabelEncoder(unlabeled).fit([value for values in distinct for value in values])
    return np.concatenate(
        y.map_chunks(lambda at, values: at + np.flatnonzero(encoder.is_labeled(values)))
    )
