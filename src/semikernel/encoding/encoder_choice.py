"""From a column of a table to its fitted encoders: one, or two where it can be read two ways."""

import warnings
from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from semikernel.cells import (
    Cells,
    DateOrder,
    Quantities,
    are_durations,
    decimal_mark,
    is_text,
    matches,
    tidy,
    to_numbers,
    to_text,
)
from semikernel.cells.dates import cast_days
from semikernel.core.outliers import is_sentinel, sentinel_limits
from semikernel.core.rows import sample_indices
from semikernel.core.types import Array
from semikernel.encoding.columns import (
    CategoryColumn,
    CodeColumn,
    ColumnEncoder,
    DateColumn,
    DurationColumn,
    NumberColumn,
    NumberLevels,
    TextColumn,
    UnitLevels,
    VectorColumn,
    WordLevels,
)
from semikernel.encoding.columns.categories import common_levels, level_counts, loose_keys
from semikernel.encoding.columns.vectors import embedding_columns
from semikernel.encoding.kinds import ColumnKind, ColumnRole, SetAside
from semikernel.encoding.type_inference import (
    CODE,
    FEW_LEVELS,
    MIN_READ_SHARE,
    MIN_ROWS_A_CODE,
    has_word,
    kind_of,
    plain_numbers,
    pooled_share,
    repeats_enough,
    sample_cells,
)

#: Where one-hot features would pool more of the cells than this, they get a second encoder.
MAX_POOLED_SHARE = 0.15
#: Without a hint in the name, evenly filled runs of so many numbers may be codes. Shorter ones
#: serve as they are, and longer ones are mostly measurements.
EVEN_RUN = range(6, 51)

_CODE_WORDS = "zip|zipcode|postcode|postal|plz|code|type|category|region|district|store|sku|mode"
_AMOUNT_WORDS = (
    "age|years?|months|weeks|days|hours|minutes|seconds|duration|count|num|n|total|amount|price"
    "|size|score|rate|percent|length|width|height|weight|quantity|qty"
)


def fit_column(
    name: str, cells: Cells, role: ColumnRole | None, tries_codes: bool, is_stream: bool
) -> dict[ColumnEncoder, Any] | SetAside:
    """The fitted encoders, each with its parsed values; or the reason to set the column aside.

    A given `role` is taken as it is. An inferred one may get a second reading: numbers that may be
    codes, if `tries_codes`, and levels that are words.
    """
    numbers = plain_numbers(cells) if role in (None, ColumnKind.NUMBER) else None
    is_inferred = role is None
    role = kind_of(name, cells, numbers) if role is None else role
    if isinstance(role, SetAside):
        return role
    if role == ColumnKind.IGNORE:
        return SetAside.IGNORED
    is_plain = role == ColumnKind.NUMBER and numbers is not None
    first, *others = _encoders(name, cells, role, is_plain, is_inferred)
    if is_inferred and tries_codes and type(first) is NumberColumn and not others:
        others = _as_codes(name, cells, numbers)
    fitted = {first: first.parse(numbers if is_plain else cells)}
    fitted |= {encoder: encoder.parse(cells) for encoder in others}
    for encoder, values in fitted.items():
        encoder.fit(values)
    if is_stream:
        if type(first) is NumberColumn and not first.width and not others:
            # Nothing shows yet what the column will hold, so it may be numbers or words.
            words = UnitLevels(name, (first.units or [""])[0])
            first.units, fitted[words] = None, words.parse(cells)
            words.fit(fitted[words])
        for encoder in fitted:
            encoder.leave_room()
    telling = {e: values for e, values in fitted.items() if e.width or e.marks_gaps_}
    return telling or SetAside.CONSTANT


def _encoders(
    name: str, cells: Cells, role: ColumnRole, is_plain: bool, is_inferred: bool
) -> list[ColumnEncoder]:
    match role:
        case ColumnKind.NUMBER:
            return [NumberColumn(name)] if is_plain else _written_numbers(name, cells)
        case ColumnKind.CATEGORY:
            return _levels(CategoryColumn(name), cells, may_be_words=is_inferred)
        case ColumnKind.DATE | ColumnKind.DATE_DMY | ColumnKind.DATE_MDY:
            return _dates(name, cells, ColumnKind(role))
        case ColumnKind.TEXT:
            return [TextColumn(name)]
        case ColumnKind.VECTOR:
            return [VectorColumn(name)]
    return embedding_columns(name, role)


def _written_numbers(name: str, cells: Cells) -> list[ColumnEncoder]:
    """Numbers with their decimal mark and units, and the levels of all else that the cells say."""
    sample = tidy(sample_cells(cells.drop_null())).drop_null()
    if are_durations(sample.unique(), MIN_READ_SHARE, or_times=True):
        return _with_words(DurationColumn(name, _frequent_words(cells)))
    decimal = decimal_mark(to_text(cells)) or "."
    quantities = Quantities.of(cells, decimal)
    usual, counts = quantities.usual_unit(), quantities.unit_counts()
    others = Counter({unit: n for unit, n in counts.items() if unit not in ("", usual)})
    frequent = [unit for unit, count in others.most_common(FEW_LEVELS) if count > 1]
    number = NumberColumn(name, decimal, [usual, *sorted(frequent)])
    return [number, UnitLevels(name, usual)] if frequent else [number]


def _dates(name: str, cells: Cells, kind: ColumnKind) -> list[ColumnEncoder]:
    shown, is_given = DateOrder.of(cells).day_first, kind != ColumnKind.DATE
    day_first = kind == ColumnKind.DATE_DMY if is_given else shown
    if shown not in (None, day_first):
        warnings.warn(
            f"Column {name!r} is read as {kind}, but some of its dates fit only the other order. "
            "Those are read that way.",
            stacklevel=2,
        )
    words = _frequent_words(cells) if cast_days(cells) is None else []
    return _with_words(DateColumn(name, day_first, is_given, words))


def _frequent_words(cells: Cells) -> list[str]:
    if not is_text(cells):
        return []
    words = tidy(cells.filter(~matches(cells, r"\d"))).drop_null()
    return sorted(common_levels(Counter(words.to_pylist())))


def _with_words(encoder: DateColumn | DurationColumn) -> list[ColumnEncoder]:
    return [encoder, WordLevels(encoder.name, encoder.words)] if encoder.words else [encoder]


def _as_codes(name: str, cells: Cells, numbers: Cells | None) -> list[ColumnEncoder]:
    read = cells if numbers is None else numbers
    if (to_numbers(read[:200]) % 1 > 0).any():
        are_levels = is_text(cells) and _differ_in_spelling(cells)
    else:
        sample = np.sort(to_numbers(read.take(sample_indices(len(read), 20_000, 0))))
        sample = sample[~np.isnan(sample)]
        are_levels = _may_be_codes(name, sample[~is_sentinel(sample, *sentinel_limits(sample))])
    return _levels(NumberLevels(name), cells, may_be_words=False) if are_levels else []


def _differ_in_spelling(cells: Cells) -> bool:
    """Whether few levels have equal numbers among them, as the sections 1.1 and 1.10 do."""
    if len(pc.unique(cells[:1000])) > 200:
        return False
    levels = common_levels(level_counts(sample_cells(cells)))
    keys = [key for key in loose_keys(pa.array(levels, pa.string())) if key]
    return len(set(keys)) < len(keys)


def _may_be_codes(name: str, numbers: Array) -> bool:
    """Whether the numbers repeat as codes do, and not as counts, ages or amounts do.

    Neighboring values of a measurement are about equally frequent, and the amounts that people
    choose are round. Codes leave holes between them, or are frequent and rare in no order.
    """
    if (numbers != np.round(numbers)).any() or has_word(name, _AMOUNT_WORDS):
        return False
    levels, counts = np.unique(numbers, return_counts=True)
    if len(levels) < 3 or len(numbers) < MIN_ROWS_A_CODE * len(levels):
        return False
    if has_word(name, _CODE_WORDS):
        return True
    if levels[0] <= 0 and len(levels) > EVEN_RUN.stop:  # amounts start at 0, codes do not
        return False
    # One value, often 0, may be far more frequent than the others in any column.
    others = np.delete(np.arange(len(levels)), counts.argmax())
    if np.average(levels[others] % 5 == 0, weights=counts[others]) > 0.6:
        return False
    is_even = np.ptp(counts) < 7 * counts.mean() ** 0.5 and np.ptp(levels) + 1 == len(levels)
    return len(levels) in EVEN_RUN if is_even else _is_jagged(levels, counts)


def _is_jagged(levels: Array, counts: Array) -> bool:
    """Whether most rows have a value that is far more frequent than the values next to it."""
    step = np.gcd.reduce(np.diff(levels).astype(np.int64))
    is_next = np.diff(levels) == step
    lower, upper = np.r_[0, counts[:-1] * is_next], np.r_[counts[1:] * is_next, 0]
    beside = np.maximum(lower, upper)
    is_inner = np.ones(len(levels), bool)
    is_inner[[0, -1]] = False  # limits pile rows up at the ends
    is_peak = is_inner & (counts > 2 * beside + 2 * counts**0.5)
    return is_peak.sum() >= 3 and counts[is_peak].sum() > counts[is_inner].sum() / 2


def _levels(one_hot: CategoryColumn, cells: Cells, may_be_words: bool) -> list[ColumnEncoder]:
    """One-hot features, and another encoder if those would leave many cells alike."""
    sample = sample_cells(cells.drop_null())
    counts = level_counts(sample)
    if (pooled := pooled_share(counts)) <= MAX_POOLED_SHARE or len(counts) <= FEW_LEVELS:
        return [one_hot]
    if may_be_words and matches(tidy(sample).drop_null(), CODE).mean() < 0.5:
        return [one_hot, TextColumn(one_hot.name)]
    if not repeats_enough(cells):
        return [one_hot]
    return [one_hot, CodeColumn(one_hot.name)] if pooled < 1 / 2 else [CodeColumn(one_hot.name)]
