"""Which members some rows get."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from semikernel.auto.index import RowIndex
from semikernel.auto.index.views import FITTING_ROWS, OWN_SCALE, view_name
from semikernel.auto.members.base import Member
from semikernel.auto.members.forest import Forest
from semikernel.auto.members.inputs import Input, NGramInput, ScaledInput, SpanInput, WithAxes
from semikernel.auto.members.kernel import (
    AdditiveMember,
    ColumnMember,
    KernelMember,
    SupervisedKernelMember,
)
from semikernel.auto.members.model_average import ModelAverage
from semikernel.auto.members.tuned import TunedText
from semikernel.core.scaling import Scale, summarize
from semikernel.core.types import Matrix
from semikernel.encoding.columns import EmbeddedColumn
from semikernel.kernels import RBF, Additive, Linear, Weighted
from semikernel.kernels.basis import ColumnBasis
from semikernel.kernels.custom import fresh_kernel
from semikernel.kernels.relevance import MAX_COLUMNS

#: Each member's odds are 1, but these are the odds of the trees and the column kernels where all
#: columns share a unit: distances between whole rows then mean much.
ONE_UNIT_ODDS = 0.15
#: Pairs of trees. They seldom count for much where columns share a unit, and then fewer do.
N_PAIRS, ONE_UNIT_PAIRS = 48, 20
#: Among more pixels or channels than this, weights for single ones do not pay for their time.
MAX_ONE_UNIT_COLUMNS = 300
#: A tuned encoder is seldom worse than the others, and is better than its held-out scores, which
#: come from single copies with fewer labels.
TUNED_ODDS = 2
#: Principal axes are added for up to so many columns that have more than two values.
MAX_NUMBERS = 30


def standard_members(index: RowIndex) -> list[Member]:
    """The members of the default's stack, with the part of their work that needs no labels."""
    return [
        ModelAverage(index.candidates, index.graphs),
        *_column_members(index),
        *_wide_members(index),
        *_tuned_members(index),
    ]


def given_member(index: RowIndex, kernel: Any) -> Member:
    """A user's kernel. It gets an array as it is, and a table's features as z-scores."""
    inputs = ScaledInput(summarize(index.sample).z_scores()) if index.encoder else Input()
    kernel = fresh_kernel(kernel, RBF())
    name = " ".join(repr(kernel).split())
    if kernel.learns_from_labels:
        rows = inputs(index.rows[index.order[: index.sample.shape[0]]])
        return SupervisedKernelMember(name, 1, inputs).on(kernel).among(rows)
    return KernelMember(name, 1, inputs).on(kernel.fit(index.on_nodes(inputs)))


def _column_members(index: RowIndex) -> Iterator[Member]:
    """Trees and kernels that single out some of the numbers and categories."""
    if not (scale := index.standardized):
        return
    is_one_unit = OWN_SCALE in index.views and not index.has_categories
    odds = ONE_UNIT_ODDS if is_one_unit else 1
    ranks = index.feature_ranks[scale.columns]
    sources = index.encoder.sources_[scale.columns] if index.encoder else ranks
    sources = np.unique(sources, return_inverse=True)[1]
    features = _with_axes(scale, index.sample)
    axes = np.arange(len(ranks), len(features.columns))
    n_pairs = ONE_UNIT_PAIRS if is_one_unit else N_PAIRS
    yield Forest(odds, features, np.append(ranks.argsort(), axes), n_pairs, index.seed)
    if len(scale.columns) > (MAX_ONE_UNIT_COLUMNS if is_one_unit else MAX_COLUMNS):
        return
    sources = np.append(sources, axes - len(ranks) + sources.max() + 1)
    weighted, additive, inputs = Weighted(sources), Additive(sources), ScaledInput(features)
    weighted.basis_ = additive.basis_ = ColumnBasis().fit(features(index.sample))
    yield ColumnMember("weighted columns", odds, inputs).on(weighted)
    yield AdditiveMember("additive columns", odds, inputs).on(additive)


def _with_axes(scale: Scale, sample: Matrix) -> WithAxes:
    values = scale(sample[:FITTING_ROWS])
    numbers = np.flatnonzero(np.count_nonzero(np.diff(np.sort(values.T)), axis=1) > 1)
    if not 1 < len(numbers) <= MAX_NUMBERS:
        return WithAxes(scale, numbers[:0], np.zeros((0, 0), np.float32))
    variances, axes = np.linalg.eigh(np.cov(values[:, numbers].T))
    axes = axes * np.sign(axes.sum(axis=0) + 1e-9) / np.sqrt(variances.clip(1e-6))
    return WithAxes(scale, numbers, axes[:, variances > 1e-6].astype(np.float32))


def _tuned_members(index: RowIndex) -> Iterator[Member]:
    for column in index.encoder.encoders_ if index.encoder else ():
        if isinstance(column, EmbeddedColumn) and getattr(column.embedder, "tune", False):
            member = TunedText(TUNED_ODDS, column.name, column.embedder, index.seed)
            yield member.among(index.rows, index.order)


def _wide_members(index: RowIndex) -> Iterator[Member]:
    """Views keep 100 components, which is too few for many classes or for telling rare words."""
    if index.wide_counts:
        inputs = ScaledInput(index.wide_counts, is_cosine=True)
        yield KernelMember("linear on all counts", 1, inputs).on(Linear())
    for group in index.groups:
        odds = index.odds(view_name(group))
        if group.kind == "text":
            name = f"linear on the n-grams of column {group.name}"
            yield KernelMember(name, odds, NGramInput(group.name)).on(Linear())
        if group.kind in ("text", "vector"):
            name, span = f"rbf on all of {view_name(group)}", SpanInput(group.start, group.stop)
            yield KernelMember(name, odds, span).on(RBF(1))
